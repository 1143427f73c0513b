// The memory that a recorder shares with the processes that it profiles, and what they send in it.
//
// It is a System V segment, which a process attaches by its number: that takes no descriptor and no
// path, survives fork, and vanishes with its last user.
#pragma once

#include <limits.h>
#include <sched.h>
#include <sys/un.h>

#include "buffer/queue.h"
#include "runtime/capture.h"

/** Its value is "SEGMENT:COOKIE", in decimal. */
#define SESSION_VARIABLE "CAIRN_SESSION"

enum {
    SESSION_VERSION = 1,
    SESSION_VALUE_SIZE = 48,
    SESSION_WAIVER_SLOTS = 512,
    SESSION_LESSON_SLOTS = 64,
    SESSION_MAX_COPY_SIZE = 512 << 10,

    /** Of the clone() in which a thread waits for libcairn's helper, and by which it is known. */
    SESSION_HELPER_FLAGS = CLONE_VM | CLONE_VFORK | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES |
                           CLONE_FS | CLONE_SYSVSEM,
};

/** The runtimes of one process, for it to copy. The recorder repeats a lesson that was missed. */
struct session_lesson {
    _Atomic uint32_t sequence; // odd while the recorder writes
    uint32_t pid;
    uint64_t start_ns;
    struct runtime_configs configs;
};

struct session {
    // Fixed before the first target starts.
    uint64_t cookie; // tells the segment from another with the same number
    uint32_t version;
    uint32_t max_depth;
    uint64_t period_ns;
    uint64_t block_count;
    uint64_t pid_namespace; // the inode of the recorder's
    int32_t recorder_pid;
    uint32_t socket_size;
    struct sockaddr_un socket; // takes datagrams: a time, a path, and that file's descriptor
    char library[PATH_MAX];

    bool wants_samples; // or else only what programs send through libcairn's API

    _Atomic bool is_stopped;
    _Atomic bool is_perf_forbidden, is_vm_read_forbidden;
    _Atomic uint32_t last_foreign_pid;
    _Atomic uint64_t lost_weight;
    _Atomic uint64_t lost_records;
    _Atomic uint64_t handled_position; // in the queue

    /** Fingerprints of the code for which the recorder has no more CFI than the target. */
    _Atomic uint64_t waivers[SESSION_WAIVER_SLOTS];

    struct session_lesson lessons[SESSION_LESSON_SLOTS];
};
_Static_assert(offsetof(struct session, lessons) == 8384, "libcairn may be of another release");

static inline struct session_lesson *session_lesson(struct session *session, uint32_t pid)
{
    return &session->lessons[pid % SESSION_LESSON_SLOTS];
}

static inline size_t session_queue_offset(void)
{
    return (sizeof(struct session) + QUEUE_BLOCK_SIZE - 1) / QUEUE_BLOCK_SIZE * QUEUE_BLOCK_SIZE;
}

static inline struct queue session_queue(struct session *session)
{
    return (struct queue){ (void *)((char *)session + session_queue_offset()),
                           session->block_count };
}

/**
 * The types of the records in the queue; see buffer/record.h. Each begins with the time, the
 * process and the thread. The fields after those are listed here, numbers first and then strings of
 * bytes.
 */
enum message_type {
    MESSAGE_PROCESS = 1, // the parent if it was forked, the thread's CPU time so far; name
    MESSAGE_THREAD,
    MESSAGE_NAME, // name
    MESSAGE_EXIT,
    MESSAGE_MAP,         // start, end, file offset, fingerprint; path, build id
    MESSAGE_SAMPLE,      // enum sample_number; enum sample_string
    MESSAGE_SYSTEM_TIME, // weight, ticker_take_shortfall()
    MESSAGE_EXEC,        // pid, the thread's CPU time so far, enum obstacle; path
    MESSAGE_EXEC_FAILED,
    MESSAGE_OBSTACLE,     // enum obstacle; the name of the process
    MESSAGE_FILE_DROPPED, // path
    MESSAGE_LABELS,       // labels_config.tls_offset
    MESSAGE_LIVE, // record type; the payload of a record of profile/live_format.h, in two pieces
    MESSAGE_NAMESPACE, // the inode of the PID namespace; follows MESSAGE_PROCESS if the id is made
                       // up
};

enum sample_number {
    SAMPLE_WEIGHT,
    SAMPLE_END,
    SAMPLE_COPY_ADDR,
    SAMPLE_IS_COPY_SHORT,
    SAMPLE_CONFIGS_SERIAL,
    SAMPLE_IS_CAPTURE_CUT,
    SAMPLE_NUMBER_COUNT
};
enum sample_string { SAMPLE_FRAMES, SAMPLE_WALK, SAMPLE_COPY, SAMPLE_ITEMS, SAMPLE_STRING_COUNT };

/** Why a process is not sampled, or not as well as others. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_STATIC,
    OBSTACLE_FOREIGN, // another processor or C library
    OBSTACLE_PRIVILEGED,
    OBSTACLE_NO_LIBRARY,
    OBSTACLE_SECCOMP,
    OBSTACLE_NO_TIMER,
    OBSTACLE_TOO_MANY_THREADS,
    OBSTACLE_COARSE_TIMER,
    OBSTACLE_BLOCKED_SIGNAL,
    OBSTACLE_COUNT,
};
