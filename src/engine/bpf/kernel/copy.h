// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sends the rest of a stack to the recorder, so that it can finish a suspended walk.
#pragma once

#include "engine/bpf/kernel/env.h"

enum {
    COPY_MAX_PAGES = 256,
    COPY_BLIND_PAGES = 64,          // when the top of the stack is not known, as in a coroutine
    COPY_MAX_STACK_SIZE = 1 << 27,  // a top that is further away belongs to another stack
    COPY_MAX_HOLE_PAGES = 64,       // a large frame has pages that were never touched
    COPY_SIGNAL_FRAME_WORDS = 2048, // the most that the kernel puts on top of a signal's context

    // The budget, for each processor: 80 MB a second, and a tenth of that at once.
    COPY_NS_PER_PAGE = 50000,
    COPY_BURST_NS = 100000000,
};

struct copy {
    struct bpf_workspace *workspace;
    uint64_t addr, end;
    uint32_t holes, max_holes;
};

static ALWAYS_INLINE bool spend_on_page(struct bpf_workspace *workspace)
{
    uint64_t now = workspace->sample.time_ns;
    uint64_t spent = MAX(workspace->copy_allowance_ns, now) + COPY_NS_PER_PAGE;
    // Copies leave a quarter of the ring to the samples themselves.
    if (spent > now + COPY_BURST_NS ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_size - config.ring_size / 4)
        return false;
    workspace->copy_allowance_ns = spent;
    return true;
}

enum page_fate { PAGE_SENT, PAGE_MISSING, PAGE_OVER_BUDGET };

/** Global, or the verifier would check it for many turns of the loop. */
NOINLINE int send_page(uint64_t addr)
{
    struct bpf_workspace *workspace = get_workspace();
    struct bpf_stack_page *page =
        workspace && spend_on_page(workspace) ? bpf_ringbuf_reserve(&ring, sizeof(*page), 0) : NULL;
    if (!page)
        return PAGE_OVER_BUDGET;

    page->type = BPF_RECORD_STACK_PAGE;
    page->cpu = workspace->sample.cpu;
    page->addr = addr;
    if (bpf_probe_read_user(page->bytes, ARCH_PAGE_SIZE, (const void *)addr)) {
        bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
        return PAGE_MISSING;
    }
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
    workspace->sample.page_count++;
    return PAGE_SENT;
}

static long copy_page(uint64_t index, struct copy *copy)
{
    (void)index;
    enum page_fate fate = copy->addr < copy->end ? send_page(copy->addr) : PAGE_OVER_BUDGET;
    if (fate == PAGE_OVER_BUDGET)
        return 1;
    copy->addr += ARCH_PAGE_SIZE;
    copy->holes = fate == PAGE_MISSING ? copy->holes + 1 : 0;
    return copy->holes > copy->max_holes;
}

/** Copies from @p sp up to @p top, or a fair guess if that is 0. */
NOINLINE int copy_range(uint64_t sp, uint64_t top)
{
    struct copy copy = {
        .workspace = get_workspace(),
        .addr = ALIGN_DOWN(sp - ARCH_RED_ZONE_SIZE, ARCH_PAGE_SIZE),
        .end = top ? top : UINT64_MAX,
        .max_holes = top ? COPY_MAX_HOLE_PAGES : 1,
    };
    if (!copy.workspace)
        return 0;
    bpf_loop(top ? COPY_MAX_PAGES : COPY_BLIND_PAGES, copy_page, &copy, 0);
    if (top ? copy.addr < top : copy.holes <= copy.max_holes)
        copy.workspace->sample.is_copy_short = true;
    return 0;
}

struct context_search {
    uint64_t stack, size;
    uint64_t interrupted_sp;
};

static long try_signal_context(uint64_t index, struct context_search *search)
{
    uint64_t context =
        ALIGN_DOWN(search->stack + search->size, ARCH_WORD_SIZE) - (index + 1) * ARCH_WORD_SIZE;
    uint64_t stack, size;
    return context < search->stack ||
           (env_read_code(NULL, context + ARCH_SIGNAL_ALT_STACK_OFFSET, &stack) &&
            stack == search->stack &&
            env_read_code(NULL, context + ARCH_SIGNAL_ALT_SIZE_OFFSET, &size) &&
            size == search->size &&
            env_read_code(NULL, context + arch_signal_register_offset(ARCH_REG_SP),
                          &search->interrupted_sp));
}

/** The C library puts a thread's control block on top of its stack. */
static ALWAYS_INLINE uint64_t guess_top(uint64_t main_top, uint64_t thread_pointer, uint64_t sp)
{
    uint64_t top = main_top - sp > COPY_MAX_STACK_SIZE ? thread_pointer : main_top;
    return top - sp > COPY_MAX_STACK_SIZE ? 0 : top;
}

static ALWAYS_INLINE bool read_for_go(void *context, uint64_t addr, void *out, uint32_t size)
{
    (void)context;
    return !bpf_probe_read_user(out, size, (const void *)addr);
}

NOINLINE int find_go_ranges(uint64_t g, uint64_t sp)
{
    struct bpf_workspace *workspace = get_workspace();
    return workspace && go_find_ranges(read_for_go, NULL, g, sp, workspace->go_ranges);
}

NOINLINE int copy_go_range(uint32_t index, uint64_t main_top, uint64_t thread_pointer)
{
    struct bpf_workspace *workspace = get_workspace();
    if (!workspace || index >= GO_RANGE_COUNT)
        return 0;
    struct go_range range = workspace->go_ranges[index];
    if (range.start)
        copy_range(range.start, range.end ?: guess_top(main_top, thread_pointer, range.start));
    return 0;
}

static ALWAYS_INLINE void copy_stack(struct task_struct *task, const struct walk *walk)
{
    uint64_t sp = walk_sp(walk), g;
    uint64_t main_top = task->mm->start_stack + ARCH_WORD_SIZE,
             thread_pointer = task->thread.fsbase;
    if (find_go_ranges(walk->regs.values[ARCH_REG_GOROUTINE], sp) ||
        (env_read_code(NULL, thread_pointer + GO_TLS_G_OFFSET, &g) && find_go_ranges(g, sp))) {
        for (uint32_t i = 0; i < GO_RANGE_COUNT; i++)
            copy_go_range(i, main_top, thread_pointer);
        return;
    }

    // An alternate signal stack has, near its top, the context that leads to the normal stack.
    struct context_search search = { task->sas_ss_sp, task->sas_ss_size, 0 };
    if (sp - search.stack < search.size) {
        copy_range(sp, search.stack + search.size);
        bpf_loop(COPY_SIGNAL_FRAME_WORDS, try_signal_context, &search, 0);
        sp = search.interrupted_sp;
        if (!sp)
            return;
    }

    copy_range(sp, guess_top(main_top, thread_pointer, sp));
}
