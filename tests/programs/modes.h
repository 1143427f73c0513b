// The main() of a program that does one of several things. It ends by printing what a profile has
// to add up to: the CPU seconds of its leaves, and those of the whole process and its children.
// usage: PROGRAM MODE [ARGUMENT...]
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static atomic_long leaves_ns;

/** Defines a function that computes for some CPU seconds, to be looked for in a profile. */
#define DEFINE_LEAF(name)                                                                          \
    FRAME static void name(double seconds)                                                         \
    {                                                                                              \
        double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);                                     \
        burn(seconds);                                                                             \
        leaves_ns += (long)((clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9);               \
    }

struct mode {
    const char *name;
    void (*run)(void);
};

/** Defines a mode. The linker gathers them all in one section. */
#define MODE(name)                                                                                 \
    FRAME static void name(void);                                                                  \
    __attribute__((section("modes"), used)) static const struct mode mode_##name = { #name,        \
                                                                                     name };       \
    static void name(void)

extern const struct mode __start_modes[], __stop_modes[];

static char *program_path;
static char **arguments; // those after the mode

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    REQUIRE(!pthread_join(thread, &result));
    return result;
}

static inline void await_success(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(status == 0);
}

static double used_seconds(int who)
{
    struct rusage usage;
    REQUIRE(!getrusage(who, &usage));
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    program_path = argv[0];
    arguments = argv + 2;
    const struct mode *mode = __start_modes;
    while (mode < __stop_modes && strcmp(mode->name, argv[1]))
        mode++;
    REQUIRE(mode < __stop_modes);
    mode->run();
    printf("%f %f\n", (double)leaves_ns * 1e-9,
           used_seconds(RUSAGE_SELF) + used_seconds(RUSAGE_CHILDREN));
    return 0;
}
