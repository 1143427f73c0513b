// Writes the kernel's cache of rules, while the kernel reads it.
#pragma once

#include "base/index.h"
#include "engine/bpf/shared.h"
#include "engine/engine.h"

/** All zeros but `shared` is the initial state. */
struct tables {
    struct bpf_tables *shared;
    uint32_t used_words;
    uint32_t rule_count;
    struct index rule_index;
    uint8_t next_way[BPF_SPACE_SETS];
};

void tables_deinit(struct tables *tables);

// These are the operations of struct engine_cache.
void tables_set_ranges(struct tables *tables, uint32_t image, uint32_t generation,
                       const struct code_range *ranges, size_t count);
bool tables_have_page(const struct tables *tables, uint32_t module, uint64_t page_addr);
void tables_add_page(struct tables *tables, uint32_t module, uint64_t page_addr,
                     const struct rule_row *rows, size_t count);
