// Finds the perf map and the jitdump of one process, and keeps what they have said so far.
#pragma once

#include "record/jit_file.h"
#include "record/space.h"
#include "symbols/jit_name.h"
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

struct jit_log {
    struct jit_file file;
    struct jit_table table;
    struct jit_namer namer;
};

/** All zeros is the state before jit_logs_open(). */
struct jit_logs {
    pid_t pid;
    struct root *root;
    struct jit_author author;
    uint64_t look_ns; // when the files were last read

    struct jit_log map, dump;
    struct perf_map map_state;
    struct jitdump dump_state;
    bool is_dump_late; // Its writer holds records back, so their absence means nothing.
};

/** Learns where @p pid has its files. The other two count if the process is gone already. */
void jit_logs_open(struct jit_logs *logs, pid_t pid, struct root *root, uint64_t birth_ns);
void jit_logs_deinit(struct jit_logs *logs);

/** Looks for a jitdump among the mappings. That of @p parent, which may be NULL, does not count. */
void jit_logs_find_dump(struct jit_logs *logs, const struct space *space,
                        const struct jit_logs *parent);

/** Reads what is new. With @p is_final, nothing more will be. */
void jit_logs_read(struct jit_logs *logs, bool is_final);

/** Forgets the names of code that had been replaced by @p time_ns. */
void jit_logs_forget(struct jit_logs *logs, uint64_t time_ns);

/** Adds notes on what was ignored or is damaged. */
void jit_logs_report(const struct jit_logs *logs, struct profile *profile);
