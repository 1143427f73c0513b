// Collects descriptions of code, and turns CPython's strings into UTF-8.
#include "runtime/python/codes.h"

#include "runtime/python/items.h"
#include "runtime/python/lines.h"

enum { MAX_UTF8_SIZE = 4, REPLACEMENT_CHARACTER = 0xfffd };

static char *put_utf8(char *out, uint32_t character)
{
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (!character || is_surrogate || character > 0x10ffff)
        character = REPLACEMENT_CHARACTER;

    static const uint8_t leads[MAX_UTF8_SIZE] = { 0x00, 0xc0, 0xe0, 0xf0 };
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[more] | character >> (6 * more));
    while (more--)
        *out++ = (char)(0x80 | (character >> (6 * more) & 0x3f));
    return out;
}

char *python_text_to_utf8(struct cursor characters, uint32_t width)
{
    if (width != 1 && width != 2 && width != 4)
        return NULL;
    size_t count = cursor_left(&characters) / width;
    char *text = alloc_zeroed(count * MAX_UTF8_SIZE + 1, 1), *end = text;
    for (size_t i = 0; i < count; i++)
        end = put_utf8(end, width == 1   ? cursor_u8(&characters)
                            : width == 2 ? cursor_u16(&characters)
                                         : cursor_u32(&characters));
    return alloc_resize(text, end - text + 1, 1);
}

void python_codes_deinit(struct python_codes *codes)
{
    VEC_FOR_EACH (code, &codes->codes) {
        free(code->name);
        free(code->file);
        vec_deinit(&code->lines);
    }
    vec_deinit(&codes->codes);
    key_set_deinit(&codes->keys);
}

static void begin_description(struct python_codes *codes, uint64_t key, uint32_t first_line)
{
    uint32_t row = key_set_add(&codes->keys, key);
    if (row == codes->codes.count)
        vec_push(&codes->codes, (struct python_code){ .first_line = first_line });
    struct python_code *code = &codes->codes.items[row];
    code->has_lines = false;
    code->lines.count = code->last_line = 0;
    codes->described = row + 1;
}

static void add_lines(struct python_code *code, struct cursor bytes)
{
    if (code->lines.count + cursor_left(&bytes) > PYTHON_MAX_LINES_SIZE)
        return;
    vec_append(&code->lines, bytes.at, cursor_left(&bytes));
    code->has_lines = true;
}

void python_codes_learn(struct python_codes *codes, const struct capture_item *item,
                        struct cursor bytes)
{
    if (item->tag == PYTHON_ITEM_CODE)
        begin_description(codes, cursor_u64(&bytes), item->value);
    if (!codes->described)
        return;
    struct python_code *code = &codes->codes.items[codes->described - 1];
    if (item->tag == PYTHON_ITEM_NAME && !code->name)
        code->name = python_text_to_utf8(bytes, item->value);
    else if (item->tag == PYTHON_ITEM_FILE && !code->file)
        code->file = python_text_to_utf8(bytes, item->value);
    else if (item->tag == PYTHON_ITEM_LINES)
        add_lines(code, bytes);
}

struct python_code *python_codes_find(struct python_codes *codes, uint64_t key)
{
    uint32_t row = key_set_find(&codes->keys, key);
    struct python_code *code = row == INDEX_NONE ? NULL : &codes->codes.items[row];
    return code && code->name && code->file ? code : NULL;
}

uint32_t python_code_line(struct python_code *code, enum python_position format, int32_t offset)
{
    if (code->has_lines && (!code->last_line || code->last_offset != offset)) {
        struct cursor table = cursor_over(code->lines.items, code->lines.count);
        code->last_line = python_line_at(format, table, code->first_line, offset);
        code->last_offset = offset;
    }
    return code->last_line;
}
