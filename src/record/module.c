// The set of modules: one for each distinct file, however many processes map it.
#include "record/module.h"

#include <sys/stat.h>

#include "record/module_file.h"
#include "symbols/dart_files.h"
#include "symbols/debug_file.h"

enum { SNAPSHOT_BUDGET = 256 * MIB, FRUGAL_SNAPSHOT_BUDGET = 2 * MIB, MAX_PROBED_ADDRS = 16384 };
enum { BRIEF_IDLENESS = 2, MAX_IDLE_MODULES = 128 }; // An `idle_sweeps` of 1 means "in use".

static void module_destroy(struct module *module)
{
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        const struct runtime_memo *memo = &module->runtime_memos[kind];
        if (memo->data)
            memo->destroy(memo->data);
        free(module->runtime_facts[kind]);
    }
    key_set_deinit(&module->probed_addrs);
    vec_deinit(&module->function_starts);
    unwind_tables_release(&module->tables);
    elf_file_release(&module->debug_file);
    elf_file_release(&module->file);
    error_destroy(module->problem);
    free(module->path);
    free(module);
}

void module_set_deinit(struct module_set *set)
{
    VEC_FOR_EACH (module, &set->modules)
        module_destroy(*module);
    VEC_FOR_EACH (alias, &set->aliases)
        free(alias->path);
    vec_deinit(&set->modules);
    vec_deinit(&set->aliases);
    index_deinit(&set->by_file);
    index_deinit(&set->by_alias);
}

static uint64_t hash_path(const char *path)
{
    return hash_bytes(0, path, strlen(path));
}

static bool is_same(const struct module *a, const struct module *b)
{
    return a->kind == b->kind && !strcmp(a->path, b->path) && a->device == b->device &&
           a->inode == b->inode && build_id_equal(&a->build_id, &b->build_id) &&
           (!a->file || (a->file->mtime_ns == b->file->mtime_ns &&
                         cursor_left(&a->file->bytes) == cursor_left(&b->file->bytes)));
}

/** Takes over the file of @p wanted, and copies its path. NULL if the file is being rewritten. */
static struct module *intern(struct module_set *set, struct module wanted)
{
    uint64_t hash = hash_path(wanted.path);
    struct index_probe probe = index_probe(&set->by_file, hash);
    for (uint32_t id; (id = index_next(&probe)) != INDEX_NONE;) {
        if (is_same(set->modules.items[id], &wanted)) {
            elf_file_release(&wanted.file);
            set->modules.items[id]->idle_sweeps = 0;
            return set->modules.items[id];
        }
    }

    if (wanted.file) {
        size_t budget = set->is_frugal ? FRUGAL_SNAPSHOT_BUDGET : SNAPSHOT_BUDGET;
        wanted.snapshot_size =
            module_file_snapshot(&wanted.file, wanted.path, budget - set->snapshot_bytes);
        if (elf_file_has_changed(wanted.file)) {
            elf_file_destroy(wanted.file);
            return NULL;
        }
    }

    struct module *module = alloc_zeroed(1, sizeof(*module));
    *module = wanted;
    module->id = set->next_id++;
    set->snapshot_bytes += module->snapshot_size;
    module->path = alloc_string(wanted.path);
    module->row = PROFILE_NONE;
    module->is_frugal = set->is_frugal;
    index_add(&set->by_file, hash, set->modules.count);
    vec_push(&set->modules, module);
    return module;
}

static struct module *intern_file(struct module_set *set, struct elf_file *file, const char *path)
{
    struct stat status = { 0 };
    if (file->fd >= 0)
        fstat(file->fd, &status);
    return intern(set, (struct module){ .kind = MODULE_ELF,
                                        .path = (char *)path,
                                        .build_id = file->build_id,
                                        .file = file,
                                        .device = status.st_dev,
                                        .inode = status.st_ino });
}

struct module *module_set_fileless(struct module_set *set, enum module_kind kind, const char *path)
{
    return intern(set, (struct module){ .kind = kind, .path = (char *)path });
}

