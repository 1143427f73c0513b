// Reads the ring of a perf event.
#pragma once

#include <string.h>

#include "base/macros.h"
#include "engine/perf_event.h"

// Acquire and release: the protocol of perf_event_open(2) with the kernel.
static inline uint64_t perf_ring_head(const struct perf_event_mmap_page *control)
{
    return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
}

static inline void perf_ring_consume(struct perf_event_mmap_page *control, uint64_t position)
{
    __atomic_store_n(&control->data_tail, position, __ATOMIC_RELEASE);
}

/** Copies bytes that may wrap around its end. */
static inline void perf_ring_copy(const struct perf_event_mmap_page *control, uint64_t position,
                                  void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)control + control->data_offset;
    size_t offset = position & (control->data_size - 1);
    size_t before_wrap = MIN(size, control->data_size - offset);
    memcpy(out, data + offset, before_wrap);
    memcpy((uint8_t *)out + before_wrap, data, size - before_wrap);
}
