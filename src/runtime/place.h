// Places a runtime's frame among the native ones by an address on the native stack. Freestanding.
#pragma once

#include <stddef.h>

#include "walk/frame.h"

/**
 * Finds the native frame that @p stack_addr lies in, and returns its index: the position of a frame
 * that it has called. Go from the innermost outward, and pass the last result as @p least. That is
 * also the result for an address in no frame, as in one that has returned or on another stack.
 */
static inline size_t place_by_address(const struct walk_frame *native, size_t count,
                                      bool is_complete, size_t least, uint64_t stack_addr)
{
    for (size_t i = least; i + 1 < count; i++)
        if (native[i].sp <= stack_addr && stack_addr < native[i + 1].sp)
            return i;
    if (least >= count || stack_addr < native[count - 1].sp)
        return least;
    return is_complete ? count - 1 : count; // It is in the part of the stack that is missing.
}
