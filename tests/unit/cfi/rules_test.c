// Each call-frame instruction, and the compact rules that rows turn into.
#include "tiny_table.h"

enum { START = 0x1000, SIZE = 0x20000 };

#define RSP TINY_REGISTER(X86_RSP)
#define CFA (RSP + 8)
#define MINUS(number) (0x80 - (number)) // in one byte of signed LEB128

static struct tiny_table tiny;
static struct cfi_reader reader;

static void load_as(struct tiny_format format, struct cursor program)
{
    tiny_table_init(&tiny, format);
    tiny_table_add(&tiny, START, SIZE, program);
    reader = (struct cfi_reader){ 0 };
}

#define LOAD(...) load_as((struct tiny_format){ 0 }, BYTES(__VA_ARGS__))

static struct walk_rule rule_at(uint64_t offset)
{
    struct walk_rule rule;
    assert_true(cfi_find_rule(&reader, &tiny.table, START + offset, &rule) > START + offset);
    return rule;
}

#define assert_rule(offset, ...)                                                                   \
    do {                                                                                           \
        struct walk_rule found = rule_at(offset), expected = { __VA_ARGS__ };                      \
        assert_memory_equal(&found, &expected, sizeof(found));                                     \
    } while (0)

static enum walk_end apply(const struct cfi_frame *frame, struct walk_regs *caller)
{
    assert_true(cfi_reader_seek(&reader, &tiny.table, START));
    return cfi_apply_row(&reader, frame, caller);
}

#define LOST UINT64_MAX

/** The caller's value of a register by the first row, or LOST. */
static uint64_t value_in(const struct cfi_frame *frame, unsigned reg)
{
    struct walk_regs caller;
    assert_int_equal(apply(frame, &caller), WALK_CONTINUE);
    uint64_t value;
    return cfi_frame_register(&(struct cfi_frame){ &caller, frame->read, NULL }, reg, &value)
               ? value
               : LOST;
}

#define assert_recovers(reg, expected, ...)                                                        \
    do {                                                                                           \
        LOAD(__VA_ARGS__);                                                                         \
        assert_int_equal(value_in(&tiny_frame, reg), expected);                                    \
    } while (0)

static void test_instructions_for_the_cfa(void **state)
{
    (void)state;
    const uint64_t rbp = TINY_REGISTER(X86_RBP);
    assert_recovers(X86_RSP, CFA, DW_CFA_nop, DW_CFA_GNU_args_size, 16);
    assert_recovers(X86_RSP, rbp + 16, DW_CFA_def_cfa, X86_RBP, 16);
    assert_recovers(X86_RSP, rbp + 24, DW_CFA_def_cfa_sf, X86_RBP, MINUS(3));
    assert_recovers(X86_RSP, rbp + 8, DW_CFA_def_cfa_register, X86_RBP);
    assert_recovers(X86_RSP, RSP + 40, DW_CFA_def_cfa_offset, 40);
    assert_recovers(X86_RSP, RSP + 32, DW_CFA_def_cfa_offset_sf, MINUS(4));
    assert_recovers(X86_RSP, 30, DW_CFA_def_cfa_expression, 1, DW_OP_lit30);
    assert_recovers(X86_RIP, TINY_WORD(RSP + 32), DW_CFA_def_cfa_offset, 40);
}

static void test_instructions_for_registers(void **state)
{
    (void)state;
    const uint64_t rbx = TINY_REGISTER(X86_RBX);
    assert_recovers(X86_RBX, rbx, DW_CFA_nop);
    assert_recovers(X86_RAX, LOST, DW_CFA_nop);
    assert_recovers(X86_RBX, TINY_WORD(CFA - 16), DW_CFA_offset | X86_RBX, 2);
    assert_recovers(X86_RBX, TINY_WORD(CFA - 16), DW_CFA_offset_extended, X86_RBX, 2);
    assert_recovers(X86_RBX, TINY_WORD(CFA + 16), DW_CFA_offset_extended_sf, X86_RBX, MINUS(2));
    assert_recovers(X86_RBX, TINY_WORD(CFA + 16), DW_CFA_GNU_negative_offset_extended, X86_RBX, 2);
    assert_recovers(X86_RBX, CFA - 16, DW_CFA_val_offset, X86_RBX, 2);
    assert_recovers(X86_RBX, CFA + 16, DW_CFA_val_offset_sf, X86_RBX, MINUS(2));
    assert_recovers(X86_RBX, LOST, DW_CFA_undefined, X86_RBX);
    assert_recovers(X86_RBX, rbx, DW_CFA_undefined, X86_RBX, DW_CFA_same_value, X86_RBX);
    assert_recovers(X86_RIP, TINY_REGISTER(X86_RDI), DW_CFA_register, X86_RIP, X86_RDI);
    assert_recovers(X86_RBX, TINY_WORD(CFA + 5), DW_CFA_expression, X86_RBX, 2, DW_OP_plus_uconst,
                    5);
    assert_recovers(X86_RSP, CFA + 5, DW_CFA_val_expression, X86_RSP, 2, DW_OP_plus_uconst, 5);
    assert_recovers(X86_RBX, rbx, DW_CFA_offset | X86_RBX, 2, DW_CFA_restore | X86_RBX);
    assert_recovers(X86_RIP, TINY_WORD(RSP), DW_CFA_undefined, X86_RIP, DW_CFA_restore_extended,
                    X86_RIP);
    assert_recovers(X86_RBX, rbx, DW_CFA_offset | 23, 2, DW_CFA_restore | 23); // a vector register
}

