// The files are the user's alone, like the other outputs: a profile tells what others have run.
#include "profile/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/path.h"
#include "profile/writer.h"

#define UNFINISHED_NAME ".cairn-unfinished"

enum { STAT_BLOCK_SIZE = 512 };

static bool is_disk_full(int problem)
{
    return problem == ENOSPC || problem == EDQUOT;
}

static int create_unfinished(int folder_fd)
{
    unlinkat(folder_fd, UNFINISHED_NAME, 0);
    return openat(folder_fd, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  S_IRUSR | S_IWUSR);
}

struct cairn_error *shelf_open(struct shelf *shelf, const char *path)
{
    if (!path_make_folders(path, S_IRWXU))
        return error_from_errno("cannot make the folder %s", path);
    SCOPED_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot open the folder %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) // Some file systems have no locks.
        return error_from_errno("another agent has locked %s", path);
    SCOPED_FD int trial_fd = create_unfinished(fd);
    if (trial_fd < 0 && !is_disk_full(errno))
        return error_from_errno("cannot write in %s", path);
    unlinkat(fd, UNFINISHED_NAME, 0);

    struct shelf opened = { .path = alloc_string(path), .fd = fd_take(&fd) };
    shelf_deinit(shelf);
    *shelf = opened;
    return NULL;
}

void shelf_deinit(struct shelf *shelf)
{
    if (shelf->path)
        fd_release(&shelf->fd);
    free(shelf->path);
}

bool shelf_is_gone(const struct shelf *shelf)
{
    struct stat status;
    return fstat(shelf->fd, &status) || !status.st_nlink;
}

static uint64_t size_on_disk(const struct stat *status)
{
    return MAX(status->st_size, status->st_blocks * STAT_BLOCK_SIZE);
}

bool shelf_has(const struct shelf *shelf, const char *name, uint64_t *size)
{
    struct stat status;
    if (fstatat(shelf->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid())
        return false;
    *size = size_on_disk(&status);
    return true;
}

void shelf_list(const struct shelf *shelf,
                void (*visit)(void *context, const char *name, uint64_t size), void *context)
{
    DIR *folder = opendir(shelf->path);
    if (!folder)
        return;
    uint64_t size;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (shelf_has(shelf, entry->d_name, &size))
            visit(context, entry->d_name, size);
    closedir(folder);
}

int shelf_read(const struct shelf *shelf, const char *name)
{
    uint64_t size;
    if (shelf_has(shelf, name, &size))
        return openat(shelf->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    errno = ENOENT;
    return -1;
}

struct cairn_error *shelf_pack(struct profile *profile, int *fd)
{
    SCOPED_FD int packed_fd = memfd_create("recording", MFD_CLOEXEC);
    if (packed_fd < 0)
        return error_from_errno("cannot make a file in memory");
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    struct cairn_error *err =
        profile_writer_create(packed_fd, &writer) ?: profile_writer_finish(writer, profile);
    if (!err)
        *fd = fd_take(&packed_fd);
    return err;
}

/** Returns 0 or an errno. */
static int copy_in(const struct shelf *shelf, const char *name, int packed_fd, off_t packed_size,
                   uint64_t *size)
{
    SCOPED_FD int fd = create_unfinished(shelf->fd);
    off_t offset = 0;
    while (fd >= 0 && offset < packed_size &&
           sendfile(fd, packed_fd, &offset, packed_size - offset) > 0) {
    }
    struct stat status;
    if (offset < packed_size || fstat(fd, &status) || close(fd_take(&fd)) ||
        renameat(shelf->fd, UNFINISHED_NAME, shelf->fd, name)) {
        int problem = errno;
        unlinkat(shelf->fd, UNFINISHED_NAME, 0);
        return problem;
    }
    *size = size_on_disk(&status);
    return 0;
}

struct cairn_error *shelf_store(struct shelf *shelf, const char *name, int packed_fd,
                                void (*make_room)(void *context, uint64_t size), void *context,
                                uint64_t *size)
{
    off_t packed_size = lseek(packed_fd, 0, SEEK_END);
    int problem = copy_in(shelf, name, packed_fd, packed_size, size);
    if (is_disk_full(problem) && !shelf->is_full) {
        make_room(context, packed_size);
        problem = copy_in(shelf, name, packed_fd, packed_size, size);
    }
    shelf->is_full = is_disk_full(problem);
    errno = problem;
    return problem ? error_from_errno("cannot write in %s", shelf->path) : NULL;
}
