// Keeps threads busy in a thousand different stacks. After a tenth of the time and at the end, it
// looks at its parent, the recorder: prints its share of a processor between, and its memory.
// usage: busy THREADS SECONDS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "seconds.h"

enum { FORKS = 10, TRUNK_DEPTH = 20, SPINS = 20000 };

static _Thread_local volatile unsigned long sink;

// NOLINTBEGIN(misc-no-recursion): it makes the stacks deep.
static __attribute__((noinline)) void descend(unsigned depth, unsigned turns)
{
    if (!depth) {
        for (int i = 0; i < SPINS; i++)
            sink++;
    } else if (depth <= FORKS && turns >> (depth - 1) & 1) {
        descend(depth - 1, turns);
        sink += 2;
    } else {
        sink++;
        descend(depth - 1, turns);
        sink--;
    }
}
// NOLINTEND(misc-no-recursion)

static void *work(void *unused)
{
    for (unsigned turns = 0;; turns++)
        descend(TRUNK_DEPTH + FORKS, turns);
    return unused;
}

/** Leaves out the engine's buffers, whose size is fixed. */
static long read_recorder_kib(void)
{
    static const char key[] = "RssAnon:";
    char line[256];
    snprintf(line, sizeof(line), "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    long kib = -1;
    while (status && fgets(line, sizeof(line), status))
        if (!strncmp(line, key, strlen(key)))
            kib = strtol(line + strlen(key), NULL, 10);
    if (kib < 0)
        exit(EXIT_FAILURE);
    fclose(status);
    return kib;
}

int main(int argc, char **argv)
{
    clockid_t recorder;
    if (argc != 3 || clock_getcpuclockid(getppid(), &recorder))
        return EXIT_FAILURE;
    pthread_t thread;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        if (pthread_create(&thread, NULL, work, NULL))
            return EXIT_FAILURE;
    unsigned seconds = strtoul(argv[2], NULL, 10);

    usleep(seconds * 100000);
    long early_kib = read_recorder_kib();
    double own = read_seconds(CLOCK_PROCESS_CPUTIME_ID), used = read_seconds(recorder);
    for (int i = 0; i < 9; i++)
        usleep(seconds * 100000);
    printf("percent %f early_kib %ld late_kib %ld\n",
           100 * (read_seconds(recorder) - used) / (read_seconds(CLOCK_PROCESS_CPUTIME_ID) - own),
           early_kib, read_recorder_kib());
    return EXIT_SUCCESS;
}
