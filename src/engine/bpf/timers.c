// The processors' timers: cpu-clock perf events, which need no hardware counters.
#include "engine/bpf/timers.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "engine/perf_event.h"

static uint64_t next_period(struct timers *timers)
{
    timers->next_change_ns = clock_now_ns() + DITHER_RUN_LENGTH * timers->period_ns;
    // A change restarts the timer, which loses half a period on average. Make up for that.
    return dither_next_period(&timers->dither,
                              timers->period_ns - timers->period_ns / (2 * DITHER_RUN_LENGTH));
}

struct cairn_error *timers_init(struct timers *timers, int cpu_count, int program_fd,
                                uint64_t period_ns)
{
    *timers = (struct timers){ .period_ns = period_ns, .dither.random = clock_now_ns() };
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = next_period(timers),
        .disabled = true,
    };
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        int fd = perf_event_open(&attr, -1, cpu);
        if (fd < 0 && errno == ENODEV) // The processor is offline.
            continue;
        if (fd < 0)
            return error_from_errno("it needs root or CAP_PERFMON, and cannot open a perf event");
        vec_push(&timers->fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
            return error_from_errno("cannot attach its program to a timer");
    }
    return NULL;
}

void timers_deinit(struct timers *timers)
{
    VEC_FOR_EACH (fd, &timers->fds)
        close(*fd);
    vec_deinit(&timers->fds);
}

void timers_start(struct timers *timers)
{
    VEC_FOR_EACH (fd, &timers->fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

void timers_dither(struct timers *timers)
{
    if (clock_now_ns() < timers->next_change_ns)
        return;
    uint64_t period_ns = next_period(timers);
    VEC_FOR_EACH (fd, &timers->fds)
        ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}
