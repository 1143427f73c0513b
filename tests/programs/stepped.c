// Goes once through each kind of control flow that is hard to unwind. It is run one instruction at
// a time, so it does little else.
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "program.h"

#ifndef SORTED_COUNT
#define SORTED_COUNT 8
#endif

static volatile int handled;
static sigjmp_buf escape;

FRAME static void touch(void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME static int by_text(const void *a, const void *b)
{
    return strcmp(a, b) > 0 ? 1 : -1;
}

FRAME static void print_and_sort(void)
{
    char words[SORTED_COUNT][16];
    for (int i = 0; i < SORTED_COUNT; i++)
        snprintf(words[i], sizeof(words[i]), "%05x %.1f", i * 7919 % 101, i / 3.0);
    qsort(words, SORTED_COUNT, sizeof(words[0]), by_text);
    REQUIRE(strcmp(words[0], words[1]) < 0);
}

FRAME static int recurse(int depth)
{
    if (!depth)
        return clock_seconds(CLOCK_MONOTONIC) > 0;
    int result = recurse(depth - 1);
    NO_TAIL_CALL();
    return result;
}

FRAME static void realigned(void)
{
    _Alignas(64) char block[64];
    touch(block);
}

/** With both needs, the compiler keeps the caller's stack pointer in memory. */
FRAME static void realigned_and_growing(size_t size)
{
    _Alignas(64) char block[64];
    touch(alloca(size));
    touch(block);
    realigned();
}

/** Its CFA depends on the frame pointer, which its callees must therefore give back. */
FRAME static void growing(size_t size)
{
    touch(alloca(size));
    realigned_and_growing(size);
    NO_TAIL_CALL();
}

FRAME static void on_inner_signal(int number)
{
    handled += recurse(number == SIGUSR2);
}

FRAME static void on_outer_signal(int number)
{
    REQUIRE(number == SIGUSR1 && !raise(SIGUSR2));
    handled++;
}

FRAME static void take_signals(int flags)
{
    static char stack[64 << 10];
    REQUIRE(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
    struct sigaction action = { .sa_handler = on_outer_signal, .sa_flags = flags };
    REQUIRE(!sigaction(SIGUSR1, &action, NULL));
    action.sa_handler = on_inner_signal;
    REQUIRE(!sigaction(SIGUSR2, &action, NULL));
    handled = 0;
    REQUIRE(!raise(SIGUSR1) && handled == 2);
}

FRAME _Noreturn static void jump_out(int value)
{
    siglongjmp(escape, value);
}

/** The return address of its call lies past its end. */
FRAME _Noreturn static void end_in_call(void)
{
    growing(24);
    jump_out(1);
}

FRAME static void fault_at_first_instruction(void)
{
    __builtin_trap();
}

FRAME static void leave_by_jump(void (*function)(void))
{
    REQUIRE(signal(SIGILL, jump_out) != SIG_ERR && signal(SIGSEGV, jump_out) != SIG_ERR);
    if (!sigsetjmp(escape, 1)) {
        function(); // NOLINT(clang-analyzer-core.CallAndMessage): a null one is meant to fault.
        abort();
    }
}

FRAME static void run_child(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        _exit(0);
    REQUIRE(waitpid(child, NULL, 0) == child);
}

FRAME static void *thread_main(void *argument)
{
    growing(40);
    return argument;
}

FRAME static void run_thread(void)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, thread_main, NULL) && !pthread_join(thread, NULL));
}

static ucontext_t main_context, fiber_context;

FRAME static void fiber_main(void)
{
    growing(8);
    REQUIRE(!swapcontext(&fiber_context, &main_context));
    REQUIRE(recurse(1));
}

FRAME static void run_fiber(void)
{
    static char stack[32 << 10];
    REQUIRE(!getcontext(&fiber_context));
    fiber_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
    fiber_context.uc_link = &main_context;
    makecontext(&fiber_context, fiber_main, 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(!swapcontext(&main_context, &fiber_context));
}

int main(void)
{
    print_and_sort();
    REQUIRE(recurse(5));
    growing(100);
    take_signals(0);
    take_signals(SA_ONSTACK);
    leave_by_jump(end_in_call);
    leave_by_jump(fault_at_first_instruction);
    leave_by_jump(NULL);
    run_child();
    run_thread();
    run_fiber();
    return 0;
}
