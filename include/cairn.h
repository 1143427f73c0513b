/*
 * libcairn: labels, markers, backtraces and a flight recorder inside your program.
 *
 * It works alone, and under `cairn record`, whose recording then has the labels, markers and
 * counters. Define CAIRN_DISABLE to compile all of it away; nothing needs to be linked then.
 *
 * Unless a comment says otherwise, a function may be called at any time, on any thread, after
 * fork() and in a signal handler; it keeps errno, does not wait, and copies the strings that it is
 * given. The library prints only when asked to, and never ends the program. What exceeds a limit
 * is cut and counted in struct cairn_stats.
 *
 * A struct that begins with `size` may grow in later releases. Set that to its sizeof, and leave
 * zero in every field that is to have its default.
 */
#ifndef CAIRN_H
#define CAIRN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(CAIRN_DISABLE)
#define CAIRN_API static inline
#elif defined(__clang__)
#define CAIRN_API __attribute__((visibility("default")))
#else /* Without the PLT a call is cheaper, and a first one in a signal handler binds nothing. */
#define CAIRN_API __attribute__((visibility("default"), noplt))
#endif

/* ---- Errors ---- */

/** A function that can fail returns one of these, which the caller destroys, or NULL. */
struct cairn_error;

/** Valid until the error is destroyed. */
CAIRN_API const char *cairn_error_message(const struct cairn_error *error);

/** Accepts NULL. */
CAIRN_API void cairn_error_destroy(struct cairn_error *error);

/* ---- The flight recorder ---- */

struct cairn_start_opts {
    size_t size;           /**< sizeof(struct cairn_start_opts) */
    uint64_t period_ns;    /**< of CPU time between samples, 50 us to 1 s; 0: one millisecond */
    uint64_t buffer_bytes; /**< 64 KiB to 16 GiB; 0: 16 MiB. The oldest records make way. */
    uint32_t max_depth;    /**< native frames of a stack, at most 65,536; 0: 4,096 */
    int32_t save_signal;   /**< saves to `output` when it arrives, until the stop; 0: none */
    const char *threads;   /**< record only threads whose name holds one of these comma-separated
                              words; NULL: all */
    const char *output;    /**< save here at exit; see cairn_save(). NULL: only when asked. */
};

/**
 * Starts to sample all threads, present and future, into a new buffer. @p opts may be NULL.
 *
 * Fails if it is already started, if an option is out of range, or if the program has installed a
 * seccomp filter that rules sampling out. A forked child begins stopped.
 * Context: not in a signal handler if libcairn is linked statically or loaded with dlopen().
 */
CAIRN_API struct cairn_error *cairn_start(const struct cairn_start_opts *opts);

/** Stops recording. What the buffer holds can be saved until the next start. */
CAIRN_API void cairn_stop(void);

/** Keeps samples, markers and counters out of the buffer until cairn_resume(). */
CAIRN_API void cairn_pause(void);
CAIRN_API void cairn_resume(void);

/** Whether markers go anywhere, so that it is worth preparing them. */
CAIRN_API bool cairn_is_recording(void);

/**
 * Writes what the buffer holds to a .cairn file, while recording goes on. Waits for the disk.
 *
 * @param path In it, %p is the process id, %n counts the saves from 1, and %% is %. NULL: the
 *             `output` option. An earlier file is replaced only once the new one is whole.
 */
CAIRN_API struct cairn_error *cairn_save(const char *path);

struct cairn_stats {
    size_t size; /**< sizeof(struct cairn_stats) */

    /* Records since the last start. Between writes, the first is the sum of the rest. */
    uint64_t written;
    uint64_t kept;     /**< are in the buffer */
    uint64_t recycled; /**< have made way for newer ones */
    uint64_t dropped;  /**< found no room without waiting */

    /* Since the process began. */
    uint64_t truncated_stacks; /**< were cut because the buffer had no more blocks for them */
    uint64_t unbalanced_pops;
    uint64_t labels_not_shown; /**< were pushed beyond CAIRN_MAX_LABELS */
    uint64_t strings_cut;
    uint64_t fields_dropped; /**< of markers */
};

