// Opening, checking and copying the files behind mappings.
#include "record/module_file.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"

#define OWN_PROCESS "/proc/self/"

enum {
    SNAPSHOT_MAX_SIZE = 16 * MIB,
    STAMP_LAG_NS = 20 * NS_PER_MS, // Files are stamped by a clock that advances by ticks.
};

bool module_file_is_anonymous(const char *path)
{
    return !*path || (*path == '[' && strcmp(path, "[vdso]")) ||
           text_starts_with(path, "/dev/zero") || text_starts_with(path, "/SYSV") ||
           text_starts_with(path, "/anon_hugepage");
}

static char *without_deleted_mark(const char *path)
{
    static const char mark[] = " (deleted)";
    char *copy = alloc_string(path);
    if (text_ends_with(copy, mark))
        copy[strlen(copy) - strlen(mark)] = '\0';
    return copy;
}

char *module_file_path(int fd, const char *fallback)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return without_deleted_mark(readlink(link, path, sizeof(path) - 1) > 0 ? path : fallback);
}

bool module_file_predates(const struct elf_file *file, uint64_t time_ns)
{
    // A time in the future wraps around to a great age: it has come from another clock.
    uint64_t age_ns = clock_read_ns(CLOCK_REALTIME) - file->mtime_ns;
    return age_ns > clock_now_ns() - time_ns;
}

static bool is_mapped_file(const struct elf_file *file, const struct event *event)
{
    if (event->map.build_id.size)
        return build_id_equal(&file->build_id, &event->map.build_id);

    struct stat status;
    if (event->map.inode ? fstat(file->fd, &status) || status.st_ino != event->map.inode
                         : file->build_id.size > 0)
        return false;
    // By its path alone, a file could be a newer one whose time stamp lags.
    return module_file_predates(file, event->time_ns - (event->map.inode ? 0 : STAMP_LAG_NS));
}

static struct elf_file *open_inside(struct root *root, const struct event *event, const char *path)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    SCOPED(error) struct cairn_error *err = elf_file_open_in(root, path, &file);
    return !err && is_mapped_file(file, event) ? TAKE(file) : NULL;
}

static struct elf_file *open_candidate(const struct event *event, char *owned_path)
{
    SCOPED_FREE char *path = owned_path;
    return open_inside(NULL, event, path);
}

static struct elf_file *open_in_own_root(const struct event *event, const char *path)
{
    if (text_starts_with(path, OWN_PROCESS)) // For us, that is another folder.
        return open_candidate(event,
                              alloc_format("/proc/%u/%s", event->pid, path + strlen(OWN_PROCESS)));
    return *path == '/' ? open_inside(NULL, event, path)
                        : open_candidate(event, alloc_format("/proc/%u/cwd/%s", event->pid, path));
}

static struct elf_file *open_in_other_root(struct root *root, const struct event *event,
                                           const char *path)
{
    // /proc gives paths as we would reach them, and the side band as the process does.
    const char *inner = root_inner_path(root, path);
    struct elf_file *file = open_inside(root, event, inner);
    if (!file && inner != path)
        file = open_inside(root, event, path);

    // What it mapped before a chroot() is ours. A build id would be no proof: it can be copied.
    struct stat status;
    if (!file && event->map.device && !stat(path, &status) && status.st_dev == event->map.device &&
        status.st_ino == event->map.inode)
        file = open_inside(NULL, event, path);
    return file;
}

/** These reach a deleted file. The first needs privileges. */
static struct elf_file *open_through_proc(const struct event *event)
{
    const struct event_map *map = &event->map;
    pid_t tid = proc_live_thread((pid_t)event->pid);
    struct elf_file *file = open_candidate(
        event, alloc_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start, map->end));
    if (!file && (map->build_id.size || map->inode))
        file = open_candidate(event, alloc_format("/proc/%d/exe", tid));
    return file;
}

