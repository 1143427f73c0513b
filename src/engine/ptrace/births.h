// Finds new threads and processes without being told of them. The kernel hands out ids in order,
// and /proc/loadavg shows the last one, so only the ids since the last look have to be examined.
#pragma once

#include "engine/ptrace/targets.h"

struct births {
    int fd;
    pid_t last_id;
    VEC(uint64_t) unborn;   // pairs of an id that had no task yet, and the tries that it has left
    uint64_t census_ns;     // when all of /proc is next searched, for what the ids have missed
    const char *mark;       // an entry in the environment of the command's descendants, or NULL
    struct key_set reapers; // our ancestors, one of which adopts orphans
};

/** Call this before adding the first targets. */
void births_init(struct births *births, const char *mark);

/** Adds the processes in the scope that are not known. See targets_add() for @p since_ns. */
void births_take_census(struct births *births, struct targets *targets, uint64_t since_ns);

/** Adds what has begun since the last call, which was at @p since_ns. */
void births_notice(struct births *births, struct targets *targets, uint64_t since_ns);
