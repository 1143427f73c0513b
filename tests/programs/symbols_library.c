// A library whose time goes to a function that only a symbol table or DWARF can name.
#include "program.h"

#ifndef HIDDEN
#define HIDDEN hidden_work
#endif

FRAME static const char *HIDDEN(void)
{
    burn(0.2);
    return __func__; // Each name gives another build id.
}

void library_entry(void)
{
    REQUIRE(HIDDEN());
}
