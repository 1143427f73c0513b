// Exports what V8 does, with the version MAJOR.MINOR and a layout that no Node has.
#include "program.h"

#ifndef MAJOR
#define MAJOR 99
#define MINOR 1
#endif

const int v8dbg_SmiTag = 0, v8dbg_TaggedSize = 4;
const int major_version __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
const int minor_version __asm__("_ZN2v88internal7Version6minor_E") = MINOR;

static FRAME void pretend(void)
{
    burn(0.1);
}

int main(void)
{
    pretend();
    NO_TAIL_CALL();
    return 0;
}
