// Holds the root folders of processes open, and resolves paths inside them.
#include "base/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"

enum { MAX_TRIES = 16, MAX_COMPARED_SIZE = 8 * MIB };

/** A folder has other mounts beneath it in each mount namespace, so its inode is not enough. */
struct place {
    uint64_t mount_id, inode;
    dev_t device;
    ino_t mount_namespace; // for Linux before 5.8, which tells no mount id
};

struct root {
    int fd;           // -1 if we can reach it by its path: a descriptor would make umount fail
    int namespace_fd; // Its mounts would vanish with its last process, and uncover our files.
    unsigned users;
    struct place place;
    char *outer_path; // as /proc shows it to us
    struct root *next;
};

/** All processes of a container share one descriptor. */
static struct root *open_roots;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // of that list, and the counts of users

/** @p path is relative to @p fd, and may be empty. */
static bool find_place(pid_t tid, int fd, const char *path, struct place *out)
{
    struct statx folder;
    struct stat namespace = { 0 };
    if (statx(fd, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &folder))
        return false;
    bool has_mount_id = folder.stx_mask & STATX_MNT_ID;
    if (!has_mount_id) {
        SCOPED_FREE char *link = alloc_format("/proc/%d/ns/mnt", tid);
        stat(link, &namespace);
    }
    *out = (struct place){
        .mount_id = has_mount_id ? folder.stx_mnt_id : 0,
        .inode = folder.stx_ino,
        .device = (dev_t)folder.stx_dev_major << 32 | folder.stx_dev_minor,
        .mount_namespace = namespace.st_ino,
    };
    return true;
}

static int open_folder(pid_t tid)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/root", tid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/** -1, with errno set, unless @p path leads us to @p place. */
static int open_place(const char *path, const struct place *place)
{
    SCOPED_FD int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct place found;
    if (fd >= 0 && find_place(getpid(), fd, "", &found) && !memcmp(&found, place, sizeof(found)))
        return fd_take(&fd);
    errno = ENOENT;
    return -1;
}

/** Takes over @p folder_fd. NULL if the thread has just ended. */
static struct root *add_root(pid_t tid, int folder_fd, const struct place *place)
{
    SCOPED_FD int fd = folder_fd;
    SCOPED_FREE char *link = alloc_format("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = "";
    bool is_top = readlink(link, path, sizeof(path) - 1) <= 1;

    SCOPED_FD int reached_fd = open_place(path, place);
    SCOPED_FREE char *namespace = alloc_format("/proc/%d/ns/mnt", tid);
    int namespace_fd = reached_fd < 0 ? open(namespace, O_RDONLY | O_CLOEXEC) : -1;
    if (reached_fd < 0 && namespace_fd < 0 && errno == ENOENT)
        return NULL;

    struct root *root = alloc_zeroed(1, sizeof(*root));
    *root = (struct root){
        .fd = reached_fd < 0 ? fd_take(&fd) : -1,
        .namespace_fd = namespace_fd,
        .users = 1,
        .place = *place,
        .outer_path = alloc_string(is_top ? "" : path),
    };
    pthread_mutex_lock(&lock);
    root->next = open_roots;
    open_roots = root;
    pthread_mutex_unlock(&lock);
    return root;
}

/** Shares the open root that follows @p previous, or the first. With a @p place, only that one. */
static struct root *share_next(const struct root *previous, const struct place *place)
{
    pthread_mutex_lock(&lock);
    struct root *root = previous ? previous->next : open_roots;
    while (root && place && memcmp(&root->place, place, sizeof(*place)))
        root = root->next;
    if (root)
        root->users++;
    pthread_mutex_unlock(&lock);
    return root;
}

static bool is_own(const struct place *place)
{
    struct place own;
    return find_place(getpid(), AT_FDCWD, "/", &own) && !memcmp(&own, place, sizeof(own));
}

/** The usual case, which is asked for each file that is mapped, takes no descriptor. */
static bool has_own_root(pid_t pid)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/root", pid);
    struct place place;
    return find_place(pid, AT_FDCWD, path, &place) && is_own(&place);
}

