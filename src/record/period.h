// A stretch of a long recording. It has nothing in common with the recorder that has cut it off, so
// another thread can name its code.
#pragma once

#include "record/module.h"
#include "symbols/symbols.h"

struct period {
    struct profile *profile;
    VEC(struct elf_file *) files; // for each of its modules; may be NULL
};

/** Takes over @p profile, to whose rows the @p modules still refer. */
struct period *period_create(struct profile *profile, const struct module_set *modules);
void period_destroy(struct period *period);
DEFINE_SCOPED(period)

/** Makes the profile whole: names its code, and lets go of the files. */
void period_resolve(struct period *period, struct symbols_cache *cache);

/** Readers look for sources in their own root. Lists those for which that would be wrong. */
void period_mark_foreign_sources(struct profile *profile);
