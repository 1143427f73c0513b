// Crashes in several ways. CAIRN_CRASH_HANDLER=1 decides whether it has the crash handler.
#include "library.h"

static int *volatile nowhere;

FRAME static void crash_here(void)
{
    cairn_mark("last words", NULL);
    *nowhere = 1;
}

MODE(segv)
{
    crash_here();
    NO_TAIL_CALL();
}

MODE(aborts)
{
    abort();
}

MODE(divides)
{
    volatile int zero = 0, seven = 7;
    printf("%d\n", seven / zero); // NOLINT(clang-analyzer-core.DivideZero)
}

MODE(traps)
{
    __builtin_trap();
}

MODE(is_sent_a_signal)
{
    kill(getpid(), SIGBUS);
    NO_TAIL_CALL();
}

FRAME static void recurse(void)
{
    volatile char locals[2000];
    locals[0] = 1;
    if (locals[0])
        recurse();
    REQUIRE(locals[0]);
}

static void *overflow_stack(void *unused)
{
    recurse();
    return unused;
}

MODE(overflows)
{
    overflow_stack(NULL);
    NO_TAIL_CALL();
}

MODE(overflows_in_thread)
{
    join_thread(start_thread(overflow_stack, NULL));
}

static void *crash_with_others(void *barrier)
{
    pthread_barrier_wait(barrier);
    crash_here();
    return NULL;
}

MODE(together)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 3; i++)
        start_thread(crash_with_others, &barrier);
    crash_with_others(&barrier);
}

static void on_segv(int number, siginfo_t *info, void *context)
{
    (void)context;
    _Exit(number == SIGSEGV && info->si_code == SEGV_MAPERR && !info->si_addr ? 42 : 1);
}

MODE(earlier_handler)
{
    catch_signal(SIGSEGV, on_segv, 0);
    require_ok(cairn_crash_handler_install(STDERR_FILENO));
    require_ok(cairn_crash_handler_install(STDERR_FILENO));
    START();
    crash_here();
    NO_TAIL_CALL();
}

MODE(calls_null)
{
    ((void (*)(void))nowhere)();
    NO_TAIL_CALL();
}
