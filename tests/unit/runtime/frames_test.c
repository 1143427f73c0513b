// Telling from machine code whether it has a frame.
#include "runtime/code.h"
#include "unit.h"

#define ENTER "\x55\x48\x89\xe5"       // push %rbp; mov %rsp, %rbp
#define LEAVE "\x48\x89\xec\x5d"       // mov %rbp, %rsp; pop %rbp
#define RESERVE "\x48\x83\xec\x10"     // sub $16, %rsp
#define RELEASE "\x48\x83\xc4\x10"     // add $16, %rsp
#define ALIGN "\x48\x83\xe4\xf0"       // and $-16, %rsp
#define CHECK_STACK "\x49\x3b\x66\x48" // cmp 0x48(%r14), %rsp
#define CALL "\xff\xd0"                // call *%rax
#define RETURN "\xc3"
#define TRAP "\xcc"

static struct cursor bytes_at(void *context, uint64_t addr)
{
    struct cursor rest = *(struct cursor *)context;
    cursor_take(&rest, addr);
    return rest;
}

#define WORDS_AT(offset, code)                                                                     \
    code_words_above_return(bytes_at, (struct cursor[]){ cursor_over(code, sizeof(code) - 1) },    \
                            offset)

static void knows_each_place_in_a_function_with_a_frame(void **state)
{
    (void)state;
#define FUNCTION ENTER RESERVE CHECK_STACK CALL LEAVE RETURN
    assert_int_equal(WORDS_AT(0, FUNCTION), 0);
    assert_int_equal(WORDS_AT(1, FUNCTION), 1);
    static const int inside[] = { 4, 8, 12, 14, 17 };
    for (size_t i = 0; i < ARRAY_SIZE(inside); i++)
        assert_int_equal(WORDS_AT(inside[i], FUNCTION), CODE_HAS_FRAME);
    assert_int_equal(WORDS_AT(18, FUNCTION), 0);
}

static void counts_what_a_stub_has_pushed(void **state)
{
    (void)state;
    assert_int_equal(WORDS_AT(0, "\x52" CALL "\x5a" RETURN), 0); // push %rdx ... pop %rdx
    assert_int_equal(WORDS_AT(3, "\x52" CALL "\x5a" RETURN), 1);
    assert_int_equal(WORDS_AT(0, RELEASE "\x5a" RETURN), 3);
}

static void sees_past_a_frame_that_is_made_for_one_call(void **state)
{
    (void)state;
    assert_int_equal(WORDS_AT(0, ENTER ALIGN CALL LEAVE LEAVE RETURN), CODE_HAS_FRAME);
    assert_int_equal(WORDS_AT(0, ENTER ALIGN CALL LEAVE "\x5a" RETURN), 1);
}

static void follows_branches_and_gives_up_in_dead_ends(void **state)
{
    (void)state;
    assert_int_equal(WORDS_AT(0, "\x74\x03" CALL TRAP LEAVE RETURN), CODE_HAS_FRAME); // je
    assert_int_equal(WORDS_AT(0, "\xff\x60\x07"), 0);              // jmp *7(%rax): a tail call
    assert_int_equal(WORDS_AT(0, "\xff\xe0"), CODE_FRAME_UNKNOWN); // jmp *%rax: maybe a switch
    assert_int_equal(WORDS_AT(0, "\xeb\xfe"), CODE_FRAME_UNKNOWN); // an endless loop
    assert_int_equal(WORDS_AT(0, CALL TRAP RETURN), CODE_FRAME_UNKNOWN);
    assert_int_equal(WORDS_AT(0, ALIGN RETURN), CODE_FRAME_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knows_each_place_in_a_function_with_a_frame),
        cmocka_unit_test(counts_what_a_stub_has_pushed),
        cmocka_unit_test(sees_past_a_frame_that_is_made_for_one_call),
        cmocka_unit_test(follows_branches_and_gives_up_in_dead_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
