// First takes all stacks without waking a thread, and then once more those that lacked registers.
#include "cli/dump/snapshot.h"

#include <fcntl.h>
#include <poll.h>

#include "engine/existing.h"
#include "engine/ptrace/engine.h"

enum { RUNTIME_PATIENCE_MS = 250 };

static void read_kernel_frames(struct snapshot_thread *thread)
{
    SCOPED_FILE FILE *file = thread->stat.state == 'R' ? NULL : proc_open(thread->tid, "stack");
    char line[600], name[512]; // "[<0>] NAME+OFFSET/SIZE"
    while (file && fgets(line, sizeof(line), file))
        if (sscanf(line, "%*s %511[^+ \n]", name) == 1)
            vec_push(&thread->kernel_frames, alloc_string(name));
}

static void list_threads(struct snapshot *snapshot, pid_t pid)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids tids = { 0 };
    proc_list_threads(pid, &tids);
    VEC_FOR_EACH (tid, &tids.ids) {
        struct snapshot_thread thread = { .pid = pid, .tid = *tid, .stack = PROFILE_NONE };
        if (!proc_read_stat(*tid, &thread.stat) ||
            key_set_add(&snapshot->tids, *tid) < snapshot->threads.count)
            continue;
        read_kernel_frames(&thread);
        vec_push(&snapshot->threads, thread);
    }
}

static bool is_certain(const struct profile *profile, uint32_t stack)
{
    for (uint32_t id = stack; id != PROFILE_NONE; id = profile->stacks.items[id].parent)
        if (profile->stacks.items[id].trust == TRUST_SCAN)
            return false;
    return walk_end_status(profile->stacks.items[stack].end) != STACK_BROKEN;
}

static void on_sample(void *context, const struct profile *profile,
                      const struct profile_sample *sample)
{
    struct snapshot *snapshot = context;
    const struct profile_thread *sampled = &profile->threads.items[sample->thread];
    uint32_t row = key_set_find(&snapshot->tids, sampled->tid);
    if (row == INDEX_NONE)
        return;
    struct snapshot_thread *thread = &snapshot->threads.items[row];
    thread->stack = sample->stack;
    thread->is_certain = is_certain(profile, sample->stack);
    // The recorder also knows the names that only a runtime has.
    snprintf(thread->stat.name, sizeof(thread->stat.name), "%s",
             profile_string(profile, sampled->name));
}

static struct cairn_error *await_runtimes(struct recorder *recorder)
{
    const struct recorder_counts *counts = recorder_counts(recorder);
    for (uint64_t end_ns = clock_now_ns() + RUNTIME_PATIENCE_MS * NS_PER_MS;; poll(NULL, 0, 1)) {
        uint64_t waits = counts->runtime_waits;
        struct cairn_error *err = recorder_poll(recorder);
        if (err || counts->runtime_waits == waits || clock_now_ns() > end_ns)
            return err;
    }
}

static struct cairn_error *take_stacks(struct snapshot *snapshot)
{
    ptrace_engine_snapshot(snapshot->engine, 0, false);
    struct cairn_error *err = recorder_poll(snapshot->recorder);
    VEC_FOR_EACH (thread, &snapshot->threads) {
        // A thread that is asleep shows only its pc and its stack pointer, and may just have woken.
        for (int tries = 0; !err && tries < 3 && !proc_has_ended(&thread->stat); tries++) {
            if (thread->stack != PROFILE_NONE &&
                (tries || thread->is_certain || thread->stat.state != 'S'))
                break;
            ptrace_engine_snapshot(snapshot->engine, thread->tid, true);
            err = recorder_poll(snapshot->recorder);
        }
    }
    return err;
}

struct cairn_error *snapshot_take(struct snapshot *snapshot, const struct engine_scope *scope,
                                  uint32_t max_depth)
{
    struct cairn_error *err = existing_check_scope(scope);
    struct engine_options options = { .max_depth = max_depth, .scope = scope };
    if (err || (err = ptrace_engine_type.create(&options, &snapshot->engine)))
        return err;

    SCOPED_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null_fd < 0)
        return error_from_errno("cannot open /dev/null");
    struct recorder_options recording = {
        .engine = options,
        .command = "",
        .output_fd = null_fd,
        .on_sample = on_sample,
        .context = snapshot,
    };
    recording.engine.period_ns = NS_PER_MS; // Any will do, but a profile has to have one.
    if ((err = recorder_create(snapshot->engine, &recording, &snapshot->recorder)) ||
        (err = ptrace_engine_type.attach(snapshot->engine, scope)) ||
        (err = await_runtimes(snapshot->recorder)))
        return err;

    for (size_t i = 0; i < scope->pid_count; i++)
        list_threads(snapshot, scope->pids[i]);
    if ((err = take_stacks(snapshot)) || (err = recorder_finish(snapshot->recorder)))
        return err;
    snapshot->profile = recorder_totals(snapshot->recorder);
    return snapshot->threads.count ? NULL : error_create("process %d has ended", scope->pids[0]);
}

void snapshot_deinit(struct snapshot *snapshot)
{
    VEC_FOR_EACH (thread, &snapshot->threads) {
        VEC_FOR_EACH (name, &thread->kernel_frames)
            free(*name);
        vec_deinit(&thread->kernel_frames);
    }
    vec_deinit(&snapshot->threads);
    key_set_deinit(&snapshot->tids);
    recorder_release(&snapshot->recorder);
    engine_release(&snapshot->engine);
}
