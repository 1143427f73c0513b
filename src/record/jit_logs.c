// A perf map has a fixed path. A jitdump may be anywhere, so its writer maps it as if it were code.
#include "record/jit_logs.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/proc.h"

enum { MAX_PROMPT_DELAY_NS = 50 * NS_PER_MS }; // between a record's time and its being written
enum { BIRTH_TICK_NS = 10 * NS_PER_MS };       // /proc rounds the start of a process down to this

void jit_logs_open(struct jit_logs *logs, pid_t pid, struct root *root, uint64_t birth_ns)
{
    struct proc_identity identity = { .own_pid = pid, .uid = geteuid(), .birth_ns = birth_ns };
    proc_read_identity(pid, &identity);
    logs->root = root_share(root);
    root_refresh(&logs->root, pid);
    logs->pid = pid;
    logs->author.uids[0] = logs->author.uids[1] = identity.uid;
    logs->author.birth_ns = MIN(birth_ns, identity.birth_ns);
    logs->reader.pid = identity.own_pid;
    logs->reader.fork_ns = MIN(birth_ns, identity.birth_ns + BIRTH_TICK_NS);

    SCOPED_FREE char *path = alloc_format(PERF_MAP_PATH_FORMAT, identity.own_pid);
    jit_file_init(&logs->map.file, logs->root, path);
}

static void log_deinit(struct jit_log *log)
{
    jit_file_deinit(&log->file);
    jit_table_deinit(&log->table);
    jit_namer_deinit(&log->namer);
}

void jit_logs_deinit(struct jit_logs *logs)
{
    log_deinit(&logs->map);
    VEC_FOR_EACH (dump, &logs->dumps) {
        log_deinit(&dump->log);
        jitdump_deinit(&dump->state);
    }
    vec_deinit(&logs->dumps);
    root_destroy(logs->root);
}

static bool has_dump(const struct jit_logs *logs, const char *path)
{
    VEC_FOR_EACH (dump, &logs->dumps)
        if (!strcmp(dump->log.file.path, path))
            return true;
    return false;
}

void jit_logs_find_dumps(struct jit_logs *logs, const struct space *space,
                         const struct jit_logs *parent)
{
    VEC_FOR_EACH (mapping, &space->mappings) {
        const struct module *module = mapping->module;
        if (module->kind != MODULE_MISSING || fnmatch("jit-*.dump", basename(module->path), 0))
            continue;
        const char *path = root_inner_path(logs->root, module->path);
        if (has_dump(logs, path))
            continue;
        if (logs->dumps.count == JIT_MAX_DUMPS) {
            logs->has_more_dumps = true;
            return;
        }
        struct jit_dump_log dump = { .state.reader = logs->reader };
        dump.state.reader.has_ancestor = parent && has_dump(parent, path);
        jit_file_init(&dump.log.file, logs->root, path);
        vec_push(&logs->dumps, dump);
    }
}

/** A file that may be inherited is not stale for being older than the process. */
static enum jit_file_change look_at(struct jit_logs *logs, struct jit_file *file, bool is_own)
{
    struct jit_author author = logs->author;
    author.birth_ns = is_own ? author.birth_ns : 0;
    struct proc_identity identity;
    enum jit_file_change change = jit_file_look(file, &author);
    if (!file->is_foreign || !proc_read_identity(logs->pid, &identity) ||
        identity.uid == author.uids[1])
        return change;
    logs->author.uids[1] = author.uids[1] = identity.uid;
    return jit_file_look(file, &author);
}

static struct cursor unparsed(const struct jit_file *file)
{
    return cursor_over(file->unparsed.items, file->unparsed.count);
}

static void read_map(struct jit_logs *logs, bool is_final)
{
    struct jit_file *file = &logs->map.file;
    struct jit_table *table = &logs->map.table;
    enum jit_file_change change = look_at(logs, file, true);
    if (change == JIT_FILE_REWRITTEN)
        logs->map_state = (struct perf_map){ .bad_lines = logs->map_state.bad_lines };

    // New lines were written since the last look, and the last of them when the file says.
    size_t known_count = table->codes.count;
    struct perf_map *state = &logs->map_state;
    while (change != JIT_FILE_SAME && jit_file_read(file))
        jit_file_consume(file, perf_map_parse(state, unparsed(file), false, logs->look_ns, table));
    if (change == JIT_FILE_GROWN && table->codes.count > known_count)
        jit_table_postdate_last(table, jit_file_written_ns(file));
    if (is_final)
        jit_file_consume(file, perf_map_parse(state, unparsed(file), true, logs->look_ns, table));
}

