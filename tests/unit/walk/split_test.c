// A walk that is suspended anywhere, and resumed in another environment, equals the unsplit walk.
#include <string.h>

#include "world.h"

enum { SEEDS = 1500, MAX_CALLS = 40 };

enum frame_style {
    STYLE_PLAIN,
    STYLE_BY_REGISTER,
    STYLE_BY_EXPRESSION,
    STYLE_INDIRECT,
    STYLE_REALIGNED,
    STYLE_SIGNAL,
    CFI_STYLE_COUNT,
    STYLE_FRAME_POINTER = CFI_STYLE_COUNT,
    STYLE_GENERATED,
    STYLE_FRAMELESS,
    STYLE_COUNT
};

static uint64_t seed;
static uint64_t *const sp = &world.regs[ARCH_REG_SP];

static unsigned below(unsigned bound)
{
    return random_below(&seed, bound);
}

static void save_register(struct walk_rule *rule, unsigned index, uint64_t slots_end)
{
    unsigned reg = arch_preserved_register(index);
    world_push(world.regs[reg]);
    rule->saved_mask |= 1 << reg;
    rule->slots[index] = (slots_end - *sp) / ARCH_WORD_SIZE;
    world.regs[reg] = random_next(&seed);
}

static void save_some_registers(struct walk_rule *rule, uint64_t slots_end)
{
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        if (!(rule->saved_mask >> arch_preserved_register(i) & 1) && below(2))
            save_register(rule, i, slots_end);
}

/** Saves a preserved register, and makes it the rule's base. */
static void set_up_base(struct walk_rule *rule, uint64_t slots_end)
{
    unsigned index = below(ARCH_PRESERVED_COUNT);
    save_register(rule, index, slots_end);
    rule->base = arch_preserved_register(index);
    world.regs[rule->base] = *sp;
}

/** Plays the prologue of a function that has just been entered, and returns its rule. */
static struct walk_rule build_frame(enum frame_style style)
{
    uint64_t cfa = *sp + ARCH_WORD_SIZE;
    struct walk_rule rule = { .kind = RULE_OFFSET, .base = ARCH_REG_SP };
    uint64_t anchor = cfa; // what base + offset comes to
    if (style == STYLE_REALIGNED) {
        *sp = ALIGN_DOWN(*sp, 64);
        uint64_t slots_end = *sp;
        set_up_base(&rule, slots_end);
        save_some_registers(&rule, slots_end);
        world_push(cfa);
        anchor = *sp;
        rule.kind = RULE_REALIGNED;
    } else if (style == STYLE_INDIRECT) {
        save_some_registers(&rule, cfa);
        world_push(cfa - 24);
        anchor = *sp;
        rule.kind = RULE_INDIRECT;
        rule.addend = 24;
    } else if (style == STYLE_BY_EXPRESSION) {
        rule.kind = RULE_GENERAL;
    } else if (style >= CFI_STYLE_COUNT) {
        rule.kind = style == STYLE_GENERATED ? RULE_GENERATED : RULE_NO_CFI;
        if (style != STYLE_FRAMELESS)
            world_push_frame_pointer();
    } else {
        if (style == STYLE_BY_REGISTER)
            set_up_base(&rule, cfa);
        save_some_registers(&rule, cfa);
    }
    world_reserve(below(24));
    *sp = ALIGN_DOWN(*sp, ARCH_CALL_ALIGNMENT);
    rule.offset = anchor - world.regs[rule.base];
    return rule;
}

static void enter_function(enum frame_style style)
{
    uint64_t function = world_function_without_cfi();
    if (style == STYLE_SIGNAL)
        world_signal(function, world_function((struct walk_rule){ .kind = RULE_SIGNAL }) + 1,
                     16 + below(100));
    else
        world_call(below(3) ? DIRECT : THROUGH_POINTER, function);
    world.rules[world_function_index(function)] = build_frame(style);
}

/** Calls into functions of the first @p style_count styles, over the litter of earlier calls. */
static void build_stack(unsigned style_count)
{
    world_reset(NULL);
    bool is_mostly_frameless = style_count == STYLE_COUNT && !below(8);
    for (unsigned calls = 1 + below(MAX_CALLS); calls > 0; calls--) {
        if (!below(6)) {
            uint64_t regs[ARCH_REG_COUNT];
            memcpy(regs, world.regs, sizeof(regs));
            enter_function(STYLE_PLAIN);
            enter_function(STYLE_PLAIN);
            world_return();
            world_return();
            regs[ARCH_REG_PC] = world.regs[ARCH_REG_PC];
            memcpy(world.regs, regs, sizeof(regs));
        }
        enter_function(is_mostly_frameless && below(8) ? STYLE_FRAMELESS : below(style_count));
    }
}

