// From the name that a JIT compiler gives its code to the one that the function's users know.
#pragma once

#include "symbols/jit_table.h"

/** What a process has in it that bears on names. */
enum jit_traits {
    JIT_HOTSPOT = 1 << 0,
    JIT_DART = 1 << 1,
    // Their frames are read from the interpreter, and a second name would double each.
    JIT_PYTHON_IS_READ = 1 << 2,
    JIT_RUBY_IS_READ = 1 << 3,
};

/** The one name of all generated code that stands beside the script frames which it runs. */
#define JIT_CODE_NAME "(JIT code)"

/** All zeros is the initial state. One namer serves one table. */
struct jit_namer {
    struct key_set hashes; // of the table's names
    size_t hashed_codes;
};

void jit_namer_deinit(struct jit_namer *namer);

/** Returns the name of @p code, to be freed, and sets @p flags to its enum function_flags. */
char *jit_namer_name(struct jit_namer *namer, const struct jit_table *table,
                     const struct jit_code *code, enum jit_traits traits, uint32_t *flags);
