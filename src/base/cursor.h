// A bounds-checked reader of little-endian bytes. Freestanding and async-signal-safe.
//
// A read past the end gives zero and sets `failed`, which stays set. A caller reads a whole item
// and then checks once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    const uint8_t *start = data;
    return (struct cursor){ start, size ? start + size : start, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/** Steps over @p size bytes and returns their start, or NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size)
        cursor->at += size;
    return start;
}

/** Steps over @p size bytes and returns a cursor over them, which is failed if there are fewer. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return cursor->failed ? *cursor : cursor_over(start, size);
}

/** What follows the first @p offset bytes. Failed if there are fewer. */
static inline struct cursor cursor_from(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

/** The @p size bytes at @p offset. Failed unless all are there. */
static inline struct cursor cursor_part(struct cursor bytes, uint64_t offset, uint64_t size)
{
    bytes = cursor_from(bytes, offset);
    return cursor_slice(&bytes, size);
}

#define CURSOR_DEFINE_READER(name, type)                                                           \
    static inline type name(struct cursor *cursor)                                                 \
    {                                                                                              \
        type value = 0;                                                                            \
        const uint8_t *bytes = cursor_take(cursor, sizeof(value));                                 \
        if (bytes)                                                                                 \
            __builtin_memcpy(&value, bytes, sizeof(value));                                        \
        return value;                                                                              \
    }

CURSOR_DEFINE_READER(cursor_u8, uint8_t)
CURSOR_DEFINE_READER(cursor_u16, uint16_t)
CURSOR_DEFINE_READER(cursor_u32, uint32_t)
CURSOR_DEFINE_READER(cursor_u64, uint64_t)

/** Reads a LEB128 number of at most ten bytes. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/** Reads a string that ends in a zero byte. Gives "" if there is none. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const char *start = (const char *)cursor->at;
    while (cursor_u8(cursor)) {
    }
    return cursor->failed ? "" : start;
}
