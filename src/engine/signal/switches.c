// Reads the context-switch records of inherited perf events, one ring for each processor.
#include "engine/signal/switches.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "engine/perf_ring.h"

enum {
    RING_SIZE = 256 * KIB, // half of what a user may lock; the targets' timers need some too
    MAX_RECORD_SIZE = 64,
};

/** What every record ends in. */
struct trailer {
    uint32_t pid, tid;
    uint64_t time_ns;
};

static size_t mapping_size(void)
{
    return getpagesize() + RING_SIZE;
}

bool switches_follow(struct switches *switches, pid_t pid)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .enable_on_exec = true,
        .inherit = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .context_switch = true,
        .task = true,
        .comm = true,
        .comm_exec = true,
        .sample_id_all = true,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        SCOPED_FD int fd = perf_event_open(&attr, pid, cpu);
        if (fd < 0 && errno == ENODEV)
            continue;
        void *control = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (control == MAP_FAILED) {
            switches_deinit(switches);
            return false;
        }
        vec_push(&switches->rings, (struct switch_ring){ fd_take(&fd), control });
    }
    return switches->rings.count;
}

static bool decode(const struct switch_ring *ring, uint64_t position,
                   const struct perf_event_header *header, struct switch_record *record)
{
    switch (header->type) {
    case PERF_RECORD_SWITCH:
        record->type = !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)        ? SWITCH_IN
                       : header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED
                                                                            : SWITCH_BLOCKED;
        return true;
    case PERF_RECORD_COMM: { // The trailer has the thread that gave the name.
        struct {
            uint32_t pid, tid;
            char name[SWITCH_NAME_SIZE];
        } body;
        perf_ring_copy(ring->control, position + sizeof(*header), &body, sizeof(body));
        record->type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? SWITCH_EXEC : SWITCH_NAME;
        record->tid = body.tid;
        memcpy(record->name, body.name, sizeof(body.name) - 1);
        return true;
    }
    case PERF_RECORD_EXIT:
        record->type = SWITCH_EXIT;
        return true;
    default:
        return false;
    }
}

static void read_ring(struct switches *switches, const struct switch_ring *ring, uint64_t end_ns)
{
    uint64_t head = perf_ring_head(ring->control), tail = ring->control->data_tail;
    bool is_full = head - tail > RING_SIZE - MAX_RECORD_SIZE;
    uint64_t last_ns = 0;
    while (tail < head) {
        struct perf_event_header header;
        struct trailer trailer;
        perf_ring_copy(ring->control, tail, &header, sizeof(header));
        perf_ring_copy(ring->control, tail + header.size - sizeof(trailer), &trailer,
                       sizeof(trailer));
        if (trailer.time_ns >= end_ns)
            break;
        struct switch_record record = { .time_ns = last_ns = trailer.time_ns,
                                        .pid = trailer.pid,
                                        .tid = trailer.tid };
        if (decode(ring, tail, &header, &record))
            vec_push(&switches->records, record);
        tail += header.size;
    }
    // The kernel would report a loss only along with its next record.
    if (is_full)
        vec_push(&switches->records,
                 (struct switch_record){ .time_ns = last_ns + 1, .type = SWITCH_LOST });
    perf_ring_consume(ring->control, tail);
}

static int by_time(const void *left, const void *right)
{
    const struct switch_record *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

void switches_read(struct switches *switches)
{
    // A later record could lack the one before it, from a ring that has been read already.
    uint64_t end_ns = clock_now_ns();
    switches->records.count = 0;
    VEC_FOR_EACH (ring, &switches->rings)
        read_ring(switches, ring, end_ns);
    vec_sort(&switches->records, by_time);
}

void switches_deinit(struct switches *switches)
{
    VEC_FOR_EACH (ring, &switches->rings) {
        munmap(ring->control, mapping_size());
        close(ring->fd);
    }
    vec_deinit(&switches->rings);
    vec_deinit(&switches->records);
}
