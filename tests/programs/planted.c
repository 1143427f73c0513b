// Does fixed work in four functions, of which parse() does PERCENT more.
// usage: planted ROUNDS STEPS PERCENT
#include <stdint.h>
#include <stdlib.h>

static volatile uint64_t sink;

#define WORKER(name, factor)                                                                       \
    __attribute__((noinline)) static void name(long steps)                                         \
    {                                                                                              \
        uint64_t state = sink;                                                                     \
        for (long i = 0; i < steps; i++)                                                           \
            state = (state ^ state >> 29) * (factor) + 1;                                          \
        sink = state;                                                                              \
    }

WORKER(scan, 0x9e3779b97f4a7c15)
WORKER(parse, 0xbf58476d1ce4e5b9)
WORKER(check, 0x94d049bb133111eb)
WORKER(emit, 0xff51afd7ed558ccd)

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long steps = strtol(argv[2], NULL, 10), percent = strtol(argv[3], NULL, 10);
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        scan(steps);
        parse(steps * (100 + percent) / 100);
        check(steps);
        emit(steps);
    }
    return 0;
}
