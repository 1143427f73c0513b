// The record encoding, shared by the ring buffer and the chunks of a recording. Freestanding and
// async-signal-safe.
//
// A record is its type, the size of its payload, and the payload: a series of fields. Numbers are
// LEB128, and a string is its size and its bytes. A reader skips types that it does not know and
// ignores extra fields at the end, so records can grow.
#pragma once

#include "base/cursor.h"

enum { RECORD_MAX_NUMBER_SIZE = 10, RECORD_MAX_HEADER_SIZE = 2 * RECORD_MAX_NUMBER_SIZE };

/** A piece of a record, for writers that gather several. */
struct record_part {
    const void *bytes;
    size_t size;
};

/** Writes into memory that the caller supplies. What does not fit sets `failed`, for good. */
struct encoder {
    uint8_t *start, *at, *end;
    bool failed;
};

static inline struct encoder encoder_over(void *memory, size_t size)
{
    uint8_t *start = memory;
    return (struct encoder){ start, start, start + size, false };
}

static inline size_t encoder_size(const struct encoder *encoder)
{
    return (size_t)(encoder->at - encoder->start);
}

static inline void encode_raw(struct encoder *encoder, const void *bytes, size_t size)
{
    if (size > (size_t)(encoder->end - encoder->at)) {
        encoder->failed = true;
    } else if (size) {
        __builtin_memcpy(encoder->at, bytes, size);
        encoder->at += size;
    }
}

static inline void encode_byte(struct encoder *encoder, uint8_t byte)
{
    encode_raw(encoder, &byte, 1);
}

static inline void encode_uleb(struct encoder *encoder, uint64_t value)
{
    // A local pointer: a store of a byte could change the encoder, for all that a compiler knows.
    uint8_t *at = encoder->at, *end = encoder->end;
    for (; value >= 0x80 && at != end; value >>= 7)
        *at++ = value | 0x80;
    if (at == end)
        encoder->failed = true;
    else
        *at++ = value;
    encoder->at = at;
}

static inline void encode_sleb(struct encoder *encoder, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        encode_byte(encoder, (uint8_t)value | 0x80);
    encode_byte(encoder, value & 0x7f);
}

static inline void encode_bytes(struct encoder *encoder, const void *bytes, size_t size)
{
    encode_uleb(encoder, size);
    encode_raw(encoder, bytes, size);
}

/** How much of a C string fits in @p max_size bytes with a final zero, in whole UTF-8 sequences. */
static inline size_t text_size_within(const char *text, size_t max_size)
{
    size_t size = __builtin_strlen(text);
    if (max_size && size >= max_size)
        for (size = max_size - 1; size > 0 && size + 4 > max_size && (text[size] & 0xc0) == 0x80;)
            size--;
    return size;
}

/** Writes that much of it, or "" for NULL, with the zero. Returns false if it was cut. */
static inline bool encode_text(struct encoder *encoder, const char *text, size_t max_size)
{
    if (!text) {
        encode_raw(encoder, "\1", 2);
        return true;
    }
    size_t size = text_size_within(text, max_size);
    encode_uleb(encoder, size + 1);
    __asm__("" : "+r"(size)); // Knowing its range, gcc would choose a slow `rep movs`.
    encode_raw(encoder, text, size);
    encode_byte(encoder, 0);
    return !text[size];
}

/** Begins a record whose size is not known yet. Pass the result to encode_record_end(). */
static inline uint8_t *encode_record_begin(struct encoder *encoder, uint32_t type)
{
    encode_uleb(encoder, type);
    encode_byte(encoder, 0);
    return encoder->at;
}

static inline void encode_record_end(struct encoder *encoder, uint8_t *payload)
{
    uint8_t bytes[RECORD_MAX_NUMBER_SIZE];
    struct encoder size = encoder_over(bytes, sizeof(bytes));
    size_t payload_size = (size_t)(encoder->at - payload);
    encode_uleb(&size, payload_size);
    size_t extra = encoder_size(&size) - 1;
    encode_raw(encoder, bytes, extra); // only to make room
    if (encoder->failed)
        return;
    if (extra)
        __builtin_memmove(payload + extra, payload, payload_size);
    __builtin_memcpy(payload - 1, bytes, extra + 1);
}

/** Writes what precedes a payload of @p payload_size bytes. */
static inline void encode_record_header(struct encoder *encoder, uint32_t type, size_t payload_size)
{
    encode_uleb(encoder, type);
    encode_uleb(encoder, payload_size);
}

/** Writes the header right before a payload, for a type below 128. Returns where it begins. */
static inline uint8_t *encode_header_before(uint8_t *payload, uint8_t type, size_t payload_size)
{
    uint8_t *start = payload - 2;
    for (size_t rest = payload_size >> 7; rest; rest >>= 7)
        start--;
    struct encoder header = encoder_over(start, (size_t)(payload - start));
    encode_record_header(&header, type, payload_size);
    return start;
}

/** Reads what encode_bytes() wrote. */
static inline struct cursor decode_bytes(struct cursor *cursor)
{
    return cursor_slice(cursor, cursor_uleb(cursor));
}

/** Reads what encode_text() wrote. The result points into the record. */
static inline const char *decode_text(struct cursor *cursor)
{
    struct cursor bytes = decode_bytes(cursor);
    const char *text = cursor_string(&bytes);
    if (bytes.failed)
        cursor_fail(cursor);
    return text;
}

/** Reads the next record. False at the end, and at a malformed one, which fails the cursor. */
static inline bool decode_record(struct cursor *cursor, uint64_t *type, struct cursor *payload)
{
    if (!cursor_left(cursor))
        return false;
    *type = cursor_uleb(cursor);
    *payload = decode_bytes(cursor);
    return !cursor->failed;
}
