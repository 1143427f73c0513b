// The kernel's reports of the targets' forks, execs, exits, names and mappings, in time order.
#pragma once

#include "base/vec.h"
#include "engine/engine.h"

struct sideband_ring {
    int fd;
    struct perf_event_mmap_page *control; // the data follows it
    int cpu;
};

struct sideband_record {
    uint64_t time_ns;
    uint64_t serial; // breaks ties
    struct perf_event_header *header;
};

/** All zeros is the initial state. */
struct sideband {
    VEC(struct sideband_ring) rings;
    VEC(struct sideband_record) pending; // sorted
    size_t delivered;                    // of the pending ones
    uint64_t next_serial;
    uint64_t read_ns; // all that happened before this time has been read
};

/** Follows @p pid from its next exec on, with its descendants. Reports wake @p epoll_fd. */
struct cairn_error *sideband_follow(struct sideband *sideband, pid_t pid, int cpu_count,
                                    int epoll_fd);

/** Events that report into the rings, for as long as they are open. */
struct sideband_sources {
    VEC(int) fds;
};

/** For attaching, in place of sideband_follow(): opens rings that have no source yet. */
struct cairn_error *sideband_open_rings(struct sideband *sideband, int cpu_count, int epoll_fd);

/** Follows a running thread, and all that it starts from now on. False sets errno. */
bool sideband_add_thread(const struct sideband *sideband, pid_t tid,
                         struct sideband_sources *sources);

/** Follows all that runs in a cgroup or, for -1, anywhere. False sets errno. */
bool sideband_add_processors(const struct sideband *sideband, int cgroup_fd,
                             struct sideband_sources *sources);

void sideband_sources_deinit(struct sideband_sources *sources);

/** Delivers all that has happened up to @p time_ns. */
void sideband_deliver(struct sideband *sideband, uint64_t time_ns, const struct event_sink *sink);

void sideband_deinit(struct sideband *sideband);
