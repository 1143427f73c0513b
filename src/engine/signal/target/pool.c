// The pool of blocks.
#include "engine/signal/target/pool.h"

#include <sys/mman.h>

#include "engine/signal/target/machine.h"

struct pool_slot *pool_claim(struct pool *pool, size_t size, void (*prepare)(void *block))
{
    unsigned count = pool->count;
    for (unsigned i = 0; i < count; i++)
        if (pool->slots[i].is_free && atomic_exchange(&pool->slots[i].is_free, false))
            return &pool->slots[i];

    void *block = count < POOL_CAPACITY ? machine_map(size) : NULL;
    if (!block)
        return NULL;
    if (prepare)
        prepare(block);
    for (; count < POOL_CAPACITY;) {
        if (atomic_compare_exchange_strong(&pool->count, &count, count + 1)) {
            pool->slots[count].block = block;
            return &pool->slots[count];
        }
    }
    MACHINE_SYSCALL(SYS_munmap, block, size);
    return NULL;
}

struct pool_slot *pool_next(struct pool *pool, size_t *position)
{
    while (*position < pool->count) {
        struct pool_slot *slot = &pool->slots[(*position)++];
        if (slot->block && !slot->is_free)
            return slot;
    }
    return NULL;
}
