// Starts threads that never wake, and prints how much of a processor its parent, the recorder, uses
// meanwhile with its tracer.
// usage: idle THREADS SECONDS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "seconds.h"

static void *idle(void *unused)
{
    pause();
    return unused;
}

/** The ptrace engine's tracer is the recorder's other child. */
static double read_recorder_seconds(void)
{
    char path[64], text[64] = "";
    snprintf(path, sizeof(path), "/proc/%d/task/%d/children", getppid(), getppid());
    FILE *children = fopen(path, "r");
    if (!children || !fgets(text, sizeof(text), children))
        exit(EXIT_FAILURE);
    fclose(children);

    double seconds = 0;
    char *rest = text;
    for (pid_t pid = getppid(); pid; pid = (pid_t)strtol(rest, &rest, 10)) {
        clockid_t clock;
        if (pid != getpid() && !clock_getcpuclockid(pid, &clock))
            seconds += read_seconds(clock);
    }
    return seconds;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    double start = read_seconds(CLOCK_MONOTONIC), used = read_recorder_seconds();
    pthread_t thread;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        if (pthread_create(&thread, NULL, idle, NULL))
            return EXIT_FAILURE;
    sleep(strtol(argv[2], NULL, 10));
    printf("percent %f\n",
           100 * (read_recorder_seconds() - used) / (read_seconds(CLOCK_MONOTONIC) - start));
    return EXIT_SUCCESS;
}
