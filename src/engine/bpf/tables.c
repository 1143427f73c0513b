// The writing side of the tables that kernel/lookup.h reads.
#include "engine/bpf/tables.h"

#include <string.h>

_Static_assert(CODE_GENERATED == BPF_MODULE_GENERATED, "ranges are copied as they are");

void tables_deinit(struct tables *tables)
{
    index_deinit(&tables->rule_index);
}

static struct bpf_space *space_for(struct tables *tables, uint32_t image)
{
    uint32_t set = image % BPF_SPACE_SETS;
    struct bpf_space *ways = &tables->shared->spaces[set * BPF_SPACE_WAYS];
    unsigned way = 0;
    while (way < BPF_SPACE_WAYS && ways[way].image != image)
        way++;
    if (way == BPF_SPACE_WAYS)
        way = tables->next_way[set];
    tables->next_way[set] = (way + 1) % BPF_SPACE_WAYS;
    return &ways[way];
}

void tables_set_ranges(struct tables *tables, uint32_t image, uint32_t generation,
                       const struct code_range *ranges, size_t count)
{
    struct bpf_space *space = space_for(tables, image);
    // find_range() discards what it has read unless the sequence was even and stayed the same.
    __atomic_add_fetch(&space->sequence, 1, __ATOMIC_SEQ_CST);
    space->image = image;
    space->generation = generation;
    space->count = MIN(count, BPF_MAX_RANGES);
    for (size_t i = 0; i < space->count; i++)
        space->ranges[i] = (struct bpf_range){
            .start = ranges[i].start,
            .size = MIN(ranges[i].end - ranges[i].start, UINT32_MAX),
            .bias = ranges[i].bias,
            .module = ranges[i].module,
        };
    __atomic_add_fetch(&space->sequence, 1, __ATOMIC_RELEASE);
}

bool tables_have_page(const struct tables *tables, uint32_t module, uint64_t page_addr)
{
    const struct bpf_tables *shared = tables->shared;
    uint32_t page = page_addr >> BPF_PAGE_BITS;
    for (unsigned probe = 0; probe < BPF_DIRECTORY_PROBES; probe++) {
        uint32_t header = shared->directory[bpf_directory_slot(module, page, probe)];
        if (header && shared->rows[header + BPF_PAGE_MODULE] == module &&
            shared->rows[header + BPF_PAGE_NUMBER] == page)
            return true;
    }
    return false;
}

/** Forgets all pages. Those in use come back at their next miss. */
static void start_over(struct tables *tables)
{
    memset(tables->shared->directory, 0, sizeof(tables->shared->directory));
    // fetch_rule() discards what it has read if the epoch has changed meanwhile.
    __atomic_add_fetch(&tables->shared->epoch, 1, __ATOMIC_SEQ_CST);
    tables->used_words = 0;
    tables->rule_count = 0;
    index_deinit(&tables->rule_index);
}

static uint32_t intern_rule(struct tables *tables, const struct walk_rule *rule)
{
    uint64_t hash = hash_bytes(0, rule, sizeof(*rule));
    struct index_probe probe = index_probe(&tables->rule_index, hash);
    for (uint32_t id; (id = index_next(&probe)) != INDEX_NONE;)
        if (!memcmp(&tables->shared->rules[id], rule, sizeof(*rule)))
            return id;
    tables->shared->rules[tables->rule_count] = *rule;
    index_add(&tables->rule_index, hash, tables->rule_count);
    return tables->rule_count++;
}

void tables_add_page(struct tables *tables, uint32_t module, uint64_t page_addr,
                     const struct rule_row *rows, size_t count)
{
    struct bpf_tables *shared = tables->shared;
    if (1 + tables->used_words + BPF_PAGE_HEADER_WORDS + count > BPF_ROW_CAPACITY ||
        tables->rule_count + count > BPF_RULE_CAPACITY)
        start_over(tables);

    uint32_t page = page_addr >> BPF_PAGE_BITS;
    uint32_t header = 1 + tables->used_words; // In the directory, 0 is a free slot.
    uint32_t *words = &shared->rows[header];
    words[BPF_PAGE_MODULE] = module;
    words[BPF_PAGE_NUMBER] = page;
    words[BPF_PAGE_ROW_COUNT] = count;
    for (size_t i = 0; i < count; i++)
        words[BPF_PAGE_HEADER_WORDS + i] =
            rows[i].offset << BPF_ROW_OFFSET_SHIFT | intern_rule(tables, &rows[i].rule);
    tables->used_words += BPF_PAGE_HEADER_WORDS + count;

    // Take a free slot, or else that of the oldest page.
    uint32_t *slot = &shared->directory[bpf_directory_slot(module, page, 0)];
    for (unsigned probe = 1; probe < BPF_DIRECTORY_PROBES; probe++) {
        uint32_t *other = &shared->directory[bpf_directory_slot(module, page, probe)];
        if (*other < *slot)
            slot = other;
    }
    // Release: find_rule_index() trusts the rows that the directory leads to.
    __atomic_store_n(slot, header, __ATOMIC_RELEASE);
}
