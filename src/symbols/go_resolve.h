// Names, files, lines and inlined calls from Go's own table.
#pragma once

#include "symbols/batch.h"
#include "symbols/elf_file.h"

/** Resolves the entries that are in Go code, and takes them out of @p batch. Notes what is lost. */
void go_resolve(struct batch *batch, struct elf_file *file);
