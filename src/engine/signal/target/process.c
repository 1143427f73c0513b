// Starts profiling when the library is loaded, and again in each forked child.
#include "engine/signal/target/process.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/sampler.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

static pthread_key_t exit_key;

static void on_thread_exit(void *value)
{
    (void)value;
    thread_finish();
}

void process_adopt_thread(void)
{
    int saved_errno = errno;
    if (channel_is_open() && !pthread_setspecific(exit_key, &exit_key))
        thread_start();
    errno = saved_errno;
}

void process_after_fork(void)
{
    int saved_errno = errno;
    loaded_after_fork();
    thread_after_fork();
    sampler_after_fork();
    if (channel_is_open()) {
        channel_begin_process(true);
        if (thread_current) {
            thread_current->name_check_ns = 0;
            thread_resume();
        } else {
            process_adopt_thread();
        }
    }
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

__attribute__((constructor)) void process_start(void)
{
    static atomic_bool has_run;
    if (atomic_exchange(&has_run, true))
        return;

    int saved_errno = errno;
    if (channel_attach() && channel_is_open() && !pthread_key_create(&exit_key, on_thread_exit)) {
        loaded_prepare();
        thread_prepare();
        pthread_atfork(NULL, NULL, process_after_fork);
        sampler_install();
        channel_begin_process(false);
        dl_iterate_phdr(introduce_module, NULL);
        channel_wake(); // It may find an interpreter among them.
        process_adopt_thread();
    } else {
        channel.is_abandoned = true;
    }
    errno = saved_errno;
}

// This runs among the destructors, so the thread is sampled on through the others.
__attribute__((destructor)) static void before_exit(void)
{
    thread_settle();
}

DEFINE_REAL(_exit)

WRAPPER void _exit(int status)
{
    thread_settle();
    real__exit()(status);
    __builtin_unreachable();
}

/** AddressSanitizer ends a program in which any library is loaded before its own. */
WRAPPER const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
