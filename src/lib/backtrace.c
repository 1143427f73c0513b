// cairn_backtrace(), which has to be much faster than a sample.
//
// Nearly every frame is a call in code that came with the program, by the simplest kind of rule. A
// table keeps those rules in one word each. At anything else, the walker starts over.
#include "base/scope.h"
#include "lib/api.h"
#include "lib/scratch.h"

enum {
    QUICK_BITS = 14,
    // An entry, from its low bits: the CFA's offset, the frame pointer's slot, flags, and the bits
    // of the return address that its place in the table does not give.
    QUICK_SLOT_SHIFT = 16,
    QUICK_FROM_FP = 1 << 24,
    QUICK_OUTERMOST = 1 << 25,
    QUICK_UNFIT = 1 << 26,
    QUICK_TAG_SHIFT = 27,
    PRESERVED_FP_INDEX = 1, // see arch_preserved_register()
};

static _Atomic uint64_t quick_rules[1 << QUICK_BITS];

/** The part of this thread's own stack that is known to be readable. */
static __thread uint64_t readable_low, readable_top;

static ALWAYS_INLINE _Atomic uint64_t *entry_for(uint64_t pc)
{
    return &quick_rules[pc % ARRAY_SIZE(quick_rules)]; // Each step has to wait for any hashing.
}

static NOINLINE uint64_t learn_rule(uint64_t pc)
{
    KEEP_ERRNO_IN_SCOPE();
    SCOPED(scratch) struct scratch *scratch = scratch_claim();
    struct walk_rule rule;
    if (!scratch || !local_walk_find_rule(&scratch->local, pc - 1, &rule))
        return QUICK_UNFIT;

    uint64_t entry = rule.kind == RULE_OUTERMOST ? QUICK_OUTERMOST : QUICK_UNFIT;
    if (rule.kind == RULE_OFFSET && rule.offset == (uint16_t)rule.offset &&
        (rule.base == ARCH_REG_SP || rule.base == ARCH_REG_FP))
        entry = rule.offset | rule.slots[PRESERVED_FP_INDEX] << QUICK_SLOT_SHIFT |
                (rule.base == ARCH_REG_FP ? QUICK_FROM_FP : 0);
    entry |= pc >> QUICK_BITS << QUICK_TAG_SHIFT;
    atomic_store_explicit(entry_for(pc), entry, memory_order_relaxed);
    return entry;
}

static NOINLINE bool extend_readable(uint64_t sp)
{
    uint64_t top = local_walk_stack_top(sp);
    if (!top || (readable_top && top != readable_top))
        return false;
    uint64_t low = readable_top ? readable_low : top;
    while (low > sp && local_walk_is_readable(low - 1))
        low = ALIGN_DOWN(low - 1, ARCH_PAGE_SIZE);
    readable_low = low;
    atomic_signal_fence(memory_order_release); // A handler goes by the low end once it sees a top.
    readable_top = top;
    return low <= sp;
}

/** Returns -1 where the walker is needed. */
static ALWAYS_INLINE int walk_quickly(const uint64_t *frame, void **addresses, int capacity)
{
    uint64_t fp = frame[0], pc = frame[1], sp = (uint64_t)(frame + 2);
    if (UNLIKELY(sp < readable_low || sp >= readable_top) && !extend_readable(sp))
        return -1;

    for (uint64_t top = readable_top, count = 0;;) {
        addresses[count++] = (void *)pc;
        uint64_t entry = atomic_load_explicit(entry_for(pc), memory_order_relaxed);
        if (UNLIKELY(entry >> QUICK_TAG_SHIFT != pc >> QUICK_BITS || !entry))
            entry = learn_rule(pc);
        if (UNLIKELY(count == (uint64_t)capacity || (entry & (QUICK_OUTERMOST | QUICK_UNFIT))))
            return count == (uint64_t)capacity || (entry & QUICK_OUTERMOST) ? (int)count : -1;

        uint64_t cfa = (entry & QUICK_FROM_FP ? fp : sp) + (uint16_t)entry;
        uint64_t fp_distance = (uint8_t)(entry >> QUICK_SLOT_SHIFT) * ARCH_WORD_SIZE;
        if (UNLIKELY(cfa > top || cfa <= sp + fp_distance - !!fp_distance))
            return -1;
        if (fp_distance)
            fp = *(const uint64_t *)(cfa - fp_distance);
        pc = *(const uint64_t *)(cfa - ARCH_WORD_SIZE);
        sp = cfa;
    }
}

static NOINLINE int walk_fully(void **addresses, int capacity)
{
    KEEP_ERRNO_IN_SCOPE();
    SCOPED(scratch) struct scratch *scratch = scratch_claim();
    if (!scratch)
        return 0;
    SCRATCH_BEGIN_WALK(scratch, 1, MIN(capacity, WALK_MAX_DEPTH), NULL);
    local_walk_run(&scratch->local);

    uint32_t count = 0;
    for (; count < scratch->local.walk.depth && scratch->frames[count].trust != TRUST_SCAN; count++)
        addresses[count] = (void *)(uint64_t)scratch->frames[count].pc;
    return (int)count;
}

NOINLINE int cairn_backtrace(void **addresses, int capacity)
{
    if (capacity <= 0 || !addresses)
        return 0;
    int count = walk_quickly(__builtin_frame_address(0), addresses, capacity);
    if (count < 0)
        count = walk_fully(addresses, capacity);
    __asm__ volatile(""); // No tail call: walk_fully() skips this frame.
    return count;
}
