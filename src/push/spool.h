// A bounded queue of recordings in a folder, which outlives the process. The caller locks.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/** Both numbers are in the file's name. */
struct spool_entry {
    uint64_t id;   // rises
    uint64_t done; // how far it has been sent, in the sender's own count
    uint64_t size;
};

struct spool {
    char *path;
    int fd; // of the folder, which is locked against other processes
    uint64_t max_bytes, bytes;
    VEC(struct spool_entry) entries; // the oldest first
    uint64_t last_id;
    uint64_t dropped; // for want of room
};

/** Makes the folder if need be. With no @p path, it is one for this user and @p destination. */
MUST_USE struct cairn_error *spool_init(struct spool *spool, const char *path,
                                        const char *destination, uint64_t max_bytes);
void spool_deinit(struct spool *spool);

/** Drops the oldest entries to make room. If it fails all the same, it counts this one. */
MUST_USE struct cairn_error *spool_add(struct spool *spool, const struct profile *profile);

/** A descriptor for reading. -1 sets errno. */
int spool_open(const struct spool *spool, const struct spool_entry *entry);

// These ignore an entry that has been dropped meanwhile.
void spool_mark_done(struct spool *spool, uint64_t id, uint64_t done);
void spool_remove(struct spool *spool, uint64_t id);
