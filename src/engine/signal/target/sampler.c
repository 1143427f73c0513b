// Everything here but sampler_install() runs in a signal handler, where no other can run.
#include "engine/signal/target/sampler.h"

#include <errno.h>
#include <string.h>
#include <ucontext.h>

#include "base/clock.h"
#include "engine/signal/target/census.h"
#include "engine/signal/target/child_signal.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/thread.h"

enum {
    NAME_CHECK_INTERVAL_NS = 100 * NS_PER_MS,
    BLIND_COPY_SIZE = 64 * KIB, // when the top is not known, as in a coroutine
};

/** The instances of code that the recorder has been told about. */
static _Atomic uint64_t announced[256];

static _Atomic(void (*)(int, siginfo_t *, void *)) cancel_handler;

/** Whether our handler has ever been installed with SIGCHLD open. */
static atomic_bool was_mask_partial;

static struct sampled_thread *thread_of(struct local_walk *local)
{
    return (struct sampled_thread *)((char *)local - offsetof(struct sampled_thread, local));
}

/** Tells the recorder about code, unless it knows. False if there was no room. */
static bool announce(const struct loaded_code *code)
{
    _Atomic uint64_t *slot = &announced[hash_combine(0, code->start) % ARRAY_SIZE(announced)];
    if (*slot == code->instance)
        return true;
    struct message message = {
        .type = MESSAGE_MAP,
        .tid = channel.own_pid,
        .number_count = 4,
        .numbers = { code->start, code->end, code->file_offset, code->fingerprint },
        .string_count = 2,
        .strings = { channel_text(code->path), { code->build_id.bytes, code->build_id.size } },
    };
    if (!channel_send(&message))
        return false;
    *slot = code->instance;
    return true;
}

static void on_code(struct local_walk *local, const struct loaded_code *code)
{
    thread_of(local)->has_lost_mapping |= !announce(code);
}

void sampler_announce(uint64_t addr)
{
    struct loaded_code code;
    if (loaded_find(addr, &code) == LOADED_CODE)
        announce(&code);
}

/** The recorder can read a .debug_frame, which is not in memory. It says where there is none. */
static bool may_suspend(struct local_walk *local, const struct loaded_code *code)
{
    // A copy would lack the other stacks of a Go thread.
    return !thread_of(local)->is_on_alt_stack && !code->go &&
           channel.session->waivers[code->fingerprint % SESSION_WAIVER_SLOTS] != code->fingerprint;
}

/** Adds what the recorder needs to finish a walk: its state, and the rest of the stack. */
static void attach_stack(struct sampled_thread *thread, struct message *message)
{
    const struct walk *walk = &thread->local.walk;
    uint64_t start = walk_sp(walk) - ARCH_RED_ZONE_SIZE;
    if (!local_walk_is_readable(start))
        start = walk_sp(walk);
    uint64_t top = local_walk_stack_top(start);
    uint64_t wanted = top ? MIN(top - start, SESSION_MAX_COPY_SIZE) : BLIND_COPY_SIZE;

    uint64_t size = 0;
    while (size < wanted && local_walk_is_readable(start + size))
        size = MIN(wanted, ALIGN_DOWN(start + size, ARCH_PAGE_SIZE) + ARCH_PAGE_SIZE - start);
    message->numbers[SAMPLE_COPY_ADDR] = start;
    message->numbers[SAMPLE_IS_COPY_SHORT] = size == wanted && start + size != top;
    message->strings[SAMPLE_WALK] = (struct record_part){ walk, sizeof(*walk) };
    message->strings[SAMPLE_COPY] = (struct record_part){ (const void *)start, size };
}

