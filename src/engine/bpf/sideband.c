// Reads the side-band records of perf events, one ring for each processor.
#include "engine/bpf/sideband.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "engine/perf_record.h"
#include "engine/perf_ring.h"

enum {
    RING_SIZE = 512 * KIB,
    MAX_RECORD_SIZE = PATH_MAX + 128,
};

static size_t mapping_size(void)
{
    return getpagesize() + RING_SIZE;
}

static struct perf_event_attr reporting_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .task = true,
        .comm = true,
        .comm_exec = true,
        .mmap = true,
        .mmap2 = true,
        .build_id = true,
        .sample_id_all = true,
        .sample_type = PERF_SAMPLE_TIME, // the last word of every record
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct cairn_error *open_rings(struct sideband *sideband, struct perf_event_attr attr,
                                      pid_t pid, int cpu_count, int epoll_fd)
{
    attr.disabled = attr.watermark = true;
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        SCOPED_FD int fd = perf_event_open(&attr, pid, cpu);
        if (fd < 0 && errno == ENODEV)
            continue;
        if (fd < 0)
            return error_from_errno("cannot follow the mappings of process %d", pid);
        // Edge-triggered, because the event hangs up for good when the last target has gone.
        if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
                      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
            return error_from_errno("cannot wait for a perf event");
        void *control = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (control == MAP_FAILED)
            return error_from_errno("cannot map a perf buffer; is `ulimit -l` too low");
        vec_push(&sideband->rings, (struct sideband_ring){ fd_take(&fd), control, cpu });
    }
    return NULL;
}

struct cairn_error *sideband_follow(struct sideband *sideband, pid_t pid, int cpu_count,
                                    int epoll_fd)
{
    struct perf_event_attr attr = reporting_attr();
    attr.enable_on_exec = attr.inherit = true;
    attr.wakeup_watermark = 1; // Files have to be opened before they can be deleted.
    return open_rings(sideband, attr, pid, cpu_count, epoll_fd);
}

struct cairn_error *sideband_open_rings(struct sideband *sideband, int cpu_count, int epoll_fd)
{
    // These events are never enabled. The first sample in new code wakes us soon enough.
    struct perf_event_attr attr = reporting_attr();
    attr.wakeup_watermark = RING_SIZE / 4;
    return open_rings(sideband, attr, getpid(), cpu_count, epoll_fd);
}

static bool add_sources(const struct sideband *sideband, struct perf_event_attr attr, int target,
                        unsigned long flags, struct sideband_sources *sources)
{
    VEC_FOR_EACH (ring, &sideband->rings) {
        int fd = perf_event_open_with(&attr, target, ring->cpu, flags);
        if (fd < 0 && errno == ENODEV)
            continue;
        if (fd < 0)
            return false;
        vec_push(&sources->fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
            return false;
    }
    return true;
}

bool sideband_add_thread(const struct sideband *sideband, pid_t tid,
                         struct sideband_sources *sources)
{
    struct perf_event_attr attr = reporting_attr();
    attr.inherit = true;
    return add_sources(sideband, attr, tid, 0, sources);
}

bool sideband_add_processors(const struct sideband *sideband, int cgroup_fd,
                             struct sideband_sources *sources)
{
    return add_sources(sideband, reporting_attr(), cgroup_fd,
                       cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP, sources);
}

void sideband_sources_deinit(struct sideband_sources *sources)
{
    VEC_FOR_EACH (fd, &sources->fds)
        close(*fd);
    vec_deinit(&sources->fds);
}

/** The kernel reports a loss only along with its next record, which may be late or never come. */
static void presume_loss(struct sideband *sideband, uint64_t time_ns)
{
    struct sideband_record record = {
        .time_ns = time_ns,
        .serial = sideband->next_serial++,
        .header = alloc_zeroed(1, sizeof(*record.header)),
    };
    *record.header = (struct perf_event_header){ PERF_RECORD_LOST, 0, sizeof(*record.header) };
    vec_push(&sideband->pending, record);
}

static void read_ring(struct sideband *sideband, const struct sideband_ring *ring)
{
    uint64_t head = perf_ring_head(ring->control);
    for (uint64_t tail = ring->control->data_tail; tail < head;) {
        struct perf_event_header header;
        perf_ring_copy(ring->control, tail, &header, sizeof(header));
        struct sideband_record record = {
            .serial = sideband->next_serial++,
            .header = alloc_zeroed(header.size, 1),
        };
        perf_ring_copy(ring->control, tail, record.header, header.size);
        tail += header.size;
        perf_ring_copy(ring->control, tail - sizeof(record.time_ns), &record.time_ns,
                       sizeof(record.time_ns));
        vec_push(&sideband->pending, record);
        // From here on, a large record may have been dropped although smaller ones follow.
        if (tail - ring->control->data_tail > RING_SIZE - MAX_RECORD_SIZE)
            presume_loss(sideband, record.time_ns);
    }
    perf_ring_consume(ring->control, head);
}

static int by_time(const void *a, const void *b)
{
    const struct sideband_record *left = a, *right = b;
    return left->time_ns != right->time_ns ? COMPARE(left->time_ns, right->time_ns)
                                           : COMPARE(left->serial, right->serial);
}

static void read_rings(struct sideband *sideband)
{
    size_t left = sideband->pending.count - sideband->delivered;
    if (left)
        memmove(sideband->pending.items, sideband->pending.items + sideband->delivered,
                left * sizeof(*sideband->pending.items));
    sideband->pending.count = left;
    sideband->delivered = 0;

    sideband->read_ns = clock_now_ns();
    VEC_FOR_EACH (ring, &sideband->rings)
        read_ring(sideband, ring);
    vec_sort(&sideband->pending, by_time);
}

void sideband_deliver(struct sideband *sideband, uint64_t time_ns, const struct event_sink *sink)
{
    if (time_ns >= sideband->read_ns)
        read_rings(sideband);

    for (; sideband->delivered < sideband->pending.count; sideband->delivered++) {
        const struct sideband_record *record = &sideband->pending.items[sideband->delivered];
        if (record->time_ns > time_ns)
            break;
        struct event event = { .time_ns = record->time_ns };
        if (perf_record_decode(cursor_over(record->header, record->header->size), &event))
            event_deliver(sink, &event);
        free(record->header);
    }
}

void sideband_deinit(struct sideband *sideband)
{
    VEC_FOR_EACH (ring, &sideband->rings) {
        munmap(ring->control, mapping_size());
        close(ring->fd);
    }
    vec_deinit(&sideband->rings);
    for (size_t i = sideband->delivered; i < sideband->pending.count; i++)
        free(sideband->pending.items[i].header);
    vec_deinit(&sideband->pending);
}
