// Gives the generated code of one process its locations, named by its perf map or its jitdump.
#pragma once

#include "record/runtimes.h"

/** What all processes of a recording share. */
struct jit_shared {
    struct profile *profile;
    struct module_set *modules;
    const char *added_flag; // NULL, or the argument of ours that makes a runtime write a perf map

    struct key_set addrs;
    VEC(uint32_t) use_counts; // of each address
};

void jit_shared_deinit(struct jit_shared *shared);

struct jit_ancestor {
    uint32_t pid;
    uint64_t birth_ns, fork_ns;
};

/** The nearest ancestors that had no jit at their fork, beginning with the parent. */
struct jit_lineage {
    struct jit_ancestor items[3];
    size_t count;
};

struct jit_lineage jit_lineage_extend(const struct jit_lineage *older, struct jit_ancestor parent);

/** A process, as its jit needs to see it. */
struct jit_process {
    uint32_t pid;
    uint64_t birth_ns;
    const struct space *space;
    const struct runtimes *runtimes;
    const struct jit_lineage *lineage;
};

struct jit;

/** Touches no file yet. */
struct jit *jit_create(struct jit_shared *shared);

/** For a child, which has the code that @p parent had at @p time_ns. NULL if that is NULL. */
struct jit *jit_fork(struct jit *parent, uint64_t time_ns);

/** For the program that has replaced that of @p earlier, which may be NULL. Mostly gives NULL. */
struct jit *jit_exec(struct jit *earlier, uint64_t time_ns);

/**
 * Once no child needs it either: reads the files for the last time, names the remaining locations,
 * and notes what is amiss.
 */
void jit_destroy(struct jit *jit);
DEFINE_SCOPED(jit)

/** Names the locations with what is known by now, and forgets them: the profile is to change. */
void jit_cut(struct jit *jit);

/** Call it before each sample. Gives a number that is the same while jit_locate() answers alike. */
uint64_t jit_advance(struct jit *jit, const struct jit_process *process, uint64_t time_ns);

/**
 * The location of @p addr at the time of the last jit_advance(). If the name is not known yet, it
 * is added when it becomes so.
 *
 * @p has_file says that the address is in a file that is not ELF, as in a compiler's cache. That
 * gives PROFILE_NONE unless the compiler has named it.
 */
uint32_t jit_locate(struct jit *jit, uint64_t addr, bool has_file);

/** Call it when code was mapped: a jitdump may be begun after the last sample. */
void jit_find_dump(struct jit *jit, const struct space *space);

/** Whether a new jitdump is likely: code has run that has no name, or there is one already. */
bool jit_awaits_dump(const struct jit *jit);

/** Takes hold of a perf map that `added_flag` has caused, and removes its name. */
void jit_tidy(struct jit *jit, const struct jit_process *process);
