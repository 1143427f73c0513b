// What an engine tells the recorder. Events arrive in time order, as far as it matters: a mapping
// comes before the samples that run in it. Pointers are valid until the sink returns.
#pragma once

#include <stddef.h>

#include "base/build_id.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "runtime/capture.h"
#include "walk/walk.h"

enum event_type {
    EVENT_FORK,      // a process begins as a copy of parent_pid
    EVENT_EXEC,      // a process begins with empty memory, and is called `text`
    EVENT_THREAD,    // a thread begins, named after parent_tid
    EVENT_NAME,      // a thread is now called `text`
    EVENT_EXIT,      // a thread ends, or with EVENT_ALL_THREADS a process is followed no longer
    EVENT_NAMESPACE, // a process with a made-up id is `tid` in the PID namespace `namespace_inode`
    EVENT_MAP,
    EVENT_FILE, // `file` is about to be mapped; the sink takes over its descriptor
    EVENT_SAMPLE,

    // A thread has been off the processor since this time, with the stack of `sample`, whose weight
    // is ignored. The recorder repeats it until the thread's next EVENT_WAKE, EVENT_WAIT or running
    // sample, or its end. The time may lie far back, but none is counted twice.
    // If it is that of the open wait, this is another walk of the same one.
    EVENT_WAIT,
    EVENT_WAKE, // The thread's wait, if it has one, has ended at this time.

    EVENT_LABELS, // libcairn keeps a thread's labels at `tls_offset`
    EVENT_LIVE,   // from libcairn's API
    EVENT_LOST_SAMPLES,
    EVENT_LOST_MAPPINGS, // events other than samples were lost
    EVENT_NOTE,          // `text` is for the user
};

/** An engine makes up ids from here on for processes in other namespaces: above PID_MAX_LIMIT. */
enum { EVENT_FIRST_FOREIGN_PID = 1 << 22 };

enum { EVENT_ALL_THREADS = 0 };

/** Executable memory. */
struct event_map {
    uint64_t start, end, file_offset;
    const char *path; // as the process sees it; "[vdso]"; or "" for memory with no file
    struct build_id build_id;
    uint64_t inode;  // 0: unknown
    uint64_t device; // likewise; not what stat() says on every file system
    uint64_t cookie; // for engine_type.waive_cfi

    uint32_t inode_generation; // tells apart files that have had one inode; 0: unknown
    bool is_path_real;         // It is known to lead through no link.
};

struct event_file {
    int fd; // -1: it could not be handed over
    const char *path;
};

/** A record of profile/live_format.h. */
struct event_live {
    uint64_t type;
    struct cursor payload;
};

struct stack_copy {
    uint64_t addr;
    size_t size;
    const uint8_t *bytes;
};

struct event_sample {
    uint32_t weight;
    bool is_waiting; // The thread was off the processor for the periods that end at this time.
    enum walk_end end;
    const uint64_t *kernel_frames; // like the others, innermost first
    size_t kernel_count;
    const char *kernel_label; // stands in for kernel frames that the engine cannot see, or NULL
    const struct walk_frame *frames;
    size_t frame_count;

    // What the runtimes' readers have captured:
    const uint8_t *items;
    size_t items_size;
    uint64_t configs_serial; // of the configurations that they went by; 0: none
    bool is_capture_cut;

    // If the end is WALK_SUSPENDED:
    const struct walk *walk;
    const struct stack_copy *copies;
    size_t copy_count;
    bool is_copy_short; // there was more stack than the copies hold

    // For an engine that learns rules:
    uint32_t image;      // its name for the address space; a later one has a higher number
    uint32_t generation; // of the code ranges that it went by; 0: none
};

struct event {
    enum event_type type;
    uint64_t time_ns; // clock_now_ns()
    uint32_t pid, tid;
    union {
        uint32_t parent_pid;
        uint32_t parent_tid;
        const char *text;
        struct event_map map;
        struct event_file file;
        struct event_sample sample;
        struct event_live live;
        int64_t tls_offset;
        uint64_t namespace_inode;
        uint64_t lost_weight;
        uint64_t unseen_ns; // of an EVENT_WAKE: other waits that this one stands for; usually 0
    };
};

struct event_sink {
    void (*handle)(void *context, const struct event *event);
    void *context;
};

static inline void event_deliver(const struct event_sink *sink, const struct event *event)
{
    sink->handle(sink->context, event);
}

static inline void event_deliver_note(const struct event_sink *sink, const char *text)
{
    event_deliver(sink, &(struct event){ .type = EVENT_NOTE, .text = text });
}

/** Reports by how much an engine's count of lost samples has grown beyond @p reported. */
static inline void event_deliver_losses(const struct event_sink *sink, uint64_t count,
                                        uint64_t *reported)
{
    if (count <= *reported)
        return;
    event_deliver(sink, &(struct event){ .type = EVENT_LOST_SAMPLES,
                                         .time_ns = clock_now_ns(),
                                         .lost_weight = count - *reported });
    *reported = count;
}
