// A library that is built in versions. They lie alike in memory, but their names and frames differ,
// so one version's rules or symbols give a wrong stack for another.
#include "program.h"

#ifndef WORK
#define WORK work_a
#define FRAME_BYTES 200
#endif

FRAME static void WORK(double seconds)
{
    volatile char locals[FRAME_BYTES];
    locals[0] = 1;
    FOR_CPU_SECONDS (seconds)
        spin(20000);
    REQUIRE(locals[0]);
}

void plugin_run(double seconds)
{
    WORK(seconds);
    NO_TAIL_CALL();
}
