// The flight recorder's ring. Words are stored with release and loaded with acquire: a reader that
// sees a word of a later writer also sees that writer's claim, when it checks the state again.
#include "buffer/ring.h"

#include <string.h>

#include "base/macros.h"

enum block_kind { BLOCK_NEXT, BLOCK_FIRST, BLOCK_WRITING, BLOCK_KIND_BITS = 2 };

enum {
    BLOCK_WORDS = ARRAY_SIZE(((struct ring_block *)0)->words),
    BLOCK_BYTES = BLOCK_WORDS * sizeof(uint64_t),
    SIZE_BYTES = sizeof(uint64_t), // a record begins with its size
    MAX_ATTEMPTS = 3,
    PREFETCHED_BLOCKS = 8,
};

static uint64_t state_of(uint64_t ticket, enum block_kind kind)
{
    return ticket << BLOCK_KIND_BITS | kind;
}

static uint64_t ticket_in(uint64_t state)
{
    return state >> BLOCK_KIND_BITS;
}

static enum block_kind kind_in(uint64_t state)
{
    return state & ((1 << BLOCK_KIND_BITS) - 1);
}

static struct ring_block *block_of(const struct ring *ring, uint64_t ticket)
{
    return (struct ring_block *)&ring->blocks[ticket % ring->block_count];
}

