// Parses PERF_RECORD_SAMPLE, whose fields perf_event_open(2) lists, as far as the stack copy.
#include "import/perf_sample.h"

// Newer than some systems' headers.
enum { READ_HAS_LOST = 1 << 4, BRANCH_HAS_INDEX = 1 << 17, BRANCH_HAS_COUNTERS = 1 << 19 };

enum { WORDS_PER_BRANCH = 3 };

static struct cursor take_words(struct cursor *body, uint64_t count)
{
    return cursor_slice(body, MIN(count, UINT32_MAX) * sizeof(uint64_t));
}

static void skip_words(struct cursor *body, uint64_t flags)
{
    take_words(body, __builtin_popcountll(flags));
}

static void skip_counts(struct cursor *body, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    skip_words(body, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    for (int i = __builtin_popcountll(format & (PERF_FORMAT_ID | READ_HAS_LOST)); i >= 0; i--)
        take_words(body, count);
}

static void skip_branches(struct cursor *body, uint64_t type)
{
    uint64_t count = cursor_u64(body);
    skip_words(body, type & BRANCH_HAS_INDEX);
    for (int i = WORDS_PER_BRANCH + !!(type & BRANCH_HAS_COUNTERS); i > 0; i--)
        take_words(body, count);
}

bool perf_sample_parse(const struct perf_entry *entry, const struct perf_event_attr *attr,
                       struct perf_sample *sample)
{
    struct cursor body = perf_entry_body(entry);
    uint64_t fields = attr->sample_type;
    *sample = (struct perf_sample){
        .cpu_mode = perf_entry_header(entry).misc & PERF_RECORD_MISC_CPUMODE_MASK,
        .period = attr->freq ? 1 : attr->sample_period,
    };
    skip_words(&body, fields & PERF_SAMPLE_IDENTIFIER);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(&body);
    if (fields & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(&body);
        sample->tid = cursor_u32(&body);
    }
    skip_words(&body, fields & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(&body);
    if (fields & PERF_SAMPLE_READ)
        skip_counts(&body, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_words(&body, cursor_u64(&body));
    if (fields & PERF_SAMPLE_RAW)
        cursor_take(&body, cursor_u32(&body));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&body, attr->branch_sample_type);
    if (fields & PERF_SAMPLE_REGS_USER && (sample->abi = cursor_u64(&body)))
        sample->registers = take_words(&body, __builtin_popcountll(attr->sample_regs_user));
    if (fields & PERF_SAMPLE_STACK_USER) {
        struct cursor room = cursor_slice(&body, cursor_u64(&body));
        uint64_t used = cursor_left(&room) ? cursor_u64(&body) : 0;
        sample->stack = cursor_over(room.at, MIN(used, cursor_left(&room)));
    }
    return !body.failed;
}

bool perf_sample_can_be_walked(const struct perf_event_attr *attr)
{
    uint64_t fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    uint64_t registers =
        1ULL << arch_perf_register(ARCH_REG_PC) | 1ULL << arch_perf_register(ARCH_REG_SP);
    return (attr->sample_type & fields) == fields &&
           (attr->sample_regs_user & registers) == registers;
}

void perf_stack_deinit(struct perf_stack *stack)
{
    vec_deinit(&stack->kernel_frames);
    vec_deinit(&stack->frames);
}

static void load_registers(struct walk *walk, struct cursor registers, uint64_t mask)
{
    walk_init(walk, 0, WALK_MAX_DEPTH);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++) {
        uint64_t bit = 1ULL << arch_perf_register(reg);
        struct cursor value = registers;
        skip_words(&value, mask & (bit - 1));
        walk->regs.values[reg] = cursor_u64(&value);
        if (!(mask & bit))
            walk->regs.known &= ~(1U << reg);
    }
}

static void add_user_frame(struct perf_stack *stack, uint64_t pc)
{
    bool is_caller = stack->frames.count;
    vec_push(&stack->frames, walk_frame_make(pc, 0, is_caller ? TRUST_FP : TRUST_CTX, is_caller));
}

/** Words that cannot be addresses say whose frames follow. */
static void split_chain(const struct perf_sample *sample, const struct perf_kernel *kernel,
                        struct perf_stack *stack)
{
    stack->kernel_frames.count = stack->frames.count = 0;
    uint64_t context = 0;
    for (struct cursor chain = sample->chain; cursor_left(&chain);) {
        uint64_t word = cursor_u64(&chain);
        if (word >= (uint64_t)PERF_CONTEXT_MAX)
            context = word;
        else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
            vec_push(&stack->kernel_frames, perf_kernel_address(kernel, word));
        else if (context == (uint64_t)PERF_CONTEXT_USER)
            add_user_frame(stack, word);
    }
    if (sample->cpu_mode == PERF_RECORD_MISC_KERNEL && !stack->kernel_frames.count)
        vec_push(&stack->kernel_frames, perf_kernel_address(kernel, sample->ip));
    if (sample->cpu_mode == PERF_RECORD_MISC_USER && !stack->frames.count)
        add_user_frame(stack, sample->ip);
}

static bool lacks_user_stack(const struct perf_sample *sample, const struct perf_event_attr *attr,
                             const struct perf_stack *stack)
{
    bool has_room = !attr->sample_max_stack || stack->kernel_frames.count < attr->sample_max_stack;
    bool was_asked_for =
        perf_sample_can_be_walked(attr) ||
        (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user && has_room);
    return !stack->frames.count && (was_asked_for || !sample->pid);
}

struct event_sample perf_sample_stack(const struct perf_sample *sample,
                                      const struct perf_event_attr *attr,
                                      const struct perf_kernel *kernel, struct perf_stack *stack)
{
    split_chain(sample, kernel, stack);
    struct event_sample out = {
        .end = WALK_SHORT_CHAIN,
        .kernel_frames = stack->kernel_frames.items,
        .kernel_count = stack->kernel_frames.count,
    };
    if (sample->cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        sample->cpu_mode == PERF_RECORD_MISC_GUEST_USER)
        out.kernel_label = "(guest)";

    if (perf_sample_can_be_walked(attr) && sample->abi) {
        load_registers(&stack->walk, sample->registers, attr->sample_regs_user);
        stack->frames.count = 0;
        if (sample->abi == PERF_SAMPLE_REGS_ABI_32) {
            add_user_frame(stack, walk_pc(&stack->walk));
            out.end = WALK_FOREIGN_ABI;
        } else {
            stack->copy = (struct stack_copy){ walk_sp(&stack->walk), cursor_left(&sample->stack),
                                               sample->stack.at };
            out.end = WALK_SUSPENDED;
            out.walk = &stack->walk;
            out.copies = &stack->copy;
            out.copy_count = 1;
        }
    } else if (lacks_user_stack(sample, attr, stack)) {
        out.end = WALK_KERNEL_ONLY;
    }
    out.frames = stack->frames.items;
    out.frame_count = stack->frames.count;
    return out;
}
