// The kernel's pacing of costly samples, built for the host, against a made-up timer.
#include "engine/bpf/kernel/pace.h"
#include "unit.h"

enum { PERIOD_NS = 1000, TICKS = 1000, THREAD = 7, OTHER_THREAD = 8 };

static inline struct bpf_tables *get_tables(void)
{
    return NULL;
}

static inline struct bpf_workspace *get_workspace(void)
{
    return NULL;
}

struct processor {
    struct bpf_pace pace;
    uint64_t now_ns;
    uint64_t samples, weight, lost;
};

static void tick(struct processor *cpu, uint32_t tid, uint64_t cost_ns)
{
    cpu->now_ns += PERIOD_NS;
    uint64_t weight = pace_weigh(&cpu->pace, tid, cpu->now_ns);
    if (!weight)
        return;
    cpu->samples++;
    cpu->weight += weight;
    cpu->lost += pace_rest(&cpu->pace, tid, cpu->now_ns, cpu->now_ns + cost_ns, PERIOD_NS);
}

static void test_sampling_takes_at_most_a_quarter_of_the_time(void **state)
{
    (void)state;
    for (uint64_t cost_ns = 10; cost_ns < PERIOD_NS; cost_ns += 10) {
        struct processor cpu = { 0 };
        for (int i = 0; i < TICKS; i++)
            tick(&cpu, THREAD, cost_ns);
        assert_true((cpu.samples - 2) * cost_ns <= TICKS * PERIOD_NS / 4);
        assert_true(cpu.samples == TICKS || cost_ns > PERIOD_NS / 4);
        assert_int_equal(cpu.weight + cpu.pace.owed, TICKS);
    }
}

static void test_one_late_sample_brings_no_rest(void **state)
{
    (void)state;
    struct processor cpu = { 0 };
    for (int i = 0; i < TICKS; i++)
        tick(&cpu, THREAD, i == TICKS / 2 ? PERIOD_NS : 10);
    assert_int_equal(cpu.samples, TICKS);
}

static void test_threads_that_take_turns_lose_nothing_uncounted(void **state)
{
    (void)state;
    for (uint64_t other_cost_ns = 10; other_cost_ns < PERIOD_NS; other_cost_ns += 445) {
        struct processor cpu = { 0 };
        uint64_t seed = other_cost_ns;
        for (int i = 0; i < TICKS; i++) {
            bool is_other = !random_below(&seed, 3);
            tick(&cpu, is_other ? OTHER_THREAD : THREAD, is_other ? other_cost_ns : 900);
        }
        assert_int_equal(cpu.weight + cpu.lost + cpu.pace.owed, TICKS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sampling_takes_at_most_a_quarter_of_the_time),
        cmocka_unit_test(test_one_late_sample_brings_no_rest),
        cmocka_unit_test(test_threads_that_take_turns_lose_nothing_uncounted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
