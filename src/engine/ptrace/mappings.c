// Compares each reading of the mappings with the last.
#include "engine/ptrace/mappings.h"

#include "base/path.h"
#include "base/search.h"
#include "engine/existing.h"

enum {
    SCAN_SHARE = 20, // Reading a running process's mappings takes at most this part of the time.
    SCAN_BURST_NS = 50 * NS_PER_MS, // The share is kept over this time, not between two scans.
    SCAN_INTERVAL_NS = 200 * NS_PER_MS,
    LONGEST_STOPPED_SCAN_NS = NS_PER_MS,
    FINGERPRINT_SIZE = KIB,
    MAX_CHECKED_FINGERPRINTS = 8,
};

static const struct code_mapping *find_mapping(const struct target *process, uint64_t addr)
{
    const struct code_mapping *all = process->mappings.items;
    size_t below = COUNT_LEADING(mapping, all, process->mappings.count, mapping->start <= addr);
    return below && addr < all[below - 1].end ? &all[below - 1] : NULL;
}

/** A file that is rewritten keeps its inode. Its headers hold its sizes and its build id. */
static uint64_t take_fingerprint(pid_t tid, const struct code_mapping *mapping)
{
    uint8_t bytes[2][FINGERPRINT_SIZE] = { 0 };
    proc_read_memory(tid, mapping->start - mapping->file_offset, bytes[0], FINGERPRINT_SIZE);
    proc_read_memory(tid, mapping->start, bytes[1], FINGERPRINT_SIZE);
    return hash_bytes(0, bytes, sizeof(bytes)) | 1;
}

struct scan {
    const struct target *process;
    VEC(struct code_mapping) all;
    VEC(struct event) added; // own their paths
    size_t kept_files;
};

static void take_mapping(void *context, const struct event *event)
{
    struct scan *scan = context;
    const struct event_map *map = &event->map;
    struct code_mapping mapping = { map->start, map->end, map->file_offset, map->inode, 0 };
    if (map->inode && !path_is_packaged(map->path))
        mapping.fingerprint = take_fingerprint((pid_t)event->tid, &mapping);
    vec_push(&scan->all, mapping);

    const struct code_mapping *known = find_mapping(scan->process, map->start);
    if (known && !memcmp(known, &mapping, sizeof(mapping))) {
        scan->kept_files += map->inode != 0;
        return;
    }
    struct event copy = *event;
    copy.map.path = alloc_string(map->path);
    vec_push(&scan->added, copy);
}

static void adopt(struct target *process, const struct scan *scan)
{
    size_t files = 0;
    VEC_FOR_EACH (mapping, &process->mappings)
        files += mapping->inode != 0;
    process->unloads += scan->kept_files < files;
    process->needs_scan = false;
    process->mappings.count = 0;
    VEC_FOR_EACH (mapping, &scan->all)
        vec_push(&process->mappings, *mapping);
}

static void scan_now(struct targets *targets, struct target_thread *thread)
{
    struct target *process = thread->process;
    struct scan scan = { .process = process };
    uint64_t cpu_ns = clock_thread_cpu_ns();
    process->scan_ns = clock_now_ns();
    existing_announce_mappings(process->pid, process->scan_ns,
                               &(struct event_sink){ take_mapping, &scan });
    process->scan_cost_ns = clock_thread_cpu_ns() - cpu_ns;
    process->scan_allowed_ns = MAX(process->scan_allowed_ns, process->scan_ns - SCAN_BURST_NS) +
                               process->scan_cost_ns * SCAN_SHARE;
    process->scan_allowed_ns =
        MIN(process->scan_allowed_ns, process->scan_ns + process->scan_cost_ns * SCAN_SHARE);

    bool is_valid = scan.all.count && !(scan.added.count && targets_has_execed(thread));
    VEC_FOR_EACH (event, &scan.added) {
        if (is_valid)
            link_send(targets->link, event);
        free((char *)event->map.path);
    }
    if (is_valid)
        adopt(process, &scan);
    vec_deinit(&scan.all);
    vec_deinit(&scan.added);
}

static bool is_rewritten(pid_t tid, const struct code_mapping *mapping)
{
    return mapping->fingerprint && mapping->fingerprint != take_fingerprint(tid, mapping);
}

/** Much cheaper than a scan, and finds the plug-ins that are the likeliest to be replaced. */
static bool has_rewritten_mapping(const struct target_thread *thread)
{
    size_t checked = 0;
    VEC_FOR_EACH (mapping, &thread->process->mappings)
        if (mapping->fingerprint && checked++ < MAX_CHECKED_FINGERPRINTS &&
            is_rewritten(thread->tid, mapping))
            return true;
    return false;
}

bool mappings_update(struct targets *targets, struct target_thread *thread, uint64_t pc)
{
    const struct target *process = thread->process;
    uint64_t now = clock_now_ns(), unloads = process->unloads;
    bool is_due = (process->needs_scan || now - process->scan_ns >= SCAN_INTERVAL_NS) &&
                  (now >= process->scan_allowed_ns || has_rewritten_mapping(thread));
    if (process->start_ns && (is_due || (pc && !find_mapping(process, pc))))
        scan_now(targets, thread);
    return process->unloads == unloads;
}

bool mappings_update_stopped(struct targets *targets, struct target_thread *thread, uint64_t pc)
{
    struct target *process = thread->process;
    const struct code_mapping *known = find_mapping(process, pc);
    bool is_new = !known || is_rewritten(thread->tid, known);
    if (process->scan_cost_ns > LONGEST_STOPPED_SCAN_NS && !(known && is_new))
        return false;
    struct proc_stat stat;
    if ((!is_new && !process->unloads) || !targets_read_stat(targets, thread, &stat))
        return false;
    if (is_new || process->needs_scan)
        scan_now(targets, thread);
    return true;
}
