// Exports what CPython does, with the version VERSION and a layout that no CPython has.
#include "program.h"

#ifndef VERSION
#define VERSION 0x03630000
#endif

const unsigned long Py_Version = VERSION;
unsigned long PyCode_Type[64] = { 1 }, PyUnicode_Type[64] = { 1 }, _PyRuntime[512] = { 1 };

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
