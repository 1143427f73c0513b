// Parses a jitdump file: a header, and then records of code that was loaded or moved, with lines.
#pragma once

#include "base/cursor.h"
#include "symbols/jit_table.h"

enum { JITDUMP_MAX_RECORD_SIZE = 64 * MIB };

/** What is known of when the records were written. */
struct jitdump_times {
    uint64_t birth_ns, now_ns; // A time outside these is from another clock than ours...
    uint64_t fallback_ns;      // ...and this takes its place.
};

/** The process that the file is read for. Its parent and its children may write to it too. */
struct jitdump_reader {
    uint32_t pid;      // in its own namespace. It may be wrong; with 0, every record counts.
    uint64_t fork_ns;  // Older records of other processes describe code that it has inherited...
    bool has_ancestor; // ...unless they are read for the process that it was forked from.
};

/** All zeros, with or without a reader, is the state at the start of a file. */
struct jitdump {
    struct jitdump_reader reader;
    uint32_t creator_pid;
    bool is_shared; // It is sure that the creator is another process than the reader.

    bool has_header;
    bool has_own_clock;
    uint32_t line_shift; // by how much the writer's addresses of lines are too high
    const char *damage;  // NULL, or what was wrong first, as a clause
    bool is_lost;        // The next record cannot be found, so the rest is ignored.

    // Lines come before their code.
    struct key_set line_addrs;
    VEC(uint64_t) line_spans; // for each of those, a key_pair() of the first line and the count
};

void jitdump_deinit(struct jitdump *dump);

/** Adds the whole records at the start of @p bytes to @p table, and returns their size. */
size_t jitdump_parse(struct jitdump *dump, struct cursor bytes, const struct jitdump_times *times,
                     struct jit_table *table);
