// The flight recorder's ring. The end-to-end tests also run this under ThreadSanitizer.
#include "patterns.h"

#include <pthread.h>
#include <stdlib.h>

#include "buffer/ring.h"

enum { BLOCK_BYTES = sizeof(((struct ring_block *)0)->words) };

static uint8_t record[RING_MAX_RECORD_SIZE];

static struct ring *make_ring(uint64_t block_count)
{
    struct ring *ring = aligned_alloc(RING_BLOCK_SIZE, ring_size(block_count));
    memset(ring, 0, ring_size(block_count));
    ring_init(ring, block_count);
    return ring;
}

static bool write_pattern(struct ring *ring, uint64_t id)
{
    struct pattern pattern;
    pattern_make(id, &pattern);
    struct ring_slot slot;
    if (!ring_reserve(ring, pattern.size, pattern.size, &slot))
        return false;
    ring_commit(ring, &slot, pattern.parts, PATTERN_PARTS);
    return true;
}

static uint64_t check_all(const struct ring *ring)
{
    uint64_t count = 0;
    struct ring_reader reader = ring_read_from_newest(ring);
    for (size_t size; (size = ring_read(&reader, record)); count++)
        pattern_check(record, size);
    return count;
}

static void assert_balanced(const struct ring *ring, uint64_t written)
{
    struct ring_counts counts = ring_count(ring);
    assert_int_equal(counts.written, written);
    assert_int_equal(counts.kept, check_all(ring));
    assert_int_equal(counts.kept + counts.recycled + counts.dropped, written);
}

static void assert_holds_the_newest(const struct ring *ring, uint64_t first_id, uint64_t next_id)
{
    uint64_t blocks = 0;
    struct ring_reader reader = ring_read_from_newest(ring);
    for (size_t size; (size = ring_read(&reader, record));) {
        assert_int_equal(pattern_check(record, size), --next_id);
        blocks += (sizeof(uint64_t) + size + BLOCK_BYTES - 1) / BLOCK_BYTES;
    }
    // No more has made way than had to.
    assert_true(next_id == first_id ||
                blocks + PATTERN_MAX_SIZE / BLOCK_BYTES + 1 > ring->block_count);
}

static void wrapping_around_keeps_exactly_the_newest(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        struct ring *ring = make_ring(52 + random_below(&seed, 100));
        for (int run = 0; run < 3; run++, ring_reset(ring)) {
            assert_balanced(ring, 0);
            uint64_t first = random_below(&seed, UINT32_MAX), count = random_below(&seed, 300);
            for (uint64_t i = 1; i <= count; i++) {
                assert_true(write_pattern(ring, first + i - 1));
                if (i == count || !random_below(&seed, 16)) {
                    assert_holds_the_newest(ring, first, first + i);
                    assert_balanced(ring, i);
                }
            }
        }
        free(ring);
    }
}

static void a_long_record_gets_a_quarter_of_the_ring_or_is_dropped(void **state)
{
    (void)state;
    struct ring *ring = make_ring(64);
    struct ring_slot slot;
    assert_true(ring_reserve(ring, 100, 100000, &slot));
    assert_int_equal(slot.capacity, 16 * BLOCK_BYTES - sizeof(uint64_t));
    ring_commit(ring, &slot, &(struct record_part){ record, slot.capacity }, 1);
    struct ring_reader reader = ring_read_from_newest(ring);
    assert_int_equal(ring_read(&reader, record), slot.capacity);

    assert_false(ring_reserve(ring, slot.capacity + 1, 100000, &slot));
    struct ring_counts counts = ring_count(ring);
    assert_true(counts.written == 2 && counts.kept == 1 && counts.dropped == 1);
    free(ring);
}

static void a_record_is_cut_before_a_block_that_is_still_being_written(void **state)
{
    (void)state;
    struct ring *ring = make_ring(64);
    struct ring_slot stalled, slot;
    assert_true(ring_reserve(ring, 8, 8, &stalled));
    for (int i = 0; i < 60; i++) {
        assert_true(ring_reserve(ring, 8, 8, &slot));
        ring_commit(ring, &slot, &(struct record_part){ record, 8 }, 1);
    }
    assert_true(ring_reserve(ring, 8, 10 * BLOCK_BYTES, &slot));
    assert_int_equal(slot.capacity, 3 * BLOCK_BYTES - sizeof(uint64_t));
    free(ring);
}

static void stalled_writers_hold_up_no_one_and_tear_nothing(void **state)
{
    (void)state;
    enum { WRITERS = 6, STEPS = 3000 };
    for (uint64_t seed = 2, round = 0; round < 10; round++) {
        struct ring *ring = make_ring(52 + random_below(&seed, 60));
        struct {
            struct pattern pattern;
            struct ring_slot slot;
            bool is_busy;
        } writers[WRITERS] = { 0 };
        uint64_t written = 0;
        for (int step = 0; step < STEPS + WRITERS; step++) {
            // Those with higher numbers get their turn rarely. At the end, all finish.
            size_t turn = step >= STEPS ? (size_t)step - STEPS
                                        : random_below(&seed, 1 + random_below(&seed, WRITERS));
            __auto_type writer = &writers[turn];
            if (writer->is_busy) {
                ring_commit(ring, &writer->slot, writer->pattern.parts, PATTERN_PARTS);
                writer->is_busy = false;
            } else if (step < STEPS) {
                pattern_make(seed + written++, &writer->pattern);
                size_t size = writer->pattern.size;
                writer->is_busy = ring_reserve(ring, size, size, &writer->slot);
            }
            if (step % 50 == 0)
                check_all(ring);
        }
        assert_balanced(ring, written);
        free(ring);
    }
}

enum { THREADS = 8, RECORDS_PER_THREAD = 8000 };
static _Atomic uint64_t begun, finished;

static void *write_many(void *ring)
{
    uint64_t first = begun++ * RECORDS_PER_THREAD;
    for (uint64_t i = 0; i < RECORDS_PER_THREAD; i++)
        write_pattern(ring, first + i);
    finished++;
    return NULL;
}

static void a_reader_among_writers_sees_only_whole_records(void **state)
{
    (void)state;
    struct ring *ring = make_ring(256);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_many, ring), 0);
    while (finished < THREADS)
        check_all(ring);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_balanced(ring, THREADS * RECORDS_PER_THREAD);
    assert_true(ring_count(ring).kept > 0);
    free(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapping_around_keeps_exactly_the_newest),
        cmocka_unit_test(a_long_record_gets_a_quarter_of_the_ring_or_is_dropped),
        cmocka_unit_test(a_record_is_cut_before_a_block_that_is_still_being_written),
        cmocka_unit_test(stalled_writers_hold_up_no_one_and_tear_nothing),
        cmocka_unit_test(a_reader_among_writers_sees_only_whole_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
