// Steps without CFI: by the instruction, by the frame pointer and by a scan.
#include "world.h"

static uint64_t *const pc = &world.regs[ARCH_REG_PC];

static void call_framed(enum call_kind kind)
{
    world_call(kind, world_function_without_cfi());
    world_push_frame_pointer();
    world_reserve(2);
}

static void call_frameless(enum call_kind kind, unsigned words)
{
    world_call(kind, world_function_without_cfi());
    world_reserve(words);
}

/** Leaves the return addresses of a chain of calls below the stack pointer. */
static void litter(enum call_kind kind, uint64_t first, uint64_t second)
{
    world_call(DIRECT, first);
    world_reserve(1);
    world_call(kind, second);
    world_return();
    world_return();
}

static void test_frame_pointers(void **state)
{
    (void)state;
    call_framed(DIRECT);
    call_framed(THROUGH_POINTER);
    call_framed(DIRECT);
    assert_walk("ctx fp fp fp", WALK_COMPLETE);
}

static void test_generated_code_may_be_entered_by_a_jump(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        world_call(THROUGH_POINTER, world_function((struct walk_rule){ .kind = RULE_GENERATED }));
        world_push_frame_pointer();
    }
    WORLD_WRITE_CODE(world.callers[1].pc - 2, "\xff\xe0");
    assert_walk("ctx fp fp", WALK_COMPLETE);
}

static void test_generated_code_that_a_runtime_has_described(void **state)
{
    (void)state;
    call_framed(DIRECT);
    world_call(DIRECT, world_function_with_cfi(1));
    world_reserve(1);
    world_call(THROUGH_POINTER, world_function((struct walk_rule){ .kind = RULE_GENERATED }));
    world_reserve(3);

    struct outcome outcome = world_begin_walk(0, WALK_UNLIMITED);
    outcome.walk.hints.generated_frame_words = 3;
    world_continue_walk(&outcome, &(struct view){ .is_partial = true }, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_COMPLETE);
    assert_true_frames(&outcome, 4);
}

static void test_frameless_leaf_does_not_hide_its_caller(void **state)
{
    for (enum call_kind kind = DIRECT; kind <= THROUGH_POINTER; kind++) {
        world_reset(state);
        call_framed(DIRECT);
        call_frameless(kind, 0);
        assert_walk("ctx scan fp", WALK_COMPLETE);
    }
}

static void test_frame_pointer_pushed_but_not_yet_set(void **state)
{
    (void)state;
    call_framed(DIRECT);
    uint64_t function = world_function_without_cfi();
    world_call(DIRECT, function);
    world_push(world.regs[ARCH_REG_FP]);
    *pc = function + 1;
    assert_walk("ctx scan fp", WALK_COMPLETE);
}

static void test_frame_pointer_beats_a_stale_address_on_top(void **state)
{
    (void)state;
    uint64_t helper = world_function_without_cfi();
    call_framed(DIRECT);
    world_call(DIRECT, helper);
    world_return();
    world_reserve(1);
    assert_walk("ctx fp", WALK_COMPLETE);
}

static void test_wild_frame_pointers(void **state)
{
    (void)state;
    call_frameless(DIRECT, 5);
    uint64_t sp = world.regs[ARCH_REG_SP];
    const uint64_t values[] = { 0, sp - 16, sp, sp + 1, sp + 4096, UINT64_MAX - 7 };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        world.regs[ARCH_REG_FP] = values[i];
        assert_walk("ctx scan", WALK_COMPLETE);
    }
}

