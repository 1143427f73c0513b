// Questions about paths. Async-signal-safe.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/** Whether a package manager looks after this file, so that it is never rewritten in place. */
bool path_is_packaged(const char *path);

/** Finds the file that execvp() would run for @p name. False sets errno as that would. */
bool path_find_program(const char *name, char out[PATH_MAX]);

/** Like `mkdir -p`. False sets errno. */
bool path_make_folders(const char *path, unsigned mode);

static inline bool stat_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