/** Every rule, instruction and word is arbitrary, but many lead somewhere. */
static void build_garbage(void)
{
    world_reset(NULL);
    while (world.function_count < WORLD_FUNCTIONS) {
        struct walk_rule rule = {
            .kind = RULE_NOT_CODE + below(RULE_GENERAL),
            .base = below(2) ? ARCH_REG_SP : below(ARCH_REG_COUNT + 2),
            .offset = below(8) ? (int32_t)below(40) * 8 - 64 : (int32_t)random_next(&seed),
            .saved_mask = random_next(&seed) & ARCH_PRESERVED_MASK,
            .addend = (int16_t)below(32),
        };
        for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
            rule.slots[i] = below(12);
        world_function(rule);
    }
    static const uint8_t opcodes[] = { 0xff, 0xff, 0xd0, 0xe8, 0x00, 0xc3, 0x55, 0x25, 0x68, 0xe9 };
    for (size_t i = 0; i < sizeof(world.code); i++)
        world.code[i] = opcodes[below(sizeof(opcodes))];
    for (size_t i = 0; i < WORLD_STACK_WORDS; i++) {
        const uint64_t words[] = { WORLD_CODE_ADDR + below(sizeof(world.code)),
                                   WORLD_STACK_ADDR + (i + below(64) - 16) * ARCH_WORD_SIZE,
                                   below(2) ? random_next(&seed) : below(2) * 0x33 };
        world.stack[i] = words[below(ARRAY_SIZE(words))];
    }
    memcpy(world.regs, world.stack, sizeof(world.regs));
    *sp = WORLD_STACK_ADDR + below(sizeof(world.stack) / 4) * 4;
    world.regs[ARCH_REG_PC] = WORLD_CODE_ADDR + below(sizeof(world.code));
}

/** Finishes @p outcome, if need be, on no more of the stack than an engine would copy. */
static void finish_and_compare(struct outcome *outcome, const struct outcome *whole,
                               bool sees_all_stack)
{
    if (outcome->end == WALK_SUSPENDED) {
        uint64_t start = sees_all_stack ? 0 : walk_sp(&outcome->walk) - ARCH_RED_ZONE_SIZE;
        world_continue_walk(outcome, &(struct view){ .stack_start = start }, WALK_UNLIMITED);
    }
    assert_int_equal(outcome->end, whole->end);
    assert_int_equal(outcome->walk.depth, whole->walk.depth);
    assert_int_equal(outcome->walk.scanned, whole->walk.scanned);
    assert_memory_equal(outcome->frames, whole->frames, sizeof(whole->frames));
}

/** Splits the world's walk in every way, and returns the unsplit one. */
static struct outcome check_splits(bool sees_all_stack)
{
    uint32_t skip = below(3) ? 0 : below(8), max_depth = below(3) ? WALK_UNLIMITED : below(30);
    struct outcome whole = world_walk(skip, max_depth);

    for (uint32_t steps = 0; steps <= skip + whole.walk.depth; steps++) {
        struct outcome split = world_begin_walk(skip, max_depth);
        world_continue_walk(&split, &(struct view){ 0 }, steps);
        finish_and_compare(&split, &whole, sees_all_stack);
    }

    for (unsigned rarity = 4; rarity <= 256; rarity *= 4) {
        struct view kernel = { .is_partial = true };
        for (size_t i = 0; i < WORLD_FUNCTIONS; i++) {
            kernel.lacks_rule[i] = !below(rarity);
            kernel.lacks_code[i] = !below(rarity);
        }
        struct outcome split = world_begin_walk(skip, max_depth);
        world_continue_walk(&split, &kernel, WALK_UNLIMITED);
        finish_and_compare(&split, &whole, sees_all_stack);
    }
    return whole;
}

static void test_stacks_with_cfi(void **state)
{
    (void)state;
    for (unsigned i = 0; i < SEEDS; i++) {
        seed = i;
        build_stack(CFI_STYLE_COUNT);
        struct outcome whole = world_walk(0, WALK_UNLIMITED);
        assert_int_equal(whole.end, WALK_COMPLETE);
        assert_true_frames(&whole, world.depth + 1);
        check_splits(false);
    }
}

static void test_stacks_with_guesses(void **state)
{
    (void)state;
    bool has_trust[TRUST_COUNT] = { false }, has_end[WALK_END_COUNT] = { false };
    for (unsigned i = 0; i < SEEDS; i++) {
        seed = i;
        build_stack(STYLE_COUNT);
        struct outcome whole = check_splits(false);
        has_end[whole.end] = true;
        for (size_t frame = 0; frame < whole.walk.depth; frame++)
            has_trust[whole.frames[frame].trust] = true;
    }
    assert_true(has_trust[TRUST_FP] && has_trust[TRUST_SCAN] && !has_trust[TRUST_NONE]);
    assert_true(has_end[WALK_COMPLETE] && has_end[WALK_DEPTH_LIMIT] && has_end[WALK_SCAN_LIMIT]);
}

static void test_garbage(void **state)
{
    (void)state;
    for (unsigned i = 0; i < SEEDS; i++) {
        seed = i;
        build_garbage();
        check_splits(true);

        struct outcome outcome = world_walk(0, WALK_UNLIMITED);
        assert_in_range(outcome.end, WALK_COMPLETE, WALK_END_COUNT - 1);
        unsigned counts[TRUST_COUNT] = { 0 };
        for (size_t frame = 0; frame < outcome.walk.depth; frame++)
            counts[outcome.frames[frame].trust]++;
        assert_int_equal(counts[TRUST_CTX], 1);
        assert_int_equal(counts[TRUST_NONE], 0);
        assert_in_range(counts[TRUST_SCAN], 0, WALK_MAX_SCANNED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stacks_with_cfi),
        cmocka_unit_test(test_stacks_with_guesses),
        cmocka_unit_test(test_garbage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
