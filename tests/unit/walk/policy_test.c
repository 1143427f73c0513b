// Steps by CFI, the limits of a walk, and how it ends.
#include "world.h"

static void call_functions(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        world_call(DIRECT, world_function_with_cfi(3));
        world_reserve(3);
    }
}

/** Starts afresh in a coroutine's first function, which has @p planted as its return address. */
static void start_coroutine(uint64_t planted)
{
    world_push(planted);
    world.regs[ARCH_REG_PC] = world_function_with_cfi(1);
    world_reserve(1);
}

static uint64_t function_after_padding(void)
{
    world_function_without_cfi();
    return world_function_with_cfi(0);
}

static void test_skipped_frames_do_not_count(void **state)
{
    (void)state;
    call_functions(5);
    struct outcome whole = world_walk(0, WALK_UNLIMITED);
    for (uint32_t skip = 0; skip <= 8; skip++) {
        uint32_t rest = 6 - MIN(skip, 6);
        struct outcome outcome = world_walk(skip, rest);
        assert_int_equal(outcome.end, WALK_COMPLETE);
        assert_int_equal(outcome.walk.depth, rest);
        assert_memory_equal(outcome.frames, whole.frames + skip, rest * sizeof(whole.frames[0]));
    }
}

static void test_only_a_lost_frame_truncates(void **state)
{
    (void)state;
    call_functions(5);
    for (uint32_t max_depth = 0; max_depth <= 7; max_depth++) {
        struct outcome outcome = world_walk(0, max_depth);
        assert_int_equal(outcome.walk.depth, MIN(max_depth, 6));
        assert_int_equal(outcome.end, max_depth < 6 ? WALK_DEPTH_LIMIT : WALK_COMPLETE);
        assert_int_equal(walk_end_status(outcome.end),
                         max_depth < 6 ? STACK_TRUNCATED : STACK_COMPLETE);
    }
}

static void test_full_sink_truncates(void **state)
{
    (void)state;
    call_functions(5);
    struct outcome outcome = world_begin_walk(0, WALK_UNLIMITED);
    world_continue_walk(&outcome, &(struct view){ .frame_capacity = 4 }, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_BUFFER_FULL);
    assert_int_equal(outcome.walk.depth, 4);
    assert_true_frames(&outcome, 4);
}

static void test_unreadable_stack_keeps_the_frames_so_far(void **state)
{
    (void)state;
    call_functions(5);
    struct outcome outcome = world_begin_walk(0, WALK_UNLIMITED);
    world_continue_walk(&outcome, &(struct view){ .stack_end = world.callers[3].sp },
                        WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_UNREADABLE);
    assert_int_equal(outcome.walk.depth, 3);
    assert_true_frames(&outcome, 3);

    world.regs[ARCH_REG_SP] = UINT64_MAX - 3;
    assert_walk("ctx", WALK_UNREADABLE);
}

static void test_return_address_past_the_functions_end(void **state)
{
    (void)state;
    uint64_t caller = world_function_with_cfi(1), next = world_function_with_cfi(7);
    world_call(DIRECT, caller);
    world_reserve(1);
    world.regs[ARCH_REG_PC] = next - 8;
    world_call(DIRECT, world_function_with_cfi(0));
    assert_int_equal(world.callers[1].pc, next);
    assert_walk("ctx cfi cfi", WALK_COMPLETE);
}

static void test_signal_at_a_functions_first_instruction(void **state)
{
    (void)state;
    world_function_with_cfi(7);
    uint64_t interrupted = world_function_with_cfi(0);
    world_call(DIRECT, interrupted);
    world.regs[ARCH_REG_PC] = interrupted;
    uint64_t trampoline = world_function((struct walk_rule){ .kind = RULE_SIGNAL }) + 1;
    world_signal(world_function_with_cfi(0), trampoline, 16);
    assert_walk("ctx cfi cfi cfi", WALK_COMPLETE);
}

static void test_register_that_a_call_has_lost(void **state)
{
    (void)state;
    world_call(DIRECT, world_function((struct walk_rule){ .kind = RULE_OFFSET, .base = X86_R10 }));
    world.regs[X86_R10] = world.callers[0].sp;
    assert_walk("ctx cfi", WALK_COMPLETE);

    world_call(DIRECT, world_function_with_cfi(0));
    assert_walk("ctx cfi scan", WALK_COMPLETE);
    *world_word(world.callers[1].sp) = 1;
    assert_walk("ctx cfi", WALK_BAD_CFI);
}

