// Waits in many ways, and fails if a wait is cut short. Prints "NAME SECONDS" for the time that it
// has spent under each of its timed functions.
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "modes.h"

/** Adds the time of a call to @p total. */
#define TIMED(total, call)                                                                         \
    do {                                                                                           \
        double start_ = clock_seconds(CLOCK_MONOTONIC);                                            \
        call;                                                                                      \
        (total) += clock_seconds(CLOCK_MONOTONIC) - start_;                                        \
    } while (0)

static inline __attribute__((always_inline)) void sleep_us(long us)
{
    REQUIRE(!nanosleep(&(struct timespec){ us / 1000000, us % 1000000 * 1000 }, NULL));
}

FRAME static void computing(double seconds)
{
    for (double end = clock_seconds(CLOCK_MONOTONIC) + seconds;
         clock_seconds(CLOCK_MONOTONIC) < end;)
        spin(20000);
}

FRAME static void sleeping(long us)
{
    sleep_us(us);
}

FRAME static void dozing(long us)
{
    sleep_us(us);
}

FRAME static void polling(int epoll)
{
    REQUIRE(epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 60) == 0);
}

MODE(phases)
{
    int epoll = epoll_create1(0);
    double seconds[3] = { 0 };
    for (int round = 0; round < 3; round++) {
        TIMED(seconds[0], computing(0.06));
        TIMED(seconds[1], sleeping(120000));
        TIMED(seconds[2], polling(epoll));
    }
    printf("computing %f sleeping %f polling %f\n", seconds[0], seconds[1], seconds[2]);
}

/** Each wait is shorter than a period of 2 ms. */
MODE(brief_waits)
{
    double seconds[2] = { 0 };
    while (seconds[0] + seconds[1] < 1.2) {
        TIMED(seconds[0], dozing(300));
        TIMED(seconds[1], sleeping(1100));
    }
    printf("dozing %f sleeping %f\n", seconds[0], seconds[1]);
}

static void *compete(void *seconds)
{
    TIMED(*(double *)seconds, computing(0.4));
    return NULL;
}

/** Three threads share one processor. */
MODE(crowd)
{
    cpu_set_t one = { 0 };
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(!sched_setaffinity(0, sizeof(one), &one));
    double seconds[3] = { 0 };
    pthread_t threads[COUNT_OF(seconds)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(compete, &seconds[i]);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
    printf("computing %f\n", seconds[0] + seconds[1] + seconds[2]);
}

static sem_t turns[2];
static atomic_bool is_over;

static void *answer(void *unused)
{
    while (!sem_wait(&turns[0]) && !is_over)
        sem_post(&turns[1]);
    return unused;
}

/** Two threads hand over to each other tens of thousands of times a second. */
MODE(rally)
{
    REQUIRE(!sem_init(&turns[0], 0, 0) && !sem_init(&turns[1], 0, 0));
    double start = clock_seconds(CLOCK_MONOTONIC);
    pthread_t partner = start_thread(answer, NULL);
    while (clock_seconds(CLOCK_MONOTONIC) < start + 0.6) {
        spin(5000);
        REQUIRE(!sem_post(&turns[0]) && !sem_wait(&turns[1]));
    }
    is_over = true;
    sem_post(&turns[0]);
    join_thread(partner);
    printf("both %f\n", 2 * (clock_seconds(CLOCK_MONOTONIC) - start));
}

static sem_t arrivals, never;

FRAME static void *idling(void *unused)
{
    prctl(PR_SET_NAME, "idler");
    sem_post(&arrivals);
    sem_wait(&never);
    REQUIRE(unused);
    return NULL;
}

/** Has threads that never wake, until its input ends. usage: idle THREADS */
MODE(idle)
{
    sem_init(&arrivals, 0, 0);
    sem_init(&never, 0, 0);
    for (long left = strtol(arguments[0], NULL, 10); left > 0; left--) {
        start_thread(idling, NULL);
        REQUIRE(!sem_wait(&arrivals));
    }
    printf("%d\n", getpid());
    fflush(stdout);
    char byte;
    REQUIRE(read(STDIN_FILENO, &byte, 1) == 0);
}

MODE(renames_a_sleeper)
{
    sem_init(&arrivals, 0, 0);
    sem_init(&never, 0, 0);
    pthread_t sleeper = start_thread(idling, NULL);
    REQUIRE(!sem_wait(&arrivals));
    sleeping(100000);
    REQUIRE(!pthread_setname_np(sleeper, "renamed"));
    sleeping(400000);
}

/** The C library keeps the return address in a register meanwhile. */
MODE(in_vfork)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child) {
        usleep(300000); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    await_success(child);
}

FRAME static void leaving_addresses(int depth)
{
    if (depth)
        leaving_addresses(depth - 1);
    NO_TAIL_CALL();
}

/** Its frame covers, and does not overwrite, the return addresses of earlier calls. */
FRAME static void over_stale_frames(void)
{
    char untouched[512];
    __asm__ volatile("" : : "r"(untouched) : "memory");
    struct timespec length = { 0, 400000000 };
    REQUIRE(!syscall(SYS_nanosleep, &length, NULL));
}

MODE(stale_frames)
{
    void (*volatile pointer)(void) = over_stale_frames;
    leaving_addresses(40);
    pointer();
    NO_TAIL_CALL();
}
