// Lists /proc/self/task, and sets a timer on each thread that is not sampled yet.
#include "engine/signal/target/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/new_thread.h"
#include "engine/signal/target/private_fds.h"
#include "engine/signal/target/sampler.h"
#include "engine/signal/target/thread.h"

enum {
    WATCH_INTERVAL_NS = 10 * NS_PER_MS,
    WATCHES_PER_LISTING = 20, // unless the number of threads changes
    FOLDER_LINKS = 2,         // beyond one for each thread
    THREAD_CLOCK_FLAGS = 4,   // the kernel's CPUCLOCK_PERTHREAD_MASK | CPUCLOCK_PROF
};

// All guarded by is_locked.
static atomic_bool is_locked;
static pid_t listed[POOL_CAPACITY];
static size_t listed_count;
static struct summons {
    pid_t tid;
    int timer;
    bool is_wanted;
} summonses[POOL_CAPACITY];
static size_t summons_count;
static pid_t watcher_tid; // -1 while it starts

static void lock(void)
{
    while (atomic_exchange(&is_locked, true))
        sched_yield();
}

static void list_threads(void *unused)
{
    (void)unused;
    static _Alignas(struct dirent64) char entries[4096];
    listed_count = 0;
    long fd = MACHINE_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    for (long size;
         fd >= 0 && (size = MACHINE_SYSCALL(SYS_getdents64, fd, entries, sizeof(entries))) > 0;) {
        for (long offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            offset += entry->d_reclen;
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (tid > 0 && listed_count < ARRAY_SIZE(listed))
                listed[listed_count++] = tid;
        }
    }
    MACHINE_SYSCALL(SYS_close, fd);
}

static void summon(pid_t tid)
{
    for (size_t i = 0; i < summons_count; i++) {
        if (summonses[i].tid == tid) {
            summonses[i].is_wanted = true;
            return;
        }
    }

    struct sigevent delivery = { .sigev_notify = SIGEV_THREAD_ID,
                                 .sigev_signo = SAMPLE_SIGNAL,
                                 .sigev_value.sival_int = 1 };
    delivery._sigev_un._tid = tid;
    int timer;
    if (summons_count == ARRAY_SIZE(summonses) ||
        MACHINE_SYSCALL(SYS_timer_create, (clockid_t)(~(unsigned)tid << 3 | THREAD_CLOCK_FLAGS),
                        &delivery, &timer))
        return;
    MACHINE_SYSCALL(SYS_timer_settime, timer, 0,
                    &(struct itimerspec){ .it_value = clock_timespec(NS_PER_US) });
    summonses[summons_count++] = (struct summons){ tid, timer, true };
}

/** Deletes the timers that nothing has asked for since the last call. */
static void sweep(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < summons_count; i++) {
        if (summonses[i].is_wanted)
            summonses[kept++] = (struct summons){ summonses[i].tid, summonses[i].timer, false };
        else
            MACHINE_SYSCALL(SYS_timer_delete, summonses[i].timer);
    }
    summons_count = kept;
}

static void summon_others(void)
{
    private_fds_run(list_threads, NULL);
    for (size_t i = 0; i < listed_count; i++)
        if (listed[i] != gettid() && listed[i] != watcher_tid && !thread_is_up_to_date(listed[i]))
            summon(listed[i]);
    sweep();
}

/** A process whose main thread has called pthread_exit() ends with its last other thread. */
static bool is_watcher_the_last(nlink_t links)
{
    char byte;
    return links == FOLDER_LINKS + 2 && readlink("/proc/self/exe", &byte, 1) < 0;
}

static void *watch(void *unused)
{
    machine_set_mask(SIG_BLOCK, SIGNAL_BIT(SAMPLE_SIGNAL));
    MACHINE_SYSCALL(SYS_prctl, PR_SET_NAME, "libcairn");
    nlink_t last_links = 0;
    for (unsigned round = 0;; round++) {
        struct stat folder = { 0 };
        stat("/proc/self/task", &folder);
        lock();
        bool is_over = !demand_wants_threads() || is_watcher_the_last(folder.st_nlink);
        watcher_tid = is_over ? 0 : gettid();
        if (!is_over && (folder.st_nlink != last_links || round % WATCHES_PER_LISTING == 0)) {
            sampler_install(); // No wrapper notices pthread_cancel() either.
            summon_others();
        }
        is_locked = false;
        if (is_over)
            return unused;
        last_links = folder.st_nlink;
        nanosleep(&(struct timespec){ .tv_nsec = WATCH_INTERVAL_NS }, NULL);
    }
}

void census_take(bool is_continuous)
{
    BLOCK_SIGNALS_IN_SCOPE(); // The watcher inherits this, and so takes none of the program's.
    lock();
    sweep();
    summon_others();
    pthread_t watcher;
    if (is_continuous && !watcher_tid) {
        uint64_t mask = machine_set_mask(SIG_UNBLOCK, SIGNAL_BIT(SETXID_SIGNAL));
        if (!new_thread_create(&watcher, NULL, watch, NULL) && !pthread_detach(watcher))
            watcher_tid = -1;
        machine_set_mask(SIG_SETMASK, mask);
    }
    is_locked = false;
}

void census_cancel(void)
{
    BLOCK_SIGNALS_IN_SCOPE();
    lock();
    sweep();
    is_locked = false;
}

void census_after_fork(void)
{
    is_locked = false;
    summons_count = 0;
    watcher_tid = 0;
}
