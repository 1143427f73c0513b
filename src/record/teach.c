// Compiles CFI to rules a few pages at a time, and chooses the ranges that an engine may rely on.
#include "record/teach.h"

enum {
    PAGES_AT_ONCE = 8, // Hot code has hot neighbours, and a miss costs more than a page does.

    // A module that keeps missing, as a compiler does, will need most of its pages in the end.
    // But if it misses on and on, they would not all fit into the engine's table.
    FIRST_WIDE_MISS = 64,
    LAST_WIDE_MISS = 160,
    WIDE_PAGES_AT_ONCE = 64,

    // The engine learns of replaced code late, and meanwhile walks by the old rules. Where code has
    // just been replaced it may soon be again, so walks there are left to the recorder for a while.
    SETTLING_NS = NS_PER_S,
};

static void teach_page(struct engine *engine, struct module *module, uint64_t page_addr)
{
    static struct rule_row rows[ARCH_PAGE_SIZE];
    size_t count = 0;
    for (uint64_t offset = 0; offset < ARCH_PAGE_SIZE;) {
        struct walk_rule rule;
        uint64_t end = unwind_tables_find_rule(module_tables(module), page_addr + offset, &rule);
        if (!count || memcmp(&rule, &rows[count - 1].rule, sizeof(rule)))
            rows[count++] = (struct rule_row){ offset, rule };
        offset = MAX(end - page_addr, offset + 1);
    }
    engine->type->cache->teach_page(engine, module->id, page_addr, rows, count);
}

void teach_rules(struct engine *engine, struct module *module, uint64_t elf_addr)
{
    const struct engine_cache *cache = engine->type->cache;
    if (cache->knows_page(engine, module->id, ALIGN_DOWN(elf_addr, ARCH_PAGE_SIZE)))
        return;
    uint64_t miss = ++module->miss_count;
    bool is_wide = miss >= FIRST_WIDE_MISS && miss <= LAST_WIDE_MISS && !module->is_frugal;
    uint64_t count = is_wide ? WIDE_PAGES_AT_ONCE : PAGES_AT_ONCE;
    uint64_t page_addr = ALIGN_DOWN(elf_addr, count * ARCH_PAGE_SIZE);
    for (uint64_t i = 0; i < count; i++, page_addr += ARCH_PAGE_SIZE)
        if (!cache->knows_page(engine, module->id, page_addr))
            teach_page(engine, module, page_addr);
}

static int by_last_use(const void *a, const void *b)
{
    const struct mapping *left = a, *right = b;
    return COMPARE(right->used_ns, left->used_ns);
}

static int by_start(const void *a, const void *b)
{
    const struct mapping *left = a, *right = b;
    return COMPARE(left->start, right->start);
}

void teach_ranges(struct engine *engine, struct space *space, uint32_t image, uint64_t now_ns)
{
    const struct engine_cache *cache = engine->type->cache;
    SCOPED_VEC VEC(struct mapping) chosen = { 0 };
    VEC_FOR_EACH (mapping, &space->mappings)
        if (!mapping->replaced_ns || mapping->replaced_ns + SETTLING_NS <= now_ns)
            vec_push(&chosen, *mapping);
    if (chosen.count > cache->max_ranges) {
        vec_sort(&chosen, by_last_use);
        chosen.count = cache->max_ranges;
        vec_sort(&chosen, by_start);
    }

    SCOPED_VEC VEC(struct code_range) ranges = { 0 };
    VEC_FOR_EACH (mapping, &chosen)
        vec_push(&ranges, (struct code_range){ mapping->start, mapping->end, mapping->bias,
                                               mapping->module->file ? mapping->module->id
                                                                     : CODE_GENERATED });
    cache->teach_ranges(engine, image, space->generation, ranges.items, ranges.count);
    space->taught_image = image;
    space->needs_teaching = ranges.count < space->mappings.count;
}