/** Fills in @p stats, whose size the caller has set. Reads through the whole buffer. */
CAIRN_API void cairn_get_stats(struct cairn_stats *stats);

/* ---- Threads ---- */

/** Names this thread in profiles only, in up to 63 bytes. Otherwise it has its system name. */
CAIRN_API void cairn_thread_set_name(const char *name);

/** This thread's id, as gettid() gives it, for markers that other threads put on it. */
CAIRN_API int32_t cairn_thread_id(void);

/** Tags this thread's samples from now on, with up to 63 bytes. NULL or "" takes the tag off. */
CAIRN_API void cairn_tag_set(const char *tag);

/** This thread's tag, or "". Valid until the next cairn_tag_set(), to which it may be passed. */
CAIRN_API const char *cairn_tag_get(void);

/* ---- Labels ---- */

enum { CAIRN_MAX_LABELS = 1024 };

enum cairn_label_flags {
    CAIRN_LABEL_SCRIPT = 1 << 0, /**< a function of an interpreted language */
    /** Stays in the script view: it marks where a script enters or leaves native code. */
    CAIRN_LABEL_SCRIPT_RELEVANT = 1 << 1
};

/**
 * Shows @p name in this thread's stacks, as if the calling function had called it, until it is
 * popped. Returns the depth before the push, for cairn_label_pop_to().
 *
 * @param name   Borrowed until the pop. Up to 255 bytes of each string are copied when sampled.
 * @param detail Borrowed until the pop, and may change meanwhile. Follows the name. May be NULL.
 */
CAIRN_API size_t cairn_label_push(const char *name, const char *detail);

/** Likewise, with a borrowed @p category, which may be NULL, and enum cairn_label_flags. */
CAIRN_API size_t cairn_label_push_with(const char *name, const char *detail, const char *category,
                                       uint32_t flags);

/**
 * Likewise, for a function of an embedded interpreter. The strings are borrowed until the pop.
 *
 * @param anchor The address of a local variable of the native function that is to appear as its
 *               caller, for pushes from a hook that returns. NULL: the calling function.
 */
CAIRN_API size_t cairn_script_push(const char *function, const char *file, uint32_t line,
                                   const void *anchor);

/** Sets the line that the innermost label or script function is at. */
CAIRN_API void cairn_label_set_line(uint32_t line);

CAIRN_API void cairn_label_pop(void);

/** How many labels this thread has. */
CAIRN_API size_t cairn_label_depth(void);

/** Pops until at most @p depth labels are left, as is needed after longjmp(). */
CAIRN_API void cairn_label_pop_to(size_t depth);

/** Labels the rest of the enclosing block. The arguments are those of cairn_label_push_with(). */
#define CAIRN_LABEL(name) CAIRN_LABEL_WITH(name, NULL, NULL, 0)

#ifdef CAIRN_DISABLE
#define CAIRN_LABEL_WITH(name, detail, category, flags)                                            \
    ((void)sizeof(cairn_label_push_with(name, detail, category, flags)))
#else
#define CAIRN_LABEL_WITH(name, detail, category, flags)                                            \
    __attribute__((cleanup(cairn_leave_scope_), unused)) const size_t CAIRN_JOIN_(                 \
        cairn_scope_, __COUNTER__) = cairn_label_push_with(name, detail, category, flags)
#define CAIRN_JOIN_(a, b) CAIRN_JOIN_EXPANDED_(a, b)
#define CAIRN_JOIN_EXPANDED_(a, b) a##b

/* Private. The usual pop is inline, because a call into a shared library would cost more. */
struct cairn_labels_v1_ {
    uint64_t magic, depth, tag;
    struct {
        uint64_t stack_addr, name, rest[4];
    } labels[CAIRN_MAX_LABELS];
};
extern __thread volatile struct cairn_labels_v1_ *cairn_labels_v1_of_thread_
    __attribute__((visibility("default"), tls_model("initial-exec")));

static inline __attribute__((always_inline)) bool cairn_pop_one_(size_t depth)
{
    volatile struct cairn_labels_v1_ *stack = cairn_labels_v1_of_thread_;
    if (__builtin_expect(!stack || depth >= CAIRN_MAX_LABELS || stack->depth != depth + 1, 0))
        return false;
    __asm__ __volatile__("" ::: "memory"); /* The work that was labelled stays before the pop. */
    stack->labels[depth].name = 0;
    stack->depth = depth;
    return true;
}

