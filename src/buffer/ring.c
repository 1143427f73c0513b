// The block ring buffer.
#include "buffer/ring.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

enum { BLOCK_BYTES = sizeof(((struct ring_block *)0)->bytes), MAX_ATTEMPTS = 64 };

struct record_header {
    uint64_t size;
    uint64_t checksum;
};

/** A position in the bytes of consecutive blocks. */
struct place {
    const struct ring *ring;
    uint64_t ticket;
    size_t offset;
};

static struct ring_block *block_of(const struct ring *ring, uint64_t ticket)
{
    return &ring->memory->blocks[ticket & (ring->block_count - 1)];
}

static uint64_t blocks_for(uint64_t size)
{
    return (sizeof(struct record_header) + size + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

/** Steps over up to @p *size bytes that lie together. Returns them, and sets their number. */
static uint8_t *next_span(struct place *place, size_t *size)
{
    if (place->offset == BLOCK_BYTES)
        *place = (struct place){ place->ring, place->ticket + 1, 0 };
    uint8_t *span = block_of(place->ring, place->ticket)->bytes + place->offset;
    *size = MIN(*size, BLOCK_BYTES - place->offset);
    place->offset += *size;
    return span;
}

static void put(struct place *place, const uint8_t *bytes, size_t size)
{
    for (size_t step; (step = size); bytes += step, size -= step) {
        uint8_t *span = next_span(place, &step);
        memcpy(span, bytes, step);
    }
}

static void get(struct place *place, uint8_t *bytes, size_t size)
{
    for (size_t step; (step = size); bytes += step, size -= step) {
        const uint8_t *span = next_span(place, &step);
        memcpy(bytes, span, step);
    }
}

static uint64_t checksum(const struct ring *ring, uint64_t ticket, uint64_t size)
{
    struct place place = { ring, ticket, sizeof(struct record_header) };
    uint64_t sum = hash_combine(ticket, size);
    for (size_t step; (step = size); size -= step) {
        const uint8_t *span = next_span(&place, &step);
        sum = hash_bytes(sum, span, step);
    }
    return sum;
}

static bool reserve(const struct ring *ring, uint64_t count, uint64_t *ticket)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        // Acquire: the reader has finished with the blocks below the tail.
        uint64_t tail = atomic_load_explicit(&ring->memory->tail, memory_order_acquire);
        *ticket = atomic_load_explicit(&ring->memory->head, memory_order_relaxed);
        if (*ticket + count - tail > ring->block_count)
            return false;
        if (atomic_compare_exchange_strong(&ring->memory->head, ticket, *ticket + count))
            return true;
    }
    return false;
}

bool ring_write(const struct ring *ring, const struct ring_part *parts, size_t count)
{
    struct record_header header = { 0 };
    for (size_t i = 0; i < count; i++)
        header.size += parts[i].size;
    uint64_t ticket;
    if (!reserve(ring, blocks_for(header.size), &ticket))
        return false;

    struct place place = { ring, ticket, sizeof(header) };
    for (size_t i = 0; i < count; i++)
        put(&place, parts[i].bytes, parts[i].size);
    header.checksum = checksum(ring, ticket, header.size);

    struct ring_block *first = block_of(ring, ticket);
    memcpy(first->bytes, &header, sizeof(header));
    // Release: the reader takes the whole record once it sees the mark.
    atomic_store_explicit(&first->mark, ticket + 1, memory_order_release);
    return true;
}

static bool begins_record(const struct ring *ring, uint64_t ticket)
{
    return atomic_load_explicit(&block_of(ring, ticket)->mark, memory_order_acquire) == ticket + 1;
}

static void release_up_to(const struct ring *ring, uint64_t ticket)
{
    // Release: writers reuse the blocks once they see the tail.
    atomic_store_explicit(&ring->memory->tail, ticket, memory_order_release);
}

enum ring_result ring_read(const struct ring *ring, void *buffer, size_t capacity, size_t *size)
{
    uint64_t ticket = atomic_load_explicit(&ring->memory->tail, memory_order_relaxed);
    if (!begins_record(ring, ticket))
        return atomic_load(&ring->memory->head) == ticket ? RING_EMPTY : RING_BUSY;

    struct record_header header;
    struct place place = { ring, ticket, 0 };
    get(&place, (uint8_t *)&header, sizeof(header));
    if (header.size <= capacity) {
        get(&place, buffer, header.size);
        // After the copy: had a byte changed before or during it, this would show.
        if (checksum(ring, ticket, header.size) == header.checksum) {
            release_up_to(ring, ticket + blocks_for(header.size));
            *size = header.size;
            return RING_RECORD;
        }
    }
    ring_skip(ring);
    return RING_DAMAGED;
}

void ring_skip(const struct ring *ring)
{
    uint64_t head = atomic_load(&ring->memory->head);
    uint64_t ticket = atomic_load_explicit(&ring->memory->tail, memory_order_relaxed) + 1;
    if (head - ticket > ring->block_count) // The counters themselves were overwritten.
        ticket = head;
    while (ticket != head && !begins_record(ring, ticket))
        ticket++;
    release_up_to(ring, ticket);
}
