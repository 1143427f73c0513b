// The interface between the recorder and the engines, which take the samples.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "engine/event.h"

enum engine_scope_kind {
    SCOPE_PIDS,   // these processes, with their present and future descendants
    SCOPE_CGROUP, // whatever is in this cgroup, or below it, at the moment
    SCOPE_ALL,    // every process that has an id in our PID namespace
};

/** The running processes to attach to. */
struct engine_scope {
    enum engine_scope_kind kind;
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup; // a folder in the cgroup2 file system
};

struct engine_options {
    uint64_t period_ns;
    uint32_t max_depth;

    // One of these is set, and outlives the engine.
    const struct engine_scope *scope; // when attaching; it has passed existing_check_scope()
    const char *program;              // when launching: the file that will be run
    bool is_wall;                     // Time off the processor is wanted too: see EVENT_WAIT.
};

/** Whether it is attached and samples so seldom that buffers can be small, and drains few. */
static inline bool engine_is_sparse(const struct engine_options *options)
{
    return options->scope && !options->is_wall && options->period_ns >= 20 * NS_PER_MS;
}

/** Each engine's own state begins with this. */
struct engine {
    const struct engine_type *type;
    int wake_fd;            // readable when a drain should not wait
    const char *why_chosen; // for the user, if "auto" has passed over an engine that works

    /**
     * Unless this is NULL, the command has to be forked by it: a process of the engine's comes
     * between, as the parent. Returns 0 in the command's process, and -1 for a failure. When the
     * command has ended, that parent sends its wait status to @p status_fd, and SIGCHLD to us.
     */
    int (*fork_command)(struct engine *engine, int status_fd);
};

#define CODE_GENERATED UINT32_MAX

struct code_range {
    uint64_t start, end;
    uint64_t bias;   // a run-time address minus the module's own
    uint32_t module; // or CODE_GENERATED
};

/** A rule, and the offset in its page from which it holds. */
struct rule_row {
    uint32_t offset;
    struct walk_rule rule;
};

/** An engine that walks by rules which the recorder teaches it, whenever a walk was suspended. */
struct engine_cache {
    size_t max_ranges;

    /**
     * Replaces what is known of an address space by these sorted ranges. Within one
     * @p generation, which no other address space has, an address never changes its meaning.
     */
    void (*teach_ranges)(struct engine *engine, uint32_t image, uint32_t generation,
                         const struct code_range *ranges, size_t count);
    bool (*knows_page)(struct engine *engine, uint32_t module, uint64_t page_addr);
    void (*teach_page)(struct engine *engine, uint32_t module, uint64_t page_addr,
                       const struct rule_row *rows, size_t count);
};

struct engine_type {
    const char *name;

    /** Fails, with the cause and the remedy, if this engine cannot work here. */
    struct cairn_error *(*create)(const struct engine_options *options, struct engine **out);
    void (*destroy)(struct engine *engine);

    /** Why it would see nothing of the program to be launched, or NULL. May be NULL. */
    const char *(*find_obstacle)(struct engine *engine, const char *path);

    /** The environment for the program at @p path, owned by the engine. */
    char **(*environment)(struct engine *engine, const char *path);

    /** Profiles @p pid and its descendants from its next exec on. */
    struct cairn_error *(*follow)(struct engine *engine, pid_t pid, const char *path);

    /**
     * Profiles running processes, in place of environment() and follow(). The first drain announces
     * them. One that has just ended is no error. NULL: this engine cannot.
     */
    struct cairn_error *(*attach)(struct engine *engine, const struct engine_scope *scope);

    /** Delivers the events that are ready. */
    void (*drain)(struct engine *engine, const struct event_sink *sink);

    /** Ends sampling, and delivers all remaining events. */
    void (*stop)(struct engine *engine, const struct event_sink *sink);

    /**
     * Comes before a runtime is taught, and may take long the first time. Returns whether the
     * engine can read it. May be NULL.
     */
    bool (*prepare_runtime)(struct engine *engine, enum runtime_kind kind);

    /** Has the runtimes of a process read, or none for NULL. Its first event was at @p start_ns. */
    void (*teach_runtimes)(struct engine *engine, uint32_t pid, uint64_t start_ns,
                           const struct runtime_configs *configs);

    /** Says that suspending walks in a mapping is no use: it has no more CFI. May be NULL. */
    void (*waive_cfi)(struct engine *engine, uint64_t cookie);

    const struct engine_cache *cache; // or NULL
    bool reads_own_labels;       // It is part of libcairn, and need not be told where they are.
    bool reports_generated_code; // and other mappings that the dynamic loader does not know
};

/** For engines: a power of two of bytes, for all processors' samples and at least @p least. */
size_t engine_buffer_size(size_t least);

/** How the error of engine_create() begins. */
#define ENGINE_REFUSAL "cannot use the %s engine: "

/** Goes through the engines from 0, best first. NULL after the last. */
const char *engine_name_at(size_t index);

/** Whether engine_create() accepts @p name. */
bool engine_exists(const char *name);

/** Starts the named engine or, for "auto", the first that works. */
struct cairn_error *engine_create(const char *name, const struct engine_options *options,
                                  struct engine **out);

void engine_destroy(struct engine *engine);
DEFINE_SCOPED(engine)
