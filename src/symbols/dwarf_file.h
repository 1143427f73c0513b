// The DWARF of one ELF file, opened with libdw.
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

struct dwarf_file {
    struct elf_file *file;
    Dwarf *dwarf;
    struct dwarf_file *shared; // what dwz moved to a file of its own, which this owns; or NULL
};

/** Borrows @p file, which holds the DWARF of the module at @p path. */
struct cairn_error *dwarf_file_open(struct elf_file *file, const char *path,
                                    struct dwarf_file **out);

void dwarf_file_destroy(struct dwarf_file *dwarf);
DEFINE_SCOPED(dwarf_file)

/** Replaces the skeleton of a split unit by the unit in its .dwo file. False if that is lost. */
bool dwarf_file_follow_skeleton(const struct dwarf_file *dwarf, Dwarf_Die *root);