static void test_rows_that_cannot_be_applied(void **state)
{
    (void)state;
    struct walk_regs caller;
    LOAD(DW_CFA_def_cfa_register, 40);
    assert_int_equal(apply(&tiny_frame, &caller), WALK_BAD_CFI);
    LOAD(DW_CFA_same_value, X86_RIP);
    assert_int_equal(apply(&tiny_frame, &caller), WALK_BAD_CFI);
    LOAD(DW_CFA_def_cfa_expression, 1, DW_OP_lit0);
    assert_int_equal(apply(&tiny_frame, &caller), WALK_UNREADABLE);
}

static void test_advances_in_any_order(void **state)
{
    (void)state;
    // clang-format off
    load_as((struct tiny_format){ .code_alignment = 2 }, BYTES(
        DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16,
        DW_CFA_advance_loc1, 0x7f, DW_CFA_def_cfa_offset, 24,
        DW_CFA_advance_loc2, 0x00, 0x01, DW_CFA_def_cfa_offset, 32,
        DW_CFA_advance_loc4, 0x80, 0, 0, 0, DW_CFA_def_cfa_offset, 99,
        DW_CFA_advance_loc | 0, DW_CFA_def_cfa_offset, 40,
        DW_CFA_set_loc, 0x00, 0x18, 0, 0, 0, 0, 0, 0, DW_CFA_def_cfa_offset, 48));
    // clang-format on
    static const uint64_t starts[] = { 0, 2, 0x100, 0x300, 0x400, 0x800, SIZE };
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        size_t row = random_below(&seed, ARRAY_SIZE(starts) - 1);
        uint64_t offset = random_below(&seed, 2) ? starts[row] : starts[row + 1] - 1;
        struct walk_rule rule;
        assert_int_equal(cfi_find_rule(&reader, &tiny.table, START + offset, &rule),
                         START + starts[row + 1]);
        assert_int_equal(rule.offset, 8 * (row + 1));
    }
}

static void test_remembered_state_includes_the_cfa(void **state)
{
    (void)state;
    // clang-format off
    LOAD(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | X86_RBX, 2, DW_CFA_remember_state,
         DW_CFA_def_cfa_offset, 24, DW_CFA_remember_state,
         DW_CFA_def_cfa_offset, 8, DW_CFA_restore | X86_RBX,
         DW_CFA_advance_loc | 1, DW_CFA_restore_state,
         DW_CFA_advance_loc | 1, DW_CFA_restore_state);
    // clang-format on
    assert_rule(0, 8, RULE_OFFSET, X86_RSP, .saved_mask = 0);
    assert_rule(1, 24, RULE_OFFSET, X86_RSP, 1 << X86_RBX, .slots = { 2 });
    assert_rule(2, 16, RULE_OFFSET, X86_RSP, 1 << X86_RBX, .slots = { 2 });
}

#define assert_malformed(...)                                                                      \
    do {                                                                                           \
        LOAD(DW_CFA_advance_loc | 1, __VA_ARGS__);                                                 \
        assert_int_equal(rule_at(1).kind, RULE_NO_CFI);                                            \
        assert_int_equal(rule_at(0).kind, RULE_OFFSET);                                            \
    } while (0)

static void test_malformed_program_costs_only_its_later_rows(void **state)
{
    (void)state;
    assert_malformed(DW_CFA_high_user, 0);
    assert_malformed(DW_CFA_def_cfa, X86_RBP);
    assert_malformed(DW_CFA_restore_state);
    assert_malformed(DW_CFA_expression, X86_RBX, 9, DW_OP_lit0);
    assert_malformed(DW_CFA_offset | X86_RBX, 0xff, 0xff, 0xff, 0xff, 0x7f);
    assert_malformed(DW_CFA_set_loc, 0, 0, 0, 0, 0, 0, 0, 0);
#define THRICE(code) code, code, code
    assert_malformed(THRICE(DW_CFA_remember_state), THRICE(DW_CFA_remember_state),
                     THRICE(DW_CFA_remember_state));
}

