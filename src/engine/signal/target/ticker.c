// A thread's perf event and CPU timer.
#include "engine/signal/target/ticker.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/perf_event.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/private_fds.h"
#include "walk/arch.h"

enum {
    // The calling thread's clocks that advance by ticks: the kernel's MAKE_THREAD_CPUCLOCK(0, ...).
    CLOCK_TICKED_TOTAL = -4,
    CLOCK_TICKED_USER = -3,

    SHORTEST_PERIOD_NS = 10 * NS_PER_US, // the kernel's
    LONGEST_SILENCE_NS = 40 * NS_PER_MS, // of user time: several ticks of any kernel
    SPARE_SIGNALS = 8,
    LEAST_SIGNAL_QUEUE = 4 * DITHER_RUN_LENGTH,
};

static bool can_limit_signals;
static _Atomic unsigned repeating_itimers; // a bit for each; read by every thread's handler

bool ticker_prepare(void)
{
    // These kernels deadlock when a cpu-clock event reaches the limit of PERF_EVENT_IOC_REFRESH.
    struct utsname system;
    can_limit_signals = !uname(&system) && !text_starts_with(system.release, "6.16.") &&
                        !text_starts_with(system.release, "6.17.");

    // A perf event that cannot queue its signal sends SIGIO instead, which kills.
    struct rlimit queue;
    return !getrlimit(RLIMIT_SIGPENDING, &queue) && queue.rlim_cur >= LEAST_SIGNAL_QUEUE;
}

void ticker_note_itimer(int which, bool is_repeating)
{
    if (is_repeating)
        repeating_itimers |= 1U << which;
    else
        repeating_itimers &= ~(1U << which);
}

void ticker_after_fork(void)
{
    repeating_itimers = 0;
}

struct event_request {
    pid_t tid;
    uint64_t period_ns;
    uint32_t signals;
    void *event;
};

static void open_event(void *argument)
{
    struct event_request *request = argument;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = request->period_ns,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    int fd = perf_event_open(&attr, request->tid, -1);
    if (fd < 0)
        return;

    // The limit bounds the signals that pile up if the thread blocks them by a bare system call.
    struct f_owner_ex owner = { F_OWNER_TID, request->tid };
    void *event = mmap(NULL, ARCH_PAGE_SIZE, PROT_READ, MAP_SHARED, fd, 0);
    if (event != MAP_FAILED) {
        if (!MACHINE_SYSCALL(SYS_fcntl, fd, F_SETOWN_EX, &owner) &&
            !MACHINE_SYSCALL(SYS_fcntl, fd, F_SETSIG, SAMPLE_SIGNAL) &&
            !MACHINE_SYSCALL(SYS_fcntl, fd, F_SETFL, O_ASYNC) &&
            !(can_limit_signals ? MACHINE_SYSCALL(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH,
                                                  request->signals + SPARE_SIGNALS)
                                : MACHINE_SYSCALL(SYS_ioctl, fd, PERF_EVENT_IOC_ENABLE, 0)))
            request->event = event;
        else
            munmap(event, ARCH_PAGE_SIZE);
    }
    MACHINE_SYSCALL(SYS_close, fd);
}

static void close_event(struct ticker *ticker)
{
    void *event = atomic_exchange(&ticker->event, NULL);
    if (event)
        munmap(event, ARCH_PAGE_SIZE);
}

/** The time that is the timer's to sample. Read @p user_ns first, so that it is not the greater. */
static uint64_t read_ticked(const struct ticker *ticker, uint64_t user_ns)
{
    return clock_read_ns(CLOCK_TICKED_TOTAL) - (ticker->event ? user_ns : 0);
}

