// Sorts a profile's locations into one batch per module, and gives each to its kind's resolver.
#include "symbols/symbols.h"

#include "symbols/batch.h"
#include "symbols/cache.h"
#include "symbols/code_map.h"
#include "symbols/dart_files.h"
#include "symbols/dwarf_resolve.h"
#include "symbols/go_resolve.h"
#include "symbols/kernel.h"
#include "symbols/module_files.h"

static int compare_entries(const void *left, const void *right)
{
    const struct batch_entry *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

/** Returns one batch for each module of the profile. */
static struct batch *collect_batches(struct profile *profile)
{
    struct batch *batches = alloc_zeroed(profile->modules.count, sizeof(*batches));
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        if (location->module != PROFILE_NONE && !location->call_count)
            vec_push(&batches[location->module].entries,
                     (struct batch_entry){ location->address, i });
    }
    for (uint32_t i = 0; i < profile->modules.count; i++) {
        batches[i].profile = profile;
        batches[i].module = i;
        vec_sort(&batches[i].entries, compare_entries);
    }
    return batches;
}

static void resolve_from_files(struct batch *batch, struct module_files *files,
                               const struct symbols_cache *cache)
{
    if (files->code)
        go_resolve(batch, files->code);
    if (!batch->entries.count)
        return;
    batch->is_dart = files->code && dart_file_is_snapshot(files->code);

    SCOPED(code_map) struct code_map *map = code_map_create(batch, files);
    struct elf_file *debug = files->debug ?: files->code;
    if (debug && cache && !symbols_cache_affords(cache, debug))
        profile_add_note(batch->profile,
                         "Lines and inlined calls in %s are missing: its debug information would "
                         "take too much memory to unpack. `cairn record` reads it.",
                         files->path);
    else if (debug)
        dwarf_resolve(batch, debug, map);
    VEC_FOR_EACH (entry, &batch->entries) {
        if (batch->profile->locations.items[entry->location].call_count)
            continue;
        struct code code = code_map_find(map, entry->address);
        batch_resolve(batch, entry, &code, 0, 0);
    }
}

static void resolve_elf(struct batch *batch, const struct symbols_source *source)
{
    struct elf_file *borrowed =
        source->borrow_file ? source->borrow_file(source->context, batch->module) : NULL;
    struct symbols_cache *cache = source->cache;
    if (!cache) {
        SCOPED_DEINIT(module_files) struct module_files files;
        module_files_init(&files, batch->profile, batch->module, borrowed);
        resolve_from_files(batch, &files, NULL);
        return;
    }
    symbols_cache_recall(cache, batch);
    if (batch->entries.count)
        resolve_from_files(batch, symbols_cache_files(cache, batch, borrowed), cache);
    symbols_cache_learn(cache, batch);
}

static void resolve_unnamed(const struct batch *batch)
{
    const struct profile_module *module = &batch->profile->modules.items[batch->module];
    VEC_FOR_EACH (entry, &batch->entries) {
        // A run-time address tells nothing, and a function for each would scatter the samples.
        struct code code = module->kind == MODULE_ANONYMOUS
                               ? (struct code){ module->path, FUNCTION_UNNAMED, entry->address, 0 }
                               : batch_unnamed_code(batch, entry->address, 0);
        batch_resolve(batch, entry, &code, 0, 0);
    }
}

static bool has_work(const struct batch *batch, enum module_kind kind)
{
    return batch->entries.count && batch->profile->modules.items[batch->module].kind == kind;
}

void symbols_resolve(struct profile *profile, const struct symbols_source *source)
{
    static const struct symbols_source no_source;
    source = source ?: &no_source;
    SCOPED_FREE struct batch *batches = collect_batches(profile);
    struct batch *end = batches + profile->modules.count;

    // The kernel is slow to list its symbols, so it does that while the files are read.
    SCOPED_DEINIT(kernel_symbols) struct kernel_symbols unkept = { 0 };
    struct kernel_symbols *kernel = source->cache ? symbols_cache_kernel(source->cache) : &unkept;
    for (struct batch *batch = batches; batch < end; batch++)
        if (has_work(batch, MODULE_KERNEL))
            kernel_symbols_want(kernel, batch);
    kernel_symbols_start(kernel, profile);

    for (struct batch *batch = batches; batch < end; batch++) {
        if (has_work(batch, MODULE_ELF))
            resolve_elf(batch, source);
        else if (!has_work(batch, MODULE_KERNEL))
            resolve_unnamed(batch);
    }
    for (struct batch *batch = batches; batch < end; batch++) {
        if (has_work(batch, MODULE_KERNEL))
            kernel_symbols_resolve(kernel, batch);
        vec_deinit(&batch->entries);
    }
    if (source->cache)
        symbols_cache_trim(source->cache);
}
