// Reading and walking DWARF's entries (DIEs), with bounds on what a malformed file can cause.
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

// These also see the attributes that an entry inherits from its origin or its declaration.
/** Gives NULL if there is no such string. */
const char *die_string(Dwarf_Die *die, unsigned attribute);
/** Gives 0 if there is no such number. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);

/** The entry that all copies of a function have in common, whether inlined, cloned or plain. */
Dwarf_Die die_origin(Dwarf_Die *die);

/** The entry that stands in the namespace or class to which @p die belongs. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/**
 * Returns whether to visit the children of @p die. They get the value that it leaves in @p scope,
 * which arrives as the value that its parent left.
 */
typedef bool die_visitor(void *context, Dwarf_Die *die, uint32_t *scope);

/** Visits what is below @p root, in order and each entry at most once. False if it is damaged. */
bool die_walk(Dwarf_Die *root, uint32_t scope, die_visitor *visit, void *context);
