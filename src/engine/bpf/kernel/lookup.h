// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Looks rules up in the tables that the recorder fills.
#pragma once

#include "engine/bpf/kernel/access.h"

/**
 * 1 if a <= b, for values below 2^63. The verifier would follow both sides of a branch, and recent
 * ones both values of a mask.
 */
static ALWAYS_INLINE uint64_t is_at_most(uint64_t a, uint64_t b)
{
    uint64_t difference = a - b - 1;
    OPAQUE(difference);
    uint64_t bit = difference >> 63;
    OPAQUE(bit);
    return bit;
}

static ALWAYS_INLINE struct bpf_recent_rule *recent_rule(struct bpf_workspace *workspace,
                                                         uint64_t addr, uint64_t generation)
{
    return &workspace->recent[(addr + generation) * HASH_MULTIPLIER >> (64 - BPF_RECENT_RULE_BITS)];
}

static ALWAYS_INLINE uint32_t word_at(const struct bpf_tables *shared, uint64_t position)
{
    OPAQUE(position);
    return READ_ONCE(shared->rows[position & (BPF_ROW_CAPACITY - 1)]);
}

/** Finds the slot that holds an image's ranges, and their generation. That is 0 without one. */
static ALWAYS_INLINE uint32_t find_space(const struct bpf_tables *shared, uint32_t image,
                                         uint32_t *slot)
{
#pragma GCC unroll 8
    for (unsigned way = 0; way < BPF_SPACE_WAYS; way++) {
        *slot = image % BPF_SPACE_SETS * BPF_SPACE_WAYS + way;
        const struct bpf_space *space = &shared->spaces[*slot];
        uint32_t sequence = READ_ONCE(space->sequence), generation = READ_ONCE(space->generation);
        if (READ_ONCE(space->image) == image && sequence % 2 == 0 &&
            READ_ONCE(space->sequence) == sequence)
            return generation;
    }
    return 0;
}

/** RULE_NO_CFI stands for any code in a module. */
static ALWAYS_INLINE enum rule_kind find_range(const struct bpf_space *space, uint32_t generation,
                                               uint64_t addr, struct bpf_range *range)
{
    uint32_t sequence = READ_ONCE(space->sequence);
    uint64_t count = READ_ONCE(space->count), found = 0;
#pragma GCC unroll 16
    for (uint64_t step = BPF_MAX_RANGES / 2; step; step /= 2) {
        uint64_t next = found + step;
        OPAQUE(next);
        found += step * (is_at_most(next + 1, count) &
                         is_at_most(READ_ONCE(space->ranges[next % BPF_MAX_RANGES].start), addr));
    }
    OPAQUE(found);
    *range = space->ranges[found % BPF_MAX_RANGES];
    __asm__ volatile("" ::: "memory");

    if (sequence % 2 || READ_ONCE(space->generation) != generation ||
        READ_ONCE(space->sequence) != sequence)
        return RULE_UNKNOWN;
    if (!count || addr - range->start >= range->size)
        return RULE_NOT_CODE;
    return range->module == BPF_MODULE_GENERATED ? RULE_GENERATED : RULE_NO_CFI;
}

/** Returns the index of the rule for an address of a module, or -1 if its page is not cached. */
NOINLINE int find_rule_index(uint32_t module, uint64_t elf_addr)
{
    const struct bpf_tables *shared = get_tables();
    if (!shared)
        return -1;

    uint32_t page = elf_addr >> BPF_PAGE_BITS;
    uint64_t header = 0;
#pragma GCC unroll 8
    for (unsigned probe = 0; probe < BPF_DIRECTORY_PROBES && !header; probe++) {
        uint64_t candidate = READ_ONCE(shared->directory[bpf_directory_slot(module, page, probe)]);
        if (word_at(shared, candidate + BPF_PAGE_MODULE) == module &&
            word_at(shared, candidate + BPF_PAGE_NUMBER) == page)
            header = candidate;
    }
    if (!header)
        return -1;

    uint64_t found = header + BPF_PAGE_HEADER_WORDS;
    uint64_t last = found + word_at(shared, header + BPF_PAGE_ROW_COUNT) - 1;
#pragma GCC unroll 16
    for (uint64_t step = ARCH_PAGE_SIZE / 2; step; step /= 2) {
        uint64_t is_inside = is_at_most(found + step, last);
        uint64_t offset = word_at(shared, found + step * is_inside) >> BPF_ROW_OFFSET_SHIFT;
        found += step * (is_inside & is_at_most(offset, elf_addr % ARCH_PAGE_SIZE));
    }
    return word_at(shared, found) % BPF_RULE_CAPACITY;
}

/**
 * Brings the rule for @p addr into this processor's recent rules, and returns its kind. An address
 * with no rule is left out. The function is global, so the verifier checks it only once.
 */
NOINLINE int fetch_rule(uint64_t addr)
{
    const struct bpf_tables *shared = get_tables();
    struct bpf_workspace *workspace = get_workspace();
    if (!shared || !workspace)
        return RULE_UNKNOWN;

    uint32_t generation = workspace->sample.generation;
    struct bpf_range range;
    struct walk_rule rule = {
        .kind = find_range(&shared->spaces[workspace->space_slot % ARRAY_SIZE(shared->spaces)],
                           generation, addr, &range),
    };
    if (rule.kind < RULE_GENERATED)
        return rule.kind;

    if (rule.kind != RULE_GENERATED) {
        uint32_t epoch = READ_ONCE(shared->epoch);
        uint64_t index = (uint32_t)find_rule_index(range.module, addr - range.bias);
        OPAQUE(index);
        if (index >= BPF_RULE_CAPACITY) {
            workspace->has_missed_page = true;
            return RULE_UNKNOWN;
        }
        rule = shared->rules[index];
        __asm__ volatile("" ::: "memory");
        if (READ_ONCE(shared->epoch) != epoch)
            return RULE_UNKNOWN;
    }
    *recent_rule(workspace, addr, generation) = (struct bpf_recent_rule){ addr, generation, rule };
    return rule.kind;
}

/** As env_find_rule(), in the space of the sample that is being taken. */
static ALWAYS_INLINE void find_rule(struct bpf_workspace *workspace, uint64_t addr,
                                    struct walk_rule *rule)
{
    uint64_t generation = workspace->sample.generation;
    const struct bpf_recent_rule *recent = recent_rule(workspace, addr, generation);
    if (UNLIKELY(recent->addr != addr || recent->generation != generation)) {
        int kind = fetch_rule(addr);
        if (kind < RULE_GENERATED) {
            *rule = (struct walk_rule){ .kind = kind == RULE_NOT_CODE ? kind : RULE_UNKNOWN };
            return;
        }
    }
    *rule = recent->rule;
}
