// Checking, opening and reading a file that another process is writing.
#include "record/jit_file.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/path.h"

enum {
    PIECE_SIZE = 256 * KIB,
    STAMP_LAG_NS = 20 * NS_PER_MS, // Files are stamped by a clock that advances by ticks.
};

/** Larger files are sparse ones, or not what they claim to be. */
static const uint64_t max_file_size = 16ULL << 30;

void jit_file_init(struct jit_file *file, const struct root *root, const char *path)
{
    // The folder is held open, because a container's mounts are gone after its last process.
    SCOPED_FREE char *folder = alloc_format("%.*s", (int)(basename(path) - path), path);
    *file = (struct jit_file){
        .path = alloc_string(path),
        .folder_fd = root_open_folder(root, folder),
        .fd = -1,
    };
}

void jit_file_deinit(struct jit_file *file)
{
    if (!file->path)
        return;
    fd_release(&file->folder_fd);
    fd_release(&file->fd);
    free(file->refusal);
    free(file->path);
    vec_deinit(&file->unparsed);
}

static bool examine_name(const struct jit_file *file, struct stat *status)
{
    return !fstatat(file->folder_fd, basename(file->path), status, AT_SYMLINK_NOFOLLOW);
}

static uint64_t written_ns(const struct stat *status)
{
    uint64_t now = clock_now_ns(), unix_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t age_ns = unix_ns - MIN(unix_ns, clock_ns_of(status->st_mtim));
    return now - MIN(now, age_ns);
}

uint64_t jit_file_written_ns(const struct jit_file *file)
{
    return written_ns(&file->status);
}

bool jit_file_is_stale(const struct jit_file *file, uint64_t birth_ns)
{
    return jit_file_written_ns(file) + STAMP_LAG_NS < birth_ns;
}

static char *find_fault(struct jit_file *file, const struct stat *status,
                        const struct jit_author *author)
{
    file->is_foreign = status->st_uid != author->uids[0] && status->st_uid != author->uids[1];
    if (S_ISLNK(status->st_mode))
        return alloc_string("it is a symbolic link");
    if (!S_ISREG(status->st_mode))
        return alloc_string("it is not a regular file");
    if (file->is_foreign)
        return alloc_format("it is owned by user %u, and the process runs as user %u",
                            status->st_uid, author->uids[1]);
    if ((uint64_t)status->st_size > max_file_size)
        return alloc_string("it is larger than 16 GiB");
    return NULL;
}

static size_t tail_size(const struct jit_file *file)
{
    return MIN(file->offset, JIT_FILE_TAIL_SIZE);
}

static bool read_tail(const struct jit_file *file, uint8_t out[JIT_FILE_TAIL_SIZE])
{
    size_t size = tail_size(file);
    return pread(file->fd, out, size, (off_t)(file->offset - size)) == (ssize_t)size;
}

/** Opens what the path names now, if that is another file and can be believed. */
static void follow_name(struct jit_file *file, const struct jit_author *author)
{
    struct stat status;
    if (!examine_name(file, &status) ||
        (file->fd >= 0 && stat_is_same_file(&status, &file->status)))
        return;
    free(file->refusal);
    if ((file->refusal = find_fault(file, &status, author)))
        return;

    SCOPED_FD int fd = openat(file->folder_fd, basename(file->path),
                              O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status))
        file->refusal = alloc_format("it cannot be opened: %m");
    else if (!(file->refusal = find_fault(file, &status, author))) { // It may have been swapped.
        fd_release(&file->fd);
        file->fd = fd_take(&fd);
    }
}

enum jit_file_change jit_file_look(struct jit_file *file, const struct jit_author *author)
{
    if (!file->path)
        return JIT_FILE_SAME;
    follow_name(file, author);
    struct stat before = file->status;
    if (file->fd < 0 || fstat(file->fd, &file->status))
        return JIT_FILE_SAME;
    bool is_same = stat_is_same_file(&before, &file->status);
    if (is_same && before.st_size == file->status.st_size &&
        clock_ns_of(before.st_mtim) == clock_ns_of(file->status.st_mtim))
        return JIT_FILE_SAME;

    free(TAKE(file->refusal));
    if (jit_file_is_stale(file, author->birth_ns)) {
        // Some compilers append to what they find. What they add will count.
        file->refusal = alloc_string("it is stale, written before the process began");
        file->offset = file->status.st_size;
        read_tail(file, file->tail);
        return JIT_FILE_SAME;
    }
    uint8_t tail[JIT_FILE_TAIL_SIZE];
    if (is_same && read_tail(file, tail) && !memcmp(tail, file->tail, tail_size(file)))
        return JIT_FILE_GROWN;
    file->offset = file->unparsed.count = 0;
    return JIT_FILE_REWRITTEN;
}

bool jit_file_read(struct jit_file *file)
{
    uint64_t end = MIN((uint64_t)file->status.st_size, max_file_size);
    size_t wanted = MIN(end - MIN(end, file->offset), PIECE_SIZE);
    vec_reserve(&file->unparsed, file->unparsed.count + wanted);
    uint8_t *place = file->unparsed.items + file->unparsed.count;
    ssize_t size = wanted ? pread(file->fd, place, wanted, (off_t)file->offset) : 0;
    if (size <= 0)
        return false;
    file->unparsed.count += size;
    file->offset += size;
    read_tail(file, file->tail);
    return true;
}

void jit_file_consume(struct jit_file *file, size_t size)
{
    if (!size)
        return;
    file->unparsed.count -= size;
    memmove(file->unparsed.items, file->unparsed.items + size, file->unparsed.count);
}

void jit_file_unlink(const struct jit_file *file)
{
    struct stat status;
    if (jit_file_is_open(file) && !file->refusal && examine_name(file, &status) &&
        stat_is_same_file(&status, &file->status))
        unlinkat(file->folder_fd, basename(file->path), 0);
}

void jit_file_let_go_of_name(struct jit_file *file)
{
    fd_release(&file->folder_fd);
}
