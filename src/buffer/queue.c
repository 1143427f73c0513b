// The queue between the targets and the recorder.
#include "buffer/queue.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

enum { BLOCK_BYTES = sizeof(((struct queue_block *)0)->bytes), MAX_ATTEMPTS = 64 };

struct record_header {
    uint64_t size;
    uint64_t checksum;
};

/** A position in the bytes of consecutive blocks. */
struct place {
    const struct queue *queue;
    uint64_t ticket;
    size_t offset;
};

static struct queue_block *block_of(const struct queue *queue, uint64_t ticket)
{
    return &queue->memory->blocks[ticket & (queue->block_count - 1)];
}

static uint64_t blocks_for(uint64_t size)
{
    return (sizeof(struct record_header) + size + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

/** Steps over up to @p *size bytes that lie together. Returns them, and sets their number. */
static uint8_t *next_span(struct place *place, size_t *size)
{
    if (place->offset == BLOCK_BYTES)
        *place = (struct place){ place->queue, place->ticket + 1, 0 };
    uint8_t *span = block_of(place->queue, place->ticket)->bytes + place->offset;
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

static uint64_t checksum(const struct queue *queue, uint64_t ticket, uint64_t size)
{
    struct place place = { queue, ticket, sizeof(struct record_header) };
    uint64_t sum = hash_combine(ticket, size), sum_of_sums = 0;
    for (size_t step; (step = size); size -= step) {
        const uint8_t *span = next_span(&place, &step);
        // Fletcher's way. The last word may hold old bytes too, which only this writer can change.
        for (size_t i = 0; i < step; i += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, span + i, sizeof(word));
            sum_of_sums += sum += word;
        }
    }
    return hash_combine(hash_combine(0, sum), sum_of_sums);
}

static bool reserve(const struct queue *queue, uint64_t count, uint64_t *ticket)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        // Acquire: the reader has finished with the blocks below the tail.
        uint64_t tail = atomic_load_explicit(&queue->memory->tail, memory_order_acquire);
        *ticket = atomic_load_explicit(&queue->memory->head, memory_order_relaxed);
        if ((int64_t)(*ticket + count - tail) > (int64_t)queue->block_count) // see queue_rewind()
            return false;
        if (atomic_compare_exchange_strong(&queue->memory->head, ticket, *ticket + count))
            return true;
    }
    return false;
}

bool queue_write(const struct queue *queue, const struct record_part *parts, size_t count)
{
    struct record_header header = { 0 };
    for (size_t i = 0; i < count; i++)
        header.size += parts[i].size;
    uint64_t ticket;
    if (!reserve(queue, blocks_for(header.size), &ticket))
        return false;

    struct place place = { queue, ticket, sizeof(header) };
    for (size_t i = 0; i < count; i++)
        put(&place, parts[i].bytes, parts[i].size);
    header.checksum = checksum(queue, ticket, header.size);

    struct queue_block *first = block_of(queue, ticket);
    memcpy(first->bytes, &header, sizeof(header));
    // Release: the reader takes the whole record once it sees the mark.
    atomic_store_explicit(&first->mark, ticket + 1, memory_order_release);
    return true;
}

static bool begins_record(const struct queue *queue, uint64_t ticket)
{
    return atomic_load_explicit(&block_of(queue, ticket)->mark, memory_order_acquire) == ticket + 1;
}

static void release_up_to(const struct queue *queue, uint64_t ticket)
{
    // Release: writers reuse the blocks once they see the tail.
    atomic_store_explicit(&queue->memory->tail, ticket, memory_order_release);
}

enum queue_result queue_read(const struct queue *queue, void *buffer, size_t capacity, size_t *size)
{
    uint64_t ticket = atomic_load_explicit(&queue->memory->tail, memory_order_relaxed);
    if (!begins_record(queue, ticket))
        return atomic_load(&queue->memory->head) == ticket ? QUEUE_EMPTY : QUEUE_BUSY;

    struct record_header header;
    struct place place = { queue, ticket, 0 };
    get(&place, (uint8_t *)&header, sizeof(header));
    if (header.size <= capacity) {
        get(&place, buffer, header.size);
        // After the copy: had a byte changed before or during it, this would show.
        if (checksum(queue, ticket, header.size) == header.checksum) {
            release_up_to(queue, ticket + blocks_for(header.size));
            *size = header.size;
            return QUEUE_RECORD;
        }
    }
    queue_skip(queue);
    return QUEUE_DAMAGED;
}

void queue_skip(const struct queue *queue)
{
    uint64_t head = atomic_load(&queue->memory->head);
    uint64_t ticket = atomic_load_explicit(&queue->memory->tail, memory_order_relaxed) + 1;
    if (head - ticket > queue->block_count) // The counters themselves were overwritten.
        ticket = head;
    while (ticket != head && !begins_record(queue, ticket))
        ticket++;
    release_up_to(queue, ticket);
}

void queue_rewind(const struct queue *queue)
{
    uint64_t tail = queue->memory->tail, head = tail, lap = ALIGN_UP(tail, queue->block_count);
    if (queue->memory->head != tail || lap == tail)
        return;
    // The tail goes first, so that no writer finds the queue full in between.
    queue->memory->tail = lap;
    if (!atomic_compare_exchange_strong(&queue->memory->head, &head, lap))
        queue->memory->tail = tail;
}
