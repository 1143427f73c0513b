// What is known of the runtime that generates a process's code, and what its user can do for names.
#pragma once

#include "record/runtimes.h"
#include "symbols/jit_name.h"

/** All zeros knows nothing. */
struct jit_runtime {
    enum jit_traits traits;
    bool compiles_dart;
    bool has_asked_jvm, omits_frame_pointers;
};

/** Adds what has been detected in the process by now. */
void jit_runtime_update(struct jit_runtime *runtime, const struct runtimes *runtimes,
                        const struct space *space);

/** Call it when generated code has run: a JVM has read its flags by then. */
void jit_runtime_read_flags(struct jit_runtime *runtime, const struct space *space, uint32_t pid);

/** These say how to get the callers, and the names, that are missing. */
void jit_runtime_note_callers(const struct jit_runtime *runtime, struct profile *profile);
void jit_runtime_note_names(const struct jit_runtime *runtime, struct profile *profile,
                            bool has_run_code);
