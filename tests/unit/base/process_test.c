// What the helpers for threads and libraries leave intact in the process.
#include <fcntl.h>

#include "base/own_code.h"
#include "base/thread.h"
#include "unit.h"

static void *read_signal_mask(void *mask)
{
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    return NULL;
}

static void a_thread_takes_its_own_faults_and_no_other_signal(void **state)
{
    (void)state;
    sigset_t mask;
    pthread_t thread;
    assert_true(thread_start(&thread, read_signal_mask, &mask));
    pthread_join(thread, NULL);
    assert_true(sigismember(&mask, SIGTERM) && sigismember(&mask, SIGPIPE));
    assert_false(sigismember(&mask, SIGBUS) || sigismember(&mask, SIGSEGV));
}

static bool is_present(const void *address)
{
    SCOPED_FD int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry = 0;
    off_t offset = (off_t)((uintptr_t)address / getpagesize() * sizeof(entry));
    assert_int_equal(pread(fd, &entry, sizeof(entry), offset), sizeof(entry));
    return entry >> 63;
}

static void resting_gives_back_constants_and_keeps_variables(void **state)
{
    (void)state;
    // So large that no other page which is read can bring its middle along.
    static const char constants[5 * MIB] = "not in .bss";
    static volatile int variable = 1;
    const volatile char *middle = &constants[sizeof(constants) / 2];
    variable += 1 + *middle;
    assert_true(is_present((const void *)middle));
    own_code_rest();
    assert_false(is_present((const void *)middle));
    assert_int_equal(variable + *middle, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_takes_its_own_faults_and_no_other_signal),
        cmocka_unit_test(resting_gives_back_constants_and_keeps_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
