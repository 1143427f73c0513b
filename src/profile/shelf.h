// A folder in which one process keeps recordings. Each gets its name only when it is whole.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/** All zeros is closed. */
struct shelf {
    char *path;
    int fd;       // locked against other processes
    bool is_full; // The last store has failed for want of room.
};

/**
 * Makes the folder if need be, and tries it, though a full disk is no error. The errno is
 * EWOULDBLOCK if another process has it. On failure, @p shelf stays as it was.
 */
MUST_USE struct cairn_error *shelf_open(struct shelf *shelf, const char *path);
void shelf_deinit(struct shelf *shelf);

/** Whether someone has removed the folder, so that it has to be opened again. */
bool shelf_is_gone(const struct shelf *shelf);

/** Whether @p name is a regular file of this user. If so, sets @p size to its room on the disk. */
bool shelf_has(const struct shelf *shelf, const char *name, uint64_t *size);

/** Calls @p visit for each file that it has. */
void shelf_list(const struct shelf *shelf,
                void (*visit)(void *context, const char *name, uint64_t size), void *context);

/** A descriptor for reading. -1 sets errno. */
int shelf_read(const struct shelf *shelf, const char *name);

/** Writes @p profile, which empties its samples, to a file in memory. */
MUST_USE struct cairn_error *shelf_pack(struct profile *profile, int *fd);

/**
 * Saves a copy of @p packed_fd, and sets @p size as shelf_has() does. If the disk has just become
 * full, it calls @p make_room and tries again; if that gains nothing, it does not ask again.
 */
MUST_USE struct cairn_error *shelf_store(struct shelf *shelf, const char *name, int packed_fd,
                                         void (*make_room)(void *context, uint64_t size),
                                         void *context, uint64_t *size);
