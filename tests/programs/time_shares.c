// Work whose shares of the CPU time are known.
#include <fcntl.h>
#include <sys/mman.h>

#include "modes.h"

/**
 * Like FOR_CPU_SECONDS, but it mostly goes by the wall clock. A busy scheduler preempts a thread
 * that reads its CPU clock, which would keep this one from meeting ticks.
 */
#define FOR_UNDISTURBED_SECONDS(seconds)                                                           \
    for (double left_, end_ = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (seconds);                  \
         (left_ = end_ - clock_seconds(CLOCK_THREAD_CPUTIME_ID)) > 0;)                             \
        for (double until_ = clock_seconds(CLOCK_MONOTONIC) + left_;                               \
             clock_seconds(CLOCK_MONOTONIC) < until_;)

DEFINE_LEAF(watching_its_clock)

FRAME static void in_user_mode(double seconds)
{
    FOR_UNDISTURBED_SECONDS (seconds)
        spin(10000);
}

MODE(clock_watcher)
{
    watching_its_clock(0.5);
    NO_TAIL_CALL();
}

MODE(steady)
{
    in_user_mode(atof(arguments[0]));
    NO_TAIL_CALL();
}

#define DEFINE_PHASE(name)                                                                         \
    FRAME static void name(double end)                                                             \
    {                                                                                              \
        while (clock_seconds(CLOCK_MONOTONIC) < end)                                               \
            spin(100);                                                                             \
    }

DEFINE_PHASE(first_quarter)
DEFINE_PHASE(other_quarters)

/** Repeats in step with the wall clock. usage: cycles SECONDS_PER_CYCLE COUNT */
MODE(cycles)
{
    double length = atof(arguments[0]);
    FOR_UNDISTURBED_SECONDS (length *atof(arguments[1])) {
        for (int i = 0; i < 20; i++) {
            double start = (double)(long)(clock_seconds(CLOCK_MONOTONIC) / length) * length;
            first_quarter(start + length / 4);
            other_quarters(start + length);
        }
    }
}

FRAME static void in_system_calls(double seconds)
{
    static char buffer[1 << 18];
    int fd = open("/dev/zero", O_RDONLY);
    FOR_UNDISTURBED_SECONDS (seconds)
        REQUIRE(read(fd, buffer, sizeof(buffer)) > 0);
    close(fd);
}

FRAME static void in_page_faults(double seconds)
{
    enum { SIZE = 1 << 20, PAGE = 4096 };
    FOR_UNDISTURBED_SECONDS (seconds) {
        char *memory = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(memory != MAP_FAILED);
        for (size_t offset = 0; offset < SIZE; offset += PAGE)
            memory[offset] = 1;
        munmap(memory, SIZE);
    }
}

MODE(thirds)
{
    for (int i = 0; i < 2; i++) {
        in_user_mode(0.1);
        in_system_calls(0.1);
        in_page_faults(0.1);
    }
    NO_TAIL_CALL();
}

/** Leaves the kernel a large address space to tear down. */
MODE(slow_exit)
{
    enum { SIZE = 512 << 20 };
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise(memory, SIZE, MADV_NOHUGEPAGE);
    memset(memory, 1, SIZE);
}

FRAME static void at_depth(int depth)
{
    volatile char frame[100]; // Copies of these fill any engine's buffer.
    frame[0] = 0;
    if (depth > 1)
        at_depth(depth - 1);
    else
        in_user_mode(0.5);
    (void)frame[0];
}

/** Says that it is ready, waits for a line, works with large stacks, and says that it is done. */
MODE(on_request)
{
    REQUIRE(puts("ready") >= 0 && !fflush(stdout) && getchar() == '\n');
    at_depth(3000);
    REQUIRE(puts("done") >= 0 && !fflush(stdout) && getchar() == '\n');
}