struct elf_file *module_file_open(const struct event *event, struct root **root, char **path)
{
    const struct event_map *map = &event->map;
    struct elf_file *file = NULL;
    *path = without_deleted_mark(map->path);
    if (!strcmp(map->path, "[vdso]")) {
        if (map->start > UINT32_MAX) // A 32-bit process has another.
            error_destroy(elf_file_open_vdso(&file));
        return file;
    }

    root_refresh(root, (pid_t)event->pid);
    file = *root ? open_in_other_root(*root, event, *path) : open_in_own_root(event, *path);
    if (file && !*root && map->is_path_real)
        return file;
    if (!file && (file = open_through_proc(event)))
        file->root = root_share(*root);

    if (file) { // The dynamic loader knows libraries by their links, and the kernel does not.
        SCOPED_FREE char *outer = module_file_path(file->fd, map->path);
        free(*path);
        *path = alloc_string(root_inner_path(file->root, outer));
    }
    return file;
}

/** A file that is built anew often gets its old inode back. One that is copied over keeps it. */
static bool is_past_file(const struct elf_file *file, const struct event_map *map,
                         uint64_t end_unix_ns)
{
    if (map->build_id.size)
        return build_id_equal(&file->build_id, &map->build_id);
    struct stat status;
    long generation = 0;
    if (fstat(file->fd, &status) || status.st_ino != map->inode || file->mtime_ns > end_unix_ns)
        return false;
    return !map->inode_generation || ioctl(file->fd, FS_IOC_GETVERSION, &generation) ||
           (uint32_t)generation == map->inode_generation;
}

/** Where perf keeps a copy of the file, or NULL. */
static char *perf_cache_path(const struct build_id *id, const char *name)
{
    const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    if (!id->size || (!folder && !home))
        return NULL;
    return alloc_format("%s%s/.build-id/%.2s/%s/%s", folder ?: home, folder ? "" : "/.debug", hex,
                        hex + 2, name);
}

struct elf_file *module_file_open_past(const struct event_map *map, uint64_t end_unix_ns,
                                       char **path)
{
    *path = without_deleted_mark(map->path);
    bool is_vdso = !strcmp(*path, "[vdso]");
    SCOPED(elf_file) struct elf_file *file = NULL;
    if (is_vdso)
        error_destroy(elf_file_open_vdso(&file));
    else if (**path == '/' && !text_starts_with(*path, "/proc/"))
        error_destroy(elf_file_open(*path, &file));
    if (file && is_past_file(file, map, end_unix_ns))
        return TAKE(file);

    SCOPED_FREE char *cache_path = perf_cache_path(&map->build_id, is_vdso ? "vdso" : "elf");
    SCOPED(elf_file) struct elf_file *cached = NULL;
    if (cache_path)
        error_destroy(elf_file_open(cache_path, &cached));
    return cached && is_past_file(cached, map, end_unix_ns) ? TAKE(cached) : NULL;
}

size_t module_file_snapshot(struct elf_file **file, const char *path, size_t max_size)
{
    const struct elf_file *original = *file;
    size_t size = cursor_left(&original->bytes);
    // A chroot's /usr may be anywhere, and may have to be unmounted.
    SCOPED_FREE char *outer = original->root ? module_file_path(original->fd, path) : NULL;
    if (original->fd < 0 || path_is_packaged(outer ?: path) ||
        size > MIN(max_size, SNAPSHOT_MAX_SIZE))
        return 0;

    SCOPED_FD int fd = memfd_create("module", MFD_CLOEXEC);
    struct timespec mtime = clock_timespec(original->mtime_ns);
    if (fd < 0 || sendfile(fd, original->fd, &(off_t){ 0 }, size) != (ssize_t)size ||
        futimens(fd, (struct timespec[]){ mtime, mtime }) || elf_file_has_changed(original))
        return 0;
    struct elf_file *copy;
    SCOPED(error) struct cairn_error *err = elf_file_from_fd(fd_take(&fd), &copy);
    if (err)
        return 0;
    copy->root = root_share(original->root);
    elf_file_destroy(*file);
    *file = copy;
    return size;
}
