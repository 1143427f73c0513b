// What a look-up in any table of symbols gives.
#pragma once

#include <stdint.h>

/** A function's symbol as its table spells it, and the code that it is known to cover. */
struct symbol {
    const char *name; // belongs to the table
    uint64_t addr;
    uint64_t size;
};
