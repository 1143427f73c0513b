// Finds the perf map and the jitdumps of one process, and keeps what they have said so far.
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

/** A process has one for each of its compilers, and those of the processes it was forked from. */
struct jit_dump_log {
    struct jit_log log;
    struct jitdump state;
    bool is_late; // Its writer holds records back, so their absence means nothing.
};

enum { JIT_MAX_DUMPS = 8 };

/** All zeros is the state before jit_logs_open(). */
struct jit_logs {
    pid_t pid;
    struct root *root;
    struct jit_author author;
    uint64_t look_ns; // when the files were last read

    struct jitdump_reader reader;

    struct jit_log map;
    struct perf_map map_state;
    VEC(struct jit_dump_log) dumps;
    bool has_more_dumps; // than JIT_MAX_DUMPS
};

/** Learns where @p pid has its files. The other two count if the process is gone already. */
void jit_logs_open(struct jit_logs *logs, pid_t pid, struct root *root, uint64_t birth_ns);
void jit_logs_deinit(struct jit_logs *logs);

/** Looks for jitdumps among the mappings. @p parent may be NULL. */
void jit_logs_find_dumps(struct jit_logs *logs, const struct space *space,
                         const struct jit_logs *parent);

/** Reads what is new. With @p is_final, nothing more will be. */
void jit_logs_read(struct jit_logs *logs, bool is_final);

size_t jit_logs_count_codes(const struct jit_logs *logs);

/** The time of the latest record in any jitdump. */
uint64_t jit_logs_latest_record_ns(const struct jit_logs *logs);

/** Whether a record from before @p time_ns may still be held back. */
bool jit_logs_lag(const struct jit_logs *logs, uint64_t time_ns);

/** Forgets the names of code that had been replaced by @p time_ns. */
void jit_logs_forget(struct jit_logs *logs, uint64_t time_ns);

/** Adds notes on what was ignored or is damaged. */
void jit_logs_report(const struct jit_logs *logs, struct profile *profile);
