// What a JIT compiler has said about its code: which function lay where, and from when on.
#pragma once

#include <stdbool.h>

#include "base/key_set.h"

// What does not fit within these limits is left out. A longer name is cut.
enum {
    JIT_MAX_CODES = 1 << 22,
    JIT_MAX_LINES = 1 << 24,
    JIT_MAX_TEXT_SIZE = 512 * MIB,
    JIT_MAX_NAME_SIZE = 4096,
};

/** A source line holds from its offset in the code up to the next one's. */
struct jit_line {
    uint32_t offset, line;
    uint32_t file; // see jit_table_text()
};

struct jit_code {
    uint64_t start;
    uint64_t time_ns; // since when it has been there
    uint32_t size;
    uint32_t name; // see jit_table_text(); 0: the code that was here has moved away
    uint32_t first_line, line_count;
    uint32_t previous; // in its block; the table's own
};

/** All zeros is the empty table. Only jit_table_forget() removes anything. */
struct jit_table {
    VEC(struct jit_code) codes;
    VEC(struct jit_line) lines;
    VEC(char) text;
    struct key_set blocks;
    VEC(uint32_t) latest_codes; // of each block
    uint32_t used_levels;
    uint64_t latest_ns; // of all codes
    size_t kept_count;  // by the last jit_table_forget()
    bool is_full;
};

void jit_table_deinit(struct jit_table *table);

/** Stores at most @p size bytes, up to the first zero. Gives 0 if that leaves none. */
uint32_t jit_table_add_text(struct jit_table *table, const void *bytes, size_t size);

/** The text stays valid until another is added. */
static inline const char *jit_table_text(const struct jit_table *table, uint32_t id)
{
    return id ? table->text.items + id : "";
}

/** From its time on, @p code hides all that was added before it in the same place. */
void jit_table_add(struct jit_table *table, struct jit_code code);

/** Says that the code which was added last has not come before @p time_ns. */
void jit_table_postdate_last(struct jit_table *table, uint64_t time_ns);

/**
 * The code that was at @p addr at @p time_ns. If there was none, the first that came there later:
 * a compiler may report code that is already running. NULL if there is neither.
 */
const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t addr,
                                      uint64_t time_ns);

/**
 * Removes the code that other code had replaced by @p time_ns, and lines that belong to no code.
 * Does nothing, and returns false, unless the table has doubled since the last time.
 */
bool jit_table_forget(struct jit_table *table, uint64_t time_ns);

/** The source line of @p addr, which is in @p code, or NULL. */
const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code,
                                      uint64_t addr);
