// Starting and stopping the sampling of a thread.
#include "engine/signal/target/thread.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/machine.h"

enum {
    // The program's handlers that ask for an alternate stack get this one, if it has set none.
    ALT_STACK_SIZE = 512 * KIB,
    WORK_STACK_SIZE = 32 * KIB,
    STACKS_SIZE = ARCH_PAGE_SIZE + ALT_STACK_SIZE + WORK_STACK_SIZE,
};

__thread struct sampled_thread *thread_current;

static struct pool threads;
static pthread_key_t exit_key;
static atomic_bool is_perf_safe;

static void finish(void *unused);

bool thread_prepare(void)
{
    is_perf_safe = ticker_prepare();
    return !pthread_key_create(&exit_key, finish);
}

bool thread_may_use_perf(void)
{
    return is_perf_safe && !(channel.session && channel.session->is_perf_forbidden);
}

void thread_forbid_perf(void)
{
    is_perf_safe = false;
}

static struct sampled_thread *thread_in(void *block)
{
    return (struct sampled_thread *)((char *)block + STACKS_SIZE);
}

static struct sampled_thread *next_thread(size_t *position)
{
    struct pool_slot *slot = pool_next(&threads, position);
    return slot ? thread_in(slot->block) : NULL;
}

static void prepare_block(void *block)
{
    MACHINE_SYSCALL(SYS_mprotect, block, ARCH_PAGE_SIZE, PROT_NONE);
    struct sampled_thread *thread = thread_in(block);
    thread->ticker.timer = -1;
    thread->capture.items = (uint8_t *)(thread->frames + channel.max_depth);
    thread->capture.max_depth = channel.max_depth;
    thread->alt_stack =
        (stack_t){ .ss_sp = (char *)block + ARCH_PAGE_SIZE, .ss_size = ALT_STACK_SIZE };
}

static struct sampled_thread *claim_thread(bool is_new)
{
    size_t size = STACKS_SIZE + sizeof(struct sampled_thread) +
                  channel.max_depth * sizeof(struct walk_frame) +
                  capture_capacity(channel.max_depth);
    // glibc has room for the first 32 keys in each thread, and ours was made at load time.
    struct pool_slot *slot =
        pthread_setspecific(exit_key, &exit_key) ? NULL : pool_claim(&threads, size, prepare_block);
    if (!slot) {
        channel_report(threads.count < POOL_CAPACITY ? OBSTACLE_NO_TIMER
                                                     : OBSTACLE_TOO_MANY_THREADS);
        return NULL;
    }

    struct sampled_thread *thread = thread_in(slot->block);
    thread->slot = slot;
    thread->name_check_ns = 0;
    thread->name[0] = '\0';
    thread->program_alt_stack = (stack_t){ .ss_flags = SS_DISABLE };
    if (is_new && gettid() != channel.own_pid && channel_is_open())
        channel_send(&(struct message){ .type = MESSAGE_THREAD, .tid = gettid() });
    return thread;
}

static void start_ticker(void *state)
{
    struct sampled_thread *thread = state;
    ticker_stop(&thread->ticker);
    thread->tid = gettid();
    thread->epoch = demand.epoch;
    thread->pace = (struct pace){ 0 };
    uint64_t period_ns = demand_period_ns();
    enum ticker_kind kind =
        period_ns ? ticker_start(&thread->ticker, thread->tid, period_ns, thread_may_use_perf())
                  : TICKER_FINE;
    if (kind != TICKER_FINE)
        channel_report(kind == TICKER_COARSE ? OBSTACLE_COARSE_TIMER : OBSTACLE_NO_TIMER);
}

void thread_start(ucontext_t *context)
{
    if (!context)
        machine_set_mask(SIG_UNBLOCK, SIGNAL_BIT(SAMPLE_SIGNAL));
    BLOCK_SIGNALS_IN_SCOPE();
    struct sampled_thread *thread = thread_current = thread_current ?: claim_thread(!context);
    if (!thread)
        return;

    // The return from a handler sets the alternate stack to what its context says.
    stack_t existing = { 0 };
    if (context && !context->uc_stack.ss_size)
        context->uc_stack = thread->alt_stack;
    else if (!context && !MACHINE_SYSCALL(SYS_sigaltstack, NULL, &existing) && !existing.ss_size)
        MACHINE_SYSCALL(SYS_sigaltstack, &thread->alt_stack, NULL);
    machine_call_on_stack(start_ticker, thread, thread);
}

