// What a fuzz target, NAME_fuzz.c, defines, and what it can use.
//
// A parser that reads several things takes them as the parts of one input. A mark separates the
// parts, where a size before each would not outlive the fuzzer's insertions.
#pragma once

#include <assert.h>

#include "base/cursor.h"
#include "base/macros.h"

/** Runs the parser. Returns whether the input got to the end of it, as every seed has to. */
bool fuzz_one(struct cursor input);

/** Makes inputs to start from. It runs in a scratch folder: see symbols/workshop.h. */
void fuzz_make_seeds(void);

/** Gives zeros that last until fuzz_one() or fuzz_make_seeds() returns. NULL for a size of 0. */
void *fuzz_alloc(size_t size);

/** Takes the next part, as a copy of its exact size from fuzz_alloc(). */
struct cursor fuzz_part(struct cursor *input);

/** Reads a file into memory from fuzz_alloc(). */
struct cursor fuzz_read_file(const char *path);

/** Adds a seed that has the listed cursors as its parts. */
#define FUZZ_SEED(...)                                                                             \
    fuzz_add_seed((const struct cursor[]){ __VA_ARGS__ },                                          \
                  ARRAY_SIZE(((const struct cursor[]){ __VA_ARGS__ })))
void fuzz_add_seed(const struct cursor *parts, size_t count);

static inline struct cursor fuzz_text(const char *text)
{
    return cursor_over(text, __builtin_strlen(text));
}

/** Calls fuzz_one(), and frees its parts. */
bool fuzz_run(struct cursor input);

/** Runs every seed, and writes it into @p folder, an absolute path, unless that is NULL. */
void fuzz_check_seeds(const char *folder);
