// A sample is saved at once, but the name of its code may come later, or only at exit. So an
// address gets a location of its own for each thing that it may mean, and that is named when it can
// be.
#include "record/jit.h"

#include <fcntl.h>

#include "base/proc.h"
#include "record/jit_logs.h"
#include "record/jit_runtime.h"

enum {
    RETRY_INTERVAL_NS = NS_PER_S,

    // While a jitdump lags behind, nothing tells when code is replaced. Time is then cut into
    // slices that are named one by one. They grow, so that a long recording has few.
    SHORTEST_SLICE_NS = 50 * NS_PER_MS,
    SLICES_PER_AGE = 8,

    MAX_ANCESTORS = 16, // whose code is looked for in a forked process
};

/** One meaning of an address. */
struct site {
    uint64_t addr;
    uint64_t meaning; // a key_pair() of the code that was known to be there, and the slice
    uint64_t first_ns, last_ns; // of its samples
    uint32_t location;
};

struct jit {
    struct jit_shared *shared;
    unsigned users;
    struct jit *parent;
    unsigned ancestors;
    uint64_t fork_ns;

    struct jit_logs logs;
    struct jit_runtime runtime;
    bool has_added_flag;
    int handed_fd; // -1, or its perf map, which the program before an exec has opened

    uint64_t time_ns, era;
    uint64_t first_ns, slice_end_ns;
    uint32_t slice;

    VEC(struct site) sites;
    struct index site_index;
    VEC(uint32_t) unnamed_sites;
    uint64_t retry_ns;
    size_t retried_codes;
};

struct finding {
    struct jit_log *log;
    const struct jit_code *code; // NULL: none
    uint32_t id;                 // unlike that of any other code of the process and its ancestors
};

void jit_shared_deinit(struct jit_shared *shared)
{
    key_set_deinit(&shared->addrs);
    vec_deinit(&shared->use_counts);
}

struct jit *jit_create(struct jit_shared *shared)
{
    struct jit *jit = alloc_zeroed(1, sizeof(*jit));
    jit->shared = shared;
    jit->users = 1;
    jit->handed_fd = -1;
    return jit;
}

struct jit_lineage jit_lineage_extend(const struct jit_lineage *older, struct jit_ancestor parent)
{
    struct jit_lineage lineage = { { parent }, MIN(older->count + 1, ARRAY_SIZE(older->items)) };
    memcpy(lineage.items + 1, older->items, (lineage.count - 1) * sizeof(parent));
    return lineage;
}

struct jit *jit_fork(struct jit *parent, uint64_t time_ns)
{
    if (!parent || parent->ancestors == MAX_ANCESTORS)
        return NULL;
    struct jit *jit = jit_create(parent->shared);
    jit->parent = parent;
    jit->ancestors = parent->ancestors + 1;
    jit->fork_ns = time_ns;
    parent->users++;
    return jit;
}

/** Of two codes, whether @p a is the later of those before the time, or else the first after it. */
static bool is_closer(const struct jit_code *a, const struct jit_code *b, uint64_t time_ns)
{
    if (b->time_ns > time_ns)
        return a->time_ns < b->time_ns;
    return a->time_ns <= time_ns && a->time_ns >= b->time_ns;
}

/** The logs of a process are numbered from 0 to JIT_MAX_DUMPS. */
static struct finding find_in(const struct jit *jit, struct jit_log *log, size_t number,
                              uint64_t addr, uint64_t time_ns)
{
    const struct jit_code *code = jit_table_find(&log->table, addr, time_ns);
    uint32_t first_id = (jit->ancestors * (JIT_MAX_DUMPS + 1UL) + number) * JIT_MAX_CODES;
    return (struct finding){ log, code,
                             code ? first_id + (code - log->table.codes.items) : INDEX_NONE };
}

