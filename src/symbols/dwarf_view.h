// What libdw gets to see of a file.
//
// Given a whole file, libdw unpacks every debug section, needed or not, and opens whatever file a
// link names. So it gets an ELF object with only the sections that it needs, already unpacked.
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

/** Borrows @p file. */
struct cairn_error *dwarf_view_begin(struct elf_file *file, Dwarf **out);

/** Takes NULL too. */
void dwarf_view_end(Dwarf *dwarf);

/** The bytes that dwarf_view_begin() would have to unpack. */
size_t dwarf_view_unpacked_size(struct elf_file *file);
