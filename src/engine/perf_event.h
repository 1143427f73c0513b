// The perf_event_open system call, which the C library does not wrap. Async-signal-safe.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int perf_event_open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    attr->size = sizeof(*attr);
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}
