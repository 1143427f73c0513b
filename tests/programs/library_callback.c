// A library that calls back. It is built in versions that lie alike but have different frames.
#include "program.h"

#ifndef FRAME_BYTES
#define FRAME_BYTES 200
#endif

void call_back(void (*function)(void))
{
    volatile char locals[FRAME_BYTES];
    locals[0] = 1;
    function();
    REQUIRE(locals[0]);
}
