// Each period is a file of its own, which gets its name only when it is whole. A file counts as the
// agent's own if it has such a name, belongs to this user, and begins as a recording does.
#include "cli/agent/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "cli/span_name.h"
#include "profile/chunk.h"
#include "profile/writer.h"

#define UNFINISHED_NAME ".agent-unfinished"

enum { STAT_BLOCK_SIZE = 512 };

struct recording {
    uint64_t start_unix_ms;
    uint32_t duration_ms, size;
};

struct archive {
    char *path;
    int fd; // locked
    uint64_t max_size, size;
    VEC(struct recording) recordings; // oldest first
};

static uint32_t size_on_disk(const struct stat *status)
{
    return MIN(MAX(status->st_size, status->st_blocks * STAT_BLOCK_SIZE), UINT32_MAX);
}

static bool may_be_own(const struct archive *archive, const char *name, struct stat *status)
{
    return !fstatat(archive->fd, name, status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status->st_mode) &&
           status->st_uid == geteuid();
}

static void remove_if_own(const struct archive *archive, const char *name)
{
    struct stat status;
    SCOPED_FD int fd = may_be_own(archive, name, &status)
                           ? openat(archive->fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)
                           : -1;
    char start[sizeof(FILE_MAGIC) - 1];
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof(start));
    if (size >= 0 && !memcmp(start, FILE_MAGIC, size)) // A power cut may leave it empty.
        unlinkat(archive->fd, name, 0);
}

/** Removes the oldest recordings until the rest take at most @p size. */
static void shrink_to(struct archive *archive, uint64_t size)
{
    struct recording *items = archive->recordings.items;
    size_t count = 0;
    for (; count < archive->recordings.count && archive->size > size; count++) {
        SCOPED_FREE char *name =
            span_name_format((struct span){ items[count].start_unix_ms, items[count].duration_ms });
        remove_if_own(archive, name);
        archive->size -= items[count].size;
    }
    archive->recordings.count -= count;
    if (count)
        memmove(items, items + count, archive->recordings.count * sizeof(*items));
}

static void count_recording(struct archive *archive, struct span span, const struct stat *status)
{
    vec_push(&archive->recordings,
             (struct recording){ span.start_unix_ms, span.duration_ms, size_on_disk(status) });
    archive->size += size_on_disk(status);
}

static int by_start(const void *a, const void *b)
{
    const struct recording *left = a, *right = b;
    return COMPARE(left->start_unix_ms, right->start_unix_ms);
}

static void list_recordings(struct archive *archive)
{
    DIR *folder = opendir(archive->path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct span span;
        struct stat status;
        if (span_name_parse(entry->d_name, &span) && may_be_own(archive, entry->d_name, &status))
            count_recording(archive, span, &status);
    }
    if (folder)
        closedir(folder);
    vec_sort(&archive->recordings, by_start);
}

/** Like the other outputs, it is the user's alone: a profile tells what others have run. */
static int create_unfinished(const struct archive *archive)
{
    unlinkat(archive->fd, UNFINISHED_NAME, 0);
    return openat(archive->fd, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  S_IRUSR | S_IWUSR);
}

static bool is_disk_full(int problem)
{
    return problem == ENOSPC || problem == EDQUOT;
}

static struct cairn_error *open_folder(struct archive *archive)
{
    const char *path = archive->path;
    fd_release(&archive->fd);
    archive->size = archive->recordings.count = 0;
    if (mkdir(path, S_IRWXU) && errno != EEXIST)
        return error_from_errno("cannot make the folder %s", path);
    SCOPED_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot open the folder %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return error_create("another agent is using %s: give each a folder of its own", path);
    archive->fd = fd_take(&fd);
    list_recordings(archive);
    return NULL;
}

struct cairn_error *archive_create(const char *path, uint64_t max_size, struct archive **out)
{
    SCOPED(archive) struct archive *archive = alloc_zeroed(1, sizeof(*archive));
    *archive = (struct archive){ .path = alloc_string(path), .fd = -1, .max_size = max_size };
    struct cairn_error *err = open_folder(archive);
    if (err)
        return err;
    SCOPED_FD int trial_fd = create_unfinished(archive);
    if (trial_fd < 0 && !is_disk_full(errno))
        return error_from_errno("cannot write in %s", path);
    unlinkat(archive->fd, UNFINISHED_NAME, 0);
    *out = TAKE(archive);
    return NULL;
}

void archive_destroy(struct archive *archive)
{
    fd_release(&archive->fd);
    vec_deinit(&archive->recordings);
    free(archive->path);
    free(archive);
}

/** Returns 0 or an errno. */
static int store(struct archive *archive, struct span span, int source_fd, off_t size)
{
    SCOPED_FD int fd = create_unfinished(archive);
    off_t offset = 0;
    while (fd >= 0 && offset < size && sendfile(fd, source_fd, &offset, size - offset) > 0) {
    }
    SCOPED_FREE char *name = span_name_format(span);
    struct stat status;
    if (offset < size || fstat(fd, &status) || close(fd_take(&fd)) ||
        renameat(archive->fd, UNFINISHED_NAME, archive->fd, name)) {
        int problem = errno;
        unlinkat(archive->fd, UNFINISHED_NAME, 0);
        return problem;
    }
    count_recording(archive, span, &status);
    return 0;
}

static struct cairn_error *encode(struct profile *profile, int fd)
{
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    return fd < 0 ? error_from_errno("cannot make a file in memory")
                  : profile_writer_create(fd, &writer) ?: profile_writer_finish(writer, profile);
}

struct cairn_error *archive_add(struct archive *archive, struct profile *profile)
{
    struct stat folder;
    bool is_gone = fstat(archive->fd, &folder) || !folder.st_nlink;
    SCOPED_FD int fd = memfd_create("recording", MFD_CLOEXEC);
    struct cairn_error *err;
    if ((is_gone && (err = open_folder(archive))) || (err = encode(profile, fd)))
        return err;

    off_t size = lseek(fd, 0, SEEK_CUR);
    uint64_t room = ALIGN_UP((uint64_t)size, 4 * KIB);
    if (room > archive->max_size)
        return error_create("one profile is larger than --dir-size allows");
    shrink_to(archive, archive->max_size - room);

    const struct profile_meta *meta = &profile->meta;
    struct span span = { meta->start_unix_ns / NS_PER_MS, meta->duration_ns / NS_PER_MS };
    int problem = store(archive, span, fd, size);
    if (is_disk_full(problem) && archive->size >= room) {
        shrink_to(archive, archive->size - room);
        problem = store(archive, span, fd, size);
    }
    shrink_to(archive, archive->max_size); // Blocks may be larger than was supposed.
    errno = problem;
    return problem ? error_from_errno("cannot write in %s", archive->path) : NULL;
}
