// Finding, comparing and printing build ids.
#include "base/build_id.h"

#include <elf.h>
#include <string.h>

#include "base/cursor.h"
#include "base/macros.h"

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
    struct build_id id = { .size = MIN(size, BUILD_ID_MAX_SIZE) };
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

static void skip_padding(struct cursor *cursor, const uint8_t *start, uint64_t alignment)
{
    size_t offset = cursor->at - start;
    size_t padding = ALIGN_UP(offset, alignment == 8 ? 8 : 4) - offset;
    cursor_take(cursor, MIN(padding, cursor_left(cursor)));
}

bool build_id_from_notes(const void *notes, size_t size, uint64_t alignment, struct build_id *out)
{
    struct cursor cursor = cursor_over(notes, size);
    while (cursor_left(&cursor)) {
        uint32_t name_size = cursor_u32(&cursor);
        uint32_t id_size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const uint8_t *name = cursor_take(&cursor, name_size);
        skip_padding(&cursor, notes, alignment);
        const uint8_t *id = cursor_take(&cursor, id_size);
        skip_padding(&cursor, notes, alignment);
        if (name && id && !cursor.failed && type == NT_GNU_BUILD_ID &&
            name_size == sizeof(ELF_NOTE_GNU) && !memcmp(name, ELF_NOTE_GNU, name_size)) {
            *out = build_id_from_bytes(id, id_size);
            return true;
        }
    }
    return false;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

char *build_id_to_hex(const struct build_id *id, char out[BUILD_ID_HEX_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    char *at = out;
    for (size_t i = 0; i < id->size; i++) {
        *at++ = digits[id->bytes[i] >> 4];
        *at++ = digits[id->bytes[i] & 15];
    }
    *at = '\0';
    return out;
}
