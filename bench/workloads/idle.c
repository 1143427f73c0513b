// Starts threads that never wake, and prints how much of a processor its parent, the recorder, uses
// meanwhile.
// usage: idle THREADS SECONDS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *idle(void *unused)
{
    pause();
    return unused;
}

static double read_seconds(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now))
        exit(EXIT_FAILURE);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    clockid_t recorder;
    if (argc != 3 || clock_getcpuclockid(getppid(), &recorder))
        return EXIT_FAILURE;
    double start = read_seconds(CLOCK_MONOTONIC), used = read_seconds(recorder);
    pthread_t thread;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        if (pthread_create(&thread, NULL, idle, NULL))
            return EXIT_FAILURE;
    sleep(strtol(argv[2], NULL, 10));
    printf("percent %f\n",
           100 * (read_seconds(recorder) - used) / (read_seconds(CLOCK_MONOTONIC) - start));
    return EXIT_SUCCESS;
}
