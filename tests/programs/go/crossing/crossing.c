// Calls back into main.go.
#include "crossing.h"

#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

void goOuter(void);
void goInner(void);
void goNothing(void);
void goFromThread(void);

static volatile long sink = 1; // Writing to it after a call keeps that from being a jump.

long cpu_ms(void)
{
    return clock() / (CLOCKS_PER_SEC / 1000);
}

__attribute__((noinline)) void c_spin(void)
{
    for (long end = cpu_ms() + 150; cpu_ms() < end;)
        for (int i = 0; i < 100000; i++)
            sink ^= 2;
}

void c_outer(void)
{
    goOuter();
    sink |= 1;
}

void c_inner(void)
{
    volatile char *room = alloca(sink); // Its caller can be found only by the frame pointer.
    *room = 0;
    goInner();
    c_spin();
    sink |= 1;
}

void c_bounce(void)
{
    goNothing();
    sink |= 1;
}

void *c_thread(void *unused)
{
    goFromThread();
    return unused;
}

void c_start_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, c_thread, NULL) || pthread_join(thread, NULL))
        abort();
}
