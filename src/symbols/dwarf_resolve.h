// Files, lines and inlined calls from DWARF.
#pragma once

#include "symbols/code_map.h"

/**
 * Resolves the entries of @p batch that the DWARF in @p file, if it has any, knows about.
 * What cannot be read gets a note in the profile.
 */
void dwarf_resolve(const struct batch *batch, struct elf_file *file, struct code_map *code);
