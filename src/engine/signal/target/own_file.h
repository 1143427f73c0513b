// Finds in the program's file what is not in its memory. Not async-signal-safe.
#pragma once

#include <elf.h>
#include <stdbool.h>

/** Reads the header of the program's section with this name, which is shorter than 32 bytes. */
bool own_file_section(const char *name, Elf64_Shdr *out);
