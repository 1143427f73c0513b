// Copies rows from one profile to another, with all that they refer to.
#pragma once

#include "base/key_set.h"
#include "profile/profile.h"

/** From the rows of one table to their copies. All zeros is the empty map. */
struct row_map {
    struct key_set rows;
    VEC(uint32_t) copies;
};

/** The copy of @p row, or PROFILE_NONE. */
uint32_t row_map_find(const struct row_map *map, uint32_t row);

/** Set the two profiles, and leave the rest zero. Both may grow meanwhile. */
struct copier {
    const struct profile *from;
    struct profile *to;
    struct row_map modules, functions, locations, stacks, processes, threads;
};

void copier_deinit(struct copier *copier);

// Each takes a row of `from`, and gives that of `to`. Processes and threads get rows of their own.
string_id copier_string(const struct copier *copier, string_id id);
uint32_t copier_module(struct copier *copier, uint32_t module);
uint32_t copier_stack(struct copier *copier, uint32_t stack);
uint32_t copier_process(struct copier *copier, uint32_t process);
uint32_t copier_thread(struct copier *copier, uint32_t thread);

/** The meta data of `from`, with the strings of `to`. */
struct profile_meta copier_meta(const struct copier *copier);

/** Gives @p copy, a location of `to`, the names of the resolved @p location. */
void copier_names(struct copier *copier, uint32_t location, uint32_t copy);

/** Makes @p sample refer to the rows of `to`. */
void copier_adopt_sample(struct copier *copier, struct profile_sample *sample);

/** Says which row of `to` a process or thread is to become. Returns @p copy. */
uint32_t row_map_add(struct row_map *map, uint32_t row, uint32_t copy);