static void test_scan_rejects_what_is_no_return_address(void **state)
{
    (void)state;
    uint64_t data = world_function((struct walk_rule){ .kind = RULE_NOT_CODE }) + 16;
    WORLD_WRITE_CODE(data - 2, "\xff\xd0");
    uint64_t after_call_to_nowhere = world_function_without_cfi() + 16;
    WORLD_WRITE_CODE(after_call_to_nowhere - 5, "\xe8\x00\x00\x00\x70");
    uint64_t trampoline = world_function((struct walk_rule){ .kind = RULE_SIGNAL }) + 1;

    call_frameless(THROUGH_POINTER, 40);
    world_push(data);
    world_push(after_call_to_nowhere);
    world_push(world_function_without_cfi() + 16);
    world_push(world.regs[ARCH_REG_SP]);
    world_push(trampoline);
    assert_walk("ctx scan", WALK_COMPLETE);

    *world_word(world.callers[0].sp - ARCH_WORD_SIZE) = 0;
    assert_walk("ctx", WALK_NO_CALLER);
}

static void test_scan_prefers_the_call_to_this_function(void **state)
{
    for (enum call_kind kind = DIRECT; kind <= THROUGH_POINTER; kind++) {
        world_reset(state);
        litter(kind, world_function_with_cfi(1), world_function_with_cfi(0));
        call_frameless(DIRECT, 9);
        assert_walk("ctx scan", WALK_COMPLETE);
    }

    world_reset(state);
    uint64_t second = world_function_without_cfi();
    litter(DIRECT, world_function_without_cfi(), second);
    call_frameless(DIRECT, 9);
    assert_walk("ctx scan", WALK_COMPLETE);
}

static void test_scan_rejects_a_frame_that_is_partly_overwritten(void **state)
{
    (void)state;
    world_call(DIRECT, world_function_with_cfi(1));
    world_reserve(1);
    litter(THROUGH_POINTER, world_function_with_cfi(1), world_function_with_cfi(0));
    world_return();
    call_frameless(THROUGH_POINTER, 1);
    world_push(0xbad);
    world_reserve(7);
    assert_walk("ctx scan", WALK_COMPLETE);
}

static void test_scan_does_not_skip_the_library_that_called_back(void **state)
{
    (void)state;
    call_frameless(DIRECT, 1);
    world_call(THROUGH_POINTER, world_function_with_cfi(1));
    world_reserve(1);
    call_frameless(THROUGH_POINTER, 2);
    assert_walk("ctx scan cfi scan", WALK_COMPLETE);
}

static void test_scan_is_bounded(void **state)
{
    (void)state;
    call_frameless(DIRECT, 2047);
    assert_walk("ctx scan", WALK_COMPLETE);
    world_reserve(1);
    assert_walk("ctx", WALK_NO_CALLER);
}

static void test_scan_limit_discards_one_frame(void **state)
{
    (void)state;
    for (int i = 0; i < WALK_MAX_SCANNED; i++)
        call_frameless(DIRECT, 1);
    struct outcome outcome = world_walk(0, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_COMPLETE);
    assert_int_equal(outcome.walk.scanned, WALK_MAX_SCANNED);

    for (int i = 0; i < 3; i++) {
        call_frameless(DIRECT, 1);
        outcome = world_walk(0, WALK_UNLIMITED);
        assert_int_equal(outcome.end, WALK_SCAN_LIMIT);
        assert_int_equal(outcome.walk.scanned, WALK_MAX_SCANNED + 1);
        assert_int_equal(outcome.walk.depth, WALK_MAX_SCANNED + 1);
        assert_true_frames(&outcome, outcome.walk.depth);
    }
}

static void test_convention_keeps_the_preserved_registers(void **state)
{
    (void)state;
    world.regs[X86_RBX] = world.regs[ARCH_REG_SP];
    world_call(DIRECT, world_function((struct walk_rule){ .kind = RULE_OFFSET, .base = X86_RBX }));
    call_frameless(DIRECT, 2);
    WORLD_WRITE_CODE(*pc - 6, "\xff\x35....\xff\x25....");
    assert_walk("ctx fp cfi", WALK_COMPLETE);
}

