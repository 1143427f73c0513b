// Preloaded, it has a perf event send RATE signals a second to a handler that does nothing. That is
// what the `signal` engine costs before it has begun to take a sample.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void ignore(int number)
{
    (void)number;
}

__attribute__((constructor)) static void start(void)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000000 / strtoul(getenv("RATE") ?: "1000", NULL, 10),
        .exclude_kernel = 1,
    };
    sigaction(SIGPROF, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_RESTART }, NULL);
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (fd < 0 || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() }) ||
        fcntl(fd, F_SETSIG, SIGPROF) || fcntl(fd, F_SETFL, O_ASYNC)) {
        perror("cannot set up a perf event");
        exit(1);
    }
}
