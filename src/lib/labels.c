// Pushing and popping labels.
//
// Only an interruption of the thread itself reads its labels, be it a sample or a signal handler
// that pushes its own. So the order of the stores is all that matters: a place is taken before it
// is filled, and has a name only while it is whole.
#include "lib/self.h"

_Static_assert((int)CAIRN_MAX_LABELS == LABEL_STACK_CAPACITY &&
                   (int)CAIRN_LABEL_SCRIPT == LABEL_SCRIPT &&
                   (int)CAIRN_LABEL_SCRIPT_RELEVANT == LABEL_SCRIPT_RELEVANT,
               "the header's values are the engines'");

_Static_assert(sizeof(struct cairn_labels_v1_) == sizeof(struct label_stack) &&
                   offsetof(struct cairn_labels_v1_, labels[1].name) ==
                       offsetof(struct label_stack, labels[1].name),
               "programs have the layout compiled in");

#define IN_ORDER() atomic_signal_fence(memory_order_seq_cst)

/** The caller's stack pointer, which lies in the caller's frame. */
#define CALLER_STACK_ADDRESS() __builtin_dwarf_cfa()

/** The kernel's reader cannot fetch a page, and nothing else may ever have read this string. */
static ALWAYS_INLINE uint64_t touched(const char *text)
{
    if (text)
        (void)*(const volatile char *)text;
    return (uint64_t)text;
}

static ALWAYS_INLINE size_t push_on(struct label_stack *stack, const char *name, const char *detail,
                                    const char *category, const char *file, uint64_t line_and_flags,
                                    const void *stack_addr)
{
    size_t depth = stack->depth++;
    IN_ORDER();
    if (UNLIKELY(depth >= LABEL_STACK_CAPACITY)) {
        api_counts.labels_not_shown++;
        return depth;
    }

    struct label *label = &stack->labels[depth];
    __asm__("" : "+r"(label)); // or gcc works the address out again for each field
    label->stack_addr = (uint64_t)stack_addr;
    label->detail = touched(detail);
    label->category = touched(category);
    label->file = touched(file);
    label->line = line_and_flags;
    label->flags = line_and_flags >> 32;
    IN_ORDER();
    label->name = touched(LIKELY(name) ? name : "(unnamed)");
    return depth;
}

/** Its arguments fit in registers, so it is reached by a jump and the usual path saves none. */
static NOINLINE size_t push_first(const char *name, const char *detail, const char *category,
                                  const char *file, uint64_t line_and_flags, const void *stack_addr)
{
    struct self *self = self_create();
    return self ? push_on(&self->labels, name, detail, category, file, line_and_flags, stack_addr)
                : 0;
}

static ALWAYS_INLINE size_t push(const char *name, const char *detail, const char *category,
                                 const char *file, uint32_t line, uint32_t flags,
                                 const void *stack_addr)
{
    struct self *self = self_current;
    uint64_t line_and_flags = (uint64_t)flags << 32 | line;
    if (UNLIKELY(!self))
        return push_first(name, detail, category, file, line_and_flags, stack_addr);
    return push_on(&self->labels, name, detail, category, file, line_and_flags, stack_addr);
}

size_t cairn_label_push(const char *name, const char *detail)
{
    return push(name, detail, NULL, NULL, 0, 0, CALLER_STACK_ADDRESS());
}

size_t cairn_label_push_with(const char *name, const char *detail, const char *category,
                             uint32_t flags)
{
    return push(name, detail, category, NULL, 0, flags, CALLER_STACK_ADDRESS());
}

size_t cairn_script_push(const char *function, const char *file, uint32_t line, const void *anchor)
{
    return push(function, NULL, NULL, file, line, LABEL_SCRIPT, anchor ?: CALLER_STACK_ADDRESS());
}

void cairn_label_set_line(uint32_t line)
{
    struct self *self = self_current;
    if (self && self->labels.depth - 1 < LABEL_STACK_CAPACITY)
        self->labels.labels[self->labels.depth - 1].line = line;
}

static ALWAYS_INLINE void pop(struct label_stack *stack, size_t depth)
{
    if (LIKELY(depth < LABEL_STACK_CAPACITY))
        stack->labels[depth].name = 0;
    IN_ORDER();
    stack->depth = depth;
}

void(cairn_label_pop)(void)
{
    struct self *self = self_current;
    if (LIKELY(self && self->labels.depth))
        pop(&self->labels, self->labels.depth - 1);
    else
        api_counts.unbalanced_pops++;
}

size_t cairn_label_depth(void)
{
    return self_current ? self_current->labels.depth : 0;
}

void cairn_label_pop_to(size_t depth)
{
    struct self *self = self_current;
    for (size_t left = self ? self->labels.depth : 0; left > depth;)
        pop(&self->labels, --left);
}
