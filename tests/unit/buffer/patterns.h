// Records that vouch for themselves: their first word determines their size and all other bytes.
#pragma once

#include "unit.h"

#include <string.h>

#include "buffer/record.h"

enum { PATTERN_MAX_SIZE = 1500, PATTERN_PARTS = 3 };

struct pattern {
    size_t size;
    uint8_t bytes[PATTERN_MAX_SIZE];
    struct record_part parts[PATTERN_PARTS]; // the same bytes, split anywhere
};

static inline void pattern_make(uint64_t id, struct pattern *out)
{
    uint64_t seed = id;
    size_t most = random_below(&seed, 4) ? 250 : PATTERN_MAX_SIZE;
    out->size = sizeof(id) + random_below(&seed, most - sizeof(id));
    memcpy(out->bytes, &id, sizeof(id));
    for (size_t i = sizeof(id); i < out->size; i++)
        out->bytes[i] = random_next(&seed);
    for (size_t i = 0, done = 0; i < PATTERN_PARTS; done += out->parts[i++].size) {
        size_t left = out->size - done;
        size_t size = i + 1 < PATTERN_PARTS ? random_below(&seed, left + 1) : left;
        out->parts[i] = (struct record_part){ out->bytes + done, size };
    }
}

/** Fails the test unless the record is whole. Returns its id. */
static inline uint64_t pattern_check(const uint8_t *bytes, size_t size)
{
    uint64_t id;
    memcpy(&id, bytes, sizeof(id));
    struct pattern expected;
    pattern_make(id, &expected);
    assert_int_equal(size, expected.size);
    assert_true(!memcmp(bytes, expected.bytes, size));
    return id;
}
