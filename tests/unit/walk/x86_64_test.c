// The patterns of instructions that the walker knows, and the layout of a signal's context.
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "unit.h"
#include "walk/walk.h"

struct code {
    uint64_t before, after;
};

/** Parses bytes in hexadecimal, with a bar at the address in question. No-ops surround them. */
static struct code parse(const char *text)
{
    uint8_t bytes[48];
    memset(bytes, 0x90, sizeof(bytes));
    size_t count = sizeof(uint64_t), bar = count;
    while (*text) {
        if (*text == '|')
            bar = count;
        if (*text == '|' || *text == ' ') {
            text++;
            continue;
        }
        bytes[count++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
        text += 2;
    }
    struct code code;
    memcpy(&code, bytes + bar - sizeof(code.before), sizeof(code));
    return code;
}

#define assert_each(condition, ...)                                                                \
    for (const char *const *text = (const char *[]){ __VA_ARGS__, NULL }; *text; text++) {         \
        struct code code = parse(*text);                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s does not hold for %s", #condition, *text);                                \
    }

static void test_calls(void **state)
{
    (void)state;
    uint64_t target;
    assert_each(arch_follows_direct_call(code.before, 0x1000, &target) && target == 0xff0,
                "e8 f0ffffff|", "f2 e8 f0ffffff|");
    assert_each(arch_follows_indirect_call(code.before) && arch_follows_call(code.before), "ff d0|",
                "41 ff d3|", "ff 10|", "ff 50 08|", "ff 14 24|", "ff 54 24 08|", "ff 15 11223344|",
                "ff 90 11223344|", "ff 14 c5 11223344|", "41 ff 94 24 11223344|");
    assert_each(!arch_follows_call(code.before), "|", "e9 11223344|", "ff e0|", "ff 25 11223344|",
                "ff 30|", "ff 50|", "ff 14|", "ff 15 112233|", "ff 14 c5|", "ff d0 90|",
                "e8 112233|");
}

static void test_stubs(void **state)
{
    (void)state;
    assert_each(arch_is_stub(code.after), "|ff 25 11223344", "|f30f1efa ff 25 11223344",
                "|f30f1efa f2 ff 25 11223344", "|f30f1efa 41 bb 01000000",
                "|41 bb 01000000 ff 25 11223344");
    assert_each(!arch_is_stub(code.after), "|f30f1efa 55", "|ff 15 11223344", "|e9 11223344");
}

static void test_outermost_code(void **state)
{
    (void)state;
    assert_each(arch_is_startup(code.after), "|31 ed", "|f30f1efa 31 ed", "|48 31 ed", "|48 89 e7");
    assert_each(!arch_is_startup(code.after), "|31 c0", "|f30f1efa 55", "|48 8d 3d 11223344");
    assert_each(arch_follows_handover(code.before), "41 ff e4|");
    assert_each(!arch_follows_handover(code.before), "ff e0|", "41 ff e4 90|");
    assert_each(arch_follows_thread_start(code.before), "31 ed 5f 41 ff d1|");
    assert_each(!arch_follows_thread_start(code.before), "31 c0 5f 41 ff d1|");
    assert_each(arch_is_context_exit(code.after), "|48 89 dc 48 8b 3c 24",
                "|f30f1efa 48 89 dc 48 8b 3c 24");
    assert_each(!arch_is_context_exit(code.after), "|48 89 dc 5b c3", "|f30f1efa 48 89 e5");
}

static void test_signal_trampolines(void **state)
{
    (void)state;
    assert_each(arch_is_signal_return(code.after) &&
                    arch_is_in_signal_return(code.before, code.after),
                "|48 c7 c0 0f000000 0f 05", "|b8 0f000000 0f 05");
    assert_each(!arch_is_signal_return(code.after) &&
                    arch_is_in_signal_return(code.before, code.after),
                "48 c7 c0 0f000000|0f 05", "48 c7 c0 0f000000 0f 05|", "b8 0f000000|0f 05",
                "b8 0f000000 0f 05|");
    assert_each(!arch_is_in_signal_return(code.before, code.after), "|b8 0e000000 0f 05",
                "b8 0e000000|0f 05", "b8 0f000000|c3", "b8 0f000000 0f 05 90|");
}

static void test_clone(void **state)
{
    (void)state;
    assert_each(arch_is_clone_exit(code.before, code.after), "|0f05 4885c0 7c13 7401 c3",
                "0f05|4885c0 7c13 7401 c3", "0f05 4885c0|7c20 7401 c3", "0f05 4885c0 7c13|7401 c3",
                "0f05 4885c0 7c13 7401|c3");
    assert_each(!arch_is_clone_exit(code.before, code.after), "|0f05 4885c0 7813 c3",
                "0f05 4885c0 7c13 7401 c3|", "|4885c0 7c13 7402 c3");
}

static int words(struct code code)
{
    return arch_words_above_return(code.before, code.after);
}

static void test_prologues_and_epilogues(void **state)
{
    (void)state;
    assert_each(words(code) == 0, "|f30f1efa", "|55 4889e5", "|c3", "|f3 c3", "|f2 c3",
                "|4883ec08 488b05 11223344", "|4883ec08 4883c408 c3");
    assert_each(words(code) == 1, "55|4889e5", "|4883c408 c3");
    assert_each(words(code) == 15, "|4883c478 c3");
    assert_each(words(code) == -1, "|", "|55 53", "|4889e5", "|5d c3", "|4883c408 5b c3",
                "|4883c404 c3", "|4883c480 c3", "|4883ec08 50");
}

static void test_linkage_tables(void **state)
{
    (void)state;
    assert_each(words(code) == 0, "|ff25 11223344", "|f2 ff25 11223344",
                "ff25 11223344|68 01000000", "f30f1efa|68 01000000", "|41bb 01000000 ff25 11223344",
                "41bb 01000000|ff25 11223344", "f30f1efa|4153 ff35 11223344");
    assert_each(words(code) == 1, "68 01000000|e9 11223344", "68 01000000|f2 e9 11223344",
                "|ff35 11223344 ff25 11223344", "|ff35 11223344 f2 ff25 11223344");
    assert_each(words(code) == 2, "ff35 11223344|ff25 11223344", "ff35 11223344|f2 ff25 11223344");
    assert_each(words(code) == -1, "|68 01000000", "|e9 11223344", "|ff35 11223344 e8",
                "|41bb 01000000 c3", "|4153 4152");
}

static void test_signal_context_is_the_c_librarys(void **state)
{
    (void)state;
    static const int in_dwarf_order[ARCH_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    ucontext_t context = { 0 };
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        context.uc_mcontext.gregs[in_dwarf_order[reg]] = 100 + reg;
    struct walk walk;
    walk_load_context(&walk, &context);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        assert_int_equal(walk.regs.values[reg], 100 + reg);

    assert_int_equal(ARCH_SIGNAL_ALT_STACK_OFFSET, offsetof(ucontext_t, uc_stack.ss_sp));
    assert_int_equal(ARCH_SIGNAL_ALT_SIZE_OFFSET, offsetof(ucontext_t, uc_stack.ss_size));
    assert_int_equal(ARCH_SIGNAL_SEGMENT_OFFSET,
                     offsetof(ucontext_t, uc_mcontext.gregs[REG_CSGSFS]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calls),
        cmocka_unit_test(test_stubs),
        cmocka_unit_test(test_outermost_code),
        cmocka_unit_test(test_signal_trampolines),
        cmocka_unit_test(test_clone),
        cmocka_unit_test(test_prologues_and_epilogues),
        cmocka_unit_test(test_linkage_tables),
        cmocka_unit_test(test_signal_context_is_the_c_librarys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
