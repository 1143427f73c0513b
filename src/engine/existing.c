// Lists running processes, and turns what /proc says of one into events.
#include "engine/existing.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/key_set.h"

static void add_descendants(struct key_set *found)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids all = { 0 };
    proc_list_processes(&all);
    SCOPED_VEC VEC(uint64_t) pairs = { 0 };
    VEC_FOR_EACH (pid, &all.ids) {
        struct proc_stat stat;
        if (*pid != getpid() && proc_read_stat(*pid, &stat))
            vec_push(&pairs, key_pair(stat.parent, *pid));
    }
    // Children mostly have higher ids than their parents, so this takes few rounds.
    for (size_t known = 0; known < found->keys.count;) {
        known = found->keys.count;
        VEC_FOR_EACH (pair, &pairs)
            if (key_set_has(found, key_first(*pair)))
                key_set_add(found, key_second(*pair));
    }
}

static void add_members(const char *cgroup, struct key_set *found)
{
    SCOPED_FREE char *path = alloc_format("%s/cgroup.procs", cgroup);
    SCOPED_FILE FILE *list = fopen(path, "re");
    for (char line[16]; list && fgets(line, sizeof(line), list);)
        key_set_add(found, strtoul(line, NULL, 10)); // 0 stands for one outside our namespace.
}

static void add_cgroups(const char *top, struct key_set *found)
{
    SCOPED_VEC VEC(char *) paths = { 0 };
    vec_push(&paths, alloc_string(top));
    while (paths.count) {
        SCOPED_FREE char *path = paths.items[--paths.count];
        add_members(path, found);
        DIR *folder = opendir(path);
        if (!folder)
            continue;
        for (struct dirent *entry; (entry = readdir(folder));)
            if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") &&
                strcmp(entry->d_name, ".."))
                vec_push(&paths, alloc_format("%s/%s", path, entry->d_name));
        closedir(folder);
    }
}

void existing_list(const struct engine_scope *scope, struct proc_ids *out)
{
    SCOPED_DEINIT(key_set) struct key_set found = { 0 };
    if (scope->kind == SCOPE_PIDS) {
        for (size_t i = 0; i < scope->pid_count; i++)
            key_set_add(&found, scope->pids[i]);
        add_descendants(&found);
    } else if (scope->kind == SCOPE_CGROUP) {
        add_cgroups(scope->cgroup, &found);
    } else {
        SCOPED_DEINIT(proc_ids) struct proc_ids all = { 0 };
        proc_list_processes(&all);
        VEC_FOR_EACH (pid, &all.ids)
            key_set_add(&found, *pid);
    }
    VEC_FOR_EACH (pid, &found.keys)
        if (*pid && (pid_t)*pid != getpid())
            vec_push(&out->ids, (pid_t)*pid);
}

static bool parse_executable_mapping(char *line, struct event_map *map)
{
    char permissions[5];
    int path_offset = 0;
    line[strcspn(line, "\n")] = '\0';
    unsigned major, minor;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &map->start,
               &map->end, permissions, &map->file_offset, &major, &minor, &map->inode,
               &path_offset) != 7)
        return false;
    map->device = makedev(major, minor);
    map->path = line + path_offset;
    return strchr(permissions, 'x');
}

void existing_announce_mappings(pid_t pid, uint64_t time_ns, const struct event_sink *sink)
{
    pid_t tid = proc_live_thread(pid);
    SCOPED_FILE FILE *maps = tid ? proc_open(tid, "maps") : NULL;
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        struct event event = { .type = EVENT_MAP, .time_ns = time_ns, .pid = pid, .tid = tid };
        event.map = (struct event_map){ 0 };
        if (parse_executable_mapping(line, &event.map))
            event_deliver(sink, &event);
    }
}

static void announce_thread(struct event event, const struct event_sink *sink)
{
    struct proc_stat stat;
    if (!proc_read_stat((pid_t)event.tid, &stat) || proc_has_ended(&stat))
        return;
    event.type = EVENT_THREAD;
    event.parent_tid = event.pid;
    event_deliver(sink, &event);
    event.type = EVENT_NAME;
    event.text = stat.name;
    event_deliver(sink, &event);
}

/** Its `maps` would not tell: some kernels show that for CAP_PERFMON alone. */
static bool is_protected(pid_t pid)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/root", pid);
    return readlink(path, &(char){ 0 }, 1) < 0 && errno == EACCES;
}

bool existing_announce(pid_t pid, uint64_t time_ns, const struct event_sink *sink)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, &stat) || (proc_has_ended(&stat) && !proc_live_thread(pid)))
        return false;
    struct event event = {
        .type = EVENT_EXEC, .time_ns = time_ns, .pid = pid, .tid = pid, .text = stat.name
    };
    event_deliver(sink, &event);

    SCOPED_DEINIT(proc_ids) struct proc_ids threads = { 0 };
    proc_list_threads(pid, &threads);
    VEC_FOR_EACH (tid, &threads.ids)
        if (*tid != pid)
            announce_thread((struct event){ .time_ns = time_ns, .pid = pid, .tid = *tid }, sink);
    if (proc_has_ended(&stat)) {
        event.type = EVENT_EXIT;
        event_deliver(sink, &event);
    }
    existing_announce_mappings(pid, time_ns, sink);
    if (!stat.is_kernel_thread && !proc_has_ended(&stat) && is_protected(pid))
        event_deliver_note(sink, "Some processes may lack names and script frames: reading their "
                                 "files and memory needs CAP_SYS_PTRACE.");
    return true;
}
