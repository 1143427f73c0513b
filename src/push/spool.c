// The spool's files. Any other file in its folder is left alone.
#include "push/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/path.h"
#include "profile/writer.h"

#define NAME_FORMAT "unsent-%" PRIu64 "-%" PRIu64 ".cairn"
#define UNFINISHED_NAME "unsent-new.tmp"

enum { NAME_SIZE = 64, MAX_SIBLINGS = 100 };

static char *name_of(const struct spool_entry *entry, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, NAME_FORMAT, entry->id, entry->done);
    return name;
}

static int compare_entries(const void *left, const void *right)
{
    const struct spool_entry *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

static void find_entries(struct spool *spool)
{
    DIR *folder = opendir(spool->path);
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        struct spool_entry entry;
        struct stat status;
        char name[NAME_SIZE];
        if (sscanf(file->d_name, NAME_FORMAT, &entry.id, &entry.done) != 2 ||
            strcmp(file->d_name, name_of(&entry, name)) ||
            fstatat(spool->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
            status.st_uid != geteuid())
            continue;
        entry.size = status.st_size;
        spool->bytes += entry.size;
        spool->last_id = MAX(spool->last_id, entry.id);
        vec_push(&spool->entries, entry);
    }
    if (folder)
        closedir(folder);
    vec_sort(&spool->entries, compare_entries);
}

static int create_unfinished(const struct spool *spool)
{
    unlinkat(spool->fd, UNFINISHED_NAME, 0);
    return openat(spool->fd, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/** Takes over @p path. */
static struct cairn_error *claim(struct spool *spool, char *path)
{
    free(spool->path);
    fd_release(&spool->fd);
    spool->path = path;
    if (!path_make_folders(path, 0700) ||
        (spool->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_from_errno("cannot use %s as the spool", path);
    if (flock(spool->fd, LOCK_EX | LOCK_NB))
        return error_from_errno("another agent seems to use the spool %s", path);
    SCOPED_FD int fd = create_unfinished(spool);
    if (fd < 0)
        return error_from_errno("cannot write to the spool %s", path);
    unlinkat(spool->fd, UNFINISHED_NAME, 0);
    return NULL;
}

static char *state_folder(void)
{
    const char *service = getenv("STATE_DIRECTORY"), *user = getenv("XDG_STATE_HOME");
    if (service && *service == '/') // systemd's, which is a list
        return alloc_format("%.*s", (int)strcspn(service, ":"), service);
    if (user && *user == '/')
        return alloc_format("%s/cairn", user);
    const struct passwd *account = getpwuid(geteuid());
    return alloc_format("%s/.local/state/cairn", getenv("HOME") ?: account ? account->pw_dir : "");
}

/** What was meant for one server never goes to another. Agents with one server take turns. */
static struct cairn_error *claim_default(struct spool *spool, const char *destination)
{
    SCOPED_FREE char *state = state_folder();
    uint32_t hash = hash_bytes(0, destination, strlen(destination));
    for (int number = 1;; number++) {
        SCOPED(error)
        struct cairn_error *err =
            claim(spool, alloc_format("%s/spool-%08x-%d", state, hash, number));
        if (!err || error_errno(err) != EWOULDBLOCK || number == MAX_SIBLINGS)
            return TAKE(err);
    }
}

struct cairn_error *spool_init(struct spool *spool, const char *path, const char *destination,
                               uint64_t max_bytes)
{
    *spool = (struct spool){ .fd = -1, .max_bytes = max_bytes };
    SCOPED(error)
    struct cairn_error *err =
        path ? claim(spool, alloc_string(path)) : claim_default(spool, destination);
    if (err)
        return error_create("%s; choose another folder with --spool", error_message(err));
    find_entries(spool);
    return NULL;
}

void spool_deinit(struct spool *spool)
{
    if (spool->path)
        fd_release(&spool->fd);
    free(spool->path);
    vec_deinit(&spool->entries);
}

static struct spool_entry *find_entry(struct spool *spool, uint64_t id)
{
    VEC_FOR_EACH (entry, &spool->entries)
        if (entry->id == id)
            return entry;
    return NULL;
}

void spool_remove(struct spool *spool, uint64_t id)
{
    const struct spool_entry *entry = find_entry(spool, id);
    if (!entry)
        return;
    char name[NAME_SIZE];
    unlinkat(spool->fd, name_of(entry, name), 0);
    spool->bytes -= entry->size;
    vec_keep_if(&spool->entries, other, other->id != id);
}

void spool_mark_done(struct spool *spool, uint64_t id, uint64_t done)
{
    struct spool_entry *entry = find_entry(spool, id);
    char before[NAME_SIZE], after[NAME_SIZE];
    if (entry && !renameat(spool->fd, name_of(entry, before), spool->fd,
                           name_of(&(struct spool_entry){ id, done, 0 }, after)))
        entry->done = done;
}

int spool_open(const struct spool *spool, const struct spool_entry *entry)
{
    char name[NAME_SIZE];
    return openat(spool->fd, name_of(entry, name), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static struct cairn_error *write_entry(struct spool *spool, const struct profile *profile)
{
    // The writer empties what it has written.
    SCOPED_DEINIT(profile_part) struct profile copy = profile_part_of(profile);
    VEC_FOR_EACH (sample, &profile->samples)
        vec_push(&copy.samples, *sample);

    SCOPED_FD int fd = create_unfinished(spool);
    if (fd < 0)
        return error_from_errno("cannot make a file");
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    struct cairn_error *err =
        profile_writer_create(fd, &writer) ?: profile_writer_finish(writer, &copy);
    struct spool_entry entry = { .id = MAX(clock_read_ns(CLOCK_REALTIME), spool->last_id + 1),
                                 .size = lseek(fd, 0, SEEK_CUR) };
    char name[NAME_SIZE];
    if (!err && renameat(spool->fd, UNFINISHED_NAME, spool->fd, name_of(&entry, name)))
        err = error_from_errno("cannot name a file");
    if (err) {
        unlinkat(spool->fd, UNFINISHED_NAME, 0);
        return err;
    }
    spool->last_id = entry.id;
    spool->bytes += entry.size;
    vec_push(&spool->entries, entry);
    return NULL;
}

static void drop_oldest(struct spool *spool)
{
    spool_remove(spool, spool->entries.items[0].id);
    spool->dropped++;
}

struct cairn_error *spool_add(struct spool *spool, const struct profile *profile)
{
    struct cairn_error *err = write_entry(spool, profile);
    // Once only: if others fill the disk, emptying the spool would gain nothing.
    if (err && (error_errno(err) == ENOSPC || error_errno(err) == EDQUOT) && spool->entries.count) {
        error_destroy(err);
        drop_oldest(spool);
        err = write_entry(spool, profile);
    }
    spool->dropped += err != NULL;
    // The newest stays in any case, or a small spool would let nothing through.
    while (spool->bytes > spool->max_bytes && spool->entries.count > 1)
        drop_oldest(spool);
    return err;
}
