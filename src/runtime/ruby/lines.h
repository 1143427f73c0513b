// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the source line of an instruction.
//
// Ruby keeps one entry for each run of instructions, and a bit for each position that says whether
// a run starts there. So the entry's number is the count of set bits up to the position: its rank.
// struct succ_index_table stores partial counts, which give that in constant time.
#pragma once

#include "runtime/capture_env.h"
#include "runtime/ruby/layout.h"

enum {
    // The first positions have their ranks spelt out.
    RUBY_RANK_DIRECT_WORDS = 6,
    RUBY_RANKS_PER_WORD = 9,
    RUBY_RANK_BITS = 7,

    // The rest come in blocks of words of bits.
    RUBY_RANK_BLOCK_WORDS = 8,
    RUBY_RANK_WORD_BITS = 64,
    RUBY_RANK_IN_BLOCK_BITS = 9,
};

/** struct succ_dict_block, up to its bits */
struct ruby_rank_block {
    uint32_t rank;              // before the block
    uint64_t small_block_ranks; // before each word but the first, from the start of the block
};

static ALWAYS_INLINE uint64_t ruby_bit_field(uint64_t word, unsigned index, unsigned bits)
{
    return word >> index * bits & ((1U << bits) - 1);
}

/** 0 if it cannot be read. */
static ALWAYS_INLINE uint64_t ruby_rank(struct capture_env *env, uint64_t table, uint64_t position)
{
    uint64_t word;
    if (position < RUBY_RANK_DIRECT_WORDS * RUBY_RANKS_PER_WORD) {
        uint64_t word_addr = table + position / RUBY_RANKS_PER_WORD * sizeof(word);
        if (!capture_read(env, word_addr, &word, sizeof(word)))
            return 0;
        return ruby_bit_field(word, position % RUBY_RANKS_PER_WORD, RUBY_RANK_BITS);
    }

    position -= RUBY_RANK_DIRECT_WORDS * RUBY_RANKS_PER_WORD;
    uint64_t block_index = position / RUBY_RANK_WORD_BITS / RUBY_RANK_BLOCK_WORDS;
    uint64_t word_index = position / RUBY_RANK_WORD_BITS % RUBY_RANK_BLOCK_WORDS;
    struct ruby_rank_block block;
    uint64_t block_addr = table + RUBY_RANK_DIRECT_WORDS * sizeof(word) +
                          block_index * (sizeof(block) + RUBY_RANK_BLOCK_WORDS * sizeof(word));
    if (!capture_read(env, block_addr, &block, sizeof(block)) ||
        !capture_read(env, block_addr + sizeof(block) + word_index * sizeof(word), &word,
                      sizeof(word)))
        return 0;

    uint64_t rank = block.rank;
    if (word_index)
        rank += ruby_bit_field(block.small_block_ranks, word_index - 1, RUBY_RANK_IN_BLOCK_BITS);
    return rank +
           __builtin_popcountll(word << (RUBY_RANK_WORD_BITS - 1 - position % RUBY_RANK_WORD_BITS));
}

/** The line of the instruction that precedes @p pc, or 0. Compiled code may leave a stale pc. */
static ALWAYS_INLINE int32_t ruby_line_at(struct capture_env *env, const struct ruby_body *body,
                                          uint64_t table_addr, uint64_t pc)
{
    uint64_t position = (pc - body->iseq_encoded) / sizeof(pc);
    struct ruby_line_table table;
    if (position > body->iseq_size || !capture_read(env, table_addr, &table, sizeof(table)))
        return 0;

    uint64_t rank = 1;
    if (table.size > 1)
        rank = ruby_rank(env, table.succ_index_table, position ? position - 1 : 0);
    int32_t line;
    if (!rank || rank > table.size ||
        !capture_read(env, table.body + (rank - 1) * RUBY_LINE_ENTRY_SIZE, &line, sizeof(line)))
        return 0;
    return line;
}
