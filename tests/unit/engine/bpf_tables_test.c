// What the recorder writes into the kernel's tables is what the kernel's code, built for the host,
// reads from them.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "engine/bpf/kernel/lookup.h"
#include "engine/bpf/tables.h"
#include "unit.h"

enum { LOAD_ADDR = 0x10000000, MODULE_SIZE = 1 << 28, IMAGE = 7, GENERATION = 70 };

static struct tables tables;
static struct bpf_workspace *workspace;
static uint64_t seed;

static struct bpf_tables *get_tables(void)
{
    return tables.shared;
}

static struct bpf_workspace *get_workspace(void)
{
    return workspace;
}

static int set_up(void **state)
{
    (void)state;
    tables = (struct tables){ .shared = alloc_zeroed(1, sizeof(*tables.shared)) };
    workspace = alloc_zeroed(1, sizeof(*workspace));
    seed = 1;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    tables_deinit(&tables);
    free(tables.shared);
    free(workspace);
    return 0;
}

static uint32_t begin_sample(uint32_t image)
{
    return workspace->sample.generation = find_space(tables.shared, image, &workspace->space_slot);
}

static struct walk_rule look_up(uint64_t addr)
{
    struct walk_rule rule;
    find_rule(workspace, addr, &rule);
    return rule;
}

static uint64_t module_addr(uint32_t module)
{
    return LOAD_ADDR + (uint64_t)module * MODULE_SIZE;
}

static void map_modules(uint32_t count)
{
    struct code_range ranges[BPF_MAX_RANGES];
    for (uint32_t i = 0; i < count; i++)
        ranges[i] = (struct code_range){ module_addr(i), module_addr(i + 1), module_addr(i), i };
    tables_set_ranges(&tables, IMAGE, GENERATION, ranges, count);
    assert_int_equal(begin_sample(IMAGE), GENERATION);
}

/** A page whose rows follow from its name, so that they need not be remembered. */
struct page {
    uint32_t module, number;
    uint32_t spacing; // of its rows
    uint32_t variety; // how many rules they choose from
};

static struct walk_rule true_rule(const struct page *page, uint32_t offset)
{
    uint64_t name = hash_combine(hash_combine((uint64_t)page->module << 32, page->number),
                                 offset / page->spacing);
    return (struct walk_rule){ .kind = RULE_OFFSET, .offset = name % page->variety };
}

static void teach(const struct page *page)
{
    static struct rule_row rows[ARCH_PAGE_SIZE];
    size_t count = 0;
    for (uint32_t offset = 0; offset < ARCH_PAGE_SIZE; offset += page->spacing)
        rows[count++] = (struct rule_row){ offset, true_rule(page, offset) };
    tables_add_page(&tables, page->module, (uint64_t)page->number * ARCH_PAGE_SIZE, rows, count);
}

/** Checks that both sides agree on whether the page is known, and returns that. */
static bool check(const struct page *page, uint32_t offset)
{
    uint64_t page_addr = (uint64_t)page->number * ARCH_PAGE_SIZE;
    uint64_t addr = module_addr(page->module) + page_addr + offset;
    bool is_known = tables_have_page(&tables, page->module, page_addr);
    assert_int_equal(fetch_rule(addr), is_known ? RULE_OFFSET : RULE_UNKNOWN);

    // The processor's recent rules may outlast the page.
    struct walk_rule found = look_up(addr), expected = true_rule(page, offset);
    if (is_known || found.kind != RULE_UNKNOWN)
        assert_memory_equal(&found, &expected, sizeof(found));
    return is_known;
}

static void test_every_offset_of_a_page(void **state)
{
    (void)state;
    map_modules(2);
    static const uint32_t spacings[] = { 1, 2, 3, 100, 2048, 4095, 4096 };
    for (uint32_t i = 0; i < ARRAY_SIZE(spacings); i++) {
        struct page page = { i % 2, i, spacings[i], 1000 };
        assert_false(check(&page, 0));
        teach(&page);
        for (uint32_t offset = 0; offset < ARCH_PAGE_SIZE; offset++)
            assert_true(check(&page, offset));
    }
}

static struct page nth_page(uint32_t n, uint32_t spacing, uint32_t variety)
{
    return (struct page){ n % 5, n / 5, spacing + n % 7, variety };
}

