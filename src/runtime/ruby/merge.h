// Places Ruby's frames among the native ones.
//
// They hold no address on the native stack, so this goes by order. Each native call of rb_vm_exec()
// runs a series of Ruby frames, of which the outermost is flagged. A method that is written in C
// lies between two series, just above its function.
#pragma once

#include "base/key_set.h"
#include "runtime/runtime.h"

/** What placing needs to know of a frame. */
struct ruby_call {
    uint32_t flags;    // enum ruby_frame_flags
    uint64_t function; // as in struct ruby_site, or 0

    // The result, as in struct runtime_frame.
    uint32_t position;
    bool is_compiled;
};

/** Knows functions of one process by their starts, and learns more from each sample. */
struct ruby_merger {
    uint64_t vm_exec;
    struct key_set interpreters; // the parts of vm_exec_core()
    struct key_set dispatchers;  // they call the functions of methods

    VEC(uint64_t) functions; // of the current sample's native frames; 0 for generated code
};

/**
 * Sets the position of each of @p calls, which come innermost first. @p has_root says that the last
 * one is the outermost of its thread.
 */
void ruby_merger_place(struct ruby_merger *merger, const struct runtime_process *process,
                       const struct runtime_sample *sample, struct ruby_call *calls, size_t count,
                       bool has_root);

void ruby_merger_deinit(struct ruby_merger *merger);
