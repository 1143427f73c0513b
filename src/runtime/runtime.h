// The recorder's side of a runtime: finding it, configuring its reader, and turning what that has
// captured into named frames among the native ones.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "runtime/items.h"
#include "runtime/tier.h"
#include "walk/frame.h"

/** What a runtime has worked out about a file, for all processes. It lasts as long as the file. */
struct runtime_memo {
    void *data;
    void (*destroy)(void *data);
};

/** A module's file, as the recorder lends it. Addresses are the file's own. */
struct runtime_file {
    void *context;
    const char *path; // for messages only

    /** Finds a defined symbol: an exported one, or with @p is_private also one in .symtab. */
    bool (*symbol)(void *context, const char *name, bool is_private, uint64_t *addr,
                   uint64_t *size);

    /** The bytes from an address to the end of its segment. Failed if the file has none. */
    struct cursor (*bytes_at)(void *context, uint64_t addr);

    /** A section's contents and address. Failed if there is none. */
    struct cursor (*section)(void *context, const char *name, uint64_t *addr);

    /** The bounds of the function at an address, according to the CFI. */
    bool (*function)(void *context, uint64_t addr, uint64_t *start, uint64_t *end);

    struct runtime_memo *memos; // by enum runtime_kind
};

/** A process, as the recorder lends it. It has run on since the sample, and may be gone. */
struct runtime_process {
    void *context;
    bool (*read)(void *context, uint64_t addr, void *out, size_t size);

    /** Finds the file that holds the code at a run-time address, and what it is shifted by. */
    bool (*file_at)(void *context, uint64_t addr, struct runtime_file *file, uint64_t *bias);

    /** The run-time address at which the function at @p addr begins, or 0. This is cached. */
    uint64_t (*function_start)(void *context, uint64_t addr);

    /** Opens a regular file by the path that it has for the process, or gives -1. */
    int (*open_file)(void *context, const char *path);
};

/** 0 if it cannot be read. */
static inline uint64_t runtime_process_word(const struct runtime_process *process, uint64_t addr)
{
    uint64_t word;
    return process->read(process->context, addr, &word, sizeof(word)) ? word : 0;
}

struct runtime_sample {
    struct cursor items;             // of all runtimes
    const struct walk_frame *native; // innermost first
    size_t native_count;
    bool is_complete; // the last native frame is the outermost
    uint64_t end_sp;  // up to which that frame is known to reach: see place_below()
};

enum runtime_frame_flags {
    RUNTIME_FRAME_SCRIPT = 1 << 0,
    RUNTIME_FRAME_SCRIPT_RELEVANT = 1 << 1,
};

/** Its strings may be NULL, and last until the runtime decodes another sample. */
struct runtime_frame {
    /** How many native frames lie leafward of it: it is shown as called by native[position]. */
    uint32_t position;
    uint32_t flags;
    const char *name, *category, *file;
    uint32_t first_line, line; // 0: unknown
    bool is_compiled; // native[position] is code that was generated for it, and needs no address
    bool is_native;   // native[position] is its own frame: it takes that one's place and trust
    enum tier tier;
};

struct runtime_stack {
    VEC(struct runtime_frame) frames; // innermost first, so positions never decrease
    const char *tag;                  // the thread's user tag, or NULL
    size_t own_native_count; // unless 0, the stack is whole with so many: the rest are no callers
    bool is_missed; // the thread runs a script that the reader did not find: configure() again
};

/** What a runtime calls a thread. */
struct runtime_thread {
    char *name;       // NULL: nothing; else for the caller to free
    uint32_t own_tid; // in its own PID namespace
};

enum runtime_readiness { RUNTIME_READY, RUNTIME_NOT_YET, RUNTIME_UNSUPPORTED };

struct runtime_type {
    /** A word that a command which runs it often holds. That only saves time. May be NULL. */
    const char *hint;

    /** A program may shut it down and unload it, and then start a copy at another address. */
    bool may_be_reloaded;

    /**
     * Looks at each file that is mapped, once, so it must be quick to say no. Returns what it has
     * learnt, which the recorder will free(), or NULL.
     */
    void *(*detect)(const struct runtime_file *file);

    /**
     * Checks @p facts against a process that has the file at @p bias, and fills in config->words.
     * It is asked again every millisecond or so while it says RUNTIME_NOT_YET, and more seldom
     * later. RUNTIME_UNSUPPORTED comes with a sentence for the user, which the recorder frees.
     */
    enum runtime_readiness (*configure)(const void *facts, const struct runtime_process *process,
                                        uint64_t bias, struct runtime_config *config,
                                        char **warning);

    /** A decoder holds what one process has sent so far. A forked child gets a new one. */
    void *(*decoder_create)(const void *facts, const struct runtime_config *config);
    void (*decoder_destroy)(void *decoder);

    /**
     * Corrects the native frames before any runtime decodes them, by pointing @p sample at others
     * that last until the next call. May be NULL.
     */
    void (*mend)(void *decoder, const struct runtime_process *process,
                 struct runtime_sample *sample);

    /** Appends frames to @p stack, which is empty. The items are untrusted. May be NULL. */
    void (*decode)(void *decoder, const struct runtime_process *process,
                   const struct runtime_sample *sample, struct runtime_stack *stack);

    /**
     * Looks for the thread of the last decoded sample in the live process, for a name that the
     * kernel lacks. It may find a thread that has taken that one's place. May be NULL.
     */
    struct runtime_thread (*find_thread)(void *decoder, const struct runtime_process *process);
};

/** By enum runtime_kind. An entry may be NULL. */
extern const struct runtime_type *const runtime_types[RUNTIME_KIND_COUNT];