static uint64_t blocks_for(size_t size)
{
    return (SIZE_BYTES + size + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

void ring_init(struct ring *ring, uint64_t block_count)
{
    ring->block_count = block_count;
    ring->floor = ring->head = block_count; // A state of zero is then from an earlier lap.
}

void ring_reset(struct ring *ring)
{
    ring->floor = ring->head;
    ring->extra_tickets = ring->recycled = ring->dropped = 0;
}

static void count_one(_Atomic uint64_t *counter)
{
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static struct ring_block *block_after(struct ring *ring, struct ring_block *block)
{
    return ++block == ring->blocks + ring->block_count ? ring->blocks : block;
}

static inline bool claim(struct ring *ring, struct ring_block *block, uint64_t ticket)
{
    uint64_t state = atomic_load_explicit(&block->state, memory_order_relaxed);
    if (kind_in(state) == BLOCK_WRITING || ticket_in(state) > ticket ||
        !atomic_compare_exchange_strong(&block->state, &state, state_of(ticket, BLOCK_WRITING)))
        return false;
    if (kind_in(state) == BLOCK_FIRST && ticket_in(state) >= ring->floor)
        count_one(&ring->recycled);
    return true;
}

/** The first block comes last: a reader that finds it finds the others finished. */
static inline void publish(struct ring *ring, const struct ring_slot *slot, enum block_kind first)
{
    struct ring_block *block = slot->first;
    for (uint64_t i = 1; i < slot->count; i++) {
        block = block_after(ring, block);
        atomic_store_explicit(&block->state, state_of(slot->ticket + i, BLOCK_NEXT),
                              memory_order_release);
    }
    if (slot->count)
        atomic_store_explicit(&slot->first->state, state_of(slot->ticket, first),
                              memory_order_release);
}

bool ring_reserve(struct ring *ring, size_t least, size_t wanted, struct ring_slot *slot)
{
    uint64_t count = blocks_for(MIN(wanted, RING_MAX_RECORD_SIZE));
    count = MIN(count, ring->block_count / 4);
    for (int attempt = 0; attempt < MAX_ATTEMPTS && blocks_for(least) <= count; attempt++) {
        uint64_t ticket = atomic_fetch_add_explicit(&ring->head, count, memory_order_relaxed);
        if (count - !attempt)
            ring->extra_tickets += count - !attempt;
        struct ring_block *first = block_of(ring, ticket), *block = first;
        uint64_t claimed = 0;
        for (; claimed < count && claim(ring, block, ticket + claimed); claimed++)
            block = block_after(ring, block);

        size_t capacity = MIN(claimed * BLOCK_BYTES - SIZE_BYTES, RING_MAX_RECORD_SIZE);
        *slot = (struct ring_slot){ first, ticket, claimed, capacity };
        if (claimed >= blocks_for(least))
            return true;
        publish(ring, slot, BLOCK_NEXT);
    }
    ring->extra_tickets -= blocks_for(least) > count; // It has drawn none.
    count_one(&ring->dropped);
    return false;
}

struct word_writer {
    struct ring *ring;
    struct ring_block *block;
    size_t position;
};

static inline void put_word(struct word_writer *writer, uint64_t word)
{
    if (writer->position == BLOCK_WORDS) {
        writer->block = block_after(writer->ring, writer->block);
        writer->position = 0;
    }
    atomic_store_explicit(&writer->block->words[writer->position++], word, memory_order_release);
}

void ring_commit(struct ring *ring, const struct ring_slot *slot, const struct record_part *parts,
                 size_t count)
{
    struct word_writer writer = { ring, slot->first, 1 };
    uint64_t size = 0, word = 0;
    for (const struct record_part *part = parts; part < parts + count; part++) {
        const uint8_t *bytes = part->bytes;
        for (size_t left = part->size, step; left; left -= step, bytes += step, size += step) {
            step = size % sizeof(word) == 0 && left >= sizeof(word) ? sizeof(word) : 1;
            if (step == sizeof(word))
                memcpy(&word, bytes, sizeof(word));
            else
                word |= (uint64_t)*bytes << 8 * (size % sizeof(word));
            if ((size + step) % sizeof(word) == 0) {
                put_word(&writer, word);
                word = 0;
            }
        }
    }
    if (size % sizeof(word))
        put_word(&writer, word);
    atomic_store_explicit(&slot->first->words[0], size, memory_order_release);
    publish(ring, slot, BLOCK_FIRST);
}

bool ring_write_short(struct ring *ring, const uint64_t words[RING_SHORT_WORDS], size_t size)
{
    uint64_t ticket = atomic_fetch_add_explicit(&ring->head, 1, memory_order_relaxed);
    struct ring_block *block = block_of(ring, ticket);
    if (UNLIKELY(!claim(ring, block, ticket))) {
        ring->extra_tickets++;
        return false;
    }
    // A large ring is not in the cache.
    uintptr_t ahead = (uintptr_t)block + PREFETCHED_BLOCKS * RING_BLOCK_SIZE;
    __builtin_prefetch((const void *)ahead, 1);
    __builtin_prefetch((const void *)(ahead + RING_BLOCK_SIZE / 2), 1);

    atomic_store_explicit(&block->words[0], size, memory_order_release);
    for (size_t i = 0; i * sizeof(*words) < size; i++)
        atomic_store_explicit(&block->words[i + 1], words[i], memory_order_release);
    atomic_store_explicit(&block->state, state_of(ticket, BLOCK_FIRST), memory_order_release);
    return true;
}

/** Copies one block. False unless it had this state both before and after. */
static bool load_words(const struct ring *ring, uint64_t state, uint64_t words[BLOCK_WORDS])
{
    const struct ring_block *block = block_of(ring, ticket_in(state));
    if (atomic_load_explicit(&block->state, memory_order_acquire) != state)
        return false;
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        words[i] = atomic_load_explicit(&block->words[i], memory_order_acquire);
    return atomic_load_explicit(&block->state, memory_order_relaxed) == state;
}

/** The size of the record that begins at @p ticket, or 0 if none is whole. @p out may be NULL. */
static size_t read_record(const struct ring *ring, uint64_t ticket, uint8_t *out)
{
    uint64_t words[BLOCK_WORDS];
    if (!load_words(ring, state_of(ticket, BLOCK_FIRST), words))
        return 0;
    size_t size = words[0];
    if (size > RING_MAX_RECORD_SIZE)
        return 0;
    for (size_t done = 0, skipped = SIZE_BYTES;; skipped = 0) {
        size_t step = MIN(size - done, BLOCK_BYTES - skipped);
        if (out)
            memcpy(out + done, (const uint8_t *)words + skipped, step);
        done += step;
        if (done == size)
            return size;
        if (!load_words(ring, state_of(++ticket, BLOCK_NEXT), words))
            return 0;
    }
}

struct ring_reader ring_read_from_newest(const struct ring *ring)
{
    uint64_t floor = ring->floor, head = ring->head;
    return (struct ring_reader){ ring, head, MAX(floor, head - ring->block_count) };
}

size_t ring_read(struct ring_reader *reader, void *out)
{
    size_t size = 0;
    while (!size && reader->ticket > reader->oldest)
        size = read_record(reader->ring, --reader->ticket, out);
    return size;
}

struct ring_counts ring_count(const struct ring *ring)
{
    struct ring_counts counts = { ring->head - ring->floor - ring->extra_tickets, 0, ring->recycled,
                                  ring->dropped };
    struct ring_reader reader = ring_read_from_newest(ring);
    for (uint64_t ticket = reader.oldest; ticket < reader.ticket; ticket++) {
        // A record whose later blocks or whose lap have gone is counted when its first one goes.
        uint64_t state = block_of(ring, ticket)->state;
        if (read_record(ring, ticket, NULL))
            counts.kept++;
        else if (kind_in(state) == BLOCK_FIRST && ticket_in(state) >= ring->floor)
            counts.recycled++;
    }
    return counts;
}
