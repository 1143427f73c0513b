// Has the sections of a Go program, with a table of a version that no Go has.
#include <stdint.h>

#include "program.h"

static const uint64_t table[32] = { 0x08010000ffffffe0 };

__attribute__((used, section(".go.buildinfo"))) static char information[32] = "\xff Go buildinf:";
__attribute__((used, section(".go.module"))) static const void *module[64] = { table, table + 9 };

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
