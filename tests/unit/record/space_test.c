// Compares a space with a naive model of it, which has an entry for every page.
#include "record/space.h"
#include "unit.h"

enum { BASE_ADDR = 0x400000, PAGE_COUNT = 48 };

struct page {
    const struct module *module; // NULL: not mapped
    uint64_t bias;
    uint32_t replaced_generation; // the last time that its meaning changed
};

static uint64_t page_addr(size_t page)
{
    return BASE_ADDR + page * ARCH_PAGE_SIZE;
}

static struct event map_event(const char *path, size_t first, size_t end, uint64_t file_offset)
{
    return (struct event){
        .type = EVENT_MAP,
        .map = { page_addr(first), page_addr(end), file_offset, .path = path },
    };
}

static void assert_like_model(const struct space *space, const struct page *model)
{
    for (size_t i = 0; i < PAGE_COUNT; i++) {
        const struct mapping *mapping = space_find(space, page_addr(i));
        assert_ptr_equal(mapping, space_find(space, page_addr(i + 1) - 1));
        assert_ptr_equal(mapping ? mapping->module : NULL, model[i].module);
        if (!mapping)
            continue;
        assert_int_equal(mapping->bias, model[i].bias);
        assert_in_range(mapping->replaced_generation, model[i].replaced_generation,
                        space->generation);
    }
    assert_null(space_find(space, BASE_ADDR - 1));
    assert_null(space_find(space, page_addr(PAGE_COUNT)));

    // Neighbours that hold the same code are one mapping.
    size_t runs = 0;
    for (size_t i = 0; i < PAGE_COUNT; i++)
        runs += model[i].module && (!i || model[i].module != model[i - 1].module ||
                                    model[i].bias != model[i - 1].bias);
    assert_int_equal(space->mappings.count, runs);
}

static void map_at_random(struct space *space, struct module_set *modules, struct page *model,
                          uint64_t *seed)
{
    static const char *const paths[] = { "", "/nonexistent/a.so", "/nonexistent/b.so" };
    size_t first = random_below(seed, PAGE_COUNT);
    size_t size = 1 + random_below(seed, random_below(seed, 8) ? 4 : PAGE_COUNT);
    size_t end = MIN(first + size, PAGE_COUNT);
    uint64_t file_offset = (first + random_below(seed, 2)) * ARCH_PAGE_SIZE;
    struct event event =
        map_event(paths[random_below(seed, ARRAY_SIZE(paths))], first, end, file_offset);

    uint32_t old_generation = space->generation;
    bool has_replaced = space_map(space, modules, &event), should_replace = false;

    const struct module *module = module_set_find(modules, &event, &(struct root *){ NULL });
    uint64_t bias = *event.map.path ? event.map.start - file_offset : 0;
    for (struct page *page = &model[first]; page < &model[end]; page++) {
        if (page->module && (page->module != module || page->bias != bias)) {
            page->replaced_generation = space->generation;
            should_replace = true;
        }
        page->module = module;
        page->bias = bias;
    }
    assert_int_equal(has_replaced, should_replace);
    assert_int_equal(COMPARE(space->generation, old_generation), should_replace);
}

static void test_random_mappings(void **state)
{
    (void)state;
    SCOPED_DEINIT(module_set) struct module_set modules = { 0 };
    for (uint64_t round = 0; round < 150; round++) {
        uint64_t seed = round;
        struct page model[PAGE_COUNT] = { 0 };
        SCOPED_DEINIT(space) struct space space;
        space_init(&space, NULL);
        for (int i = 0; i < 40; i++) {
            map_at_random(&space, &modules, model, &seed);
            assert_like_model(&space, model);
        }

        // A child begins alike, under a generation of its own, and then goes its own way.
        SCOPED_DEINIT(space) struct space child;
        space_init(&child, &space);
        assert_true(child.generation > space.generation);
        assert_like_model(&child, model);
        struct event everything = map_event("", 0, PAGE_COUNT, 0);
        space_map(&child, &modules, &everything);
        assert_like_model(&space, model);
    }
}

static void test_empty_mapping_is_ignored(void **state)
{
    (void)state;
    SCOPED_DEINIT(module_set) struct module_set modules = { 0 };
    SCOPED_DEINIT(space) struct space space;
    space_init(&space, NULL);
    for (size_t first = 3; first <= 4; first++) {
        struct event event = map_event("", first, 3, 0);
        assert_false(space_map(&space, &modules, &event));
    }
    assert_int_equal(space.mappings.count, 0);
}

static void test_rescan_replaces_only_in_a_stale_space(void **state)
{
    (void)state;
    SCOPED_DEINIT(module_set) struct module_set modules = { 0 };
    SCOPED_DEINIT(space) struct space space;
    space_init(&space, NULL);
    const uint64_t here = (uint64_t)test_rescan_replaces_only_in_a_stale_space;
    struct event event = { .map = { here, here + 1, .path = "/nonexistent/a.so" } };
    space_map(&space, &modules, &event);

    space_rescan(&space, &modules, getpid());
    assert_int_equal(space_find(&space, here)->module->kind, MODULE_MISSING);
    assert_true(space.mappings.count > 1);
    assert_null(space_find(&space, (uint64_t)&event));

    space.is_stale = true;
    space_rescan(&space, &modules, getpid());
    assert_int_equal(space_find(&space, here)->module->kind, MODULE_ELF);
    assert_false(space.is_stale);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_mappings),
        cmocka_unit_test(test_empty_mapping_is_ignored),
        cmocka_unit_test(test_rescan_replaces_only_in_a_stale_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