/** What was at @p addr at that time or, failing that, the first code that was announced later. */
static struct finding find(struct jit *jit, uint64_t addr, uint64_t time_ns)
{
    struct finding own = { .id = INDEX_NONE };
    for (size_t i = 0; i < jit->logs.dumps.count; i++) {
        struct finding found = find_in(jit, &jit->logs.dumps.items[i].log, i, addr, time_ns);
        if (found.code && (!own.code || is_closer(found.code, own.code, time_ns)))
            own = found;
    }
    if (!own.code)
        own = find_in(jit, &jit->logs.map, JIT_MAX_DUMPS, addr, time_ns);
    if (!jit->parent || (own.code && own.code->time_ns <= time_ns))
        return own;
    struct finding inherited = find(jit->parent, addr, jit->fork_ns);
    return inherited.code && inherited.code->time_ns <= jit->fork_ns ? inherited : own;
}

static uint32_t anonymous_row(const struct jit_shared *shared)
{
    return module_row(module_set_fileless(shared->modules, MODULE_ANONYMOUS, "[anonymous]"),
                      shared->profile);
}

/** A module has one location for each address, so each further use of one takes another module. */
static uint32_t new_location(struct jit_shared *shared, uint64_t addr)
{
    uint32_t row = key_set_add(&shared->addrs, addr);
    vec_resize(&shared->use_counts, shared->addrs.keys.count);
    uint32_t anonymous = anonymous_row(shared); // This may move the modules.
    struct profile_module layer = shared->profile->modules.items[anonymous];
    for (size_t earlier_count = shared->profile->locations.count;;) { // Some may be from a cut.
        layer.mtime_ns = ++shared->use_counts.items[row];
        uint32_t location = profile_intern_location(
            shared->profile, profile_intern_module(shared->profile, &layer), addr);
        if (location >= earlier_count)
            return location;
    }
}

static void resolve(struct jit *jit, const struct site *site, struct finding found)
{
    struct profile *profile = jit->shared->profile;
    if (profile->locations.items[site->location].call_count)
        return;
    struct profile_function function = { .module = anonymous_row(jit->shared) };
    struct profile_call call = { 0 };
    const struct jit_code *code = found.code;
    if (code) {
        const struct jit_table *table = &found.log->table;
        SCOPED_FREE char *name =
            jit_namer_name(&found.log->namer, table, code, jit->runtime.traits, &function.flags);
        function.name = profile_intern_string(profile, name);
        // Dart's lines are those of listings of its machine code.
        bool has_lines = code->line_count && !(jit->runtime.traits & JIT_DART);
        if (has_lines)
            function.file = profile_intern_string(
                profile, jit_table_text(table, table->lines.items[code->first_line].file));
        const struct jit_line *line = has_lines ? jit_table_line(table, code, site->addr) : NULL;
        if (line) {
            call.file = profile_intern_string(profile, jit_table_text(table, line->file));
            call.line = line->line;
        }
    } else {
        function.name = profile->modules.items[function.module].path;
        function.flags = FUNCTION_UNNAMED;
    }
    call.function = profile_intern_function(profile, &function);
    profile_resolve_location(profile, site->location, code ? code->start : site->addr,
                             code ? code->size : 0, &call, 1);
}

/** Returns whether the site has a name now. With @p is_final it gets what there is. */
static bool retry(struct jit *jit, const struct site *site, bool is_final)
{
    bool is_in_slice = key_second(site->meaning);
    uint64_t time_ns = site->first_ns + (is_in_slice ? (site->last_ns - site->first_ns) / 2 : 0);
    struct finding found = find(jit, site->addr, time_ns);
    bool is_past =
        jit_logs_latest_record_ns(&jit->logs) > time_ns && !jit_logs_lag(&jit->logs, time_ns);
    if (is_final || (found.code && (!is_in_slice || is_past))) {
        resolve(jit, site, found);
        return found.code;
    }
    return false;
}

static void read_ancestors(struct jit *jit, uint64_t time_ns)
{
    for (struct jit *next = jit->parent; next; next = next->parent)
        if (next->logs.pid && next->logs.look_ns < time_ns)
            jit_logs_read(&next->logs, false);
}

void jit_find_dump(struct jit *jit, const struct space *space)
{
    if (jit->logs.pid)
        jit_logs_find_dumps(&jit->logs, space, jit->parent ? &jit->parent->logs : NULL);
}

