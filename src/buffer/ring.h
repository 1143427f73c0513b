// A ring of fixed-size blocks that holds variable-length records. Many threads and processes
// write, and one reads. Writers take no lock and never wait. Async-signal-safe.
//
// A writer draws a ticket for each block that it needs, from a counter that never wraps; a ticket
// is a place in the ring and the lap. The record's first block is marked last. A checksum exposes
// what a stray or long-stopped writer has overwritten.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_BLOCK_SIZE = 128 };

/** The shared memory. All zeros is an empty ring. */
struct ring_memory {
    _Alignas(RING_BLOCK_SIZE) _Atomic uint64_t head; // the next ticket
    _Alignas(RING_BLOCK_SIZE) _Atomic uint64_t tail; // the first ticket that is not read yet
    _Alignas(RING_BLOCK_SIZE) struct ring_block {
        _Atomic uint64_t mark; // its ticket plus one, if a finished record begins here
        uint8_t bytes[RING_BLOCK_SIZE - sizeof(uint64_t)];
    } blocks[];
};

/** A view of a ring, kept where other processes cannot change it. */
struct ring {
    struct ring_memory *memory;
    uint64_t block_count; // a power of two
};

/** A piece of a record. */
struct ring_part {
    const void *bytes;
    size_t size;
};

static inline size_t ring_memory_size(uint64_t block_count)
{
    return sizeof(struct ring_memory) + block_count * RING_BLOCK_SIZE;
}

/** Writes the parts as one record. False if there is no room, in which case nothing is written. */
bool ring_write(const struct ring *ring, const struct ring_part *parts, size_t count);

enum ring_result {
    RING_RECORD,
    RING_EMPTY,
    RING_BUSY,    // the next record is not finished; its writer may be slow, stopped or dead
    RING_DAMAGED, // the next record was overwritten or is too large, and has been skipped
};

/** Takes the oldest record. */
enum ring_result ring_read(const struct ring *ring, void *buffer, size_t capacity, size_t *size);

/** After RING_BUSY: gives up on the next record. */
void ring_skip(const struct ring *ring);
