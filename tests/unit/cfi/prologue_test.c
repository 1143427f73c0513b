// Prologues as gcc writes them.
#include "unit.h"

#include "cfi/prologue.h"

#define CODE(bytes) cursor_over(bytes, sizeof(bytes) - 1)

static void pushes_and_locals_add_up(void **state)
{
    (void)state;
    struct walk_rule rule, expected = { .kind = RULE_OFFSET, .base = X86_RSP, .offset = 0x170 };
    rule_set_slot(&expected, X86_R14, 2);
    rule_set_slot(&expected, X86_RBP, 3);
    rule_set_slot(&expected, X86_RBX, 4);
    assert_true(prologue_find_rule(CODE("\x41\x56"                     // push %r14
                                        "\xb9\x55\x55\x00\x00"         // mov $0x5555,%ecx
                                        "\x55"                         // push %rbp
                                        "\x48\x8d\x1d\x53\x53\x53\x00" // lea 0x535353(%rip),%rbx
                                        "\x53"                         // push %rbx
                                        "\x48\x81\xec\x50\x01\x00\x00" // sub $0x150,%rsp
                                        ),
                                   &rule));
    assert_memory_equal(&rule, &expected, sizeof(rule));
}

static void a_frame_pointer_is_preferred(void **state)
{
    (void)state;
    struct walk_rule rule;
    // endbr64; push %rbp; mov %rsp,%rbp; call
    assert_true(prologue_find_rule(CODE("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xe8"), &rule));
    assert_int_equal(rule.base, X86_RBP);
    assert_int_equal(rule.offset, 16);
}

static void anything_else_gives_no_rule(void **state)
{
    (void)state;
    struct walk_rule rule;
    assert_false(prologue_find_rule(CODE("\x53\x85\xff\x74\x02"), &rule));             // a branch
    assert_false(prologue_find_rule(CODE("\x53\x55\xe8"), &rule));                     // misaligned
    assert_false(prologue_find_rule(CODE("\x53\x48\x81\xec\x00\x10\x00\x00"), &rule)); // probed
    assert_false(prologue_find_rule(CODE("\x53\x48\x83\xec"), &rule));                 // cut short
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushes_and_locals_add_up),
        cmocka_unit_test(a_frame_pointer_is_preferred),
        cmocka_unit_test(anything_else_gives_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