/** Without a descriptor an event's period cannot change, so each run has an event of its own. */
static void begin_run(struct ticker *ticker, uint64_t period_ns, uint32_t signals, bool use_perf)
{
    close_event(ticker);
    struct event_request request = { ticker->tid, period_ns, signals, NULL };
    if (use_perf)
        private_fds_run(open_event, &request);
    ticker->event = request.event;
    ticker->signals_left = signals;
    ticker->accounted_ns = clock_thread_cpu_ns();
    ticker->ticked_ns = read_ticked(ticker, clock_read_ns(CLOCK_TICKED_USER));
    ticker->due_ns = ticker->accounted_ns + period_ns;
    ticker->signal_ns = 0;
}

static bool should_yield(const struct ticker *ticker)
{
    return repeating_itimers && ticker->event && !__libc_single_threaded;
}

static void set_timer(struct ticker *ticker)
{
    ticker->is_yielding = should_yield(ticker);
    // Shorter than any tick.
    struct timespec interval = clock_timespec(ticker->is_yielding ? 0 : NS_PER_MS / 2);
    MACHINE_SYSCALL(SYS_timer_settime, ticker->timer, 0,
                    (&(struct itimerspec){ interval, interval }));
}

static void start_timer(struct ticker *ticker)
{
    struct sigevent delivery = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL };
    delivery._sigev_un._tid = ticker->tid;
    int timer;
    ticker->timer =
        MACHINE_SYSCALL(SYS_timer_create, CLOCK_TICKED_TOTAL, &delivery, &timer) ? -1 : timer;
    if (ticker->timer >= 0)
        set_timer(ticker);
}

enum ticker_kind ticker_start(struct ticker *ticker, pid_t tid, uint64_t period_ns, bool use_perf)
{
    *ticker = (struct ticker){
        .tid = tid,
        .period_ns = period_ns,
        .run_period_ns = period_ns,
        .user_ns = clock_read_ns(CLOCK_TICKED_USER),
        .dither.random = hash_combine(clock_now_ns(), tid),
    };
    // A random first period gives a thread that lives less than one its fair chance of a sample.
    uint64_t first_ns = random_below(&ticker->dither.random, period_ns);
    begin_run(ticker, MAX(first_ns, SHORTEST_PERIOD_NS), 1, use_perf);
    start_timer(ticker);
    return ticker->event ? TICKER_FINE : ticker->timer >= 0 ? TICKER_COARSE : TICKER_NONE;
}

/** Takes the periods that have ended by @p now_ns. */
static uint64_t take_due(struct ticker *ticker, uint64_t now_ns)
{
    uint64_t count =
        now_ns < ticker->due_ns ? 0 : (now_ns - ticker->due_ns) / ticker->run_period_ns + 1;
    ticker->due_ns += count * ticker->run_period_ns;
    return count;
}

static uint32_t take_missed(struct ticker *ticker)
{
    uint64_t now_ns = clock_thread_cpu_ns() + ticker->advance_ns;
    if (ticker->event) // A period that has only just ended may yet bring its own signal.
        now_ns -= MIN(now_ns, SHORTEST_PERIOD_NS);
    uint64_t due = take_due(ticker, now_ns);
    if (due)
        ticker->signal_ns = 0;
    ticker->missed += due;
    uint32_t weight = MIN(ticker->missed, UINT16_MAX);
    ticker->missed -= weight;
    ticker->accounted_ns += weight * ticker->period_ns;
    return weight;
}

/** Reads the clocks that advance by ticks. Returns how much of their gain is the timer's. */
static uint64_t count_ticks(struct ticker *ticker)
{
    uint64_t earlier_ns = ticker->ticked_ns, earlier_user_ns = ticker->user_ns;
    ticker->user_ns = clock_read_ns(CLOCK_TICKED_USER);
    ticker->ticked_ns = read_ticked(ticker, ticker->user_ns);
    bool has_timer = ticker->timer >= 0;
    if (ticker->is_yielding ||
        (has_timer && ticker->user_ns <= earlier_user_ns + LONGEST_SILENCE_NS))
        return ticker->ticked_ns - MIN(ticker->ticked_ns, earlier_ns);

    // No signal has got through, so the time since is not that of the code which runs now.
    for (uint32_t weight; (weight = take_missed(ticker));) {
        channel_count_lost(weight);
        channel_report(has_timer ? OBSTACLE_BLOCKED_SIGNAL : OBSTACLE_NO_TIMER);
    }
    return 0;
}