/** The module that a path had last been seen to hold when the mapping was made. */
static struct module *find_alias(const struct module_set *set, const struct event *event)
{
    static const struct build_id no_id;
    const struct module_alias *best = NULL;
    struct index_probe probe = index_probe(&set->by_alias, hash_path(event->map.path));
    for (uint32_t id; (id = index_next(&probe)) != INDEX_NONE;) {
        const struct module_alias *alias = &set->aliases.items[id];
        const struct module *module = alias->module;
        if (strcmp(alias->path, event->map.path) ||
            !build_id_equal(module ? &module->build_id : &no_id, &event->map.build_id))
            continue;
        if (event->map.build_id.size)
            return alias->module;
        if (alias->time_ns <= event->time_ns && (!best || alias->time_ns > best->time_ns) &&
            (!module || !event->map.inode || event->map.inode == module->inode))
            best = alias;
    }
    return best ? best->module : NULL;
}

static void add_alias(struct module_set *set, const char *path, uint64_t time_ns,
                      struct module *module)
{
    index_add(&set->by_alias, hash_path(path), set->aliases.count);
    vec_push(&set->aliases, (struct module_alias){ alloc_string(path), time_ns, module });
}

struct module *module_set_find(struct module_set *set, const struct event *event,
                               struct root **root)
{
    const struct event_map *map = &event->map;
    if (module_file_is_anonymous(map->path))
        return module_set_fileless(set, MODULE_ANONYMOUS, "[anonymous]");
    struct module *module = find_alias(set, event);
    if (module)
        return module;

    SCOPED_FREE char *path = NULL;
    struct elf_file *file = set->past_end_unix_ns
                                ? module_file_open_past(map, set->past_end_unix_ns, &path)
                                : module_file_open(event, root, &path);
    module = file ? intern_file(set, file, path) : NULL;
    if (!module)
        return intern(set, (struct module){
                               .kind = MODULE_MISSING, .path = path, .build_id = map->build_id });
    if (map->build_id.size) // Without one, only a look at the file tells whether it is the same.
        add_alias(set, map->path, event->time_ns, module);
    return module;
}

struct module *module_set_descend(struct module_set *set, struct module *outer,
                                  uint64_t *file_offset)
{
    uint64_t start = outer->file ? dart_embedded_offset(outer->file) : 0;
    if (!start || *file_offset < start)
        return outer;
    if (!outer->embedded) {
        struct elf_file *file = NULL;
        SCOPED(error) struct cairn_error *err = dart_embedded_open(outer->file, &file);
        outer->embedded = file ? intern_file(set, file, outer->path)
                               : module_set_fileless(set, MODULE_MISSING, outer->path);
        if (err && !outer->embedded->problem)
            outer->embedded->problem = TAKE(err);
    }
    *file_offset -= start;
    return outer->embedded;
}

/** NULL if the file of an EVENT_FILE has not arrived, or is not as it was when it was sent. */
static struct module *intern_sent_file(struct module_set *set, const struct event *event)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    if (event->file.fd >= 0)
        error_destroy(elf_file_from_fd(event->file.fd, &file));
    if (!file || !module_file_predates(file, event->time_ns))
        return NULL;
    SCOPED_FREE char *path = module_file_path(file->fd, event->file.path);
    return intern_file(set, TAKE(file), path);
}

void module_set_pin(struct module_set *set, const struct event *event)
{
    struct module *module = intern_sent_file(set, event);
    struct event mapping = { .time_ns = event->time_ns, .map.path = event->file.path };
    if (module)
        mapping.map.build_id = module->build_id;
    // A gap in what we know may be reported before the earlier files have arrived.
    if (!module || find_alias(set, &mapping) != module)
        add_alias(set, event->file.path, event->time_ns, module);
}