static inline __attribute__((always_inline)) void cairn_leave_scope_(const size_t *depth)
{
    if (!cairn_pop_one_(*depth))
        cairn_label_pop_to(*depth);
}

static inline __attribute__((always_inline)) void cairn_pop_(void)
{
    if (!cairn_labels_v1_of_thread_ || !cairn_pop_one_(cairn_labels_v1_of_thread_->depth - 1))
        cairn_label_pop();
}
#define cairn_label_pop() cairn_pop_()
#endif

/* ---- Backtraces ---- */

/**
 * As backtrace(3): stores the return addresses of the active calls, innermost first, and returns
 * how many. Needs no set-up. It stops where the next frame could only be guessed by a scan.
 */
CAIRN_API int cairn_backtrace(void **addresses, int capacity);

/**
 * A stack as a value, with its labels and the trust of each frame. It names code by file, build id
 * and offset, so it outlives libraries and processes. Any number of threads may read one at once.
 * Functions that take one accept NULL as the empty one.
 */
struct cairn_trace;

/**
 * Makes an empty trace that can capture @p max_depth native frames; 0: 4,096. NULL without memory.
 * Context: not in a signal handler, like the other functions that make or destroy one.
 */
CAIRN_API struct cairn_trace *cairn_trace_create(uint32_t max_depth);
CAIRN_API struct cairn_trace *cairn_trace_copy(const struct cairn_trace *trace);
CAIRN_API void cairn_trace_destroy(struct cairn_trace *trace);

/**
 * Replaces the contents of @p trace by this thread's stack. Takes no lock.
 *
 * @param skip    How many native frames to leave out, from the innermost.
 * @param context The third argument of a signal handler, to begin at the interrupted instruction.
 *                NULL: begin at the caller.
 */
CAIRN_API void cairn_trace_capture(struct cairn_trace *trace, uint32_t skip, const void *context);

/** The number of frames, labels included. */
CAIRN_API size_t cairn_trace_depth(const struct cairn_trace *trace);

enum cairn_trace_status {
    CAIRN_TRACE_COMPLETE = 0,
    CAIRN_TRACE_TRUNCATED = 1, /**< outer frames are missing because of a limit */
    CAIRN_TRACE_BROKEN = 2     /**< they could not be found */
};

CAIRN_API enum cairn_trace_status cairn_trace_get_status(const struct cairn_trace *trace);

/** How a native frame was found. */
enum cairn_trust {
    CAIRN_TRUST_NONE = 0, /**< it is a label */
    CAIRN_TRUST_CTX = 1,  /**< from the registers */
    CAIRN_TRUST_CFI = 2,  /**< by call-frame information */
    CAIRN_TRUST_FP = 3,   /**< by the frame pointer */
    CAIRN_TRUST_SCAN = 4  /**< by searching the stack */
};

/** The strings are "" where they do not apply or are not known. Later releases may add fields. */
struct cairn_frame {
    const char *name; /**< a label, or a symbol as the module's file has it */
    uint32_t trust;   /**< enum cairn_trust */

    /* Of a label. */
    uint32_t flags;
    const char *category;
    const char *file;
    uint64_t line;

    /* Of native code. */
    const char *module;   /**< the path of its file */
    const char *build_id; /**< in hexadecimal */
    uint64_t offset;      /**< an address in the instruction, as addr2line wants it */
};

/**
 * Calls @p visit for each frame, innermost first, until it returns false. A frame is valid during
 * that call. Reads the modules' files for symbols, if they are still the same.
 *
 * @p visit has to return: an exception or a longjmp() out of it leaks working memory for good.
 */
CAIRN_API void cairn_trace_each(const struct cairn_trace *trace,
                                bool (*visit)(const struct cairn_frame *frame, void *user),
                                void *user);

/**
 * Returns the size of the trace as bytes, and writes them if they fit in @p capacity. Every later
 * release can read them, and so can `cairn backtrace FILE`.
 */
