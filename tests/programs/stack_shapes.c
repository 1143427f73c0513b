// Stacks that are hard to walk although all their code has CFI.
#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "modes.h"

enum { PAGE = 4096, MEGABYTE = 1 << 20 };

DEFINE_LEAF(leaf)

FRAME static void middle(double seconds)
{
    leaf(seconds);
    NO_TAIL_CALL();
}

MODE(plain)
{
    middle(0.3);
    NO_TAIL_CALL();
}

FRAME static void descend(int depth)
{
    volatile char locals[40];
    locals[0] = 1;
    if (depth > 1)
        descend(depth - 1);
    else
        leaf(0.4);
    REQUIRE(locals[0]);
}

MODE(recursion)
{
    descend(atoi(arguments[0]));
    NO_TAIL_CALL();
}

MODE(huge_frame)
{
    volatile char buffer[5 * MEGABYTE];
    buffer[0] = 1; // The pages above this one are never touched.
    middle(0.4);
    REQUIRE(buffer[0]);
}

/** Its frame is both realigned and of varying size, so its CFI needs expressions. */
FRAME static void realigned(size_t size, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(256) volatile long aligned = a + b + c + d + e;
    volatile char *varying = alloca(size);
    varying[0] = 1;
    leaf(0.01);
    REQUIRE(aligned + varying[0] == on_stack);
}

MODE(odd_frames)
{
    for (size_t size = 1; size < 3000; size += 100)
        realigned(size, 1, 2, 3, 4, 5, 16);
}

FRAME static _Noreturn void never_returns(void)
{
    leaf(0.3);
    exit(EXIT_SUCCESS);
}

/** Its return address lies past its end. */
MODE(last_call)
{
    never_returns();
}

FRAME static void call_stub(void)
{
    for (int i = 0; i < 100000; i++)
        REQUIRE(ffsll(i | 1) == 1);
}

FRAME static void call_vdso(void)
{
    for (int i = 0; i < 10000; i++)
        REQUIRE(clock_seconds(CLOCK_REALTIME) > 0);
}

MODE(stubs_and_vdso)
{
    FOR_CPU_SECONDS (0.2)
        call_stub();
    FOR_CPU_SECONDS (0.2)
        call_vdso();
}

static volatile char *guarded_page;

FRAME static void inner_handler(int number)
{
    (void)number;
    leaf(0.01);
    NO_TAIL_CALL();
}

FRAME static void fault_handler(int number)
{
    (void)number;
    REQUIRE(!raise(SIGRTMIN));
    REQUIRE(!mprotect((void *)guarded_page, PAGE, PROT_WRITE));
}

/** Faults at its first instruction. */
FRAME static void touch(volatile char *byte)
{
    *byte = 1;
}

/** A fault is handled on an alternate stack, and its handler is interrupted by another. */
MODE(nested_handlers)
{
    stack_t stack = { .ss_sp = malloc(MEGABYTE), .ss_size = MEGABYTE };
    struct sigaction fault = { .sa_handler = fault_handler, .sa_flags = SA_ONSTACK };
    struct sigaction inner = { .sa_handler = inner_handler };
    REQUIRE(!sigaltstack(&stack, NULL));
    REQUIRE(!sigaction(SIGSEGV, &fault, NULL) && !sigaction(SIGRTMIN, &inner, NULL));
    guarded_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 30; i++) {
        REQUIRE(!mprotect((void *)guarded_page, PAGE, PROT_NONE));
        touch(guarded_page);
    }
}

FRAME static void fiber_entry(void)
{
    middle(0.15);
    NO_TAIL_CALL();
}

/** The fiber's stack has 1 KB, right above a guard page. */
static void *run_fiber(void *unused)
{
    char *area = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(area != MAP_FAILED && !mprotect(area + PAGE, PAGE, PROT_READ | PROT_WRITE));
    ucontext_t home, fiber;
    REQUIRE(!getcontext(&fiber));
    fiber.uc_stack = (stack_t){ .ss_sp = area + PAGE, .ss_size = 1024 };
    fiber.uc_link = &home;
    makecontext(&fiber, fiber_entry, 0);
    REQUIRE(!swapcontext(&home, &fiber));
    return unused;
}

MODE(fibers)
{
    run_fiber(NULL);
    join_thread(start_thread(run_fiber, NULL));
}
