// Finds, for each address of a batch, its unit, its line and the calls that are active there.
#pragma once

#include "symbols/batch.h"
#include "symbols/dwarf_unit.h"

/** A function's code, or a call that is inlined in it. */
struct call_scope {
    Dwarf_Die die;
    uint32_t parent;        // an earlier scope, or INDEX_NONE for a function
    bool is_part_of_parent; // not a call in the source
    uint64_t body_addr;     // of a function: where its first range starts
};

/** What is known about one address. */
struct finding {
    const struct batch_entry *entry;
    Dwarf_Off unit; // the offset of its root; 0: none
    uint32_t scope; // the innermost, or INDEX_NONE
    string_id file;
    uint32_t line;
};

/** Where the functions of the searched units have code of their own. */
struct function_bodies {
    struct key_set origins; // the address of each die_origin()
    VEC(uint64_t) addresses;
};

struct dwarf_search {
    VEC(struct finding) findings; // one for each entry of the batch
    VEC(struct call_scope) scopes;
    struct function_bodies bodies;
    bool lacks_split_unit;
};

/** Reads only the units that hold an address of @p batch. */
void dwarf_search_init(struct dwarf_search *search, struct dwarf_units *units,
                       const struct batch *batch);

void dwarf_search_deinit(struct dwarf_search *search);