CAIRN_API size_t cairn_trace_serialize(const struct cairn_trace *trace, void *bytes,
                                       size_t capacity);

/** Makes a trace from such bytes, and sets @p trace. Fails if they are damaged. */
CAIRN_API struct cairn_error *cairn_trace_deserialize(const void *bytes, size_t size,
                                                      struct cairn_trace **trace);

/* ---- Dumps ---- */

/**
 * Prints this thread's stack to @p fd, each frame as it is found, however deep it is.
 *
 * @param context As for cairn_trace_capture().
 */
CAIRN_API void cairn_dump(int fd, const void *context);

/**
 * From now on a crash or an abort, a stack overflow too, dumps the stack to @p fd and saves the
 * flight recorder: to its `output`, or else to cairn-crash-PID.cairn. The signal then takes its
 * earlier course. Context: as for cairn_start().
 */
CAIRN_API struct cairn_error *cairn_crash_handler_install(int fd);

/* ---- Markers and counters ---- */

/** The clock of markers: CLOCK_MONOTONIC, in nanoseconds. */
CAIRN_API uint64_t cairn_now(void);

/** Marks this instant on this thread. Here and below, @p text may be NULL. */
CAIRN_API void cairn_mark(const char *name, const char *text);

/** Marks the time from @p start_ns until now. */
CAIRN_API void cairn_mark_since(const char *name, uint64_t start_ns, const char *text);

/** An end closes this thread's latest open start of the same name. */
CAIRN_API void cairn_mark_start(const char *name, const char *text);
CAIRN_API void cairn_mark_end(const char *name);

enum cairn_phase { CAIRN_INSTANT = 0, CAIRN_INTERVAL = 1, CAIRN_START = 2, CAIRN_END = 3 };

enum cairn_field_format {
    CAIRN_FIELD_INTEGER = 0,     /**< in `integer` */
    CAIRN_FIELD_BYTES = 1,       /**< in `integer` */
    CAIRN_FIELD_NANOSECONDS = 2, /**< in `integer` */
    CAIRN_FIELD_DECIMAL = 3,     /**< in `real` */
    CAIRN_FIELD_PERCENTAGE = 4,  /**< in `real`; 1 is 100% */
    CAIRN_FIELD_TEXT = 5         /**< in `text` */
};

struct cairn_field {
    const char *key;
    const char *label; /**< for people; NULL: the key */
    enum cairn_field_format format;
};

/** Describes the fields of a kind of marker. It needs no registration. */
struct cairn_schema {
    const char *name;
    const struct cairn_field *fields;
    size_t field_count; /**< at most 16 */
};

union cairn_value {
    int64_t integer;
    double real;
    const char *text;
};

enum cairn_marker_flags { CAIRN_MARKER_CAPTURE = 1 << 0 /**< with the caller's stack */ };

struct cairn_marker {
    size_t size; /**< sizeof(struct cairn_marker) */
    const char *name;
    const char *category;              /**< may be NULL */
    const char *text;                  /**< may be NULL */
    uint32_t phase;                    /**< enum cairn_phase */
    int32_t thread;                    /**< from cairn_thread_id(); 0: this one */
    uint64_t time_ns;                  /**< when it happens or begins; 0: now */
    uint64_t end_ns;                   /**< of an interval; 0: now */
    const struct cairn_schema *schema; /**< may be NULL */
    const union cairn_value *values;   /**< one for each field of the schema */
    const struct cairn_trace *trace;   /**< a stack captured earlier, on any thread; may be NULL */
    uint64_t flags;                    /**< enum cairn_marker_flags */
};

/** Adds any kind of marker. Nothing is kept of what @p marker points to. */
CAIRN_API void cairn_marker_add(const struct cairn_marker *marker);

/** A number that is drawn as a graph. Define it once, usually as a static variable. */
struct cairn_counter {
    const char *name;
    const char *category; /**< may be NULL */
    const char *unit;     /**< such as "bytes"; may be NULL */
    int64_t value;        /**< changed atomically by the functions below, also while stopped */
};

CAIRN_API void cairn_counter_set(struct cairn_counter *counter, int64_t value);
CAIRN_API void cairn_counter_add(struct cairn_counter *counter, int64_t change);

