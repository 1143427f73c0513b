// Names are kept by address in two profiles without samples, which take turns: what is used moves
// to the younger, and the older is dropped whole. Files stay open for the addresses that are new.
#include "symbols/cache.h"

#include "base/clock.h"
#include "profile/copier.h"
#include "symbols/dwarf_file.h"
#include "symbols/dwarf_view.h"

enum { MAX_LOCATIONS = 1 << 15, MAX_KEPT_MODULES = 128 };

struct kept_module {
    struct profile_module row;
    char *path;
    struct elf_file *file; // our own view of the one that was lent
    struct module_files files;
    uint64_t used_ns;
    bool is_resting;
    size_t size; // in memory, while it rests
};

struct symbols_cache {
    struct symbols_limits limits;
    struct profile *young, *old;
    uint64_t young_since_ns;
    VEC(struct kept_module) modules; // the most recently used is last
    struct kernel_symbols kernel;
};

struct symbols_cache *symbols_cache_create(struct symbols_limits limits)
{
    struct symbols_cache *cache = alloc_zeroed(1, sizeof(*cache));
    *cache = (struct symbols_cache){ .limits = limits,
                                     .young = profile_create(),
                                     .old = profile_create(),
                                     .young_since_ns = clock_now_ns(),
                                     .kernel.lifetime_ns = limits.lifetime_ns };
    return cache;
}

static struct kept_module take_module(struct symbols_cache *cache, size_t position)
{
    struct kept_module *items = cache->modules.items, taken = items[position];
    memmove(items + position, items + position + 1,
            (--cache->modules.count - position) * sizeof(*items));
    return taken;
}

static void drop_module(struct symbols_cache *cache, size_t position)
{
    struct kept_module kept = take_module(cache, position);
    module_files_deinit(&kept.files);
    elf_file_release(&kept.file);
    free(kept.path);
}

void symbols_cache_destroy(struct symbols_cache *cache)
{
    while (cache->modules.count)
        drop_module(cache, 0);
    vec_deinit(&cache->modules);
    kernel_symbols_deinit(&cache->kernel);
    profile_destroy(cache->young);
    profile_destroy(cache->old);
    free(cache);
}

/** Without a build id, two files can agree in all that a row holds. */
static bool is_recognizable(const struct batch *batch)
{
    return batch->profile->modules.items[batch->module].build_id.size;
}

static void recall_from(struct profile *known, const struct batch *batch)
{
    SCOPED_DEINIT(copier) struct copier there = { .from = batch->profile, .to = known };
    SCOPED_DEINIT(copier) struct copier back = { .from = known, .to = batch->profile };
    uint32_t module = copier_module(&there, batch->module);
    VEC_FOR_EACH (entry, &batch->entries) {
        if (batch->profile->locations.items[entry->location].call_count)
            continue;
        uint32_t location = profile_intern_location(known, module, entry->address);
        if (known->locations.items[location].call_count)
            copier_names(&back, location, entry->location);
    }
}

void symbols_cache_learn(struct symbols_cache *cache, const struct batch *batch)
{
    if (!is_recognizable(batch))
        return;
    SCOPED_DEINIT(copier) struct copier copier = { .from = batch->profile, .to = cache->young };
    uint32_t module = copier_module(&copier, batch->module);
    VEC_FOR_EACH (entry, &batch->entries) {
        uint32_t copy = profile_intern_location(cache->young, module, entry->address);
        if (batch->profile->locations.items[entry->location].call_count &&
            !cache->young->locations.items[copy].call_count)
            copier_names(&copier, entry->location, copy);
    }
}

void symbols_cache_recall(struct symbols_cache *cache, struct batch *batch)
{
    if (!is_recognizable(batch))
        return;
    recall_from(cache->young, batch);
    recall_from(cache->old, batch);
    symbols_cache_learn(cache, batch);
    vec_keep_if(&batch->entries, entry,
                !batch->profile->locations.items[entry->location].call_count);
}

/** Gives back the pages that were read, and returns the size of what has to stay in memory. */
static size_t rest(const struct kept_module *kept)
{
    const struct elf_file *files[] = { kept->files.code, kept->files.debug,
                                       kept->files.mini_debug };
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (files[i]) {
            elf_file_rest(files[i]);
            size += elf_file_memory_size(files[i]);
        }
    }
    return size;
}

/** MiniDebugInfo is small, but slow to unpack. */
static bool is_worth_keeping(const struct symbols_cache *cache, const struct kept_module *kept)
{
    return kept->row.build_id.size && kept->file &&
           (kept->size >= cache->limits.min_kept_size || kept->files.mini_debug);
}

static void trim_modules(struct symbols_cache *cache)
{
    uint64_t now = clock_now_ns();
    size_t size = 0;
    for (size_t i = cache->modules.count; i-- > 0;) {
        struct kept_module *kept = &cache->modules.items[i];
        if (!kept->is_resting)
            kept->size = rest(kept);
        kept->is_resting = true;
        if (!is_worth_keeping(cache, kept) || size + kept->size > cache->limits.unpacked_size ||
            now - kept->used_ns > 2 * cache->limits.lifetime_ns ||
            cache->modules.count - i > MAX_KEPT_MODULES)
            drop_module(cache, i);
        else
            size += kept->size;
    }
}

static bool is_same_module(const struct kept_module *kept, const struct profile_module *row,
                           const char *path)
{
    return build_id_equal(&kept->row.build_id, &row->build_id) &&
           kept->row.file_size == row->file_size && kept->row.mtime_ns == row->mtime_ns &&
           !strcmp(kept->path, path) && !elf_file_has_changed(kept->file);
}

struct module_files *symbols_cache_files(struct symbols_cache *cache, const struct batch *batch,
                                         const struct elf_file *borrowed)
{
    trim_modules(cache);
    struct kept_module kept = { .row = batch->profile->modules.items[batch->module] };
    const char *path = batch_module_path(batch);
    size_t position = 0;
    while (position < cache->modules.count &&
           !is_same_module(&cache->modules.items[position], &kept.row, path))
        position++;

    if (position < cache->modules.count) {
        kept = take_module(cache, position);
    } else {
        kept.file = borrowed ? elf_file_duplicate(borrowed) : NULL;
        module_files_init(&kept.files, batch->profile, batch->module, kept.file);
        kept.files.path = kept.path = alloc_string(path);
    }
    kept.used_ns = clock_now_ns();
    kept.is_resting = false;
    vec_push(&cache->modules, kept);
    return &cache->modules.items[cache->modules.count - 1].files;
}

bool symbols_cache_affords(const struct symbols_cache *cache, struct elf_file *file)
{
    return dwarf_view_unpacked_size(file) <= cache->limits.unpacked_size;
}

struct kernel_symbols *symbols_cache_kernel(struct symbols_cache *cache)
{
    return &cache->kernel;
}

void symbols_cache_trim(struct symbols_cache *cache)
{
    trim_modules(cache);
    uint64_t now = clock_now_ns();
    if (now - cache->young_since_ns < cache->limits.lifetime_ns &&
        cache->young->locations.count < MAX_LOCATIONS)
        return;
    profile_destroy(cache->old);
    cache->old = cache->young;
    cache->young = profile_create();
    cache->young_since_ns = now;
}
