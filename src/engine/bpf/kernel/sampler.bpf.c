// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The eBPF program: takes one sample at each timer interrupt that finds a target running.
#include "engine/bpf/kernel/copy.h"
#include "engine/bpf/kernel/pace.h"
#include "engine/bpf/kernel/parts.h"
#include "engine/bpf/kernel/wall.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

DEFINE_WALK(walk_plain_step)

/** Global, like the next, so that the verifier checks it once and from a known state. */
NOINLINE int suspend_walk(void)
{
    struct walk_env env = { get_workspace() };
    if (!env.workspace)
        return 0;
    struct walk *walk = &env.workspace->walk;
    walk_suspend(walk, &env);
    struct walk *place = body_at(
        env.workspace, env.workspace->frames_offset + walk->depth * sizeof(struct walk_frame),
        sizeof(*walk));
    if (place)
        *place = *walk;
    return 0;
}

/** A function of its own, because the callers of a part may use only 256 bytes of stack. */
NOINLINE int begin_walk(uint64_t mm)
{
    struct bpf_workspace *workspace = get_workspace();
    struct pt_regs regs;
    if (!workspace || !read_user_registers(bpf_get_current_task_btf(), mm, &regs))
        return WALK_KERNEL_ONLY;
    walk_init(&workspace->walk, 0, config.max_depth);
    ARCH_COPY_REGISTERS(workspace->walk.regs.values, &regs);
    return ARCH_IS_NATIVE_ABI(&regs) ? WALK_CONTINUE : WALK_FOREIGN_ABI;
}

/** Walks the user stack, and returns the number of bytes that follow the captured items. */
static ALWAYS_INLINE uint64_t walk_user_stack(void *context, void *parts, struct task_struct *task,
                                              const struct target *target,
                                              struct bpf_workspace *workspace)
{
    struct bpf_sample *sample = &workspace->sample;
    struct walk *walk = &workspace->walk;

    enum walk_end beginning = begin_walk(target->mm);
    if (beginning == WALK_KERNEL_ONLY)
        return 0;
    capture_runtimes(context, parts, task, workspace);
    walk->hints = workspace->capture.hints;
    workspace->window_addr = workspace->window_size = 0;
    if (beginning == WALK_FOREIGN_ABI) {
        walk_abandon(walk, &(struct walk_env){ workspace });
        sample->end = WALK_FOREIGN_ABI;
    } else if (sample->generation) {
        run_walk();
        if (sample->end == WALK_NO_CALLER) {
            sample->end = WALK_SUSPENDED;
            sample->lacks_walker = true;
            call_part(context, parts, BPF_PART_WALKER);
        }
    } else {
        sample->end = WALK_SUSPENDED;
    }

    sample->frame_count = walk->depth;
    uint64_t size = walk->depth * sizeof(struct walk_frame);
    if (sample->end != WALK_SUSPENDED)
        return size;
    suspend_walk();
    copy_stack(task, walk);
    return size + sizeof(*walk);
}

static ALWAYS_INLINE void take_sample(void *context, const struct target *target,
                                      struct bpf_tables *shared, struct bpf_workspace *workspace,
                                      struct occasion occasion)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct bpf_sample *sample = &workspace->sample;
    *sample = (struct bpf_sample){
        .type = BPF_RECORD_SAMPLE,
        .end = WALK_KERNEL_ONLY,
        .cpu = bpf_get_smp_processor_id(),
        .time_ns = occasion.time_ns,
        .wait_start_ns = occasion.wait_start_ns,
        .weight = occasion.weight,
        .pid = target->pid,
        .tid = visible_id(task, shared),
        .image = target->image,
    };
    workspace->has_missed_page = false;
    sample->generation = find_space(shared, target->image, &workspace->space_slot);

    if (occasion.has_kernel_frames) {
        long size =
            bpf_get_stack(context, workspace->body, BPF_MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
        sample->kernel_count = size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
    }
    workspace->frames_offset = READ_ONCE(sample->kernel_count) * sizeof(uint64_t);

    uint64_t size = walk_user_stack(context, occasion.parts, task, target, workspace);
    size += READ_ONCE(workspace->frames_offset);
    OPAQUE(size);
    if (size > bpf_body_size(config.max_depth))
        return;

    // A wake-up costs the target another interrupt. The recorder comes by itself soon enough,
    // unless it has something to teach, or the ring is filling up.
    bool is_urgent = (!sample->generation && sample->end == WALK_SUSPENDED) ||
                     workspace->has_missed_page || sample->lacks_walker ||
                     bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_size / 4;
    workspace->header = *sample;
    if (bpf_ringbuf_output(&ring, &workspace->header, sizeof(*sample) + size,
                           is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
        __sync_fetch_and_add(&shared->lost_samples, occasion.weight);
        workspace->sent_epoch++;
    }
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
    const struct target *target = current_target();
    if (!target)
        return 0;
    struct bpf_workspace *workspace = get_workspace();
    struct bpf_tables *shared = get_tables();
    if (!workspace || !shared || READ_ONCE(workspace->is_busy))
        return 0;
    uint32_t tid = bpf_get_current_pid_tgid();
    uint64_t now_ns = bpf_ktime_get_ns(), weight = pace_weigh(&workspace->pace, tid, now_ns);
    if (!weight)
        return 0;
    take_sample(context, target, shared, workspace,
                (struct occasion){ .time_ns = now_ns,
                                   .weight = weight,
                                   .parts = &timer_parts,
                                   .has_kernel_frames = !ARCH_IS_USER_MODE(&context->regs) });
    uint64_t lost = pace_rest(&workspace->pace, tid, now_ns, bpf_ktime_get_ns(), config.period_ns);
    if (lost)
        __sync_fetch_and_add(&shared->lost_samples, lost);
    return 0;
}
