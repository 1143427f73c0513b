// The pool of working memory.
#include "lib/scratch.h"

#include "lib/api.h"

static struct pool scratches;

struct scratch *scratch_claim(void)
{
    api_prepare();
    struct pool_slot *slot = pool_claim(&scratches, sizeof(struct scratch), NULL);
    if (!slot)
        return NULL;
    struct scratch *scratch = slot->block;
    scratch->slot = slot;
    return scratch;
}

void scratch_release(struct scratch **scratch)
{
    if (!*scratch)
        return;
    file_symbols_close(&(*scratch)->symbols);
    pool_release((*scratch)->slot);
}

void scratch_begin_walk(struct scratch *scratch, uint32_t skip, uint32_t max_depth,
                        const void *context)
{
    struct local_walk *local = &scratch->local;
    local->frames = scratch->frames;
    local->on_frame = NULL;
    walk_init(&local->walk, skip, max_depth);
    if (context) {
        walk_load_context(&local->walk, context);
    } else {
        local->walk.regs.known = ARCH_PRESERVED_MASK | 1 << ARCH_REG_SP | 1 << ARCH_REG_PC;
        local->walk.skip += skip != UINT32_MAX; // Our own frame.
    }
}
