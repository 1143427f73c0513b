// The flight recorder's ring. Words are stored with release and loaded with acquire: a reader that
// sees a word of a later writer also sees that writer's claim, when it checks the state again.
#include "buffer/ring.h"

#include <string.h>

#include "base/macros.h"

enum block_kind { BLOCK_NEXT, BLOCK_FIRST, BLOCK_WRITING, BLOCK_KIND_BITS = 2 };

enum {
    BLOCK_WORDS = ARRAY_SIZE(((struct ring_block *)0)->words),
    BLOCK_BYTES = BLOCK_WORDS * sizeof(uint64_t),
    SIZE_BYTES = sizeof(uint32_t), // a record begins with its size
    MAX_ATTEMPTS = 3,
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
    ring->written = ring->recycled = ring->dropped = 0;
}

static void count_one(_Atomic uint64_t *counter)
{
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static bool claim(struct ring *ring, uint64_t ticket)
{
    struct ring_block *block = block_of(ring, ticket);
    uint64_t state = atomic_load_explicit(&block->state, memory_order_relaxed);
    if (kind_in(state) == BLOCK_WRITING || ticket_in(state) > ticket ||
        !atomic_compare_exchange_strong(&block->state, &state, state_of(ticket, BLOCK_WRITING)))
        return false;
    if (kind_in(state) == BLOCK_FIRST && ticket_in(state) >= ring->floor)
        count_one(&ring->recycled);
    return true;
}

/** The first block comes last: a reader that finds it finds the others finished. */
static void publish(struct ring *ring, const struct ring_slot *slot, enum block_kind first)
{
    for (uint64_t i = slot->count; i-- > 0;)
        atomic_store_explicit(&block_of(ring, slot->ticket + i)->state,
                              state_of(slot->ticket + i, i ? BLOCK_NEXT : first),
                              memory_order_release);
}

bool ring_reserve(struct ring *ring, size_t least, size_t wanted, struct ring_slot *slot)
{
    count_one(&ring->written);
    uint64_t count = blocks_for(MIN(wanted, RING_MAX_RECORD_SIZE));
    count = MIN(count, ring->block_count / 4);
    for (int attempt = 0; attempt < MAX_ATTEMPTS && blocks_for(least) <= count; attempt++) {
        slot->ticket = atomic_fetch_add_explicit(&ring->head, count, memory_order_relaxed);
        for (slot->count = 0; slot->count < count && claim(ring, slot->ticket + slot->count);)
            slot->count++;
        if (slot->count >= blocks_for(least)) {
            slot->capacity = MIN(slot->count * BLOCK_BYTES - SIZE_BYTES, RING_MAX_RECORD_SIZE);
            return true;
        }
        publish(ring, slot, BLOCK_NEXT);
    }
    count_one(&ring->dropped);
    return false;
}

static void store_words(struct ring_block *block, const uint64_t *words, size_t size)
{
    for (size_t i = 0; i * sizeof(*words) < size; i++)
        atomic_store_explicit(&block->words[i], words[i], memory_order_release);
}

void ring_commit(struct ring *ring, const struct ring_slot *slot, const struct record_part *parts,
                 size_t count)
{
    uint64_t words[BLOCK_WORDS] = { 0 }, ticket = slot->ticket;
    for (size_t i = 0; i < count; i++)
        words[0] += parts[i].size;

    size_t filled = SIZE_BYTES;
    for (size_t i = 0; i < count; i++) {
        for (size_t done = 0, step; done < parts[i].size; done += step, filled += step) {
            if (filled == BLOCK_BYTES) {
                store_words(block_of(ring, ticket++), words, filled);
                filled = 0;
            }
            step = MIN(parts[i].size - done, BLOCK_BYTES - filled);
            __asm__("" : "+r"(step)); // Knowing its range, gcc would choose a slow `rep movs`.
            memcpy((uint8_t *)words + filled, (const uint8_t *)parts[i].bytes + done, step);
        }
    }
    store_words(block_of(ring, ticket), words, filled);
    publish(ring, slot, BLOCK_FIRST);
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
    size_t size = (uint32_t)words[0];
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
    struct ring_counts counts = { ring->written, 0, ring->recycled, ring->dropped };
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
