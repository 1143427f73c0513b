// Starting and stopping the sampling of a thread.
#include "engine/signal/target/thread.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/machine.h"

enum {
    // Each takes three of the mappings that the kernel allows a process.
    MAX_THREADS = 4096,
    // The program's handlers that ask for an alternate stack get this one, if it has set none.
    ALT_STACK_SIZE = 512 * KIB,
    WORK_STACK_SIZE = 32 * KIB,
    STACKS_SIZE = ARCH_PAGE_SIZE + ALT_STACK_SIZE + WORK_STACK_SIZE,
};

__thread struct sampled_thread *thread_current;

/** A thread's memory is never unmapped: the next thread takes it over. */
static _Atomic(struct sampled_thread *) threads[MAX_THREADS];
static _Atomic unsigned thread_count;
static bool is_perf_safe;

void thread_prepare(void)
{
    is_perf_safe = ticker_prepare();
}

bool thread_may_use_perf(void)
{
    return is_perf_safe && !channel.session->is_perf_forbidden;
}

static struct sampled_thread *map_thread(void)
{
    size_t size = STACKS_SIZE + sizeof(struct sampled_thread) +
                  channel.max_depth * sizeof(struct walk_frame) +
                  capture_capacity(channel.max_depth);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    mprotect(memory, ARCH_PAGE_SIZE, PROT_NONE);

    struct sampled_thread *thread = (struct sampled_thread *)(memory + STACKS_SIZE);
    thread->is_in_use = true;
    thread->ticker.timer = -1;
    thread->capture.items = (uint8_t *)(thread->frames + channel.max_depth);
    thread->capture.max_depth = channel.max_depth;
    thread->alt_stack = (stack_t){ .ss_sp = memory + ARCH_PAGE_SIZE, .ss_size = ALT_STACK_SIZE };
    return thread;
}

static size_t listed_count(void)
{
    unsigned count = thread_count;
    return MIN(count, MAX_THREADS);
}

static struct sampled_thread *claim_thread(void)
{
    for (size_t i = 0; i < listed_count(); i++) {
        struct sampled_thread *thread = threads[i];
        if (thread && !thread->is_in_use && !atomic_exchange(&thread->is_in_use, true))
            return thread;
    }

    unsigned slot = thread_count < MAX_THREADS ? thread_count++ : MAX_THREADS;
    struct sampled_thread *thread = slot < MAX_THREADS ? map_thread() : NULL;
    if (thread)
        threads[slot] = thread;
    else
        channel_report(slot < MAX_THREADS ? OBSTACLE_NO_TIMER : OBSTACLE_TOO_MANY_THREADS);
    return thread;
}

static void start_ticker(struct sampled_thread *thread)
{
    enum ticker_kind kind =
        ticker_start(&thread->ticker, gettid(), channel.period_ns, thread_may_use_perf());
    if (kind != TICKER_FINE)
        channel_report(kind == TICKER_COARSE ? OBSTACLE_COARSE_TIMER : OBSTACLE_NO_TIMER);
}

void thread_start(void)
{
    machine_set_mask(SIG_UNBLOCK, SIGNAL_BIT(SAMPLE_SIGNAL));
    BLOCK_SIGNALS_IN_SCOPE();
    struct sampled_thread *thread = claim_thread();
    if (!thread)
        return;
    thread->name_check_ns = 0;
    thread->name[0] = '\0';
    thread->program_alt_stack = (stack_t){ .ss_flags = SS_DISABLE };
    stack_t existing;
    if (!MACHINE_SYSCALL(SYS_sigaltstack, NULL, &existing) && (existing.ss_flags & SS_DISABLE))
        MACHINE_SYSCALL(SYS_sigaltstack, &thread->alt_stack, NULL);

    thread_current = thread;
    if (gettid() != channel.own_pid)
        channel_send(&(struct message){ .type = MESSAGE_THREAD, .tid = gettid() });
    start_ticker(thread);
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
    if (thread->name_check_ns || weight)
        thread_check_name(thread);
    struct message message = { .type = MESSAGE_SYSTEM_TIME,
                               .tid = thread->ticker.tid,
                               .number_count = 1,
                               .numbers = { weight } };
    if (weight && !channel_send(&message))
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

void thread_finish(void)
{
    struct sampled_thread *thread = own_thread();
    if (!thread)
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    settle(thread);
    ticker_stop(&thread->ticker);
    thread_current = NULL;
    if (channel_is_open())
        channel_send(&(struct message){ .type = MESSAGE_EXIT, .tid = thread->ticker.tid });

    // A thread that ends inside a handler is still on our stack, and the kernel refuses.
    stack_t installed;
    if (!MACHINE_SYSCALL(SYS_sigaltstack, NULL, &installed) &&
        (installed.ss_sp != thread->alt_stack.ss_sp ||
         !MACHINE_SYSCALL(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL)))
        thread->is_in_use = false;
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
    if (!thread || !channel_is_open())
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    start_ticker(thread);
}

void thread_stop_all(void)
{
    for (size_t i = 0; i < listed_count(); i++) {
        struct sampled_thread *thread = threads[i];
        if (thread)
            ticker_stop(&thread->ticker);
    }
}

void thread_for_each(void (*visit)(pid_t tid))
{
    for (size_t i = 0; i < listed_count(); i++) {
        struct sampled_thread *thread = threads[i];
        if (thread && thread->is_in_use)
            visit(thread->ticker.tid);
    }
}

void thread_after_fork(void)
{
    for (size_t i = 0; i < listed_count(); i++) {
        struct sampled_thread *thread = threads[i];
        if (!thread)
            continue;
        thread->ticker.event = NULL;
        thread->ticker.timer = -1;
        thread->is_in_use = thread == thread_current;
        thread->capture.epoch++;
    }
}
