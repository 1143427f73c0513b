// Each operation of a DWARF expression, and the ways in which one can fail.
#include "tiny_table.h"

#define assert_value(expected, ...)                                                                \
    do {                                                                                           \
        uint64_t result;                                                                           \
        assert_true(cfi_evaluate(BYTES(__VA_ARGS__), &tiny_frame, NULL, &result));                 \
        assert_int_equal(result, (uint64_t)(expected));                                            \
    } while (0)

#define assert_fails(...)                                                                          \
    assert_false(cfi_evaluate(BYTES(__VA_ARGS__), &tiny_frame, NULL, &(uint64_t){ 0 }))

#define SMALL(number) DW_OP_const1s, (uint8_t)(number)
#define MOST_NEGATIVE DW_OP_const8u, 0, 0, 0, 0, 0, 0, 0, 0x80

static void test_constants(void **state)
{
    (void)state;
    assert_value(0, DW_OP_lit0);
    assert_value(31, DW_OP_lit31);
    assert_value(0xfe, DW_OP_const1u, 0xfe);
    assert_value(-2, DW_OP_const1s, 0xfe);
    assert_value(0xff01, DW_OP_const2u, 0x01, 0xff);
    assert_value(-255, DW_OP_const2s, 0x01, 0xff);
    assert_value(0xffffff01, DW_OP_const4u, 0x01, 0xff, 0xff, 0xff);
    assert_value(-255, DW_OP_const4s, 0x01, 0xff, 0xff, 0xff);
    assert_value(0x0807060504030201, DW_OP_const8u, 1, 2, 3, 4, 5, 6, 7, 8);
    assert_value(INT64_MIN + 1, DW_OP_const8s, 1, 0, 0, 0, 0, 0, 0, 0x80);
    assert_value(0x3f80, DW_OP_constu, 0x80, 0x7f);
    assert_value(-128, DW_OP_consts, 0x80, 0x7f);
    assert_fails(DW_OP_const4u, 1, 2, 3);
}

static void test_registers_and_memory(void **state)
{
    (void)state;
    assert_value(TINY_REGISTER(X86_RAX) - 1, DW_OP_breg0, 0x7f);
    assert_value(TINY_REGISTER(X86_RIP) + 8, DW_OP_breg16, 8);
    assert_value(TINY_REGISTER(X86_R10) + 3, DW_OP_bregx, X86_R10, 3);
    assert_fails(DW_OP_breg17, 0);
    assert_fails(DW_OP_bregx, 0x80, 0x80, 0x80, 0x80, 0x10, 0);

    assert_value(TINY_WORD(9), DW_OP_lit9, DW_OP_deref);
    assert_value(0x4400000009, DW_OP_lit9, DW_OP_deref_size, 5);
    assert_fails(DW_OP_lit9, DW_OP_deref_size, 9);
    assert_fails(SMALL(-8), DW_OP_deref);
}

static void test_registers_that_are_saved_or_lost(void **state)
{
    (void)state;
    struct walk_regs regs = *tiny_frame.regs;
    regs.in_slot = 1 << X86_RBX;
    regs.known &= ~(1 << X86_RAX);
    const struct cfi_frame frame = { &regs, tiny_frame.read, NULL };
    uint64_t result;
    assert_false(cfi_evaluate(BYTES(DW_OP_breg0, 0), &frame, NULL, &result));
    assert_true(cfi_evaluate(BYTES(DW_OP_breg3, 0, DW_OP_plus), &frame, &(uint64_t){ 5 }, &result));
    assert_int_equal(result, TINY_WORD(TINY_REGISTER(X86_RBX)) + 5);
}

static void test_stack_operations(void **state)
{
    (void)state;
#define ONE_TWO_THREE DW_OP_lit1, DW_OP_lit2, DW_OP_lit3
    assert_value(6, ONE_TWO_THREE, DW_OP_dup, DW_OP_plus);
    assert_value(2, ONE_TWO_THREE, DW_OP_drop, DW_OP_nop);
    assert_value(2, ONE_TWO_THREE, DW_OP_over);
    assert_value(1, ONE_TWO_THREE, DW_OP_pick, 2);
    assert_value(1, ONE_TWO_THREE, DW_OP_swap, DW_OP_minus);
    assert_value(2, ONE_TWO_THREE, DW_OP_rot);
    assert_value(1, ONE_TWO_THREE, DW_OP_rot, DW_OP_drop);
    assert_value(3, ONE_TWO_THREE, DW_OP_rot, DW_OP_drop, DW_OP_drop);
    assert_fails(ONE_TWO_THREE, DW_OP_pick, 3);
    assert_fails(DW_OP_nop);
    assert_fails(DW_OP_lit1, DW_OP_swap);
    assert_fails(DW_OP_lit1, DW_OP_lit1, DW_OP_rot);
    assert_fails(DW_OP_lit1, DW_OP_plus);
}

