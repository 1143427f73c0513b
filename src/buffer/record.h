// The record encoding, shared by the ring buffer and the chunks of a recording. Freestanding and
// async-signal-safe.
//
// A record is its type, the size of its payload, and the payload: a series of fields. Numbers are
// LEB128, and a string is its size and its bytes. A reader skips types that it does not know and
// ignores extra fields at the end, so records can grow.
#pragma once

#include "base/cursor.h"

enum { RECORD_MAX_NUMBER_SIZE = 10, RECORD_MAX_HEADER_SIZE = 2 * RECORD_MAX_NUMBER_SIZE };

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
    for (; value >= 0x80; value >>= 7)
        encode_byte(encoder, value | 0x80);
    encode_byte(encoder, value);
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

/** Writes what precedes a payload of @p payload_size bytes. */
static inline void encode_record_header(struct encoder *encoder, uint32_t type, size_t payload_size)
{
    encode_uleb(encoder, type);
    encode_uleb(encoder, payload_size);
}

/** Reads what encode_bytes() wrote. */
static inline struct cursor decode_bytes(struct cursor *cursor)
{
    return cursor_slice(cursor, cursor_uleb(cursor));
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
