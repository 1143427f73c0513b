// What is kept about each compilation unit that had to be read. Each part is read on first use.
#pragma once

#include "base/key_set.h"
#include "profile/profile.h"
#include "symbols/dwarf_file.h"
#include "symbols/line_table.h"

/** A namespace, a class or a function. libdw cannot tell an entry's parent, so this does. */
struct outline_item {
    Dwarf_Die die;
    uint32_t parent; // or INDEX_NONE
};

struct dwarf_unit {
    Dwarf_Die root;
    VEC(struct outline_item) outline; // in the order of the file
    struct line_table lines;
    VEC(string_id) paths; // of the line table's files; 0 until asked for
    bool has_outline, has_lines;
};

/** Starts as all zeros, apart from the first two members. */
struct dwarf_units {
    struct dwarf_file *file;
    struct profile *profile;
    struct key_set known; // the address of each Dwarf_CU
    VEC(struct dwarf_unit *) all;
    bool is_damaged; // something could not be read
};

void dwarf_units_deinit(struct dwarf_units *units);

/** The unit that holds @p die, with its outline. */
struct dwarf_unit *dwarf_units_outline(struct dwarf_units *units, const Dwarf_Die *die);

/** The item of the outline that encloses @p die, or NULL. */
Dwarf_Die *dwarf_units_parent(struct dwarf_units *units, const Dwarf_Die *die);

/** The line table of @p unit, which is empty if it has none. */
const struct line_table *dwarf_units_lines(struct dwarf_units *units, Dwarf_CU *unit);

/** The path of file number @p number of @p unit, or 0. */
string_id dwarf_units_path(struct dwarf_units *units, Dwarf_CU *unit, uint64_t number);

/** The path that an attribute such as DW_AT_decl_file gives, or 0. */
string_id dwarf_units_path_of(struct dwarf_units *units, Dwarf_Die *die, unsigned attribute);