/* ---- What is left with CAIRN_DISABLE: nothing happens, and nothing fails ---- */

#ifdef CAIRN_DISABLE
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */
#define CAIRN_STUB(declaration, body) \
    static inline __attribute__((always_inline)) declaration { body; }
CAIRN_STUB(const char *cairn_error_message(const struct cairn_error *error), return "")
CAIRN_STUB(void cairn_error_destroy(struct cairn_error *error), )
CAIRN_STUB(struct cairn_error *cairn_start(const struct cairn_start_opts *opts), return NULL)
CAIRN_STUB(void cairn_stop(void), )
CAIRN_STUB(void cairn_pause(void), )
CAIRN_STUB(void cairn_resume(void), )
CAIRN_STUB(bool cairn_is_recording(void), return false)
CAIRN_STUB(struct cairn_error *cairn_save(const char *path), return NULL)
CAIRN_STUB(void cairn_get_stats(struct cairn_stats *stats), )
CAIRN_STUB(void cairn_thread_set_name(const char *name), )
CAIRN_STUB(int32_t cairn_thread_id(void), return 0)
CAIRN_STUB(void cairn_tag_set(const char *tag), )
CAIRN_STUB(const char *cairn_tag_get(void), return "")
CAIRN_STUB(size_t cairn_label_push(const char *name, const char *detail), return 0)
CAIRN_STUB(size_t cairn_label_push_with(const char *name, const char *detail, const char *category,
           uint32_t flags), return 0)
CAIRN_STUB(size_t cairn_script_push(const char *function, const char *file, uint32_t line,
           const void *anchor), return 0)
CAIRN_STUB(void cairn_label_set_line(uint32_t line), )
CAIRN_STUB(void cairn_label_pop(void), )
CAIRN_STUB(size_t cairn_label_depth(void), return 0)
CAIRN_STUB(void cairn_label_pop_to(size_t depth), )
CAIRN_STUB(int cairn_backtrace(void **addresses, int capacity), return 0)
CAIRN_STUB(struct cairn_trace *cairn_trace_create(uint32_t max_depth), return NULL)
CAIRN_STUB(struct cairn_trace *cairn_trace_copy(const struct cairn_trace *trace), return NULL)
CAIRN_STUB(void cairn_trace_destroy(struct cairn_trace *trace), )
CAIRN_STUB(void cairn_trace_capture(struct cairn_trace *trace, uint32_t skip, const void *context),
           )
CAIRN_STUB(size_t cairn_trace_depth(const struct cairn_trace *trace), return 0)
CAIRN_STUB(enum cairn_trace_status cairn_trace_get_status(const struct cairn_trace *trace),
           return CAIRN_TRACE_COMPLETE)
CAIRN_STUB(void cairn_trace_each(const struct cairn_trace *trace,
           bool (*visit)(const struct cairn_frame *frame, void *user), void *user), )
CAIRN_STUB(size_t cairn_trace_serialize(const struct cairn_trace *trace, void *bytes,
           size_t capacity), return 0)
CAIRN_STUB(struct cairn_error *cairn_trace_deserialize(const void *bytes, size_t size,
           struct cairn_trace **trace), *trace = NULL; return NULL)
CAIRN_STUB(void cairn_dump(int fd, const void *context), )
CAIRN_STUB(struct cairn_error *cairn_crash_handler_install(int fd), return NULL)
CAIRN_STUB(uint64_t cairn_now(void), return 0)
CAIRN_STUB(void cairn_mark(const char *name, const char *text), )
CAIRN_STUB(void cairn_mark_since(const char *name, uint64_t start_ns, const char *text), )
CAIRN_STUB(void cairn_mark_start(const char *name, const char *text), )
CAIRN_STUB(void cairn_mark_end(const char *name), )
CAIRN_STUB(void cairn_marker_add(const struct cairn_marker *marker), )
CAIRN_STUB(void cairn_counter_set(struct cairn_counter *counter, int64_t value), )
CAIRN_STUB(void cairn_counter_add(struct cairn_counter *counter, int64_t change), )
#undef CAIRN_STUB
/* clang-format on */
#pragma GCC diagnostic pop
#endif

#ifdef __cplusplus
}
#endif

#endif
