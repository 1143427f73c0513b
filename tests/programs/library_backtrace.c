// Compares cairn_backtrace() with backtrace(3), in all kinds of places.
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "library.h"

enum { CAPACITY = 6000 };

FRAME static void compare_up_to(int capacity)
{
    void *expected[capacity + 1], *found[capacity + 1];
    int count = backtrace(expected, capacity);
    for (int round = 0; round < 2; round++) { // The second goes by what the first has learned.
        found[capacity] = found;
        errno = EDOM;
        REQUIRE(cairn_backtrace(found, capacity) == count);
        REQUIRE(errno == EDOM && found[capacity] == found);
        // The first addresses are those of the two calls, in this function.
        REQUIRE(count == 0 || labs((char *)found[0] - (char *)expected[0]) < 512);
        for (int i = 1; i < count; i++)
            REQUIRE(found[i] == expected[i]);
    }
}

FRAME static void compare(void)
{
    for (int capacity = 0; capacity < 12; capacity++)
        compare_up_to(capacity);
    compare_up_to(CAPACITY);
    NO_TAIL_CALL();
}

static int compare_in_sort(const void *left, const void *right)
{
    compare();
    return *(const int *)left - *(const int *)right;
}

MODE(plain)
{
    compare();
    descend(5000, compare);
    int numbers[] = { 3, 1, 2, 5, 4 };
    qsort(numbers, COUNT_OF(numbers), sizeof(int), compare_in_sort);
    in_child(compare);
    REQUIRE(!atexit(compare));
    REQUIRE(cairn_backtrace(NULL, 5) == 0 && cairn_backtrace((void *[1]){ 0 }, -1) == 0);
}

FRAME static void with_large_frame(void)
{
    volatile char locals[200000];
    locals[0] = 1;
    compare();
    REQUIRE(locals[0]);
}

FRAME static void with_alloca(size_t size, void (*next)(void))
{
    volatile char *bytes = alloca(size);
    bytes[0] = 1;
    descend(3, next);
    REQUIRE(bytes[0]);
}

FRAME static void realigned(size_t size)
{
    _Alignas(256) volatile char aligned[256];
    volatile char *bytes = alloca(size);
    aligned[0] = bytes[0] = 1;
    with_alloca(size, compare);
    REQUIRE(aligned[0] && bytes[0]);
}

MODE(odd_frames)
{
    with_alloca(100, compare);
    with_alloca(100000, with_large_frame);
    realigned(1000);
}

static void *run_thread(void *unused)
{
    descend(40, compare);
    return unused;
}

MODE(threads)
{
    pthread_t started[8];
    for (size_t i = 0; i < COUNT_OF(started); i++)
        started[i] = start_thread(run_thread, NULL);
    for (size_t i = 0; i < COUNT_OF(started); i++)
        join_thread(started[i]);
}

static volatile sig_atomic_t handled;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    compare_up_to(100);
    if (number == SIGUSR1)
        raise(SIGUSR2);
    handled++;
}

MODE(handlers)
{
    compare(); // backtrace(3) loads a library at its first call.
    static char stack[256 * 1024];
    REQUIRE(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
    catch_signal(SIGUSR1, on_signal, 0);
    catch_signal(SIGUSR2, on_signal, SA_ONSTACK);
    raise(SIGUSR1);
    REQUIRE(handled == 2);

    // At any instruction, of cairn_backtrace() too.
    catch_signal(SIGALRM, on_signal, 0);
    REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL));
    for (void *addresses[16]; handled < 200;)
        REQUIRE(cairn_backtrace(addresses, COUNT_OF(addresses)) > 2);
    REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
}

static void run_fiber(void)
{
    descend(10, compare);
    NO_TAIL_CALL();
}

static void *run_fibers(void *unused)
{
    enum { SIZE = 512 * 1024 };
    static ucontext_t own, fiber;
    for (int i = 0; i < 3; i++) {
        void *stack = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(stack != MAP_FAILED && !getcontext(&fiber));
        fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = SIZE };
        fiber.uc_link = &own;
        makecontext(&fiber, run_fiber, 0);
        REQUIRE(!swapcontext(&own, &fiber) && !munmap(stack, SIZE));
        compare();
    }
    return unused;
}

MODE(fibers)
{
    run_fibers(NULL);
    join_thread(start_thread(run_fibers, NULL));
}

MODE(libraries)
{
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        REQUIRE(library);
        ((void (*)(void (*)(void)))dlsym(library, "call_back"))(compare);
        REQUIRE(!dlclose(library));
    }
}