static bool is_named_after(const struct jit_file *file, uint32_t pid)
{
    return strtoul(basename(file->path) + strlen("jit-"), NULL, 10) == pid;
}

static void read_dump(struct jit_logs *logs, struct jit_dump_log *dump)
{
    struct jit_file *file = &dump->log.file;
    struct jit_table *table = &dump->log.table;
    struct jitdump *state = &dump->state;
    enum jit_file_change change = look_at(logs, file, is_named_after(file, logs->reader.pid));
    if (change == JIT_FILE_SAME)
        return;
    if (change == JIT_FILE_REWRITTEN) {
        jitdump_deinit(state);
        *state = (struct jitdump){ .reader = state->reader, .damage = state->damage };
    }

    size_t first_new = table->codes.count;
    struct jitdump_times times = { logs->author.birth_ns, clock_now_ns(), logs->look_ns };
    while (!state->is_lost && jit_file_read(file))
        jit_file_consume(file, jitdump_parse(state, unparsed(file), &times, table));
    dump->is_late |= !file->offset;
    if (change == JIT_FILE_GROWN && first_new < table->codes.count)
        dump->is_late |=
            table->codes.items[first_new].time_ns + MAX_PROMPT_DELAY_NS < logs->look_ns;
}

void jit_logs_read(struct jit_logs *logs, bool is_final)
{
    uint64_t now = clock_now_ns();
    read_map(logs, is_final);
    VEC_FOR_EACH (dump, &logs->dumps)
        read_dump(logs, dump);
    logs->look_ns = now;
}

size_t jit_logs_count_codes(const struct jit_logs *logs)
{
    size_t count = logs->map.table.codes.count;
    VEC_FOR_EACH (dump, &logs->dumps)
        count += dump->log.table.codes.count;
    return count;
}

uint64_t jit_logs_latest_record_ns(const struct jit_logs *logs)
{
    uint64_t latest_ns = 0;
    VEC_FOR_EACH (dump, &logs->dumps)
        latest_ns = MAX(latest_ns, dump->log.table.latest_ns);
    return latest_ns;
}

bool jit_logs_lag(const struct jit_logs *logs, uint64_t time_ns)
{
    VEC_FOR_EACH (dump, &logs->dumps)
        if (dump->is_late && dump->log.table.latest_ns <= time_ns)
            return true;
    return false;
}

static bool forget(struct jit_log *log, uint64_t time_ns)
{
    if (!jit_table_forget(&log->table, time_ns))
        return false;
    jit_namer_deinit(&log->namer);
    log->namer = (struct jit_namer){ 0 };
    return true;
}

void jit_logs_forget(struct jit_logs *logs, uint64_t time_ns)
{
    forget(&logs->map, time_ns);
    VEC_FOR_EACH (dump, &logs->dumps)
        if (forget(&dump->log, time_ns))
            jitdump_deinit(&dump->state); // Lines that still wait for their code are gone.
}

static void report_log(const struct jit_log *log, struct profile *profile)
{
    if (log->file.refusal)
        profile_add_note(profile,
                         "%s was ignored: %s. Remove it, so that the JIT compiler can write its "
                         "own.",
                         log->file.path, log->file.refusal);
    if (log->table.is_full)
        profile_add_note(profile, "Names in %s are missing: it has too many.", log->file.path);
}

static void report_dump(const struct jit_dump_log *dump, struct profile *profile)
{
    report_log(&dump->log, profile);
    const struct jit_file *file = &dump->log.file;
    const char *cause = dump->state.damage;
    if (!cause && !jit_file_is_open(file) && !file->refusal)
        cause = "it was gone before Cairn could open it";
    if (!cause && jit_file_is_open(file) && (file->unparsed.count || !file->offset))
        cause = "it is cut short. Some compilers write the rest only when the program exits";
    if (cause)
        profile_add_note(profile, "Names in %s are missing: %s.", file->path, cause);
}

void jit_logs_report(const struct jit_logs *logs, struct profile *profile)
{
    report_log(&logs->map, profile);
    uint64_t bad_lines = logs->map_state.bad_lines;
    if (bad_lines)
        profile_add_note(profile,
                         "%" PRIu64 " %s ignored in %s. Each should be \"START SIZE name\", with "
                         "hexadecimal numbers.",
                         bad_lines, bad_lines == 1 ? "line was" : "lines were",
                         logs->map.file.path);

    VEC_FOR_EACH (dump, &logs->dumps)
        if (!dump->state.reader.has_ancestor) // That one has the same to say.
            report_dump(dump, profile);
    if (logs->has_more_dumps)
        profile_add_note(profile, "Names are missing: only %d jitdumps of a process are read.",
                         JIT_MAX_DUMPS);
}
