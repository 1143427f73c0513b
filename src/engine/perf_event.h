// The perf_event_open system call, which the C library does not wrap. Async-signal-safe.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/** @p target is a thread, -1 for all, or with PERF_FLAG_PID_CGROUP a cgroup's descriptor. */
static inline int perf_event_open_with(struct perf_event_attr *attr, int target, int cpu,
                                       unsigned long flags)
{
    attr->size = sizeof(*attr);
    return (int)syscall(SYS_perf_event_open, attr, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static inline int perf_event_open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return perf_event_open_with(attr, tid, cpu, 0);
}
