// Finding the files that hold a module's debug information. Each is checked to belong to it.
//
// All of these return a file that the caller owns, or NULL. Only with @p may_download, and only if
// DEBUGINFOD_URLS is set, do they ask a server, which can take seconds.
#pragma once

#include "symbols/elf_file.h"

/** The split debug file of @p file, which is at @p path: by build id, or by .gnu_debuglink. */
struct elf_file *debug_file_find(struct elf_file *file, const char *path, bool may_download);

/** The split debug file of a module of which only the build id is known. */
struct elf_file *debug_file_find_by_id(const struct build_id *id, bool may_download);

/**
 * The file into which dwz moved the part of @p file's DWARF that it shares with others.
 * @p file is the module at @p path, a copy of it, or its debug file.
 */
struct elf_file *debug_file_find_shared(struct elf_file *file, const char *path, bool may_download);
