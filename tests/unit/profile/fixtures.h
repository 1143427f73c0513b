// Profiles and recordings for tests.
#pragma once

#include "profile/profile.h"

/** The bytes of a file. */
struct bytes {
    uint8_t *items;
    size_t count, capacity;
};

/** Reads all of @p fd from its start. */
struct bytes bytes_of_file(int fd);

/** Adds random rows to every table, and changes some that can change. */
void fixture_grow(struct profile *profile, uint64_t *seed, size_t sample_count);

/** Gives random names to the locations that have none. */
void fixture_resolve_all(struct profile *profile, uint64_t *seed);

/** Adds a sample whose stack is @p frames, as below, repeated @p times. */
void fixture_add_recursion(struct profile *profile, const char *frames, size_t times);

/**
 * Adds a sample whose stack is written root first, as in "main parse+next lex:fp read:k".
 *
 * Each word is a frame in the module "app", and "+" joins the calls inlined into it. ":fp",
 * ":scan" and ":none" give its trust, which is otherwise cfi, or ctx for the last user frame. ":k"
 * puts it in the kernel, and ":lib" in the module "lib". The sample is on the newest thread, one
 * millisecond after the one before.
 */
void fixture_add_sample(struct profile *profile, const char *frames, enum walk_end end,
                        uint32_t weight);

/** Adds a thread, and its process unless that is the newest one. */
void fixture_add_thread(struct profile *profile, uint32_t pid, const char *process_name,
                        uint32_t tid, const char *name);

/** Fails the test unless every index is valid and every enum is in range. */
void assert_profile_valid(const struct profile *profile);
