// The scripts, functions and code that one process has described so far.
#pragma once

#include "base/key_set.h"
#include "runtime/v8/landmarks.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/source.h"

struct v8_script {
    char *path;
    int32_t line_offset;
    struct v8_outline outline;
};

struct v8_function {
    uint64_t script_key; // 0: it is a built-in or a binding
    char *own_name, *inferred_name;
    int32_t start, builtin;
    uint32_t kind;                 // V8's FunctionKind
    struct v8_positions positions; // of its bytecode

    // Set by v8_catalog_function().
    char *name;
    uint32_t script; // a row, or INDEX_NONE
    uint32_t first_line;
};

struct v8_code {
    uint64_t start;
    uint64_t function;
    enum tier tier;
    struct v8_positions positions;
    VEC(struct v8_inlining) inlinings;
};

struct v8_part {
    VEC(uint8_t) bytes;
    uint32_t whole_size;
};

/** All zeros, but for the first two, is the empty one. */
struct v8_catalog {
    struct v8_config config;
    const struct v8_landmarks *landmarks; // set for each sample

    struct key_set script_keys, function_keys, code_keys, site_keys;
    VEC(struct v8_script) scripts;
    VEC(struct v8_function) functions;
    VEC(struct v8_code) codes;
    VEC(uint64_t) site_codes;

    // The descriptions that have not ended yet. A key of 0: there is none.
    struct v8_heading headings[V8_HEADING_COUNT];
    struct v8_part parts[V8_PART_END];
};

void v8_catalog_deinit(struct v8_catalog *catalog);

/** Drops what holds for one sample only. */
void v8_catalog_begin_sample(struct v8_catalog *catalog);

/** Takes in an item of any kind. It is untrusted. */
void v8_catalog_learn(struct v8_catalog *catalog, const struct runtime_process *process,
                      const struct capture_item *item, struct cursor bytes);

// These give NULL for what is not known. A result lasts until the catalog learns more; its strings
// last as long as the catalog.
const struct v8_function *v8_catalog_function(struct v8_catalog *catalog, uint64_t key);
const struct v8_code *v8_catalog_code_at(const struct v8_catalog *catalog, uint64_t site);

/** The line of a position in the function's script, or 0. */
uint32_t v8_catalog_line(const struct v8_catalog *catalog, const struct v8_function *function,
                         int32_t position);
