// Placing Ruby's frames among native ones.
//
// A stack is written from its root, one letter a frame. Native: x is rb_vm_exec(), i the
// interpreter, j generated code, and any other lower-case letter a function. Ruby: F begins a
// series, R continues one, and any other capital is the method that its small letter implements.
#include "runtime/ruby/merge.h"

#include <ctype.h>

#include "runtime/ruby/items.h"
#include "unit.h"

enum { MAX_FRAMES = 32 };

static uint64_t function_start(void *context, uint64_t addr)
{
    (void)context;
    return addr == 'j' ? 0 : addr;
}

static struct ruby_call call_of(char letter)
{
    if (letter != 'F' && letter != 'R')
        return (struct ruby_call){ .flags = RUBY_FRAME_CFUNC, .function = tolower(letter) };
    return (struct ruby_call){
        .flags = RUBY_FRAME_DESCRIBED | (letter == 'F' ? RUBY_FRAME_FINISH : 0),
        .function = 'i',
    };
}

/** Takes @p merged apart, and checks that it is put together in the same way. */
static void assert_merges(struct ruby_merger *merger, const char *merged, bool is_complete,
                          bool has_root)
{
    struct walk_frame native[MAX_FRAMES];
    struct ruby_call calls[MAX_FRAMES];
    uint32_t positions[MAX_FRAMES];
    size_t native_count = 0, count = 0;
    for (size_t i = strlen(merged); i-- > 0;) {
        if (islower(merged[i])) {
            native[native_count++] = walk_frame_make(merged[i], 0, TRUST_CFI, false);
        } else {
            positions[count] = native_count;
            calls[count++] = call_of(merged[i]);
        }
    }

    struct runtime_process process = { .function_start = function_start };
    struct runtime_sample sample = {
        .native = native,
        .native_count = native_count,
        .is_complete = is_complete,
    };
    ruby_merger_place(merger, &process, &sample, calls, count, has_root);
    for (size_t i = 0; i < count; i++) {
        if (calls[i].position != positions[i])
            fail_msg("%s: frame %zu from the leaf is at %u", merged, i, calls[i].position);
        assert_int_equal(calls[i].is_compiled,
                         positions[i] < native_count && native[positions[i]].pc == 'j');
    }
}

static void assert_merges_whole(struct ruby_merger *merger, const char *merged)
{
    assert_merges(merger, merged, true, true);
}

static void pairs_series_with_calls_of_the_interpreter(void **state)
{
    (void)state;
    SCOPED_DEINIT(ruby_merger) struct ruby_merger merger = { .vm_exec = 'x' };
    assert_merges_whole(&merger, "mxiFRdAabxiF");
    assert_merges_whole(&merger, "mxijFRAaxjFh");
    assert_merges_whole(&merger, "mAaxiF");
    assert_merges_whole(&merger, "mxiFdAacdAacdBb");
}

static void either_stack_may_be_a_step_ahead(void **state)
{
    (void)state;
    SCOPED_DEINIT(ruby_merger) struct ruby_merger merger = { .vm_exec = 'x' };
    assert_merges_whole(&merger, "mxiFdAabF");
    assert_merges_whole(&merger, "mxiFdAabxi");
}

static void a_method_without_its_function_goes_below_its_caller(void **state)
{
    (void)state;
    SCOPED_DEINIT(ruby_merger) struct ruby_merger merger = { .vm_exec = 'x' };
    assert_merges_whole(&merger, "mxiFAsdt");
    assert_merges_whole(&merger, "mxiFsdBb");
    assert_merges_whole(&merger, "mxiFsdAt");
    assert_merges_whole(&merger, "mxiFsdAtdCu");
    assert_merges_whole(&merger, "mxiFsdAtxiFdAa");
}

static void pairs_from_the_leaf_when_a_root_is_missing(void **state)
{
    (void)state;
    SCOPED_DEINIT(ruby_merger) struct ruby_merger merger = { .vm_exec = 'x' };
    assert_merges(&merger, "FRAFabxiFR", false, true);
    assert_merges(&merger, "mxiaxiaxiFR", true, false);
    assert_merges(&merger, "mxiaxiRRdAaxiF", true, false);
    assert_merges(&merger, "FR", false, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_series_with_calls_of_the_interpreter),
        cmocka_unit_test(either_stack_may_be_a_step_ahead),
        cmocka_unit_test(a_method_without_its_function_goes_below_its_caller),
        cmocka_unit_test(pairs_from_the_leaf_when_a_root_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
