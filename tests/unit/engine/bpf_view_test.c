// The kernel's views of a runtime's stack, built for the host, give what plain reads would.
#include <string.h>

#include "engine/bpf/kernel/view.h"
#include "unit.h"

enum { BASE_ADDR = 0x70000000, PAGE_COUNT = 6, MEMORY_SIZE = PAGE_COUNT * ARCH_PAGE_SIZE };
enum { WORD = sizeof(uint64_t) };

static struct bpf_workspace workspace;
static uint64_t memory[MEMORY_SIZE / WORD];
static uint64_t present_pages; // a bit for each
static uint64_t seed = 1, read_count;

static inline struct bpf_tables *get_tables(void)
{
    return NULL;
}

static struct bpf_workspace *get_workspace(void)
{
    return &workspace;
}

static bool is_present(uint64_t addr, uint64_t size)
{
    for (uint64_t i = 0; i < size; i++) {
        uint64_t page = (addr + i - BASE_ADDR) / ARCH_PAGE_SIZE;
        if (page >= PAGE_COUNT || !(present_pages >> page & 1))
            return false;
    }
    return true;
}

static const void *true_bytes(uint64_t addr)
{
    return (const uint8_t *)memory + (addr - BASE_ADDR);
}

/** Like the kernel's, it clears the buffer if it fails. */
static bool read_target(uint64_t addr, void *out, uint32_t size)
{
    read_count++;
    assert_in_range(size, 1, BPF_VIEW_SIZE);
    memset(out, 0, size);
    if (!is_present(addr, size))
        return false;
    memcpy(out, true_bytes(addr), size);
    return true;
}

/** The target has run on since the last. */
static void begin_sample(uint64_t pages)
{
    for (size_t i = 0; i < ARRAY_SIZE(memory); i++)
        memory[i] = random_next(&seed);
    present_pages = pages;
    read_count = 0;
    drop_views(&workspace);
}

static void check(enum capture_course course, uint64_t addr, uint32_t size)
{
    const void *seen = view_record(&workspace, course, addr, size);
    assert_int_equal(seen != NULL, is_present(addr, size));
    if (seen)
        assert_memory_equal(seen, true_bytes(addr), size);
}

static void test_wandering_among_absent_pages(void **state)
{
    (void)state;
    enum { SAMPLES = 300, RECORDS = 100, MAX_STEP = 40, SPAN = MEMORY_SIZE + 2 * ARCH_PAGE_SIZE };
    uint64_t offsets[CAPTURE_COURSE_COUNT] = { 0 }; // A sample begins where the last has ended.
    for (int sample = 0; sample < SAMPLES; sample++) {
        uint64_t half_of_the_pages = random_next(&seed);
        begin_sample(half_of_the_pages | random_next(&seed));
        for (int record = 0; record < RECORDS; record++) {
            enum capture_course course = random_below(&seed, CAPTURE_COURSE_COUNT);
            uint64_t step = random_below(&seed, 20) ? random_below(&seed, 2 * MAX_STEP) - MAX_STEP
                                                    : random_below(&seed, SPAN);
            offsets[course] = (offsets[course] + SPAN + step * WORD) % SPAN;
            check(course, BASE_ADDR - ARCH_PAGE_SIZE + offsets[course],
                  1 + random_below(&seed, CAPTURE_MAX_VIEW_SIZE - 1));
        }
    }
}

static void test_the_ends_of_the_address_space(void **state)
{
    (void)state;
    begin_sample(UINT64_MAX);
    for (enum capture_course course = 0; course < CAPTURE_COURSE_COUNT; course++) {
        for (int64_t addr = -CAPTURE_MAX_VIEW_SIZE; addr <= CAPTURE_MAX_VIEW_SIZE; addr += WORD) {
            check(course, BASE_ADDR + ARCH_PAGE_SIZE, WORD);
            check(course, addr, 7 * WORD);
        }
    }
}

static void test_two_stacks_at_once_take_few_reads(void **state)
{
    (void)state;
    enum { SIZE = 7 * WORD };
    begin_sample(UINT64_MAX);
    for (uint64_t offset = 0; offset + SIZE <= MEMORY_SIZE; offset += SIZE) {
        check(CAPTURE_UPWARD, BASE_ADDR + offset, SIZE);
        check(CAPTURE_DOWNWARD, BASE_ADDR + MEMORY_SIZE - SIZE - offset, SIZE);
    }
    assert_in_range(read_count, 1, 2 * PAGE_COUNT * (ARCH_PAGE_SIZE / BPF_VIEW_SIZE + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wandering_among_absent_pages),
        cmocka_unit_test(test_the_ends_of_the_address_space),
        cmocka_unit_test(test_two_stacks_at_once_take_few_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
