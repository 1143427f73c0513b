// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What a walk may read of a Go thread: its two or three stacks, and the descriptors that link them.
// For engines that send copies. Freestanding.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/** How runtime.g begins, from Go 1.18 to 1.26. */
struct go_g {
    uint64_t low, high; // of its stack
    uint64_t unused[4];
    uint64_t m;
    uint64_t saved_sp, saved_pc;
};

enum {
    GO_TLS_G_OFFSET = -8,   // unless C code has thread-local variables too
    GO_M_CURG_OFFSET = 184, // or the next word; m.g0 is the first
    GO_MIN_STACK_SIZE = 2048,
    GO_MAX_SYSTEM_STACK_SIZE = 32 * KIB, // of a thread that Go has made without C
    GO_BLIND_STACK_SIZE = 64 * KIB,
    GO_RANGE_COUNT = 7,
};

/** Start 0: there is none. End 0: to the top of a stack that Go has not made. */
struct go_range {
    uint64_t start, end;
};

typedef bool go_reader(void *context, uint64_t addr, void *out, uint32_t size);

static ALWAYS_INLINE bool go_stack_holds(const struct go_g *g, uint64_t sp)
{
    return sp - g->low < g->high - g->low;
}

/** Of other stacks, Go only estimates the bounds. */
static ALWAYS_INLINE uint64_t go_stack_end(const struct go_g *g)
{
    uint64_t size = g->high - g->low;
    return (size & (size - 1)) | (g->low | size) % GO_MIN_STACK_SIZE ? 0 : g->high;
}

/** The saved stack pointer is not kept up for a signal handler, nor for a call of the vDSO. */
static ALWAYS_INLINE struct go_range go_used_stack(const struct go_g *g, uint64_t sp,
                                                   bool may_be_unsaved)
{
    if (!go_stack_holds(g, sp)) {
        uint64_t blind = g->high - MIN(g->high - g->low, GO_BLIND_STACK_SIZE);
        sp = go_stack_holds(g, g->saved_sp) && !(may_be_unsaved && blind < g->saved_sp)
                 ? g->saved_sp
                 : blind;
    }
    return (struct go_range){ sp, go_stack_end(g) };
}

/** False if @p g is not the address of a running runtime.g, as in any program that is not Go. */
static ALWAYS_INLINE bool go_find_ranges(go_reader *read, void *context, uint64_t g, uint64_t sp,
                                         struct go_range out[GO_RANGE_COUNT])
{
    struct go_g own, system, user;
    uint64_t g0, curg[2];
    if (!read(context, g, &own, sizeof(own)) || own.low >= own.high ||
        !read(context, own.m, &g0, sizeof(g0)) || !read(context, g0, &system, sizeof(system)) ||
        system.m != own.m || !read(context, own.m + GO_M_CURG_OFFSET, curg, sizeof(curg)))
        return false;
    if (!read(context, curg[0], &user, sizeof(user)) || user.m != own.m) {
        curg[0] = curg[1];
        if (!read(context, curg[0], &user, sizeof(user)) || user.m != own.m)
            curg[0] = user.low = user.high = user.saved_sp = 0;
    }

    bool is_in_handler = !go_stack_holds(&user, sp) && !go_stack_holds(&system, sp);
    out[0] = (struct go_range){ own.m, own.m + GO_M_CURG_OFFSET + sizeof(curg) };
    out[1] = (struct go_range){ g, g + sizeof(own) };
    out[2] = (struct go_range){ g0 == g ? 0 : g0, g0 + sizeof(own) };
    out[3] = (struct go_range){ curg[0] == g ? 0 : curg[0], curg[0] + sizeof(own) };
    out[4] = (struct go_range){ is_in_handler ? sp : 0,
                                go_stack_holds(&own, sp) ? go_stack_end(&own) : 0 };
    out[5] = go_used_stack(&system, sp, is_in_handler);
    out[6] = go_used_stack(&user, sp, true);

    // Only a callback from C leads away from a goroutine, and with cgo, C makes the threads. From
    // Go 1.21 on, a thread of C's own has exact bounds, so only its size tells it from one of Go's.
    if (go_stack_holds(&user, sp)) {
        out[0].start = out[2].start = 0;
        if (out[5].end && system.high - system.low <= GO_MAX_SYSTEM_STACK_SIZE)
            out[5].start = 0;
    }
    return true;
}
