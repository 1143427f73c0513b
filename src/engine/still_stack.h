// Copies all of a stack that a walk can need, from a thread of another process that stands still.
#pragma once

#include <sys/types.h>

#include "engine/event.h"
#include "walk/goroutine_memory.h"

enum { STILL_STACK_MAX_SIZE = 16 * MIB, STILL_STACK_MAX_COPIES = GO_RANGE_COUNT };

/** Large, but only as much of it is touched as the stacks fill. */
struct still_stack {
    struct stack_copy copies[STILL_STACK_MAX_COPIES];
    size_t count;
    bool is_short; // There may be more stack than the copies hold.
    size_t size;   // of all copies, which lie in `bytes` one after the other
    uint8_t bytes[STILL_STACK_MAX_SIZE];
};

/**
 * @p thread_pointer may be 0. False if nothing can be read at the stack pointer. In a Go program,
 * adds the goroutine's register to @p regs if they lack it.
 */
bool still_stack_copy(struct still_stack *stack, pid_t tid, struct walk_regs *regs,
                      uint64_t thread_pointer);
