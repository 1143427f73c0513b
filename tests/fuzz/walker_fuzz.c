// The walker. Parts: how to walk, the state to begin from, the rules, the code, and the stack.
#include <string.h>

#include "fuzz.h"
#include "walk/world.h"

enum { STACK_TOP = WORLD_STACK_ADDR + sizeof(world.stack) };

static size_t fill(void *to, size_t room, struct cursor from)
{
    size_t size = MIN(cursor_left(&from), room);
    memset(to, 0, room);
    if (size)
        memcpy(to, from.at, size);
    return size;
}

bool fuzz_one(struct cursor input)
{
    struct cursor plan = fuzz_part(&input);
    struct outcome outcome = { 0 };
    fill(&outcome.walk, sizeof(outcome.walk), fuzz_part(&input));
    outcome.walk.depth = 0;
    outcome.walk.rule.kind = RULE_UNKNOWN;
    outcome.walk.skip %= 16;

    world.function_count =
        fill(world.rules, sizeof(world.rules), fuzz_part(&input)) / sizeof(struct walk_rule);
    for (size_t i = 0; i < world.function_count; i++) { // These are of Cairn's own making.
        world.rules[i].base %= ARCH_REG_COUNT;
        world.rules[i].kind %= RULE_GO_CALLED_C + 1;
    }
    fill(world.code, sizeof(world.code), fuzz_part(&input));
    struct cursor stack = fuzz_part(&input);
    size_t size = MIN(MAX(cursor_left(&stack), ARCH_WORD_SIZE), sizeof(world.stack));
    fill((char *)world.stack + sizeof(world.stack) - size, size, stack);

    // As the kernel would, and then as the recorder.
    struct view view = { .stack_start = STACK_TOP - size, .is_partial = true };
    uint8_t steps = cursor_u8(&plan);
    view.lacks_rule[cursor_u8(&plan) % WORLD_FUNCTIONS] = true;
    view.lacks_code[cursor_u8(&plan) % WORLD_FUNCTIONS] = true;
    outcome.end = WALK_SUSPENDED;
    if (steps)
        world_continue_walk(&outcome, &view, steps);
    if (outcome.end == WALK_SUSPENDED)
        world_continue_walk(&outcome, &(struct view){ .stack_start = view.stack_start },
                            WALK_UNLIMITED);
    assert(outcome.end != WALK_CONTINUE && outcome.walk.depth <= WORLD_MAX_FRAMES);
    return outcome.walk.depth > 1;
}

static void add_world(void)
{
    struct walk walk = world_begin_walk(0, 100).walk;
    uint64_t sp = world.regs[ARCH_REG_SP];
    for (uint8_t steps = 0; steps < 8; steps += 4)
        FUZZ_SEED(cursor_over((uint8_t[]){ steps, 1, 2 }, 3), cursor_over(&walk, sizeof(walk)),
                  cursor_over(world.rules, world.function_count * sizeof(struct walk_rule)),
                  cursor_over(world.code, world.function_count * WORLD_FUNCTION_SIZE),
                  cursor_over(world_word(sp), STACK_TOP - sp));
}

void fuzz_make_seeds(void)
{
    for (enum rule_kind kind = RULE_UNCONFIRMED; kind <= RULE_GO_CALLED_C; kind++) {
        world_reset(NULL);
        world_call(DIRECT, world_function_with_cfi(2));
        world_reserve(2);
        if (kind == RULE_SIGNAL)
            world_signal(world_function_with_cfi(0),
                         world_function((struct walk_rule){ .kind = kind }), 4);
        uint64_t function = world_function((struct walk_rule){ 16, kind, .base = ARCH_REG_FP });
        WORLD_WRITE_CODE(function, "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x48\x83\xec\x18");
        world_call(THROUGH_POINTER, function);
        world_push_frame_pointer();
        world_reserve(3);
        world_call(DIRECT, world_function_with_cfi(1));
        world_push(0);
        add_world();
    }
}