bool thread_is_up_to_date(pid_t tid)
{
    size_t position = 0;
    for (struct sampled_thread *thread; (thread = next_thread(&position));)
        if (thread->tid == tid)
            return thread->epoch == demand.epoch;
    return false;
}

void thread_check_name(struct sampled_thread *thread)
{
    char name[THREAD_NAME_SIZE] = "";
    MACHINE_SYSCALL(SYS_prctl, PR_GET_NAME, name);
    struct message message = {
        .type = MESSAGE_NAME,
        .tid = thread->ticker.tid,
        .string_count = 1,
        .strings = { channel_text(name) },
    };
    if (strcmp(name, thread->name) && channel_send(&message))
        memcpy(thread->name, name, sizeof(name));
}

/** The calling thread's state, unless this is a child that only shares or inherits its memory. */
static struct sampled_thread *own_thread(void)
{
    return thread_current && !channel.is_abandoned && getpid() == channel.own_pid ? thread_current
                                                                                  : NULL;
}

static void settle(struct sampled_thread *thread)
{
    uint32_t weight = ticker_take_missed(&thread->ticker);
    if (!channel_is_open())
        return;
    int64_t shortfall_ns = ticker_take_shortfall(&thread->ticker);
    if (thread->name_check_ns || weight)
        thread_check_name(thread);
    struct message message = { .type = MESSAGE_SYSTEM_TIME,
                               .tid = thread->ticker.tid,
                               .number_count = 2,
                               .numbers = { weight, shortfall_ns } };
    if ((weight || shortfall_ns) && !channel_send(&message))
        channel_count_lost(weight);
}

void thread_settle(void)
{
    struct sampled_thread *thread = own_thread();
    if (!thread)
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    settle(thread);
}

static void finish(void *unused)
{
    (void)unused;
    struct sampled_thread *thread = own_thread();
    if (!thread)
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    settle(thread);
    ticker_stop(&thread->ticker);
    thread_current = NULL;
    thread->tid = 0;
    if (channel_is_open())
        channel_send(&(struct message){ .type = MESSAGE_EXIT, .tid = thread->ticker.tid });

    // A thread that ends inside a handler is still on our stack, and the kernel refuses.
    stack_t installed;
    if (!MACHINE_SYSCALL(SYS_sigaltstack, NULL, &installed) &&
        (installed.ss_sp != thread->alt_stack.ss_sp ||
         !MACHINE_SYSCALL(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL)))
        pool_release(thread->slot);
}

void thread_pause(void)
{
    struct sampled_thread *thread = own_thread();
    if (!thread)
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    settle(thread);
    ticker_stop(&thread->ticker);
    uint64_t ours = SIGNAL_BIT(SAMPLE_SIGNAL);
    while (MACHINE_SYSCALL(SYS_rt_sigtimedwait, &ours, NULL, &(struct timespec){ 0 },
                           sizeof(ours)) > 0) {
    }
}

void thread_resume(void)
{
    struct sampled_thread *thread = own_thread();
    if (!thread)
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    start_ticker(thread);
}

void thread_stop_all(void)
{
    size_t position = 0;
    for (struct sampled_thread *thread; (thread = next_thread(&position));)
        ticker_stop(&thread->ticker);
}

void thread_for_each(void (*visit)(pid_t tid))
{
    size_t position = 0;
    for (struct sampled_thread *thread; (thread = next_thread(&position));)
        if (thread->tid)
            visit(thread->tid);
}

void thread_after_fork(void)
{
    ticker_after_fork();
    for (unsigned i = 0; i < threads.count; i++) {
        if (!threads.slots[i].block)
            continue;
        struct sampled_thread *thread = thread_in(threads.slots[i].block);
        thread->ticker.event = NULL;
        thread->ticker.timer = -1;
        thread->tid = 0;
        thread->name_check_ns = 0;
        thread->capture.epoch++;
        threads.slots[i].is_free = thread != thread_current;
    }
}
