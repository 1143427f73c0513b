// The flight recorder's ring: variable-length records in fixed memory, the oldest recycled first.
// Any number of threads write and read. No one waits or takes a lock. Async-signal-safe.
//
// A writer draws a ticket for each block that it needs, from a counter that never wraps; a ticket
// is a place in the ring and the lap. A long record goes on in the blocks of the following tickets.
// Each block's state names its ticket, so a reader can tell if it has changed hands meanwhile.
#pragma once

#include <stdatomic.h>

#include "buffer/record.h"

enum {
    RING_BLOCK_SIZE = 128,
    RING_SHORT_WORDS = RING_BLOCK_SIZE / sizeof(uint64_t) - 2,
    RING_MAX_RECORD_SIZE = 1 << 20
};

struct ring_block {
    _Atomic uint64_t state;
    _Atomic uint64_t words[RING_BLOCK_SIZE / sizeof(uint64_t) - 1];
};

struct ring {
    uint64_t block_count;
    _Atomic uint64_t floor; // tickets below it are from before the last reset
    _Alignas(RING_BLOCK_SIZE) _Atomic uint64_t head; // the next ticket
    _Atomic uint64_t extra_tickets; // drawn, beyond one for each record; may be negative
    _Atomic uint64_t recycled, dropped;
    _Alignas(RING_BLOCK_SIZE) struct ring_block blocks[];
};

static inline size_t ring_size(uint64_t block_count)
{
    return sizeof(struct ring) + block_count * RING_BLOCK_SIZE;
}

/** @p ring is ring_size() bytes of zeros. */
void ring_init(struct ring *ring, uint64_t block_count);

/** Forgets all records and counts. */
void ring_reset(struct ring *ring);

struct ring_slot {
    struct ring_block *first;
    uint64_t ticket, count;
    size_t capacity;
};

/**
 * Takes blocks for @p wanted bytes, or for fewer if one is still being written from an earlier lap
 * or the record would fill over a quarter of the ring. If they would hold less than @p least, it
 * counts the record as dropped and returns false. Otherwise ring_commit() must follow.
 */
bool ring_reserve(struct ring *ring, size_t least, size_t wanted, struct ring_slot *slot);

/** Writes the parts, which fit the slot, as one record. */
void ring_commit(struct ring *ring, const struct ring_slot *slot, const struct record_part *parts,
                 size_t count);

/** The quick way for a record of one block. False if it has to take the other. */
bool ring_write_short(struct ring *ring, const uint64_t words[RING_SHORT_WORDS], size_t size);

/** Goes from the newest record to the oldest, so writers that overtake it cost only old ones. */
struct ring_reader {
    const struct ring *ring;
    uint64_t ticket, oldest;
};

struct ring_reader ring_read_from_newest(const struct ring *ring);

/** Copies the next record into room for RING_MAX_RECORD_SIZE, and gives its size. 0 at the end. */
size_t ring_read(struct ring_reader *reader, void *out);

struct ring_counts {
    uint64_t written, kept, recycled, dropped;
};

/** Looks at every block. The counts add up if no one is writing. */
struct ring_counts ring_count(const struct ring *ring);
