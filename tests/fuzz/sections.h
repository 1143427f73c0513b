// Wraps the parts of an input in an ELF file, for the parsers that take one.
#pragma once

#include "symbols/elf_file.h"

/** Where the section with this index is loaded, as a segment of its own. */
#define FUZZ_SECTION_ADDR(index) (((index) + 1ULL) << 24)

/** The entry point is the start of the first section. */
struct elf_file *fuzz_elf_file(const char *const *names, const struct cursor *sections,
                               size_t count);
