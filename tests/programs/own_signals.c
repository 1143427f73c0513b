// Uses signals in the ways that a profiler's own signal could disturb.
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "modes.h"

DEFINE_LEAF(leaf)

static atomic_int counts[NSIG];

static void count_signal(int number)
{
    counts[number]++;
}

MODE(own_profiler)
{
    struct itimerval interval = { .it_interval.tv_usec = 20000, .it_value.tv_usec = 20000 };
    REQUIRE(signal(SIGPROF, count_signal) == SIG_DFL && !setitimer(ITIMER_PROF, &interval, NULL));
    double start = used_seconds(RUSAGE_SELF);
    while (counts[SIGPROF] < 15)
        leaf(0.001);
    REQUIRE(used_seconds(RUSAGE_SELF) - start > 0.1); // None came from elsewhere.
    REQUIRE(!getitimer(ITIMER_PROF, &interval) && interval.it_interval.tv_usec == 20000);
}

static void *count_interruptions(void *count)
{
    while (pause())
        ++*(atomic_int *)count;
    return NULL;
}

FRAME static void use_the_kernel(double seconds)
{
    static char buffer[1 << 20];
    double end = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        REQUIRE(getrandom(buffer, sizeof(buffer), 0) > 0);
}

FRAME static void after_the_timer(void)
{
    leaf(0.02);
    use_the_kernel(0.3);
    NO_TAIL_CALL();
}

/** Prints how many of the timer's signals went to a thread that waits, and how many there were. */
MODE(own_profiler_beside_a_wait)
{
    static atomic_int strays;
    bool is_virtual = !strcmp(arguments[0], "virtual");
    int which = is_virtual ? ITIMER_VIRTUAL : ITIMER_PROF;
    int number = is_virtual ? SIGVTALRM : SIGPROF;
    start_thread(count_interruptions, &strays);
    struct itimerval interval = { .it_interval.tv_usec = 5000, .it_value.tv_usec = 5000 };
    REQUIRE(signal(number, count_signal) == SIG_DFL && !setitimer(which, &interval, NULL));
    while (counts[number] < 40) {
        leaf(0.01);
        use_the_kernel(0.02);
    }
    REQUIRE(!setitimer(which, &(struct itimerval){ 0 }, NULL));
    printf("%d %d\n", strays, counts[number]);
    after_the_timer();
}

MODE(every_handler)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, count_signal);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
        REQUIRE(!sigqueue(getpid(), number, (union sigval){ 0 }));
        leaf(0.01);
    }
    for (int number = 1; number < NSIG; number++)
        REQUIRE(counts[number] == (number >= SIGRTMIN));
}

MODE(every_default)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    leaf(0.2);
    NO_TAIL_CALL();
}

/** As above, behind the C library's back, as some language runtimes and sandboxes do. */
MODE(every_default_by_system_call)
{
    uint64_t action[4] = { (uint64_t)SIG_DFL };
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, action, NULL, sizeof(uint64_t));
    leaf(0.2);
    NO_TAIL_CALL();
}

static void *work_and_find_nothing_pending(void *all)
{
    int fd = signalfd(-1, all, SFD_NONBLOCK);
    FOR_CPU_SECONDS (0.15) {
        leaf(0.002);
        struct signalfd_siginfo info;
        REQUIRE(read(fd, &info, sizeof(info)) < 0 && errno == EAGAIN);
        REQUIRE(sigtimedwait(all, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
    }
    return NULL;
}

MODE(masked)
{
    sigset_t all, now;
    memset(&all, 0xff, sizeof(all));
    REQUIRE(!sigprocmask(SIG_SETMASK, &all, NULL));
    join_thread(start_thread(work_and_find_nothing_pending, &all));
    work_and_find_nothing_pending(&all);

    int number;
    REQUIRE(!sigprocmask(SIG_BLOCK, NULL, &now) && sigismember(&now, SIGPROF));
    REQUIRE(!raise(SIGPROF) && !sigwait(&all, &number) && number == SIGPROF);
}

MODE(masked_by_system_call)
{
    const uint64_t unblockable = 1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1);
    uint64_t before, during, after;
    sigset_t all;
    memset(&all, 0xff, sizeof(all));
    REQUIRE(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof(before)));
    work_and_find_nothing_pending(&all);
    REQUIRE(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, &during, sizeof(before)));
    REQUIRE(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &after, sizeof(before)));
    REQUIRE(during == ~unblockable && after == before);
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, sizeof(before)) && errno == EFAULT);
}

static void set_mask_by_instruction(uint64_t mask)
{
    register long size __asm__("r10") = sizeof(mask);
    long result = SYS_rt_sigprocmask;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SIG_SETMASK), "S"(&mask), "d"(0), "r"(size)
                     : "rcx", "r11", "memory");
    REQUIRE(result == 0);
}

DEFINE_LEAF(unseen)