uint32_t ticker_take_missed(struct ticker *ticker)
{
    count_ticks(ticker);
    return ticker->event ? take_missed(ticker) : 0;
}

int64_t ticker_take_shortfall(struct ticker *ticker)
{
    if (ticker->event || ticker->timer < 0)
        return 0;
    uint64_t accounted_ns = ticker->accounted_ns;
    ticker->accounted_ns = clock_thread_cpu_ns();
    ticker->due_ns = ticker->accounted_ns + ticker->advance_ns + ticker->run_period_ns;
    return (int64_t)(ticker->accounted_ns - accounted_ns);
}

/**
 * A tick says when to sample, and the precise clock for how much: on a busy machine, a thread may
 * meet far fewer ticks than its share.
 */
static uint32_t weigh_tick(struct ticker *ticker)
{
    uint64_t tick_ns = count_ticks(ticker);
    if (tick_ns && !ticker->event && !ticker->has_ticked) {
        // It stands in for the time after the last one too, and for threads that meet none.
        uint64_t lived_ns = clock_thread_cpu_ns() - ticker->accounted_ns;
        ticker->advance_ns = tick_ns - MIN(tick_ns, lived_ns);
        ticker->has_ticked = true;
    }
    return tick_ns ? take_missed(ticker) : 0;
}

/**
 * The thread's CPU time at a signal of the event. Reading it is a system call, and one at which a
 * busy scheduler preempts, so that the thread would seldom meet a tick. There is no need if this
 * signal has followed the last one on time.
 */
static uint64_t time_of_signal(struct ticker *ticker)
{
    uint64_t earlier_ns = ticker->signal_ns, period_ns = ticker->run_period_ns;
    ticker->signal_ns = clock_now_ns();
    uint64_t gap_ns = ticker->signal_ns - earlier_ns;
    bool is_on_time = gap_ns > period_ns / 2 && gap_ns < period_ns + period_ns / 2;
    return is_on_time ? ticker->due_ns : clock_thread_cpu_ns();
}

static uint32_t weigh_event(struct ticker *ticker, bool use_perf)
{
    // The event's clock and the thread's drift apart, so round, and go by this signal from now on.
    uint64_t now_ns = time_of_signal(ticker);
    uint64_t due = take_due(ticker, now_ns + ticker->run_period_ns / 2);
    if (due) {
        ticker->missed += due - 1;
        ticker->due_ns = now_ns + ticker->run_period_ns;
    }
    if (--ticker->signals_left == 0) {
        ticker->run_period_ns = dither_next_period(&ticker->dither, ticker->period_ns);
        begin_run(ticker, ticker->run_period_ns, DITHER_RUN_LENGTH, use_perf);
        if (!ticker->event)
            channel_report(OBSTACLE_COARSE_TIMER);
    }
    return due > 0;
}

uint32_t ticker_weigh(struct ticker *ticker, const siginfo_t *info, bool use_perf)
{
    uint32_t weight = 0;
    if (info->si_code == SI_TIMER)
        weight = weigh_tick(ticker);
    else if (ticker->event)
        weight = weigh_event(ticker, use_perf);
    if (ticker->timer >= 0 && ticker->is_yielding != should_yield(ticker)) {
        count_ticks(ticker); // The silence of a timer that has yielded is no blocked signal.
        set_timer(ticker);
    }
    return weight;
}

void ticker_stop(struct ticker *ticker)
{
    close_event(ticker);
    int timer = atomic_exchange(&ticker->timer, -1);
    if (timer >= 0)
        MACHINE_SYSCALL(SYS_timer_delete, timer);
}
