// A bounded queue of recordings in a folder, which outlives the process. The caller locks.
#pragma once

#include "profile/shelf.h"

/** The first two numbers are in the file's name. */
struct spool_entry {
    uint64_t id;   // rises
    uint64_t done; // how far it has been sent, in the sender's own count
    uint64_t size; // on the disk
};

struct spool {
    struct shelf shelf;
    uint64_t max_bytes, bytes;
    VEC(struct spool_entry) entries; // the oldest first
    uint64_t last_id;
    uint64_t dropped; // for want of room

    // One entry that the disk did not take waits in memory.
    uint64_t held_id; // 0: none
    int held_fd;
};

/** Makes the folder if need be. With no @p path, it is one for this user and @p destination. */
MUST_USE struct cairn_error *spool_init(struct spool *spool, const char *path,
                                        const char *destination, uint64_t max_bytes);
void spool_deinit(struct spool *spool);

/** Drops the oldest entries to make room. If it fails all the same, it holds this one instead. */
MUST_USE struct cairn_error *spool_add(struct spool *spool, const struct profile *profile);

/** Drops the entry in memory, if there is one. */
void spool_drop_held(struct spool *spool);

/** A descriptor for reading. -1 sets errno. */
int spool_open(const struct spool *spool, const struct spool_entry *entry);

// These ignore an entry that has been dropped meanwhile.
void spool_mark_done(struct spool *spool, uint64_t id, uint64_t done);
void spool_remove(struct spool *spool, uint64_t id);