static void take_sample(struct sampled_thread *thread, const ucontext_t *context, uint32_t weight,
                        uint64_t now)
{
    if (now - thread->name_check_ns > NAME_CHECK_INTERVAL_NS) {
        thread->name_check_ns = now;
        thread_check_name(thread);
    }

    struct local_walk *local = &thread->local;
    walk_init(&local->walk, 0, channel.max_depth);
    walk_load_context(&local->walk, context);
    struct capture_env *capture = &thread->capture;
    local_capture_run(capture, &local->walk);

    local->frames = thread->frames;
    local->on_frame = NULL;
    local->on_code = on_code;
    local->may_suspend = may_suspend;
    thread->is_on_alt_stack =
        walk_sp(&local->walk) - (uint64_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
    thread->has_lost_mapping = false;
    enum walk_end end = local_walk_run(local);

    struct message message = {
        .type = MESSAGE_SAMPLE,
        .tid = thread->ticker.tid,
        .time_ns = now,
        .number_count = SAMPLE_NUMBER_COUNT,
        .numbers = { weight, end, [SAMPLE_CONFIGS_SERIAL] = capture->configs_serial,
                     capture->is_cut },
        .string_count = SAMPLE_STRING_COUNT,
        .strings[SAMPLE_FRAMES] = { thread->frames, local->walk.depth * sizeof(struct walk_frame) },
        .strings[SAMPLE_ITEMS] = { capture->items, capture->size },
    };
    if (end == WALK_SUSPENDED)
        attach_stack(thread, &message);
    bool is_sent = !thread->has_lost_mapping && channel_send(&message);
    if (!is_sent && !thread->has_lost_mapping && end == WALK_SUSPENDED) {
        // There may still be room for the frames found so far.
        message.numbers[SAMPLE_IS_COPY_SHORT] = true;
        message.strings[SAMPLE_COPY].size = 0;
        is_sent = channel_send(&message);
    }
    if (!is_sent) {
        capture->epoch++;
        channel_count_lost(weight);
    }
}

struct interruption {
    const siginfo_t *info;
    const ucontext_t *context;
};

/**
 * A walk that takes longer than a period would leave the program no time at all. So it gets as much
 * as the last one took, and the samples that fall due meanwhile count for the next.
 */
static void sample_unless_resting(struct sampled_thread *thread, const ucontext_t *context,
                                  uint32_t weight)
{
    struct pace *pace = &thread->pace;
    uint64_t start_ns = clock_now_ns();
    pace->weight += weight;
    if (start_ns < pace->rest_end_ns)
        return;

    if (channel_is_open())
        take_sample(thread, context, pace->weight, start_ns);
    sample_listener *listener = demand.listener;
    if (listener)
        listener(context, pace->weight);

    // The lesser of two, because the thread may have been preempted in one.
    uint64_t end_ns = clock_now_ns(), cost_ns = end_ns - start_ns;
    *pace =
        (struct pace){ .rest_end_ns = end_ns + MIN(cost_ns, pace->cost_ns), .cost_ns = cost_ns };
}

static void on_work_stack(void *argument)
{
    const struct interruption *interruption = argument;
    struct sampled_thread *thread = thread_current;
    if (!demand_period_ns()) {
        ticker_stop(&thread->ticker);
        return;
    }
    uint32_t weight = ticker_weigh(&thread->ticker, interruption->info, thread_may_use_perf());
    if (weight)
        sample_unless_resting(thread, interruption->context, weight);
    if (ticker_has_stranded_time(&thread->ticker))
        thread_settle();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TKILL) { // From pthread_cancel(). Its handler may never return.
        uint64_t mask;
        memcpy(&mask, &((ucontext_t *)context)->uc_sigmask, sizeof(mask));
        machine_set_mask(SIG_SETMASK, mask | SIGNAL_BIT(SAMPLE_SIGNAL));
        if (cancel_handler)
            cancel_handler(number, info, context);
        return;
    }

    int saved_errno = errno;
    bool is_open = was_mask_partial && !channel.is_abandoned && child_signal_enter();
    if (census_is_summons(info)) {
        if (demand_wants_threads())
            thread_start(context);
    } else if (thread_current && !channel.is_abandoned) {
        // The program's own alternate stack may have room for little more than the kernel's frame.
        machine_call_on_stack(on_work_stack, &(struct interruption){ info, context },
                              thread_current);
    }
    if (is_open)
        child_signal_leave();
    errno = saved_errno;
}

void sampler_install(void)
{
    struct kernel_action action;
    if (!machine_set_action(SAMPLE_SIGNAL, NULL, &action) || action.handler == on_signal)
        return;
    if (action.flags & SA_SIGINFO)
        cancel_handler = action.handler;
    action = (struct kernel_action){
        .handler = on_signal,
        .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | KERNEL_SA_RESTORER,
        .restorer = machine_signal_return,
        .mask = child_signal_mask(),
    };
    if (action.mask != UINT64_MAX)
        was_mask_partial = true;
    machine_set_action(SAMPLE_SIGNAL, &action, NULL);
}

void sampler_after_fork(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(announced); i++)
        atomic_store_explicit(&announced[i], 0, memory_order_relaxed);
}
