// Starts profiling when the library is loaded, when the flight recorder asks, and after a fork.
#include "engine/signal/target/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "base/path.h"
#include "base/seccomp.h"
#include "engine/signal/target/census.h"
#include "engine/signal/target/child_signal.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/sampler.h"
#include "engine/signal/target/thread.h"

struct demand demand;

/** The shared library has its own. The static one lacks most wrappers. */
__attribute__((weak)) bool process_has_wrappers(void)
{
    return false;
}

void process_adopt_thread(void)
{
    int saved_errno = errno;
    if (demand_wants_threads())
        thread_start(NULL);
    errno = saved_errno;
}

static void adopt_all_threads(void)
{
    sampler_install();
    process_adopt_thread();
    if (!__libc_single_threaded || !process_has_wrappers())
        census_take(!process_has_wrappers());
}

/** A service manager or a container runtime may have left the process a seccomp filter. */
static void try_perf(void)
{
    static bool has_tried; // It can cost a copy of the process.
    if (!has_tried && thread_may_use_perf() && seccomp_is_fatal(SYS_perf_event_open))
        thread_forbid_perf();
    has_tried = true;
}

static uint64_t set_listener(sample_listener *listener, uint64_t period_ns)
{
    process_start();
    if (channel.is_abandoned)
        return 0;
    demand.listener_period_ns = period_ns;
    demand.listener = listener;
    if (channel_is_open())
        return channel.period_ns;

    try_perf();
    thread_stop_all();
    demand.epoch++;
    if (listener)
        adopt_all_threads();
    else if (!demand.wants_alt_stacks)
        census_cancel();
    return period_ns;
}

static void provide_alt_stacks(void)
{
    process_start();
    bool has_threads = demand_wants_threads();
    demand.wants_alt_stacks = true;
    if (!has_threads && !channel.is_abandoned)
        adopt_all_threads();
}

const struct sampler_api own_sampler = { set_listener, provide_alt_stacks };

void process_after_fork(void)
{
    int saved_errno = errno;
    demand.listener = NULL; // The flight recorder is the parent's.
    loaded_after_fork();
    census_after_fork();
    child_signal_after_fork();
    thread_after_fork();
    sampler_after_fork();
    if (!channel.is_abandoned) // A filter may forbid even getpid().
        channel_begin_process(true);
    if (thread_current)
        thread_resume();
    else
        process_adopt_thread();
    errno = saved_errno;
}

static int introduce_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    // A file outside the system's folders may be gone before the recorder gets to its path.
    const char *path = *info->dlpi_name ? info->dlpi_name : loaded_program_path();
    if (strchr(path, '/') && !path_is_packaged(path) && strcmp(path, channel.session->library))
        channel_send_file(path);

    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD && (info->dlpi_phdr[i].p_flags & PF_X))
            sampler_announce(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return 0;
}

/** Its samples would be of emulated code, and it reports our probes as the program's errors. */
static bool is_under_valgrind(void)
{
    return strstr(getenv("LD_PRELOAD") ?: "", "/vgpreload_");
}

__attribute__((constructor)) void process_start(void)
{
    static atomic_bool has_run;
    if (has_run || atomic_exchange(&has_run, true))
        return;

    int saved_errno = errno;
    loaded_prepare();
    channel.is_abandoned = loaded_program_is_freestanding() || !thread_prepare() ||
                           pthread_atfork(NULL, NULL, process_after_fork);
    if (!channel.is_abandoned)
        channel_attach(sampler_in_charge() == &own_sampler && !is_under_valgrind());
    channel_begin_process(false);
    if (channel_is_open()) {
        dl_iterate_phdr(introduce_module, NULL);
        channel_wake(); // It may find an interpreter among them.
        adopt_all_threads();
    }
    errno = saved_errno;
}

// This runs among the destructors, so the thread is sampled on through the others.
__attribute__((destructor)) static void before_exit(void)
{
    thread_settle();
}