static void test_arithmetic(void **state)
{
    (void)state;
    assert_value(5, SMALL(-5), DW_OP_abs);
    assert_value(5, SMALL(5), DW_OP_abs);
    assert_value(-5, SMALL(5), DW_OP_neg);
    assert_value(-6, SMALL(5), DW_OP_not);
    assert_value(8, SMALL(12), SMALL(10), DW_OP_and);
    assert_value(14, SMALL(12), SMALL(10), DW_OP_or);
    assert_value(6, SMALL(12), SMALL(10), DW_OP_xor);
    assert_value(133, SMALL(5), DW_OP_plus_uconst, 0x80, 0x01);
    assert_value(-2, SMALL(3), SMALL(5), DW_OP_minus);
    assert_value(-15, SMALL(-3), SMALL(5), DW_OP_mul);
    assert_value(-3, SMALL(-7), SMALL(2), DW_OP_div);
    assert_value(INT64_MIN, MOST_NEGATIVE, SMALL(-1), DW_OP_div);
    assert_value(2, SMALL(17), SMALL(5), DW_OP_mod);
    assert_fails(SMALL(1), SMALL(0), DW_OP_div);
    assert_fails(SMALL(1), SMALL(0), DW_OP_mod);
}

static void test_shifts_and_comparisons(void **state)
{
    (void)state;
    assert_value(24, SMALL(3), SMALL(3), DW_OP_shl);
    assert_value(2, MOST_NEGATIVE, SMALL(62), DW_OP_shr);
    assert_value(-2, MOST_NEGATIVE, SMALL(62), DW_OP_shra);
    assert_value(0, SMALL(-1), SMALL(64), DW_OP_shl);
    assert_value(0, SMALL(-1), SMALL(64), DW_OP_shr);
    assert_value(-1, MOST_NEGATIVE, SMALL(64), DW_OP_shra);

    for (int left = -1; left <= 1; left++) {
        assert_value(left == 0, SMALL(left), DW_OP_lit0, DW_OP_eq);
        assert_value(left != 0, SMALL(left), DW_OP_lit0, DW_OP_ne);
        assert_value(left < 0, SMALL(left), DW_OP_lit0, DW_OP_lt);
        assert_value(left <= 0, SMALL(left), DW_OP_lit0, DW_OP_le);
        assert_value(left > 0, SMALL(left), DW_OP_lit0, DW_OP_gt);
        assert_value(left >= 0, SMALL(left), DW_OP_lit0, DW_OP_ge);
    }
}

static void test_jumps(void **state)
{
    (void)state;
    assert_value(1, DW_OP_lit1, DW_OP_skip, 1, 0, DW_OP_lit2);
    assert_value(1, DW_OP_lit1, DW_OP_lit7, DW_OP_bra, 1, 0, DW_OP_lit2);
    assert_value(2, DW_OP_lit1, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit2);
    assert_value(0, DW_OP_lit9, DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, 0xfa, 0xff);
    assert_fails(DW_OP_lit1, DW_OP_skip, 1, 0);
    assert_fails(DW_OP_lit1, DW_OP_skip, 0xfb, 0xff);
    assert_fails(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff); // for ever
    assert_fails(DW_OP_lit1, DW_OP_skip, 0xfc, 0xff); // until the stack is full
}

static void test_operations_that_cfi_may_not_use(void **state)
{
    (void)state;
    assert_fails(DW_OP_lit1, DW_OP_lit1, DW_OP_call_frame_cfa);
    assert_fails(DW_OP_lit1, DW_OP_lit1, DW_OP_reg0);
    assert_fails(DW_OP_lit1, DW_OP_lit1, DW_OP_fbreg, 0);
}

static void test_garbage(void **state)
{
    (void)state;
    uint64_t seed = 1, successes = 0;
    for (int round = 0; round < 200000; round++) {
        uint8_t code[12];
        for (size_t i = 0; i < sizeof(code); i++)
            code[i] = random_below(&seed, random_below(&seed, 4) ? DW_OP_lit8 : 256);
        struct cursor program = cursor_over(code, random_below(&seed, sizeof(code) + 1));

        // A value that an expression does not reach changes nothing.
        uint64_t alone, above_other;
        if (!cfi_evaluate(program, &tiny_frame, NULL, &alone))
            continue;
        assert_true(cfi_evaluate(program, &tiny_frame, &seed, &above_other));
        assert_int_equal(alone, above_other);
        successes++;
    }
    assert_true(successes > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_constants),
        cmocka_unit_test(test_registers_and_memory),
        cmocka_unit_test(test_registers_that_are_saved_or_lost),
        cmocka_unit_test(test_stack_operations),
        cmocka_unit_test(test_arithmetic),
        cmocka_unit_test(test_shifts_and_comparisons),
        cmocka_unit_test(test_jumps),
        cmocka_unit_test(test_operations_that_cfi_may_not_use),
        cmocka_unit_test(test_garbage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