static void test_compact_rules(void **state)
{
    (void)state;
    LOAD(DW_CFA_def_cfa, X86_RBP, 16, DW_CFA_offset | X86_RBP, 2, DW_CFA_offset | X86_R15, 0xff, 1);
    assert_rule(0, 16, RULE_OFFSET, X86_RBP, 1 << X86_RBP | 1 << X86_R15,
                .slots = { [1] = 2, [5] = 255 });

    LOAD(DW_CFA_undefined, X86_RIP);
    assert_rule(0, .kind = RULE_OUTERMOST);

    // As in OpenSSL's assembly.
    LOAD(DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 40, DW_OP_deref, DW_OP_plus_uconst, 8,
         DW_CFA_offset | X86_RBX, 2);
    assert_rule(0, 40, RULE_INDIRECT, X86_RSP, 1 << X86_RBX, { 2 }, 8);

    // As gcc describes a realigned stack.
    LOAD(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, MINUS(8), DW_OP_deref, DW_CFA_expression,
         X86_RBP, 2, DW_OP_breg6, 0, DW_CFA_expression, X86_RBX, 2, DW_OP_breg6, MINUS(16));
    assert_rule(0, -8, RULE_REALIGNED, X86_RBP, 1 << X86_RBX | 1 << X86_RBP, .slots = { 3, 1 });
}

static void test_linkage_table_depends_on_the_pc(void **state)
{
    (void)state;
    LOAD(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,
         DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
    for (uint64_t offset = 0; offset < 32; offset++) {
        struct walk_rule rule;
        assert_int_equal(cfi_find_rule(&reader, &tiny.table, START + offset, &rule),
                         START + offset / 16 * 16 + (offset % 16 < 11 ? 11 : 16));
        assert_rule(offset, offset % 16 < 11 ? 8 : 16, RULE_OFFSET, X86_RSP, .saved_mask = 0);
    }
}

#define assert_general(...)                                                                        \
    do {                                                                                           \
        LOAD(__VA_ARGS__);                                                                         \
        assert_rule(0, .kind = RULE_GENERAL);                                                      \
    } while (0)

static void test_rows_that_no_compact_rule_expresses(void **state)
{
    (void)state;
    assert_general(DW_CFA_register, X86_RIP, X86_RDI);
    assert_general(DW_CFA_offset | X86_RIP, 2);
    assert_general(DW_CFA_offset | X86_RSP, 2);
    assert_general(DW_CFA_offset | X86_RBX, 0x80, 2);
    assert_general(DW_CFA_offset_extended_sf, X86_RBX, MINUS(1));
    assert_general(DW_CFA_undefined, X86_RBX);
    assert_general(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x08);
    assert_general(DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 16, DW_OP_const1s, 0xf0, DW_OP_and);
    assert_general(DW_CFA_def_cfa_expression, 4, DW_OP_breg7, 0, DW_OP_deref, DW_OP_deref);
    assert_general(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0, DW_OP_deref, DW_CFA_expression,
                   X86_RBX, 2, DW_OP_breg6, 0, DW_CFA_offset | X86_RBP, 2);
}

static void test_only_the_kernels_layout_is_a_signal_frame(void **state)
{
    (void)state;
    const struct tiny_format signal_frame = { .augmentation = "zS" };
    load_as(signal_frame, BYTES(DW_CFA_expression, X86_RIP, 3, DW_OP_breg7, 0xa8, 1));
    assert_rule(0, .kind = RULE_SIGNAL);
    load_as(signal_frame, BYTES(DW_CFA_expression, X86_RIP, 2, DW_OP_breg7, 24));
    assert_rule(0, .kind = RULE_GENERAL);
    assert_general(DW_CFA_expression, X86_RIP, 3, DW_OP_breg7, 0xa8, 1);
}

static void test_frame_pointer_that_a_realigned_function_has_popped(void **state)
{
    (void)state;
    LOAD(DW_CFA_def_cfa, X86_R10, 0, DW_CFA_expression, X86_RBP, 2, DW_OP_breg6, 0);
    struct walk_regs regs = *tiny_frame.regs;
    const struct cfi_frame frame = { &regs, tiny_frame.read, NULL };

    regs.values[X86_RBP] = RSP;
    assert_int_equal(value_in(&frame, X86_RBP), TINY_WORD(RSP));
    regs.values[X86_RBP] = regs.values[X86_R10] + 32;
    assert_int_equal(value_in(&frame, X86_RBP), regs.values[X86_RBP]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_instructions_for_the_cfa),
        cmocka_unit_test(test_instructions_for_registers),
        cmocka_unit_test(test_rows_that_cannot_be_applied),
        cmocka_unit_test(test_advances_in_any_order),
        cmocka_unit_test(test_remembered_state_includes_the_cfa),
        cmocka_unit_test(test_malformed_program_costs_only_its_later_rows),
        cmocka_unit_test(test_compact_rules),
        cmocka_unit_test(test_linkage_table_depends_on_the_pc),
        cmocka_unit_test(test_rows_that_no_compact_rule_expresses),
        cmocka_unit_test(test_only_the_kernels_layout_is_a_signal_frame),
        cmocka_unit_test(test_frame_pointer_that_a_realigned_function_has_popped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
