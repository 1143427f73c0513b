// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads a runtime's own stack a kilobyte at a time, since each read has a fixed cost.
#pragma once

#include "engine/bpf/kernel/access.h"

/** The including file defines this. */
static ALWAYS_INLINE bool read_target(uint64_t addr, void *out, uint32_t size);

static ALWAYS_INLINE void drop_views(struct bpf_workspace *workspace)
{
    workspace->views[CAPTURE_UPWARD].size = workspace->views[CAPTURE_DOWNWARD].size = 0;
}

/** Reads a record, and what comes next on its course, as far as that is on the same pages. */
NOINLINE int move_view(uint32_t course, uint64_t addr, uint64_t size)
{
    struct bpf_workspace *workspace = get_workspace();
    if (!workspace)
        return false;
    struct bpf_view *view = &workspace->views[course % CAPTURE_COURSE_COUNT];
    uint64_t end = addr + size;
    if (course == CAPTURE_UPWARD) {
        size = MIN(BPF_VIEW_SIZE, ALIGN_UP(end, ARCH_PAGE_SIZE) - addr);
    } else {
        size = MIN(BPF_VIEW_SIZE, end - ALIGN_DOWN(addr, ARCH_PAGE_SIZE));
        addr = end - size;
    }
    OPAQUE(size);
    bool is_read = size <= BPF_VIEW_SIZE && read_target(addr, view->words, size);
    view->addr = addr;
    view->size = is_read ? size : 0;
    return is_read;
}

/** See capture_view(). */
static ALWAYS_INLINE const void *view_record(const struct bpf_workspace *workspace,
                                             enum capture_course course, uint64_t addr,
                                             uint32_t size)
{
    const struct bpf_view *view = &workspace->views[course];
    uint64_t offset = addr - view->addr, whole_size = ALIGN_UP((uint64_t)size, sizeof(uint64_t));
    if ((offset >= view->size || offset + whole_size > view->size) &&
        !move_view(course, addr, whole_size))
        return NULL;
    offset = addr - READ_ONCE(view->addr);
    return &view->words[offset % BPF_VIEW_SIZE / sizeof(uint64_t)];
}