/** Sets @p out to the root of @p pid, or to NULL if that is ours. False if it is out of reach. */
static bool root_of_process(pid_t pid, struct root **out)
{
    if (has_own_root(pid)) {
        *out = NULL;
        return true;
    }
    SCOPED_FD int fd = open_folder(pid);
    if (fd < 0 && errno == ENOENT && (pid = proc_live_thread(pid)))
        fd = open_folder(pid);
    struct place place;
    if (fd < 0 || !find_place(pid, fd, "", &place))
        return false;

    struct root *known = share_next(NULL, &place);
    if (known || is_own(&place)) {
        *out = known;
        return true;
    }
    struct root *added = add_root(pid, fd_take(&fd), &place);
    if (added)
        *out = added;
    return added;
}

void root_refresh(struct root **root, pid_t pid)
{
    struct root *earlier = *root;
    if (root_of_process(pid, root))
        root_destroy(earlier);
}

struct root *root_share(struct root *root)
{
    pthread_mutex_lock(&lock);
    if (root)
        root->users++;
    pthread_mutex_unlock(&lock);
    return root;
}

/** Returns whether that was its last user. */
static bool let_go(struct root *root)
{
    pthread_mutex_lock(&lock);
    bool is_last = !--root->users;
    struct root **link = &open_roots;
    while (is_last && *link != root)
        link = &(*link)->next;
    if (is_last)
        *link = root->next;
    pthread_mutex_unlock(&lock);
    return is_last;
}

void root_destroy(struct root *root)
{
    if (!root || !let_go(root))
        return;
    fd_release(&root->fd);
    fd_release(&root->namespace_fd);
    free(root->outer_path);
    free(root);
}

/** For kernels without openat2(): refuses every link and "..". */
static int find_by_steps(int root_fd, const char *path)
{
    SCOPED_FREE char *copy = alloc_string(path);
    SCOPED_FD int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    char *rest;
    for (char *name = strtok_r(copy, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        SCOPED_FD int folder_fd = fd_take(&fd);
        errno = EXDEV;
        if (strcmp(name, ".."))
            fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd_take(&fd);
}

static int find_inside(const struct root *root, const char *path)
{
    SCOPED_FD int reached_fd = root->fd < 0 ? open_place(root->outer_path, &root->place) : -1;
    int root_fd = root->fd < 0 ? reached_fd : root->fd;
    if (root_fd < 0)
        return -1;
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int fd, tries = 0;
    do // Any rename or mount on the machine spoils a look-up that has "..".
        fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    while (fd < 0 && errno == EAGAIN && ++tries < MAX_TRIES);
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? find_by_steps(root_fd, path) : fd;
}

int root_open_folder(const struct root *root, const char *path)
{
    return root ? find_inside(root, path) : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int root_open(const struct root *root, const char *path)
{
    SCOPED_FD int found = root ? find_inside(root, path) : open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (found < 0 || fstat(found, &status))
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    SCOPED_FREE char *link = alloc_format("/proc/self/fd/%d", found);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/** Whether @p path leads us to the very file to which it leads in @p root. */
static bool shares_file(const struct root *root, const char *path)
{
    SCOPED_FD int fd = find_inside(root, path);
    struct stat theirs, ours;
    return fd >= 0 && !fstat(fd, &theirs) && !stat(path, &ours) &&
           stat_is_same_file(&theirs, &ours);
}

static bool have_same_contents(int a, int b)
{
    char left[4 * KIB], right[sizeof(left)];
    for (off_t offset = 0; offset < MAX_COMPARED_SIZE; offset += sizeof(left)) {
        ssize_t size = pread(a, left, sizeof(left), offset);
        if (size < 0 || pread(b, right, sizeof(right), offset) != size || memcmp(left, right, size))
            return false;
        if (!size)
            return true;
    }
    return false;
}

bool root_is_path_contested(const char *path)
{
    SCOPED(root) struct root *root = share_next(NULL, NULL);
    SCOPED_FD int ours = root ? root_open(NULL, path) : -1;
    while (root && ours >= 0) {
        SCOPED_FD int theirs = shares_file(root, path) ? -1 : root_open(root, path);
        if (theirs >= 0 && !have_same_contents(ours, theirs))
            return true;
        SCOPED(root) struct root *previous = root;
        root = share_next(previous, NULL);
    }
    return false;
}

const char *root_inner_path(const struct root *root, const char *path)
{
    if (!root || !text_starts_with(path, root->outer_path))
        return path;
    const char *inner = path + strlen(root->outer_path);
    return *inner == '/' ? inner : path;
}
