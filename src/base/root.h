// The file system as another process sees it, from its mount namespace or chroot.
//
// Such a process chooses its paths and links, so /proc/PID/root/PATH could lead to our own files.
// Here, neither a link nor ".." leaves its root. No privileges are needed for one's own processes.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/scope.h"

/** It outlives its process. Wherever one is taken, NULL stands for our own. */
struct root;

/** Replaces @p root, which may be NULL, by the one that @p pid has now, unless out of reach. */
void root_refresh(struct root **root, pid_t pid);

/** Returns @p root, which will need one more root_destroy(). */
struct root *root_share(struct root *root);
void root_destroy(struct root *root);
DEFINE_SCOPED(root)

/**
 * Opens a regular file for reading. Nothing else is opened even for a moment, and it never waits.
 * In another's root, a relative path begins at the top. -1 sets errno.
 */
int root_open(const struct root *root, const char *path);

/** Opens a folder with O_PATH, for the functions that take a folder and a name. -1 sets errno. */
int root_open_folder(const struct root *root, const char *path);

/** Whether we have a file at @p path, and some root that is open has one with other contents. */
bool root_is_path_contested(const char *path);

/**
 * The part of a path from /proc/PID/maps or /proc/self/fd that lies inside @p root. The whole of
 * it, if the file is outside.
 */
const char *root_inner_path(const struct root *root, const char *path);
