// Holds the files of a profile's modules open until its code is named.
#include "record/period.h"

struct period *period_create(struct profile *profile, const struct module_set *modules)
{
    struct period *period = alloc_zeroed(1, sizeof(*period));
    period->profile = profile;
    vec_resize(&period->files, profile->modules.count);
    VEC_FOR_EACH (entry, &modules->modules) {
        const struct module *module = *entry;
        if (module->row != PROFILE_NONE && module->file && !period->files.items[module->row])
            period->files.items[module->row] = elf_file_duplicate(module->file);
    }
    return period;
}

static void close_files(struct period *period)
{
    VEC_FOR_EACH (file, &period->files)
        elf_file_release(file);
    vec_deinit(&period->files);
}

void period_destroy(struct period *period)
{
    close_files(period);
    profile_destroy(period->profile);
    free(period);
}

static struct elf_file *lend_file(void *context, uint32_t module)
{
    const struct period *period = context;
    return module < period->files.count ? period->files.items[module] : NULL;
}

void period_resolve(struct period *period, struct symbols_cache *cache)
{
    symbols_resolve(period->profile, &(struct symbols_source){ lend_file, period, cache });
    period_mark_foreign_sources(period->profile);
    close_files(period);
}

void period_mark_foreign_sources(struct profile *profile)
{
    SCOPED_DEINIT(key_set) struct key_set paths = { 0 };
    VEC_FOR_EACH (function, &profile->functions)
        key_set_add(&paths, function->file);
    VEC_FOR_EACH (call, &profile->calls)
        key_set_add(&paths, call->file);
    VEC_FOR_EACH (path, &paths.keys)
        if (root_is_path_contested(profile_string(profile, *path)))
            vec_push(&profile->foreign_sources, *path);
}
