// Reads and writes the bodies of stacks, and their serialized form.
#include "buffer/trace.h"

#include <string.h>

#include "base/crc32.h"

enum { MAGIC_SIZE = sizeof(TRACE_MAGIC) - 1, WRAPPING_SIZE = MAGIC_SIZE + 1 + sizeof(uint32_t) };

struct trace_reader trace_read_body(struct cursor body)
{
    uint8_t end = cursor_u8(&body);
    if (end == WALK_CONTINUE || end == WALK_SUSPENDED)
        cursor_fail(&body);
    return (struct trace_reader){ .records = body, .end = end };
}

static bool read_module(struct trace_reader *reader, struct cursor *fields,
                        struct trace_module *out)
{
    out->base_addr = cursor_uleb(fields);
    out->file_size = cursor_uleb(fields);
    out->mtime_ns = cursor_uleb(fields);
    out->path = decode_text(fields);
    struct cursor id = decode_bytes(fields);
    out->build_id = build_id_from_bytes(id.at, cursor_left(&id));
    return ++reader->module_count <= TRACE_MAX_MODULES;
}

static bool read_native(struct trace_reader *reader, struct cursor *fields,
                        struct trace_native *out)
{
    uint64_t module = cursor_uleb(fields);
    out->module = module;
    out->address = cursor_uleb(fields);
    uint64_t how = cursor_uleb(fields);
    out->trust = how / 2 < TRUST_COUNT ? how / 2 : TRUST_NONE;
    out->is_return = how % 2;
    return module <= reader->module_count;
}

static bool read_label(struct cursor *fields, struct trace_label *out)
{
    out->flags = cursor_uleb(fields);
    out->line = cursor_uleb(fields);
    out->name = decode_text(fields);
    out->category = decode_text(fields);
    out->file = decode_text(fields);
    return true;
}

bool trace_read_item(struct trace_reader *reader, struct trace_item *item)
{
    uint64_t type;
    struct cursor fields;
    do {
        if (!decode_record(&reader->records, &type, &fields))
            return false;
    } while (type < TRACE_MODULE || type > TRACE_LABEL);

    item->type = type;
    bool is_valid = type == TRACE_MODULE   ? read_module(reader, &fields, &item->module)
                    : type == TRACE_NATIVE ? read_native(reader, &fields, &item->native)
                                           : read_label(&fields, &item->label);
    reader->frame_count += type != TRACE_MODULE;
    if (!is_valid || fields.failed || reader->frame_count > TRACE_MAX_FRAMES)
        cursor_fail(&reader->records);
    return !reader->records.failed;
}

bool trace_write_item(struct encoder *body, const struct trace_item *item)
{
    struct encoder out = *body;
    uint8_t *payload = encode_record_begin(&out, item->type);
    if (item->type == TRACE_MODULE) {
        encode_uleb(&out, item->module.base_addr);
        encode_uleb(&out, item->module.file_size);
        encode_uleb(&out, item->module.mtime_ns);
        encode_text(&out, item->module.path, SIZE_MAX);
        encode_bytes(&out, item->module.build_id.bytes, item->module.build_id.size);
    } else if (item->type == TRACE_NATIVE) {
        encode_uleb(&out, item->native.module);
        encode_uleb(&out, item->native.address);
        encode_uleb(&out, item->native.trust * 2 + item->native.is_return);
    } else {
        encode_uleb(&out, item->label.flags);
        encode_uleb(&out, item->label.line);
        encode_text(&out, item->label.name, SIZE_MAX);
        encode_text(&out, item->label.category, SIZE_MAX);
        encode_text(&out, item->label.file, SIZE_MAX);
    }
    encode_record_end(&out, payload);
    if (!out.failed)
        *body = out;
    return !out.failed;
}

enum trace_check trace_unwrap(const void *bytes, size_t size, struct cursor *body)
{
    struct cursor cursor = cursor_over(bytes, size);
    const uint8_t *magic = cursor_take(&cursor, MAGIC_SIZE);
    if (!magic || memcmp(magic, TRACE_MAGIC, MAGIC_SIZE))
        return TRACE_FOREIGN;
    if (size <= WRAPPING_SIZE)
        return TRACE_DAMAGED;
    uint8_t version = cursor_u8(&cursor);
    *body = cursor_slice(&cursor, size - WRAPPING_SIZE);
    if (cursor_u32(&cursor) != crc32_of(bytes, size - sizeof(uint32_t)))
        return TRACE_DAMAGED;
    if (version > TRACE_VERSION)
        return TRACE_NEWER;

    struct trace_reader reader = trace_read_body(*body);
    for (struct trace_item item; trace_read_item(&reader, &item);) {
    }
    return reader.records.failed ? TRACE_DAMAGED : TRACE_INTACT;
}

size_t trace_wrap(struct cursor body, void *out, size_t capacity)
{
    size_t size = cursor_left(&body) + WRAPPING_SIZE;
    if (size > capacity)
        return size;
    struct encoder encoder = encoder_over(out, capacity);
    encode_raw(&encoder, TRACE_MAGIC, MAGIC_SIZE);
    encode_byte(&encoder, TRACE_VERSION);
    encode_raw(&encoder, body.at, cursor_left(&body));
    uint32_t crc = crc32_of(out, encoder_size(&encoder));
    encode_raw(&encoder, &crc, sizeof(crc));
    return size;
}
