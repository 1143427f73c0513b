// The made-up process, and the walker's environment in it.
#include "world.h"

#include <stdio.h>
#include <string.h>

#include "walk/walker.h"

enum {
    NOP = 0x90,
    BODY_OFFSET = 48, // where the pc stands in a function that has been called
    CALL_SPACING = 8,
    USER_CODE_SEGMENT = 0x33,
    SIGNAL_CONTEXT_WORDS = 38,
};

struct world world;

static uint64_t *const sp = &world.regs[ARCH_REG_SP], *const pc = &world.regs[ARCH_REG_PC];

int world_reset(void **state)
{
    (void)state;
    memset(&world, 0, sizeof(world));
    memset(world.code, NOP, sizeof(world.code));
    *sp = WORLD_STACK_ADDR + sizeof(world.stack);
    *pc = world_function((struct walk_rule){ .kind = RULE_OUTERMOST }) + BODY_OFFSET;
    return 0;
}

uint64_t world_function(struct walk_rule rule)
{
    assert_true(world.function_count < WORLD_FUNCTIONS);
    world.rules[world.function_count] = rule;
    return WORLD_CODE_ADDR + world.function_count++ * WORLD_FUNCTION_SIZE;
}

uint64_t world_function_with_cfi(unsigned words)
{
    return world_function((struct walk_rule){
        .kind = RULE_OFFSET, .base = ARCH_REG_SP, .offset = (words + 1) * ARCH_WORD_SIZE });
}

uint64_t world_function_without_cfi(void)
{
    return world_function((struct walk_rule){ .kind = RULE_NO_CFI });
}

void world_write_code(uint64_t addr, const void *bytes, size_t size)
{
    assert_in_range(addr - WORLD_CODE_ADDR, 0, sizeof(world.code) - size);
    memcpy(&world.code[addr - WORLD_CODE_ADDR], bytes, size);
}

uint64_t *world_word(uint64_t addr)
{
    assert_in_range(addr - WORLD_STACK_ADDR, 0, sizeof(world.stack) - 1);
    return &world.stack[(addr - WORLD_STACK_ADDR) / ARCH_WORD_SIZE];
}

void world_push(uint64_t word)
{
    world_reserve(1);
    *world_word(*sp) = word;
}

void world_reserve(unsigned words)
{
    *sp -= words * ARCH_WORD_SIZE;
}

void world_push_frame_pointer(void)
{
    world_push(world.regs[ARCH_REG_FP]);
    world.regs[ARCH_REG_FP] = *sp;
}

static void note_caller(bool is_return)
{
    assert_true(world.depth < WORLD_MAX_FRAMES);
    world.callers[world.depth++] = walk_frame_make(*pc, *sp, TRUST_NONE, is_return);
}

void world_call(enum call_kind kind, uint64_t function)
{
    *pc += CALL_SPACING;
    if (kind == DIRECT) {
        WORLD_WRITE_CODE(*pc - 5, "\xe8");
        world_write_code(*pc - 4, &(int32_t){ function - *pc }, 4);
    } else {
        WORLD_WRITE_CODE(*pc - 2, "\xff\xd0");
    }
    note_caller(true);
    world_push(*pc);
    *pc = function + BODY_OFFSET;
}

void world_return(void)
{
    world.depth--;
    *pc = world.callers[world.depth].pc;
    *sp = world.callers[world.depth].sp;
}

