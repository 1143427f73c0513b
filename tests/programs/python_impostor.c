// Exports what CPython does, with the version VERSION and a layout that no CPython has.
#include "program.h"

#ifndef VERSION
#define VERSION 0x03630000
#endif

const unsigned long Py_Version = VERSION;
#if VERSION >> 16 == 0x030d
// The sizes agree, but by the offsets that 3.13 publishes, a frame's position lies beyond its end.
enum { TYPE_SIZE = 4, FRAME_POSITION = 31, FRAME_SIZE = 32, CODE_SIZE = 43, STR_SIZE = 67 };
unsigned long PyCode_Type[64] = { [TYPE_SIZE] = 200 }, PyUnicode_Type[64] = { [TYPE_SIZE] = 64 };
unsigned long _PyRuntime[512] = {
    0x7970677562656478, // "xdebugpy"
    [FRAME_POSITION] = 128, [FRAME_SIZE] = 72, [CODE_SIZE] = 200, [STR_SIZE] = 64,
};
#else
unsigned long PyCode_Type[64] = { 1 }, PyUnicode_Type[64] = { 1 }, _PyRuntime[512] = { 1 };
#endif

const char *Py_GetVersion(void)
{
    return "";
}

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
