// A perf map has a fixed path. A jitdump may be anywhere, so its writer maps it as if it were code.
#include "record/jit_logs.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/proc.h"

enum { MAX_PROMPT_DELAY_NS = 50 * NS_PER_MS }; // between a record's time and its being written

void jit_logs_open(struct jit_logs *logs, pid_t pid, struct root *root, uint64_t birth_ns)
{
    struct proc_identity identity = { .own_pid = pid, .uid = geteuid(), .birth_ns = birth_ns };
    proc_read_identity(pid, &identity);
    logs->root = root_share(root);
    root_refresh(&logs->root, pid);
    logs->pid = pid;
    logs->author.uids[0] = logs->author.uids[1] = identity.uid;
    logs->author.birth_ns = MIN(birth_ns, identity.birth_ns);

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
    log_deinit(&logs->dump);
    jitdump_deinit(&logs->dump_state);
    root_destroy(logs->root);
}

void jit_logs_find_dump(struct jit_logs *logs, const struct space *space,
                        const struct jit_logs *parent)
{
    const char *inherited = parent ? parent->dump.file.path : NULL;
    for (size_t i = 0; i < space->mappings.count && !logs->dump.file.path; i++) {
        const struct module *module = space->mappings.items[i].module;
        if (module->kind != MODULE_MISSING || fnmatch("jit-*.dump", basename(module->path), 0))
            continue;
        const char *path = root_inner_path(logs->root, module->path);
        if (!inherited || strcmp(path, inherited))
            jit_file_init(&logs->dump.file, logs->root, path);
    }
}

static enum jit_file_change look_at(struct jit_logs *logs, struct jit_file *file)
{
    struct proc_identity identity;
    enum jit_file_change change = jit_file_look(file, &logs->author);
    if (!file->is_foreign || !proc_read_identity(logs->pid, &identity) ||
        identity.uid == logs->author.uids[1])
        return change;
    logs->author.uids[1] = identity.uid;
    return jit_file_look(file, &logs->author);
}

static struct cursor unparsed(const struct jit_file *file)
{
    return cursor_over(file->unparsed.items, file->unparsed.count);
}

static void read_map(struct jit_logs *logs, bool is_final)
{
    struct jit_file *file = &logs->map.file;
    struct jit_table *table = &logs->map.table;
    enum jit_file_change change = look_at(logs, file);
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

static void read_dump(struct jit_logs *logs)
{
    struct jit_file *file = &logs->dump.file;
    struct jit_table *table = &logs->dump.table;
    enum jit_file_change change = look_at(logs, file);
    if (change == JIT_FILE_SAME)
        return;
    if (change == JIT_FILE_REWRITTEN) {
        jitdump_deinit(&logs->dump_state);
        logs->dump_state = (struct jitdump){ .damage = logs->dump_state.damage };
    }

    size_t first_new = table->codes.count;
    struct jitdump_times times = { logs->author.birth_ns, clock_now_ns(), logs->look_ns };
    while (!logs->dump_state.is_lost && jit_file_read(file))
        jit_file_consume(file, jitdump_parse(&logs->dump_state, unparsed(file), &times, table));
    logs->is_dump_late |= !file->offset;
    if (change == JIT_FILE_GROWN && first_new < table->codes.count)
        logs->is_dump_late |=
            table->codes.items[first_new].time_ns + MAX_PROMPT_DELAY_NS < logs->look_ns;
}

void jit_logs_read(struct jit_logs *logs, bool is_final)
{
    uint64_t now = clock_now_ns();
    read_map(logs, is_final);
    read_dump(logs);
    logs->look_ns = now;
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
    if (forget(&logs->dump, time_ns))
        jitdump_deinit(&logs->dump_state); // Lines that still wait for their code are gone.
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

void jit_logs_report(const struct jit_logs *logs, struct profile *profile)
{
    report_log(&logs->map, profile);
    report_log(&logs->dump, profile);
    uint64_t bad_lines = logs->map_state.bad_lines;
    if (bad_lines)
        profile_add_note(profile,
                         "%" PRIu64 " %s ignored in %s. Each should be \"START SIZE name\", with "
                         "hexadecimal numbers.",
                         bad_lines, bad_lines == 1 ? "line was" : "lines were",
                         logs->map.file.path);

    const struct jit_file *dump = &logs->dump.file;
    if (logs->dump_state.damage)
        profile_add_note(profile, "Names in %s are missing: %s.", dump->path,
                         logs->dump_state.damage);
    else if (jit_file_is_open(dump) && (dump->unparsed.count || !dump->offset))
        profile_add_note(profile,
                         "Names in %s are missing: it is cut short. Some compilers write the rest "
                         "only when the program exits.",
                         dump->path);
}
