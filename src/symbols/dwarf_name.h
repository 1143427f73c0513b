// Names for DWARF's functions that agree with those of their symbols.
#pragma once

#include "symbols/code_map.h"
#include "symbols/dwarf_search.h"

struct dwarf_namer {
    struct dwarf_units *units;
    struct code_map *code;
    const struct function_bodies *bodies;
};

/** The qualified name of @p function, which has its own code at @p body_addr. 0 if it has none. */
string_id dwarf_name_of_body(const struct dwarf_namer *namer, Dwarf_Die *function,
                             uint64_t body_addr);

/** The qualified name of the function that @p call is an inlined call of. 0 if it has none. */
string_id dwarf_name_of_callee(const struct dwarf_namer *namer, Dwarf_Die *call);