bool jit_awaits_dump(const struct jit *jit)
{
    return jit->unnamed_sites.count || jit->logs.dumps.count;
}

/** Only a map that was written because of our flag is ours to remove. */
static void remove_own_map(const struct jit *jit)
{
    if (jit->has_added_flag && jit->runtime.compiles_dart)
        jit_file_unlink(&jit->logs.map.file);
}

/** Ancestors that had run no generated code by their fork have no jit, but may have a perf map. */
static void adopt_ancestors(struct jit *jit, const struct jit_process *process)
{
    const struct jit_lineage *lineage = process->lineage;
    for (size_t i = lineage->count; i--;) {
        struct jit *ancestor = jit_create(jit->shared);
        struct jit_logs *logs = &ancestor->logs;
        jit_logs_open(logs, (pid_t)lineage->items[i].pid, process->space->root,
                      lineage->items[i].birth_ns);
        logs->author.uids[0] = jit->logs.author.uids[0]; // It may be gone.
        jit_logs_read(logs, false);
        if (!jit_logs_count_codes(logs)) {
            jit_destroy(ancestor);
            continue;
        }
        ancestor->parent = jit->parent;
        ancestor->ancestors = jit->ancestors++;
        ancestor->fork_ns = jit->fork_ns;
        jit->parent = ancestor;
        jit->fork_ns = lineage->items[i].fork_ns;
    }
}

static void look(struct jit *jit, const struct jit_process *process)
{
    struct jit_logs *logs = &jit->logs;
    if (!logs->pid) {
        jit_logs_open(logs, (pid_t)process->pid, process->space->root, process->birth_ns);
        const char *flag = jit->shared->added_flag;
        jit->has_added_flag = jit->handed_fd >= 0 || (flag && proc_has_argument(logs->pid, flag));
        logs->map.file.fd = fd_take(&jit->handed_fd);
        adopt_ancestors(jit, process);
    }
    jit_runtime_update(&jit->runtime, process->runtimes, process->space);
    jit_find_dump(jit, process->space);
    read_ancestors(jit, jit->fork_ns);

    size_t earlier_codes = jit_logs_count_codes(logs);
    jit_logs_read(logs, false);
    size_t codes = jit_logs_count_codes(logs);
    jit->era += codes != earlier_codes;
    remove_own_map(jit);

    if (codes != jit->retried_codes && logs->look_ns >= jit->retry_ns) {
        vec_keep_if(&jit->unnamed_sites, id, !retry(jit, &jit->sites.items[*id], false));
        jit->retried_codes = codes;
        jit->retry_ns = logs->look_ns + RETRY_INTERVAL_NS;
    }
}

void jit_tidy(struct jit *jit, const struct jit_process *process)
{
    const struct jit_file *map = &jit->logs.map.file;
    if (!jit->logs.pid || (jit->has_added_flag && (!jit_file_is_open(map) || map->refusal)))
        look(jit, process);
}

uint64_t jit_advance(struct jit *jit, const struct jit_process *process, uint64_t time_ns)
{
    if (MAX(time_ns, process->space->rescan_ns) >= jit->logs.look_ns)
        look(jit, process);
    if (jit->sites.count)
        jit_runtime_read_flags(&jit->runtime, process->space, process->pid);

    const struct jit_logs *logs = &jit->logs;
    uint64_t latest_ns = MAX(logs->map.table.latest_ns, jit_logs_latest_record_ns(logs));
    jit->era += MIN(jit->time_ns, time_ns) < latest_ns;
    jit->time_ns = time_ns;
    jit->first_ns = jit->first_ns ?: time_ns;
    if (logs->dumps.count && time_ns >= jit->slice_end_ns) {
        uint64_t age_ns = time_ns - MIN(time_ns, jit->first_ns);
        jit->slice_end_ns = time_ns + MAX(age_ns / SLICES_PER_AGE, SHORTEST_SLICE_NS);
        jit->slice++;
        jit->era++;
    }
    return jit->era;
}

