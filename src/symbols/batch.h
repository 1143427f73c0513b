// The unit of the symbolizer's work: the unresolved locations of one module, sorted by address.
#pragma once

#include "profile/profile.h"

struct batch_entry {
    uint64_t address;
    uint32_t location;
};

struct batch {
    struct profile *profile;
    uint32_t module;
    VEC(struct batch_entry) entries;
    bool is_dart; // The module is a snapshot, whose functions are script.
};

/** A stretch of machine code that counts as one function, as known without debug information. */
struct code {
    string_id name;
    uint32_t flags; // enum function_flags
    uint64_t start;
    uint64_t size; // 0: unknown
};

static inline const char *batch_module_path(const struct batch *batch)
{
    return profile_string(batch->profile, batch->profile->modules.items[batch->module].path);
}

/** Code that has no symbol, named by its module and @p start. */
struct code batch_unnamed_code(const struct batch *batch, uint64_t start, uint64_t size);

/** Interns a function of the module, with the flags that go with its language. */
uint32_t batch_intern_function(const struct batch *batch, struct profile_function function);

/** Resolves an entry to the one frame of @p code. @p file and @p line may be 0. */
void batch_resolve(const struct batch *batch, const struct batch_entry *entry,
                   const struct code *code, string_id file, uint32_t line);
