// The kernel reports a wait at its end. A long one has to be in the file before that, and may never
// end, so a task iterator lists those, and their stacks are read from outside.
#include "engine/bpf/wall.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "symbols/kallsyms.h"

enum { LIST_INTERVAL_NS = 150 * NS_PER_MS, LIST_BATCH = 64 };

void bpf_waits_init(struct bpf_waits *waits, struct program *program, uint32_t max_depth)
{
    *waits = (struct bpf_waits){ .program = program, .outside = outside_create(max_depth) };
    SCOPED_DEINIT(kallsyms) struct kallsyms symbols = { 0 };
    error_destroy(kallsyms_read(&symbols, "/proc/kallsyms", 0, UINT64_MAX));
    VEC_FOR_EACH (entry, &symbols.entries) {
        const char *name = symbols.text.items + entry->name;
        if (!strcmp(name, "__sched_text_start"))
            waits->scheduler_start = entry->addr;
        else if (!strcmp(name, "__sched_text_end"))
            waits->scheduler_end = entry->addr;
    }
}

void bpf_waits_deinit(struct bpf_waits *waits)
{
    outside_release(&waits->outside);
    vec_deinit(&waits->sleepers);
}

void bpf_waits_start(struct bpf_waits *waits)
{
    if (!waits->program)
        return;
    uint64_t now = clock_now_ns();
    __atomic_store_n(&waits->program->tables->wall.start_ns, now, __ATOMIC_RELAXED);
    waits->next_list_ns = now + LIST_INTERVAL_NS;
}

/**
 * Drops the scheduler's frames, as the kernel does for a sleeping thread, and the tracing frames
 * that it has called. A new thread, which has not been through the scheduler, keeps none.
 */
static size_t trim_kernel_frames(const struct bpf_waits *waits, const uint64_t *frames,
                                 size_t count, uint64_t *out)
{
    size_t kept = 0;
    bool is_past_tracing = !waits->scheduler_end;
    for (size_t i = 0; i < count; i++) {
        if (frames[i] >= waits->scheduler_start && frames[i] < waits->scheduler_end)
            is_past_tracing = true;
        else if (is_past_tracing)
            out[kept++] = frames[i];
    }
    // The recorder takes the first for an instruction, and the others for return addresses.
    if (kept)
        out[0]--;
    return kept;
}

void bpf_waits_deliver(const struct bpf_waits *waits, struct event *event, uint64_t start_ns,
                       const struct event_sink *sink)
{
    uint64_t frames[UINT8_MAX];
    struct event_sample *sample = &event->sample;
    sample->kernel_count =
        trim_kernel_frames(waits, sample->kernel_frames, sample->kernel_count, frames);
    sample->kernel_frames = frames;
    sample->is_waiting = true;

    struct event wake = { EVENT_WAKE, event->time_ns, event->pid, event->tid, .unseen_ns = 0 };
    bool is_long = event->time_ns >= start_ns + BPF_LONG_WAIT_NS;
    if (is_long) {
        event->type = EVENT_WAIT;
        event->time_ns = start_ns;
    }
    event_deliver(sink, event);
    if (is_long)
        event_deliver(sink, &wake);
    sample->kernel_frames = NULL;
}

static void list(struct bpf_waits *waits, bool is_last)
{
    uint64_t now = clock_now_ns();
    waits->next_list_ns = now + LIST_INTERVAL_NS;
    waits->program->tables->wall.is_stopped = is_last;
    waits->program->tables->wall.listed_ns = now;

    SCOPED_FD int fd = bpf_iter_create(waits->program->list_fd);
    size_t size = 0, item_size = sizeof(struct bpf_sleeper);
    for (ssize_t got = 1; fd >= 0 && (got > 0 || (got < 0 && errno == EAGAIN));) {
        char *bytes = (char *)vec_reserve(&waits->sleepers, size / item_size + LIST_BATCH + 1);
        got = read(fd, bytes + size, LIST_BATCH * item_size);
        size += MAX(got, 0);
    }
    waits->sleepers.count = size / item_size;
    waits->program->tables->wall.adopted_ns = now;
}

void bpf_waits_list(struct bpf_waits *waits)
{
    if (waits->next_list_ns && clock_now_ns() >= waits->next_list_ns)
        list(waits, false);
}

void bpf_waits_stop(struct bpf_waits *waits)
{
    if (waits->next_list_ns)
        list(waits, true);
}

/** The kernel's table is right even for a child that has inherited its runtimes. */
static void learn_runtimes(struct bpf_waits *waits, const struct bpf_sleeper *sleeper)
{
    if (waits->taught_image == sleeper->image)
        return;
    outside_teach(waits->outside, waits->taught_pid, NULL); // We do not hear of its end.
    waits->taught_image = sleeper->image;
    waits->taught_pid = sleeper->pid;
    struct runtime_configs configs;
    bool has_none = bpf_map_lookup_elem(waits->program->runtimes_fd, &sleeper->pid, &configs);
    outside_teach(waits->outside, sleeper->pid, has_none ? NULL : &configs);
}

static void look(struct bpf_waits *waits, struct bpf_sleeper *sleeper,
                 const struct event_sink *sink)
{
    struct outside_thread thread = { .pid = sleeper->pid,
                                     .tid = sleeper->tid,
                                     .regs.known = WALK_ALL_REGISTERS,
                                     .thread_pointer = sleeper->thread_pointer };
    memcpy(thread.regs.values, sleeper->regs, sizeof(sleeper->regs));
    learn_runtimes(waits, sleeper);

    struct event event = { EVENT_WAIT, sleeper->start_ns, sleeper->pid, sleeper->tid,
                           .sample.end = sleeper->end };
    struct walk_frame only =
        walk_frame_make(sleeper->regs[ARCH_REG_PC], sleeper->regs[ARCH_REG_SP], TRUST_CTX, false);
    if (sleeper->end == WALK_SUSPENDED && !outside_sample(waits->outside, &thread, &event.sample)) {
        if (!waits->program->tables->wall.is_stopped)
            return; // The kernel will walk it at its end.
        event.sample.end = WALK_UNREADABLE;
    }
    if (event.sample.end == WALK_UNREADABLE || event.sample.end == WALK_FOREIGN_ABI) {
        event.sample.frames = &only;
        event.sample.frame_count = 1;
    }
    sleeper->kernel_frames[0]--;
    event.sample.kernel_frames = sleeper->kernel_frames;
    event.sample.kernel_count = sleeper->kernel_count;
    event.sample.image = sleeper->image;

    // Acquire: the thread's memory has been read before this.
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    const uint16_t *wakes = &waits->program->tables->wall.wakes[sleeper->tid % BPF_WAKE_COUNTERS];
    if (__atomic_load_n(wakes, __ATOMIC_RELAXED) == sleeper->wakes)
        event_deliver(sink, &event);
    else
        outside_discard(waits->outside);
}

void bpf_waits_look(struct bpf_waits *waits, const struct event_sink *sink)
{
    waits->taught_image = 0;
    VEC_FOR_EACH (sleeper, &waits->sleepers)
        look(waits, sleeper, sink);
    waits->sleepers.count = 0;
}
