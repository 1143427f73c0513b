// Downloads from the debuginfod servers that DEBUGINFOD_URLS names, through their local cache.
#pragma once

#include "symbols/elf_file.h"

enum debuginfod_artifact { DEBUGINFOD_DEBUG_FILE, DEBUGINFOD_EXECUTABLE };

/**
 * Returns a file that has the build id @p id, or NULL. Does nothing unless DEBUGINFOD_URLS is set.
 * A download that stalls or takes too long is abandoned, and pauses all others for some minutes.
 *
 * Context: one thread at a time.
 */
struct elf_file *debuginfod_fetch(enum debuginfod_artifact artifact, const struct build_id *id);

bool debuginfod_is_paused(void);
