// Finds the top of a stack without the kernel's knowledge of the thread.
#include "engine/still_stack.h"

#include "base/proc.h"

enum { BLIND_SIZE = 256 * KIB }; // of a stack whose top is not known, as in a coroutine

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

/** The C library puts a thread's control block, which points to itself, on top of its stack. */
static bool is_below_control_block(pid_t tid, uint64_t addr, uint64_t thread_pointer)
{
    uint64_t self = 0;
    return thread_pointer - addr < STILL_STACK_MAX_SIZE &&
           proc_read_memory(tid, thread_pointer, &self, sizeof(self)) && self == thread_pointer;
}

/** Reads on until @p copy has @p size bytes. False if it has met a gap. */
static bool extend(struct still_stack *stack, struct stack_copy *copy, pid_t tid, size_t size)
{
    size_t wanted = MIN(size - copy->size, sizeof(stack->bytes) - stack->size);
    size_t got = proc_read_memory(tid, copy->addr + copy->size, stack->bytes + stack->size, wanted);
    copy->size += got;
    stack->size += got;
    return got == wanted;
}

static void copy_from(struct still_stack *stack, pid_t tid, uint64_t sp, uint64_t thread_pointer)
{
    struct stack_copy *copy = &stack->copies[stack->count++];
    *copy = (struct stack_copy){ ALIGN_DOWN(sp - ARCH_RED_ZONE_SIZE, ARCH_WORD_SIZE), 0,
                                 stack->bytes + stack->size };
    uint64_t top = is_below_control_block(tid, sp, thread_pointer) ? thread_pointer : 0;
    size_t size = top ? top - copy->addr : BLIND_SIZE;
    bool has_more = extend(stack, copy, tid, size);
    if (!copy->size) { // The red zone may lie in a page that does not exist yet.
        copy->addr = ALIGN_DOWN(sp, ARCH_PAGE_SIZE);
        has_more = extend(stack, copy, tid, size);
    }

    // Most stacks of main threads have ended at a gap by now.
    struct proc_stat stat;
    if (has_more && !top && proc_read_stat(tid, &stat) &&
        stat.stack_start - sp < STILL_STACK_MAX_SIZE * 64ULL) {
        top = stat.stack_start + ARCH_WORD_SIZE;
        has_more = extend(stack, copy, tid, MAX(top - copy->addr, copy->size));
    }
    stack->is_short |= has_more && (!top || copy->addr + copy->size < top);
}

/** On an alternate signal stack: the stack pointer of what the handler has interrupted, or 0. */
static uint64_t find_interrupted_sp(const struct stack_copy *copy, uint64_t sp)
{
    size_t size = MIN(copy->size, BLIND_SIZE);
    for (size_t at = 0; at + ARCH_SIGNAL_SEGMENT_OFFSET + ARCH_WORD_SIZE <= size;
         at += ARCH_WORD_SIZE) {
        const uint8_t *context = copy->bytes + at;
        if (!arch_is_native_segment(word_at(context + ARCH_SIGNAL_SEGMENT_OFFSET)))
            continue;
        uint64_t start = word_at(context + ARCH_SIGNAL_ALT_STACK_OFFSET);
        uint64_t length = word_at(context + ARCH_SIGNAL_ALT_SIZE_OFFSET);
        uint64_t interrupted = word_at(context + arch_signal_register_offset(ARCH_REG_SP));
        if (sp - start < length && copy->addr + at - start < length &&
            interrupted - start >= length)
            return interrupted;
    }
    return 0;
}

static bool read_for_go(void *tid, uint64_t addr, void *out, uint32_t size)
{
    return addr >= ARCH_PAGE_SIZE && proc_read_memory(*(pid_t *)tid, addr, out, size) == size;
}

/** C code uses Go's register for itself, and of a blocked thread it is not known. */
static bool find_go_ranges(pid_t tid, struct walk_regs *regs, uint64_t thread_pointer,
                           struct go_range ranges[GO_RANGE_COUNT])
{
    uint64_t sp = regs->values[ARCH_REG_SP], g = regs->values[ARCH_REG_GOROUTINE];
    bool has_register = regs->known >> ARCH_REG_GOROUTINE & 1;
    if (has_register && go_find_ranges(read_for_go, &tid, g, sp, ranges))
        return true;
    if (!thread_pointer || !read_for_go(&tid, thread_pointer + GO_TLS_G_OFFSET, &g, sizeof(g)) ||
        !go_find_ranges(read_for_go, &tid, g, sp, ranges))
        return false;
    if (!has_register) {
        regs->values[ARCH_REG_GOROUTINE] = g;
        regs->known |= 1 << ARCH_REG_GOROUTINE;
    }
    return true;
}

static void copy_go_range(struct still_stack *stack, pid_t tid, struct go_range range,
                          uint64_t thread_pointer)
{
    if (!range.end) {
        copy_from(stack, tid, range.start, thread_pointer);
        return;
    }
    uint64_t start = MAX(range.start - ARCH_RED_ZONE_SIZE, ALIGN_DOWN(range.start, ARCH_PAGE_SIZE));
    struct stack_copy *copy = &stack->copies[stack->count++];
    *copy = (struct stack_copy){ start, 0, stack->bytes + stack->size };
    extend(stack, copy, tid, range.end - start);
    stack->is_short |= copy->addr + copy->size < range.end;
}

bool still_stack_copy(struct still_stack *stack, pid_t tid, struct walk_regs *regs,
                      uint64_t thread_pointer)
{
    stack->count = stack->size = 0;
    stack->is_short = false;
    struct go_range ranges[GO_RANGE_COUNT];
    if (find_go_ranges(tid, regs, thread_pointer, ranges)) {
        for (size_t i = 0; i < GO_RANGE_COUNT; i++)
            if (ranges[i].start)
                copy_go_range(stack, tid, ranges[i], thread_pointer);
        return true;
    }

    uint64_t sp = regs->values[ARCH_REG_SP];
    copy_from(stack, tid, sp, thread_pointer);
    uint64_t interrupted = find_interrupted_sp(&stack->copies[0], sp);
    if (interrupted)
        copy_from(stack, tid, interrupted, thread_pointer);
    return stack->size > 0;
}