void world_signal(uint64_t handler, uint64_t trampoline, unsigned gap_words)
{
    note_caller(false);
    uint64_t context = ALIGN_DOWN(*sp - (gap_words + SIGNAL_CONTEXT_WORDS) * ARCH_WORD_SIZE, 16);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        *world_word(context + arch_signal_register_offset(reg)) = world.regs[reg];
    *world_word(context + ARCH_SIGNAL_SEGMENT_OFFSET) = USER_CODE_SEGMENT;

    WORLD_WRITE_CODE(trampoline, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05");
    *sp = context;
    *pc = trampoline;
    note_caller(false);
    world_push(trampoline);
    *pc = handler + BODY_OFFSET;
}

struct walk_env {
    const struct view *view;
    struct outcome *outcome;
};

static bool env_is_partial(struct walk_env *env)
{
    return env->view->is_partial;
}

static bool env_read(struct walk_env *env, uint64_t addr, uint64_t *word)
{
    uint64_t start = MAX(env->view->stack_start, WORLD_STACK_ADDR);
    uint64_t end = env->view->stack_end ?: WORLD_STACK_ADDR + sizeof(world.stack);
    if (addr < start || addr > end - sizeof(*word))
        return false;
    memcpy(word, (const uint8_t *)world.stack + (addr - WORLD_STACK_ADDR), sizeof(*word));
    return true;
}

static bool env_read_code(struct walk_env *env, uint64_t addr, uint64_t *bytes)
{
    if (addr - WORLD_CODE_ADDR > sizeof(world.code) - sizeof(*bytes) ||
        env->view->lacks_code[world_function_index(addr)])
        return false;
    memcpy(bytes, &world.code[addr - WORLD_CODE_ADDR], sizeof(*bytes));
    return true;
}

static void env_find_rule(struct walk_env *env, uint64_t addr, struct walk_rule *rule)
{
    size_t index = world_function_index(addr);
    if (index >= world.function_count || env->view->lacks_mapping[index])
        *rule = (struct walk_rule){ .kind = RULE_NOT_CODE };
    else if (env->view->lacks_rule[index])
        *rule = (struct walk_rule){ .kind = RULE_UNKNOWN };
    else
        *rule = world.rules[index];
}

/** Here, the CFI behind a RULE_GENERAL says that the CFA is base + offset, and saves nothing. */
static enum walk_end env_apply_cfi(struct walk_env *env, uint64_t addr,
                                   const struct walk_regs *regs, struct walk_regs *caller)
{
    assert_false(env->view->is_partial);
    const struct walk_rule *rule = &world.rules[world_function_index(addr)];
    uint64_t cfa;
    if (!walk_read_register(&(struct walk){ .regs = *regs }, env, rule->base, &cfa))
        return WALK_BAD_CFI;
    cfa += rule->offset;

    *caller = *regs;
    caller->known &= ARCH_PRESERVED_MASK | WALK_SP_AND_PC;
    caller->values[ARCH_REG_SP] = cfa;
    return env_read(env, cfa - ARCH_WORD_SIZE, &caller->values[ARCH_REG_PC]) ? WALK_CONTINUE
                                                                             : WALK_UNREADABLE;
}

static bool env_emit(struct walk_env *env, uint32_t index, struct walk_frame frame)
{
    if (index >= (env->view->frame_capacity ?: WORLD_MAX_FRAMES))
        return false;
    env->outcome->frames[index] = frame;
    return true;
}

struct outcome world_begin_walk(uint32_t skip, uint32_t max_depth)
{
    struct outcome outcome = { .end = WALK_SUSPENDED };
    walk_init(&outcome.walk, skip, max_depth);
    memcpy(outcome.walk.regs.values, world.regs, sizeof(world.regs));
    return outcome;
}

void world_continue_walk(struct outcome *outcome, const struct view *view, uint32_t max_steps)
{
    struct walk_env env = { view, outcome };
    if (max_steps == WALK_UNLIMITED) {
        outcome->end = walk_run(&outcome->walk, &env);
        return;
    }

    enum walk_end end = WALK_CONTINUE;
    for (uint32_t i = 0; i < max_steps && end == WALK_CONTINUE; i++)
        end = walk_step(&outcome->walk, &env);
    outcome->end = end == WALK_CONTINUE ? WALK_SUSPENDED : end;
    if (outcome->end == WALK_SUSPENDED)
        walk_suspend(&outcome->walk, &env);
}

struct outcome world_walk(uint32_t skip, uint32_t max_depth)
{
    struct outcome outcome = world_begin_walk(skip, max_depth);
    world_continue_walk(&outcome, &(struct view){ 0 }, WALK_UNLIMITED);
    return outcome;
}

void assert_true_frames(const struct outcome *outcome, size_t count)
{
    assert_in_range(count, 1, MIN(outcome->walk.depth, world.depth + 1));
    assert_int_equal(outcome->frames[0].pc, *pc);
    for (size_t i = 1; i < count; i++) {
        const struct walk_frame *truth = &world.callers[world.depth - i];
        assert_int_equal(outcome->frames[i].pc, truth->pc);
        assert_int_equal(outcome->frames[i].sp, truth->sp);
        assert_int_equal(outcome->frames[i].is_return, truth->is_return);
    }
}

void assert_walk(const char *trusts, enum walk_end end)
{
    struct outcome outcome = world_walk(0, WALK_UNLIMITED);
    char text[WORLD_MAX_FRAMES * sizeof(" scan")] = "";
    for (size_t i = 0, size = 0; i < outcome.walk.depth; i++)
        size += sprintf(text + size, "%s%s", i ? " " : "", trust_name(outcome.frames[i].trust));
    assert_string_equal(text, trusts);
    assert_string_equal(walk_end_name(outcome.end), walk_end_name(end));
    assert_true_frames(&outcome, outcome.walk.depth);
    if (end == WALK_COMPLETE)
        assert_int_equal(outcome.walk.depth, world.depth + 1);
}