/** An alias stays as a gap while an earlier one of its path could take its place. */
static void sweep_aliases(struct module_set *set, unsigned max_idle)
{
    SCOPED_DEINIT(key_set) struct key_set known_paths = { 0 };
    VEC_FOR_EACH (alias, &set->aliases) {
        if (alias->module && alias->module->idle_sweeps > max_idle)
            alias->module = NULL;
        if (alias->module && !alias->module->build_id.size)
            key_set_add(&known_paths, hash_path(alias->path));
    }
    size_t count = set->aliases.count;
    set->aliases.count = 0;
    index_deinit(&set->by_alias);
    for (size_t i = 0; i < count; i++) {
        struct module_alias alias = set->aliases.items[i];
        if (alias.module || key_set_has(&known_paths, hash_path(alias.path)))
            add_alias(set, alias.path, alias.time_ns, alias.module);
        free(alias.path);
    }
}

static void rest(struct module *module)
{
    if (module->file)
        elf_file_rest(module->file);
    if (module->debug_file)
        elf_file_rest(module->debug_file);
    if (module->probed_addrs.keys.count > MAX_PROBED_ADDRS) {
        key_set_deinit(&module->probed_addrs);
        vec_deinit(&module->function_starts);
    }
}

/** Whether the file has no name, so that holding it takes up memory or a disk: a copy has none. */
static bool is_costly(const struct module *module)
{
    struct stat status;
    return module->file && module->file->fd >= 0 && !fstat(module->file->fd, &status) &&
           !status.st_nlink;
}

/** A build may run thousands of new programs in a minute, and each of them only once. */
static void age_modules(struct module_set *set, unsigned max_idle)
{
    size_t idle_count = 0;
    for (size_t i = set->modules.count; i-- > 0;) {
        struct module *module = set->modules.items[i];
        if (++module->idle_sweeps >= BRIEF_IDLENESS &&
            (is_costly(module) || ++idle_count > MAX_IDLE_MODULES))
            module->idle_sweeps = max_idle + 1;
    }
}

bool module_set_sweep(struct module_set *set, unsigned max_idle)
{
    age_modules(set, max_idle);
    VEC_FOR_EACH (entry, &set->modules) {
        const struct module *outer = *entry;
        if (outer->embedded)
            outer->embedded->idle_sweeps = MIN(outer->embedded->idle_sweeps, outer->idle_sweeps);
    }
    sweep_aliases(set, max_idle);

    size_t count = set->modules.count;
    set->modules.count = 0;
    index_deinit(&set->by_file);
    for (size_t i = 0; i < count; i++) {
        struct module *module = set->modules.items[i];
        if (module->idle_sweeps > max_idle) {
            set->snapshot_bytes -= module->snapshot_size;
            module_destroy(module);
            continue;
        }
        rest(module);
        index_add(&set->by_file, hash_path(module->path), set->modules.count);
        vec_push(&set->modules, module);
    }
    return set->modules.count < count;
}

struct elf_file *module_set_lend_file(void *context, uint32_t row)
{
    struct module_set *set = context;
    VEC_FOR_EACH (module, &set->modules)
        if ((*module)->row == row)
            return (*module)->file;
    return NULL;
}

struct unwind_tables *module_tables(struct module *module)
{
    if (!module->tables) {
        module->debug_file = debug_file_find(module->file, module->path, false);
        module->tables = unwind_tables_create(module->file, module->debug_file);
    }
    return module->tables;
}

uint32_t module_row(struct module *module, struct profile *profile)
{
    if (module->row != PROFILE_NONE)
        return module->row;
    if (module->problem)
        profile_add_note(profile, "Names in %s are missing: %s.", module->path,
                         error_message(module->problem));
    struct profile_module row = {
        .kind = module->kind,
        .path = profile_intern_string(profile, module->path),
        .build_id = module->build_id,
    };
    if (module->file) {
        row.base_addr = module->file->base_addr;
        row.file_size = cursor_left(&module->file->bytes);
        row.mtime_ns = module->file->mtime_ns;
    }

    // Without a build id, two files can agree in all that a row holds. They must not share names.
    size_t earlier_rows = profile->modules.count;
    while ((module->row = profile_intern_module(profile, &row)) < earlier_rows && module->file &&
           !module->build_id.size)
        row.mtime_ns++;
    return module->row;
}
