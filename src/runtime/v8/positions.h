// Decodes V8's tables that lead from an offset in code or bytecode to a position in the source.
// The bytes are untrusted.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct v8_position {
    int32_t source;   // an index into the characters of the script; -1: unknown
    int32_t inlining; // the inlined call that it is in; -1: none
};

#define V8_NO_POSITION ((struct v8_position){ -1, -1 })

struct v8_position_row {
    int64_t offset; // it holds from here up to the next row
    struct v8_position position;
};

struct v8_positions {
    VEC(struct v8_position_row) rows;
};

/** A table, which may lack its end. */
struct v8_table {
    struct cursor bytes;
    bool is_cut;
};

/** From the bits of a SourcePosition. */
struct v8_position v8_position_of(uint64_t bits);

/** From a source position table. */
struct v8_positions v8_positions_parse(struct v8_table table);

/**
 * For baseline code, whose @p offsets say how much of it each instruction of @p bytecode became.
 * @p sizes is V8's table of the sizes of instructions.
 */
struct v8_positions v8_positions_of_baseline(struct v8_table positions, struct cursor bytecode,
                                             struct cursor offsets, struct cursor sizes);

/**
 * For Maglev's code, which has no source position table. Its @p safepoints lead from each call to a
 * point of deoptimization, whose position is among the @p relocations. Only calls get a position.
 */
struct v8_positions v8_positions_of_calls(struct cursor safepoints, struct cursor relocations);

/** Says that nothing is known from @p offset on. */
void v8_positions_end(struct v8_positions *positions, int64_t offset);

struct v8_position v8_positions_find(const struct v8_positions *positions, int64_t offset);

void v8_positions_deinit(struct v8_positions *positions);
