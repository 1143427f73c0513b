// Runs a program one instruction at a time, with its threads and children.
#pragma once

#include <sys/user.h>

#include "shadow_stack.h"

/** A thread that is about to run an instruction. */
struct stop {
    uint32_t tid;
    int memory_fd;
    struct user_regs_struct regs;
    struct shadow shadow;
    bool has_jumped;   // it came here as by longjmp() or swapcontext()
    bool may_have_map; // it may have new code
};

struct stepper {
    bool skips_loader; // begin at the program's own entry point
    void (*visit)(void *context, const struct stop *stop);
    void *context;
};

/** Runs the program at @p path, which must exit with 0. */
void stepper_run(const struct stepper *stepper, const char *path);