uint32_t jit_locate(struct jit *jit, uint64_t addr, bool has_file)
{
    struct finding found = find(jit, addr, jit->time_ns);
    const struct jit_logs *logs = &jit->logs;
    if (has_file && !found.code && !logs->dumps.count)
        return PROFILE_NONE;
    bool is_certain = found.code && !jit_logs_lag(logs, jit->time_ns);
    uint64_t meaning = key_pair(found.id, is_certain ? 0 : jit->slice);

    uint64_t hash = hash_combine(hash_combine(0, addr), meaning);
    struct index_probe probe = index_probe(&jit->site_index, hash);
    for (uint32_t id; (id = index_next(&probe)) != INDEX_NONE;) {
        struct site *site = &jit->sites.items[id];
        if (site->addr == addr && site->meaning == meaning) {
            site->last_ns = MAX(site->last_ns, jit->time_ns);
            return site->location;
        }
    }

    struct site site = { addr, meaning, jit->time_ns, jit->time_ns,
                         new_location(jit->shared, addr) };
    if (is_certain)
        resolve(jit, &site, found);
    else
        vec_push(&jit->unnamed_sites, jit->sites.count);
    index_add(&jit->site_index, hash, jit->sites.count);
    vec_push(&jit->sites, site);
    return site.location;
}

/** Gives the remaining sites what names there are, and notes what is amiss. */
static void settle(struct jit *jit)
{
    struct profile *profile = jit->shared->profile;
    VEC_FOR_EACH (id, &jit->unnamed_sites)
        retry(jit, &jit->sites.items[*id], true);
    jit_logs_report(&jit->logs, profile);
    jit_runtime_note_callers(&jit->runtime, profile);
    if (!jit_logs_count_codes(&jit->logs) && !jit->logs.map.file.refusal && !jit->has_added_flag &&
        !jit->parent)
        jit_runtime_note_names(&jit->runtime, profile, jit->sites.count);
}

static void read_for_the_last_time(struct jit *jit)
{
    read_ancestors(jit, UINT64_MAX);
    jit_logs_read(&jit->logs, true);
    remove_own_map(jit);
}

struct jit *jit_exec(struct jit *earlier, uint64_t time_ns)
{
    if (!earlier)
        return NULL;
    SCOPED_FD int fd = fd_take(&earlier->handed_fd);
    if (earlier->logs.pid) {
        // The recorder runs late, so the map that it has found may be the new program's.
        struct jit_file *map = &earlier->logs.map.file;
        read_for_the_last_time(earlier);
        jit_file_let_go_of_name(map);
        if (earlier->has_added_flag && jit_file_is_open(map) && !jit_file_is_stale(map, time_ns))
            fd = fcntl(map->fd, F_DUPFD_CLOEXEC, 0);
    }
    if (fd < 0)
        return NULL;
    struct jit *jit = jit_create(earlier->shared);
    jit->handed_fd = fd_take(&fd);
    return jit;
}

void jit_cut(struct jit *jit)
{
    if (jit->parent)
        jit_cut(jit->parent);
    if (!jit->sites.count)
        return;
    if (jit->unnamed_sites.count) {
        read_ancestors(jit, UINT64_MAX);
        jit_logs_read(&jit->logs, false);
    }
    settle(jit);
    if (jit->users == 1) // A child needs the code of the time of its fork.
        jit_logs_forget(&jit->logs, jit->time_ns);
    vec_deinit(&jit->unnamed_sites);
    vec_deinit(&jit->sites);
    index_deinit(&jit->site_index);
    jit->first_ns = 0;
    jit->era++;
}

void jit_destroy(struct jit *jit)
{
    if (--jit->users)
        return;
    if (jit->logs.pid) {
        read_for_the_last_time(jit);
        settle(jit);
    }
    fd_release(&jit->handed_fd);
    jit_release(&jit->parent);
    jit_logs_deinit(&jit->logs);
    vec_deinit(&jit->sites);
    index_deinit(&jit->site_index);
    vec_deinit(&jit->unnamed_sites);
    free(jit);
}
