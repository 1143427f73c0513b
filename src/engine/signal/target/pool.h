// Blocks of memory for threads and signal handlers, without malloc or a lock. Async-signal-safe.
// A block is mapped when first needed and never unmapped: its next user finds it as it was left.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { POOL_CAPACITY = 4096 };

/** All zeros is the empty pool. */
struct pool {
    _Atomic unsigned count;
    struct pool_slot {
        _Atomic(void *) block;
        atomic_bool is_free;
    } slots[POOL_CAPACITY];
};

/**
 * Returns a slot whose block has @p size bytes, the same for all of the pool; or NULL. A new block
 * is zeros, and is given to @p prepare first, unless that is NULL. Keeps errno.
 */
struct pool_slot *pool_claim(struct pool *pool, size_t size, void (*prepare)(void *block));

static inline void pool_release(struct pool_slot *slot)
{
    // Release: the next user sees all that this one has written.
    atomic_store_explicit(&slot->is_free, true, memory_order_release);
}

/** Goes through the blocks that are in use. Start with *@p position at 0. NULL at the end. */
struct pool_slot *pool_next(struct pool *pool, size_t *position);
