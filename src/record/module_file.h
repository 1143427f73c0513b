// Gets hold of the very file that a process has mapped, whatever has become of its path.
#pragma once

#include "engine/event.h"
#include "symbols/elf_file.h"

/** Whether a mapping with this path is memory that only looks like a file, or not even that. */
bool module_file_is_anonymous(const char *path);

/** Whether the file has not been written to since an engine's @p time_ns. */
bool module_file_predates(const struct elf_file *file, uint64_t time_ns);

/**
 * Opens the file of an EVENT_MAP, or gives NULL. Sets @p path either way, to be freed. @p root is
 * the last known root of the process, and is brought up to date unless that is gone.
 */
struct elf_file *module_file_open(const struct event *event, struct root **root, char **path);

/**
 * The same for a mapping in a recording, which ended by @p end_unix_ns, perhaps on another machine.
 * It looks at no process.
 */
struct elf_file *module_file_open_past(const struct event_map *map, uint64_t end_unix_ns,
                                       char **path);

/** The absolute path of an open file, or else a copy of @p fallback. The caller frees it. */
char *module_file_path(int fd, const char *fallback);

/**
 * Swaps a file that may be overwritten in place, as a plug-in under development is, for a private
 * copy. Returns the size of that, which is at most @p max_size, or 0 if it has made none.
 */
size_t module_file_snapshot(struct elf_file **file, const char *path, size_t max_size);
