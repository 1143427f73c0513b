// Follows a file in which a JIT compiler describes its code, while that is being written.
//
// Such files lie in folders that everyone can write to, so only the target's own is believed.
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/root.h"
#include "base/vec.h"

#define PERF_MAP_PATH_FORMAT "/tmp/perf-%d.map"

/** The process that a file has to be from. */
struct jit_author {
    uid_t uids[2]; // The file may be from before a change of user.
    uint64_t birth_ns;
};

enum { JIT_FILE_TAIL_SIZE = 64 };

/** Begin with jit_file_init(). */
struct jit_file {
    char *path; // as the process sees it; NULL: there is none to follow
    int folder_fd, fd;
    char *refusal;   // NULL, or why what was last found at the path is ignored, as a clause
    bool is_foreign; // that is the reason

    struct stat status;               // at the last look
    uint64_t offset;                  // up to which it has been read
    uint8_t tail[JIT_FILE_TAIL_SIZE]; // what precedes the offset, to notice a rewrite
    VEC(uint8_t) unparsed;
};

/** @p path is absolute, and is copied. */
void jit_file_init(struct jit_file *file, const struct root *root, const char *path);

/** Also takes a struct of all zeros. */
void jit_file_deinit(struct jit_file *file);

enum jit_file_change { JIT_FILE_SAME, JIT_FILE_GROWN, JIT_FILE_REWRITTEN };

/** Opens the file if it has appeared or been replaced, and says what has become of its contents. */
enum jit_file_change jit_file_look(struct jit_file *file, const struct jit_author *author);

/** Appends a piece of what the last look has found to `unparsed`. False if nothing is left. */
bool jit_file_read(struct jit_file *file);

/** Drops @p size bytes from the start of `unparsed`. */
void jit_file_consume(struct jit_file *file, size_t size);

/** The time of the last write that a look has found, by clock_now_ns(). It may be a tick early. */
uint64_t jit_file_written_ns(const struct jit_file *file);

/** Whether that write was before a program began. */
bool jit_file_is_stale(const struct jit_file *file, uint64_t birth_ns);

/** From now on, whatever has the file's name is neither opened nor removed. */
void jit_file_let_go_of_name(struct jit_file *file);

/** Removes the name of the file that is open. Its writer, and we, can go on using it. */
void jit_file_unlink(const struct jit_file *file);

static inline bool jit_file_is_open(const struct jit_file *file)
{
    return file->path && file->fd >= 0;
}