/** Teaches more than fits, and returns how often an earlier page had been forgotten. */
static unsigned overfill(uint32_t page_count, uint32_t spacing, uint32_t variety)
{
    map_modules(5);
    unsigned forgotten = 0;
    for (uint32_t n = 0; n < page_count; n++) {
        struct page page = nth_page(n, spacing, variety);
        teach(&page);
        assert_true(check(&page, random_below(&seed, ARCH_PAGE_SIZE)));
        page = nth_page(random_below(&seed, n + 1), spacing, variety);
        forgotten += !check(&page, random_below(&seed, ARCH_PAGE_SIZE));
    }
    return forgotten;
}

static void test_starting_over_when_rows_run_out(void **state)
{
    (void)state;
    assert_true(overfill(1500, 1, 50) > 0);
    assert_true(tables.shared->epoch > 1);
}

static void test_starting_over_when_rules_run_out(void **state)
{
    (void)state;
    assert_true(overfill(300, 8, INT32_MAX) > 0);
    assert_true(tables.shared->epoch > 1);
}

static void test_crowded_directory(void **state)
{
    (void)state;
    assert_true(overfill(100000, ARCH_PAGE_SIZE, 50) > 0);
    assert_int_equal(tables.shared->epoch, 0);
}

static void assert_kind(uint64_t addr, const struct code_range *ranges, size_t count)
{
    enum rule_kind expected = RULE_NOT_CODE;
    for (size_t i = 0; i < count; i++)
        if (ranges[i].start <= addr && addr < ranges[i].end)
            expected = ranges[i].module == CODE_GENERATED ? RULE_GENERATED : RULE_UNKNOWN;
    assert_int_equal(look_up(addr).kind, expected);
}

static void test_ranges(void **state)
{
    (void)state;
    for (uint32_t generation = 1; generation <= 400; generation++) {
        struct code_range ranges[BPF_MAX_RANGES];
        size_t count = generation * 37 % (BPF_MAX_RANGES + 1);
        for (uint64_t i = 0, end = LOAD_ADDR; i < count; i++) {
            uint64_t start = end + random_below(&seed, 2) * ARCH_PAGE_SIZE;
            end = start + (1 + random_below(&seed, 2)) * ARCH_PAGE_SIZE;
            ranges[i] = (struct code_range){ start, end, start,
                                             random_below(&seed, 2) ? CODE_GENERATED : i };
        }
        tables_set_ranges(&tables, IMAGE, generation, ranges, count);
        assert_int_equal(begin_sample(IMAGE), generation);

        for (uint64_t page = 0; page <= 3 * BPF_MAX_RANGES; page++) {
            assert_kind(LOAD_ADDR + page * ARCH_PAGE_SIZE - 1, ranges, count);
            assert_kind(LOAD_ADDR + page * ARCH_PAGE_SIZE, ranges, count);
        }
        assert_kind(0, ranges, count);
        assert_kind(UINT64_MAX, ranges, count);
    }
}

static void test_ranges_that_change_during_a_sample_are_not_used(void **state)
{
    (void)state;
    const struct code_range range = { LOAD_ADDR, LOAD_ADDR + 16, 0, CODE_GENERATED };
    map_modules(1);
    tables_set_ranges(&tables, IMAGE, GENERATION + 1, &range, 1);
    assert_int_equal(look_up(LOAD_ADDR).kind, RULE_UNKNOWN);

    assert_int_equal(begin_sample(IMAGE), GENERATION + 1);
    assert_int_equal(look_up(LOAD_ADDR).kind, RULE_GENERATED);
    tables.shared->spaces[workspace->space_slot].sequence++; // The recorder begins to write.
    assert_int_equal(look_up(LOAD_ADDR + 1).kind, RULE_UNKNOWN);
    assert_int_equal(begin_sample(IMAGE), 0);
}

static void test_images_that_share_a_set(void **state)
{
    (void)state;
    uint32_t latest = 0, previous = 0, generations[4] = { 0 };
    for (uint32_t generation = 1; generation <= 200; generation++) {
        uint32_t taught = random_below(&seed, ARRAY_SIZE(generations));
        tables_set_ranges(&tables, IMAGE + taught * BPF_SPACE_SETS, generation, NULL, 0);
        generations[taught] = generation;
        if (taught != latest) {
            previous = latest;
            latest = taught;
        }
        for (uint32_t i = 0; i < ARRAY_SIZE(generations); i++)
            assert_int_equal(begin_sample(IMAGE + i * BPF_SPACE_SETS),
                             i == latest || i == previous ? generations[i] : 0);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_every_offset_of_a_page),
        TEST(test_starting_over_when_rows_run_out),
        TEST(test_starting_over_when_rules_run_out),
        TEST(test_crowded_directory),
        TEST(test_ranges),
        TEST(test_ranges_that_change_during_a_sample_are_not_used),
        TEST(test_images_that_share_a_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
