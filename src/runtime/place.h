// Places a runtime's frame among the native ones by an address on the native stack. Freestanding.
#pragma once

#include <stddef.h>

#include "walk/frame.h"

/**
 * Finds the native frame that @p stack_addr lies in, and returns its index: the position of a frame
 * that it has called. Go from the innermost outward, and pass the last result as @p least. That is
 * also the result for an address in no frame, as in one that has returned or on another stack.
 *
 * The last frame is known to reach up to @p end_sp. An address beyond is in the part of the stack
 * that is missing, and gives @p count.
 */
static inline size_t place_below(const struct walk_frame *native, size_t count, uint64_t end_sp,
                                 size_t least, uint64_t stack_addr)
{
    for (size_t i = least; i + 1 < count; i++)
        if (native[i].sp <= stack_addr && stack_addr < native[i + 1].sp)
            return i;
    if (least >= count || stack_addr < native[count - 1].sp)
        return least;
    return stack_addr < end_sp ? count - 1 : count;
}
