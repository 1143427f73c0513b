// A queue of fixed-size blocks that holds variable-length records. Many threads and processes
// write, and one reads. Writers take no lock and never wait. Async-signal-safe.
//
// A writer draws a ticket for each block that it needs, from a counter that never wraps; a ticket
// is a place in the queue and the lap. The record's first block is marked last. A checksum exposes
// what a stray or long-stopped writer has overwritten.
#pragma once

#include <stdatomic.h>

#include "buffer/record.h"

enum { QUEUE_BLOCK_SIZE = 128 };

/** The shared memory. All zeros is an empty queue. */
struct queue_memory {
    _Alignas(QUEUE_BLOCK_SIZE) _Atomic uint64_t head; // the next ticket
    _Alignas(QUEUE_BLOCK_SIZE) _Atomic uint64_t tail; // the first ticket that is not read yet
    _Alignas(QUEUE_BLOCK_SIZE) struct queue_block {
        _Atomic uint64_t mark; // its ticket plus one, if a finished record begins here
        uint8_t bytes[QUEUE_BLOCK_SIZE - sizeof(uint64_t)];
    } blocks[];
};

/** A view of a queue, kept where other processes cannot change it. */
struct queue {
    struct queue_memory *memory;
    uint64_t block_count; // a power of two
};

static inline size_t queue_memory_size(uint64_t block_count)
{
    return sizeof(struct queue_memory) + block_count * QUEUE_BLOCK_SIZE;
}

/** Writes the parts as one record. False if there is no room, in which case nothing is written. */
bool queue_write(const struct queue *queue, const struct record_part *parts, size_t count);

static inline bool queue_is_half_full(const struct queue *queue)
{
    uint64_t tail = queue->memory->tail;
    return (int64_t)(queue->memory->head - tail) > (int64_t)queue->block_count / 2;
}

enum queue_result {
    QUEUE_RECORD,
    QUEUE_EMPTY,
    QUEUE_BUSY,    // the next record is not finished; its writer may be slow, stopped or dead
    QUEUE_DAMAGED, // the next record was overwritten or is too large, and has been skipped
};

/** Takes the oldest record. */
enum queue_result queue_read(const struct queue *queue, void *buffer, size_t capacity,
                             size_t *size);

/** After QUEUE_BUSY: gives up on the next record. */
void queue_skip(const struct queue *queue);

/**
 * For the reader: if the queue is empty, has writers go on from its first block. They then stay in
 * pages that they have touched before, and in the processor's cache.
 */
void queue_rewind(const struct queue *queue);