static void test_unreadable_instruction_suspends_a_partial_walk(void **state)
{
    (void)state;
    call_framed(DIRECT);
    call_frameless(DIRECT, 2);
    WORLD_WRITE_CODE(*pc, "\x48\x83\xc4\x10\xc3");
    assert_walk("ctx fp fp", WALK_COMPLETE);

    struct view view = { .is_partial = true };
    view.lacks_code[world_function_index(*pc)] = true;
    struct outcome outcome = world_begin_walk(0, WALK_UNLIMITED);
    world_continue_walk(&outcome, &view, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_SUSPENDED);
    assert_int_equal(outcome.walk.depth, 0);
}

static void test_call_through_a_bad_pointer(void **state)
{
    (void)state;
    call_framed(DIRECT);
    world_call(THROUGH_POINTER, 0);
    assert_walk("ctx fp fp", WALK_COMPLETE);
}

static void test_signal_trampoline_without_cfi(void **state)
{
    (void)state;
    call_framed(DIRECT);
    uint64_t trampoline = world_function_without_cfi() + 16;
    world_signal(world_function_without_cfi(), trampoline, 16);
    world_push_frame_pointer();
    assert_walk("ctx fp fp fp", WALK_COMPLETE);

    world_return();
    *pc = trampoline + 9; // where it is while the kernel works
    assert_walk("ctx fp fp", WALK_COMPLETE);
}

static void test_both_sides_of_clone(void **state)
{
    (void)state;
    call_frameless(DIRECT, 0);
    WORLD_WRITE_CODE(*pc, "\x48\x85\xc0\x7c\x13\x74\x01\xc3");
    world.regs[ARCH_REG_RESULT] = 4711;
    assert_walk("ctx fp", WALK_COMPLETE);

    world.regs[ARCH_REG_RESULT] = 0;
    world.depth = 0;
    assert_walk("ctx", WALK_COMPLETE);
}

static void test_thread_of_musl(void **state)
{
    (void)state;
    *pc = world_function_without_cfi() + 16;
    world_call(THROUGH_POINTER, world_function_with_cfi(0));
    assert_walk("ctx cfi", WALK_NO_CALLER);
    WORLD_WRITE_CODE(world.callers[0].pc - 6, "\x31\xed\x5f\x41\xff\xd1");
    assert_walk("ctx cfi", WALK_COMPLETE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_frame_pointers, world_reset),
        cmocka_unit_test_setup(test_generated_code_may_be_entered_by_a_jump, world_reset),
        cmocka_unit_test_setup(test_generated_code_that_a_runtime_has_described, world_reset),
        cmocka_unit_test(test_frameless_leaf_does_not_hide_its_caller),
        cmocka_unit_test_setup(test_frame_pointer_pushed_but_not_yet_set, world_reset),
        cmocka_unit_test_setup(test_frame_pointer_beats_a_stale_address_on_top, world_reset),
        cmocka_unit_test_setup(test_wild_frame_pointers, world_reset),
        cmocka_unit_test_setup(test_scan_rejects_what_is_no_return_address, world_reset),
        cmocka_unit_test(test_scan_prefers_the_call_to_this_function),
        cmocka_unit_test_setup(test_scan_rejects_a_frame_that_is_partly_overwritten, world_reset),
        cmocka_unit_test_setup(test_scan_does_not_skip_the_library_that_called_back, world_reset),
        cmocka_unit_test_setup(test_scan_is_bounded, world_reset),
        cmocka_unit_test_setup(test_scan_limit_discards_one_frame, world_reset),
        cmocka_unit_test_setup(test_convention_keeps_the_preserved_registers, world_reset),
        cmocka_unit_test_setup(test_unreadable_instruction_suspends_a_partial_walk, world_reset),
        cmocka_unit_test_setup(test_call_through_a_bad_pointer, world_reset),
        cmocka_unit_test_setup(test_signal_trampoline_without_cfi, world_reset),
        cmocka_unit_test_setup(test_both_sides_of_clone, world_reset),
        cmocka_unit_test_setup(test_thread_of_musl, world_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
