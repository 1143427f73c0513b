// The queue between the targets and the recorder.
#include "patterns.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "buffer/queue.h"

enum { BLOCK_COUNT = 64 };

static int make_queue(void **state)
{
    static struct queue queue = { .block_count = BLOCK_COUNT };
    queue.memory = aligned_alloc(QUEUE_BLOCK_SIZE, queue_memory_size(BLOCK_COUNT));
    memset(queue.memory, 0, queue_memory_size(BLOCK_COUNT));
    *state = &queue;
    return 0;
}

static int free_queue(void **state)
{
    free(((struct queue *)*state)->memory);
    return 0;
}

static bool write_pattern(const struct queue *queue, uint64_t id)
{
    struct pattern pattern;
    pattern_make(id, &pattern);
    return queue_write(queue, pattern.parts, PATTERN_PARTS);
}

static enum queue_result read_pattern(const struct queue *queue, uint64_t *id)
{
    uint8_t bytes[PATTERN_MAX_SIZE];
    size_t size;
    enum queue_result result = queue_read(queue, bytes, sizeof(bytes), &size);
    *id = result == QUEUE_RECORD ? pattern_check(bytes, size) : UINT64_MAX;
    return result;
}

static void records_come_in_order_and_a_full_queue_refuses(void **state)
{
    uint64_t seed = 1, written = 0, read = 0, refused = 0, id;
    for (int step = 0; step < 20000; step++) {
        if (random_below(&seed, 2)) {
            bool is_written = write_pattern(*state, written);
            assert_true(is_written || queue_is_half_full(*state));
            written += is_written;
            refused += !is_written;
        } else if (read == written) {
            assert_int_equal(read_pattern(*state, &id), QUEUE_EMPTY);
        } else {
            assert_int_equal(read_pattern(*state, &id), QUEUE_RECORD);
            assert_int_equal(id, read++);
        }
    }
    assert_true(refused > 0);
}

static void a_damaged_record_costs_only_itself(void **state)
{
    struct queue *queue = *state;
    for (uint64_t seed = 2, id, round = 0; round < 2000; round++) {
        struct queue_block *first = &queue->memory->blocks[queue->memory->head % BLOCK_COUNT];
        assert_true(write_pattern(queue, 2 * round) && write_pattern(queue, 2 * round + 1));
        // Its size, its checksum or its first word.
        first->bytes[random_below(&seed, 3 * sizeof(uint64_t))] ^= 1 << random_below(&seed, 8);
        assert_int_equal(read_pattern(queue, &id), QUEUE_DAMAGED);
        assert_int_equal(read_pattern(queue, &id), QUEUE_RECORD);
        assert_int_equal(id, 2 * round + 1);
    }
}

static void the_record_of_a_dead_writer_can_be_skipped(void **state)
{
    struct queue *queue = *state;
    queue->memory->head += 3;
    assert_true(write_pattern(queue, 7));
    uint64_t id;
    assert_int_equal(read_pattern(queue, &id), QUEUE_BUSY);
    queue_skip(queue);
    assert_int_equal(read_pattern(queue, &id), QUEUE_RECORD);
    assert_int_equal(id, 7);
    assert_int_equal(read_pattern(queue, &id), QUEUE_EMPTY);
}

enum { THREADS = 4, RECORDS_PER_THREAD = 500 };

static void *write_many(void *queue)
{
    static _Atomic uint64_t begun;
    uint64_t first = begun++ * RECORDS_PER_THREAD;
    for (uint64_t i = 0; i < RECORDS_PER_THREAD; i++)
        while (!write_pattern(queue, first + i))
            sched_yield();
    return NULL;
}

static void each_of_many_writers_keeps_its_order(void **state)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_many, *state), 0);
    uint64_t next[THREADS] = { 0 };
    for (uint64_t id, count = 0; count < THREADS * RECORDS_PER_THREAD;) {
        enum queue_result result = read_pattern(*state, &id);
        assert_int_not_equal(result, QUEUE_DAMAGED);
        if (result == QUEUE_RECORD) {
            assert_int_equal(id % RECORDS_PER_THREAD, next[id / RECORDS_PER_THREAD]++);
            count++;
        } else {
            sched_yield();
        }
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

#define QUEUE_TEST(name) cmocka_unit_test_setup_teardown(name, make_queue, free_queue)

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUEUE_TEST(records_come_in_order_and_a_full_queue_refuses),
        QUEUE_TEST(a_damaged_record_costs_only_itself),
        QUEUE_TEST(the_record_of_a_dead_writer_can_be_skipped),
        QUEUE_TEST(each_of_many_writers_keeps_its_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