static void test_cycles_end(void **state)
{
    (void)state;
    struct walk_rule rule = {
        .kind = RULE_OFFSET, .base = X86_RBP, .offset = 16, .saved_mask = 1 << X86_RBP
    };
    rule.slots[1] = 2;
    for (int i = 0; i < 3; i++) {
        world_call(DIRECT, world_function(rule));
        world_push_frame_pointer();
    }
    uint64_t inner = world.regs[ARCH_REG_FP], middle = *world_word(inner);

    *world_word(middle) = inner;
    struct outcome outcome = world_walk(0, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_NO_PROGRESS);
    assert_in_range(outcome.walk.depth, 3, 2 * WALK_MAX_SWITCHES + 3);

    *world_word(inner) = inner;
    assert_walk("ctx cfi", WALK_NO_PROGRESS);
}

static void test_null_return_address_ends_a_coroutine(void **state)
{
    (void)state;
    start_coroutine(0);
    assert_walk("ctx", WALK_COMPLETE);
    call_functions(1);
    assert_walk("ctx cfi", WALK_COMPLETE);
}

static void test_planted_function_ends_a_coroutine(void **state)
{
    (void)state;
    uint64_t planted = function_after_padding();
    world.callers[world.depth++] = walk_frame_make(planted, world.regs[ARCH_REG_SP], 0, false);
    start_coroutine(planted);
    call_functions(1);
    assert_walk("ctx cfi cfi", WALK_COMPLETE);

    // Between calls, wrong CFI is the likelier cause, unless the function is known for this use.
    world_return();
    assert_walk("ctx", WALK_BAD_RETURN);
    WORLD_WRITE_CODE(planted, "\x48\x89\xdc\x48\x8b\x3c\x24");
    assert_walk("ctx cfi", WALK_COMPLETE);
}

static void test_cfi_that_misses_a_push_does_not_end_the_stack(void **state)
{
    for (int i = 0; i < 3; i++) {
        world_reset(state);
        const uint64_t pushed[] = { 0, function_after_padding(), 0xbad };
        call_functions(1);
        world_call(DIRECT, world_function_with_cfi(0));
        world_push(pushed[i]);
        assert_walk("ctx scan cfi", WALK_COMPLETE);

        world_call(DIRECT, world_function_with_cfi(0));
        assert_walk("ctx cfi scan cfi", WALK_COMPLETE);

        world_return();
        world_push(pushed[i]); // This one leaves the CFA aligned.
        assert_walk("ctx scan cfi", WALK_COMPLETE);
    }
}

static void test_null_return_address_after_a_scan_is_no_end(void **state)
{
    (void)state;
    start_coroutine(0);
    world_call(DIRECT, world_function_without_cfi());
    world_reserve(2);
    assert_walk("ctx scan", WALK_BAD_RETURN);
}

static void test_partial_environment_leaves_unknown_code_to_another(void **state)
{
    (void)state;
    call_functions(3);
    struct view view = { .is_partial = true };
    view.lacks_mapping[world_function_index(world.callers[1].pc)] = true;
    struct outcome outcome = world_begin_walk(0, WALK_UNLIMITED);
    world_continue_walk(&outcome, &view, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_SUSPENDED);
    assert_int_equal(outcome.walk.depth, 1);

    world_continue_walk(&outcome, &(struct view){ 0 }, WALK_UNLIMITED);
    assert_int_equal(outcome.end, WALK_COMPLETE);
    assert_true_frames(&outcome, 4);
}

static void test_every_end_has_words(void **state)
{
    (void)state;
    for (enum walk_end end = WALK_DEPTH_LIMIT; end <= WALK_END_COUNT; end++) {
        assert_in_range(walk_end_status(end), STACK_TRUNCATED, STACK_BROKEN);
        assert_true(*walk_end_name(end) && *walk_end_reason(end) && *walk_end_remedy(end));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_skipped_frames_do_not_count, world_reset),
        cmocka_unit_test_setup(test_only_a_lost_frame_truncates, world_reset),
        cmocka_unit_test_setup(test_full_sink_truncates, world_reset),
        cmocka_unit_test_setup(test_unreadable_stack_keeps_the_frames_so_far, world_reset),
        cmocka_unit_test_setup(test_return_address_past_the_functions_end, world_reset),
        cmocka_unit_test_setup(test_signal_at_a_functions_first_instruction, world_reset),
        cmocka_unit_test_setup(test_register_that_a_call_has_lost, world_reset),
        cmocka_unit_test_setup(test_cycles_end, world_reset),
        cmocka_unit_test_setup(test_null_return_address_ends_a_coroutine, world_reset),
        cmocka_unit_test_setup(test_planted_function_ends_a_coroutine, world_reset),
        cmocka_unit_test(test_cfi_that_misses_a_push_does_not_end_the_stack),
        cmocka_unit_test_setup(test_null_return_address_after_a_scan_is_no_end, world_reset),
        cmocka_unit_test_setup(test_partial_environment_leaves_unknown_code_to_another,
                               world_reset),
        cmocka_unit_test(test_every_end_has_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