/** No library can keep a signal out of this mask. */
MODE(masked_by_instruction)
{
    leaf(0.1);
    set_mask_by_instruction(UINT64_MAX);
    unseen(0.5);
    set_mask_by_instruction(0);
    leaf(0.1);
    set_mask_by_instruction(UINT64_MAX);
    unseen(0.1);
}

static void note_cleanup(void *count)
{
    ++*(atomic_int *)count;
}

static atomic_int cleanups;
static sem_t is_working;

static void *work_until_cancelled(void *type)
{
    pthread_cleanup_push(note_cleanup, &cleanups);
    REQUIRE(!pthread_setcanceltype(*(int *)type, NULL));
    leaf(0.004);
    sem_post(&is_working);
    while (*(int *)type == PTHREAD_CANCEL_ASYNCHRONOUS)
        spin(1000);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

MODE(cancellation)
{
    REQUIRE(!sem_init(&is_working, 0, 0));
    for (int i = 0; i < 40; i++) {
        int type = i % 2 ? PTHREAD_CANCEL_DEFERRED : PTHREAD_CANCEL_ASYNCHRONOUS;
        pthread_t thread = start_thread(work_until_cancelled, &type);
        REQUIRE(!sem_wait(&is_working) && !pthread_cancel(thread));
        REQUIRE(join_thread(thread) == PTHREAD_CANCELED && cleanups == i + 1);
    }
}

static void *work_and_set_user(void *unused)
{
    for (int i = 0; i < 50; i++) {
        leaf(0.002);
        REQUIRE(!setuid(getuid())); // The C library sends every thread a signal for this.
    }
    return unused;
}

MODE(set_user_in_threads)
{
    pthread_t first = start_thread(work_and_set_user, NULL);
    join_thread(start_thread(work_and_set_user, NULL));
    join_thread(first);
}

/** None of these waits is restarted after a handler. */
MODE(short_waits)
{
    int epoll_fd = epoll_create1(0);
    struct timespec moment = { .tv_nsec = 1000 };
    FOR_CPU_SECONDS (0.4) {
        leaf(0.00001);
        REQUIRE(!nanosleep(&moment, NULL));
        REQUIRE(!ppoll(NULL, 0, &moment, NULL));
        REQUIRE(!pselect(0, NULL, NULL, NULL, &moment, NULL));
        REQUIRE(!epoll_wait(epoll_fd, &(struct epoll_event){ 0 }, 1, 0));
    }
}

static void require_outside_sampler(int number, siginfo_t *info, void *context)
{
    (void)info;
    counts[number]++;
    REQUIRE(!(((ucontext_t *)context)->uc_sigmask.__val[0] & 1UL << (32 - 1)));
}

/** The sampler leaves SIGCHLD open only for as long as that has no handler. */
MODE(late_child_handler)
{
    leaf(0.02);
    struct sigaction action = { .sa_sigaction = require_outside_sampler, .sa_flags = SA_SIGINFO };
    REQUIRE(!sigaction(SIGCHLD, &action, NULL));
    leaf(0.05);
    timer_t timer;
    struct sigevent delivery = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCHLD };
    struct timespec often = { 0, 100000 };
    REQUIRE(!timer_create(CLOCK_MONOTONIC, &delivery, &timer) &&
            !timer_settime(timer, 0, &(struct itimerspec){ often, often }, NULL));
    leaf(0.1);
    REQUIRE(!timer_delete(timer) && counts[SIGCHLD]);
}

/** With our signal blocked and another stack in use, this frame would lie over the sampler's. */
static void require_own_frame(int number, siginfo_t *info, void *context)
{
    (void)info;
    const ucontext_t *interrupted = context;
    uintptr_t sp = interrupted->uc_mcontext.gregs[REG_RSP];
    REQUIRE(!(interrupted->uc_sigmask.__val[0] & 1UL << (32 - 1)) ||
            sp - (uintptr_t)interrupted->uc_stack.ss_sp < interrupted->uc_stack.ss_size);
    counts[number]++;
}

static atomic_bool is_deep;

/** A deep stack makes samples long. */
FRAME static void descend(int depth)
{
    if (depth) {
        descend(depth - 1);
        __asm__ volatile(""); // no tail call
        return;
    }
    burn(0.002);
    is_deep = true;
    while (!counts[SIGCHLD]) {
    }
}

static void *stay_deep(void *unused)
{
    descend(900);
    return unused;
}

/** Only a process's first handler can surprise the sampler, so each round has a new process. */
MODE(child_handler_during_sample)
{
    for (int round = 0; round < 30; round++) {
        pid_t child = fork();
        if (child) {
            await_success(child);
            continue;
        }
        pthread_t thread = start_thread(stay_deep, NULL);
        while (!is_deep)
            usleep(1000);
        struct sigaction action = { .sa_sigaction = require_own_frame,
                                    .sa_flags = SA_SIGINFO | SA_ONSTACK };
        REQUIRE(!sigaction(SIGCHLD, &action, NULL) && !pthread_kill(thread, SIGCHLD));
        join_thread(thread);
        _exit(0);
    }
}
