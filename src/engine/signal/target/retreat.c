// A thread has our signal blocked for just as long as it is in our handler, from before the first
// instruction to the return. So /proc can tell what no flag of ours could.
#include "engine/signal/target/retreat.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/private_fds.h"
#include "engine/signal/target/thread.h"

enum {
    PATIENCE_MS = 1000,     // The program may have blocked the signal itself.
    BLIND_PATIENCE_MS = 10, // without /proc
};

struct status_file {
    char path[48];
    char text[4096];
};

static void read_status(void *argument)
{
    struct status_file *file = argument;
    long fd = MACHINE_SYSCALL(SYS_openat, AT_FDCWD, file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    MACHINE_SYSCALL(SYS_pread64, fd, file->text, sizeof(file->text) - 1, 0);
    MACHINE_SYSCALL(SYS_close, fd);
}

static void await_thread(pid_t tid)
{
    static const char field[] = "\nSigBlk:";
    for (int waited_ms = 0; tid != gettid() && waited_ms < PATIENCE_MS; waited_ms++) {
        struct status_file file = { 0 };
        snprintf(file.path, sizeof(file.path), "/proc/self/task/%d/status", tid);
        private_fds_run(read_status, &file);
        const char *mask = strstr(file.text, field);
        if (mask ? !(strtoull(mask + strlen(field), NULL, 16) & SIGNAL_BIT(SAMPLE_SIGNAL))
                 : waited_ms >= BLIND_PATIENCE_MS)
            return;
        MACHINE_SYSCALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = NS_PER_MS });
    }
}

void retreat_from_other_threads(void)
{
    thread_for_each(await_thread);
    thread_stop_all(); // A handler may have been renewing its perf event.

    // Ignoring a signal discards what any thread has pending. The handler has to come back,
    // because it passes on the requests of pthread_cancel().
    struct kernel_action ours;
    if (machine_set_action(SAMPLE_SIGNAL, &(struct kernel_action){ .handler = (void *)SIG_IGN },
                           &ours))
        machine_set_action(SAMPLE_SIGNAL, &ours, NULL);
    thread_for_each(await_thread);
}
