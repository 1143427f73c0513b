// How waits become samples.
#include "record/waits.h"
#include "unit.h"

enum { PERIOD_NS = 1000 };

static void open_at(struct wait *wait, uint64_t time_ns, uint32_t stack)
{
    wait_open(wait,
              &(struct profile_sample){ .time_ns = time_ns, .stack = stack, .is_waiting = true },
              PERIOD_NS);
}

static void cuts_tile_a_long_wait(void **state)
{
    (void)state;
    struct wait wait = { 0 };
    open_at(&wait, 5000, 7);
    struct profile_sample first = wait_cut(&wait, 805300, PERIOD_NS);
    struct profile_sample second = wait_close(&wait, 1005000, PERIOD_NS);
    assert_int_equal(first.weight + second.weight, 1000);
    assert_in_range(first.time_ns, 5000, 6000);
    assert_int_equal(second.time_ns, sample_last_ns(&first, PERIOD_NS) + PERIOD_NS);
    assert_in_range(sample_last_ns(&second, PERIOD_NS), 1004000, 1005000);
    assert_true(second.stack == 7 && second.is_waiting);
    assert_int_equal(wait_cut(&wait, 2000000, PERIOD_NS).weight, 0);
}

static void short_waits_add_up_by_their_lengths(void **state)
{
    (void)state;
    static const uint64_t lengths_ns[] = { 101, 302 };
    uint64_t weights[2] = { 0 }, now_ns = 0;
    struct wait wait = { 0 };
    for (uint32_t i = 0; i < 20000; i++) {
        open_at(&wait, now_ns += 50, i % 2);
        weights[i % 2] += wait_close(&wait, now_ns += lengths_ns[i % 2], PERIOD_NS).weight;
    }
    assert_int_equal(weights[0], 1010);
    assert_int_equal(weights[1], 3020);
}

static void threads_that_wait_less_than_a_period_get_their_share(void **state)
{
    (void)state;
    uint64_t weight = 0;
    for (uint64_t start_ns = 0; start_ns < 10000000; start_ns += PERIOD_NS) {
        struct wait wait = { 0 };
        open_at(&wait, start_ns, 0);
        weight += wait_close(&wait, start_ns + PERIOD_NS / 4, PERIOD_NS).weight;
    }
    assert_in_range(weight, 2300, 2700);
}

static void a_cut_after_the_real_end_is_repaid(void **state)
{
    (void)state;
    struct wait wait = { 0 };
    open_at(&wait, 0, 0);
    uint64_t weight = wait_cut(&wait, 15000, PERIOD_NS).weight;
    weight += wait_close(&wait, 10000, PERIOD_NS).weight;
    open_at(&wait, 20000, 0);
    weight += wait_close(&wait, 30000, PERIOD_NS).weight;
    assert_int_equal(weight, 20);
}

static void a_wait_that_is_reported_again_counts_once(void **state)
{
    (void)state;
    struct wait wait = { 0 };
    open_at(&wait, 1000, 1);
    uint64_t weight = wait_cut(&wait, 6000, PERIOD_NS).weight;
    struct profile_sample better = { .time_ns = 1000, .stack = 2 };
    assert_true(wait_is_same(&wait, &better));
    wait_revise(&wait, &better);
    struct profile_sample rest = wait_close(&wait, 11000, PERIOD_NS);
    assert_int_equal(rest.stack, 2);
    open_at(&wait, 1000, 3);
    assert_int_equal(weight + rest.weight + wait_close(&wait, 11000, PERIOD_NS).weight, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuts_tile_a_long_wait),
        cmocka_unit_test(short_waits_add_up_by_their_lengths),
        cmocka_unit_test(threads_that_wait_less_than_a_period_get_their_share),
        cmocka_unit_test(a_cut_after_the_real_end_is_repaid),
        cmocka_unit_test(a_wait_that_is_reported_again_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
