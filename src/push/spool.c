// The spool's files. Any other file in its folder is left alone.
#include "push/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>

#include "base/clock.h"
#include "base/hash.h"

#define NAME_FORMAT "unsent-%" PRIu64 "-%" PRIu64 ".cairn"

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

static void add_entry(struct spool *spool, struct spool_entry entry)
{
    spool->bytes += entry.size;
    spool->last_id = MAX(spool->last_id, entry.id);
    vec_push(&spool->entries, entry);
}

static void count_file(void *spool, const char *name, uint64_t size)
{
    struct spool_entry entry = { .size = size };
    char own_name[NAME_SIZE];
    if (sscanf(name, NAME_FORMAT, &entry.id, &entry.done) == 2 &&
        !strcmp(name, name_of(&entry, own_name)))
        add_entry(spool, entry);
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
static struct cairn_error *open_default(struct shelf *shelf, const char *destination)
{
    SCOPED_FREE char *state = state_folder();
    uint32_t hash = hash_bytes(0, destination, strlen(destination));
    for (int number = 1;; number++) {
        SCOPED_FREE char *path = alloc_format("%s/spool-%08x-%d", state, hash, number);
        SCOPED(error) struct cairn_error *err = shelf_open(shelf, path);
        if (!err || error_errno(err) != EWOULDBLOCK || number == MAX_SIBLINGS)
            return TAKE(err);
    }
}

struct cairn_error *spool_init(struct spool *spool, const char *path, const char *destination,
                               uint64_t max_bytes)
{
    *spool = (struct spool){ .max_bytes = max_bytes };
    SCOPED(error)
    struct cairn_error *err =
        path ? shelf_open(&spool->shelf, path) : open_default(&spool->shelf, destination);
    if (err)
        return error_create("%s; choose another folder with --spool", error_message(err));
    shelf_list(&spool->shelf, count_file, spool);
    vec_sort(&spool->entries, compare_entries);
    return NULL;
}

void spool_deinit(struct spool *spool)
{
    spool_drop_held(spool);
    shelf_deinit(&spool->shelf);
    vec_deinit(&spool->entries);
}

static struct spool_entry *find_entry(struct spool *spool, uint64_t id)
{
    VEC_FOR_EACH (entry, &spool->entries)
        if (entry->id == id)
            return entry;
    return NULL;
}

static bool is_held(const struct spool *spool, uint64_t id)
{
    return spool->held_id && spool->held_id == id;
}

void spool_remove(struct spool *spool, uint64_t id)
{
    const struct spool_entry *entry = find_entry(spool, id);
    if (!entry)
        return;
    char name[NAME_SIZE];
    if (is_held(spool, id)) {
        fd_release(&spool->held_fd);
        spool->held_id = 0;
    } else {
        unlinkat(spool->shelf.fd, name_of(entry, name), 0);
    }
    spool->bytes -= entry->size;
    vec_keep_if(&spool->entries, other, other->id != id);
}

static void drop(struct spool *spool, uint64_t id)
{
    spool_remove(spool, id);
    spool->dropped++;
}

void spool_drop_held(struct spool *spool)
{
    if (spool->held_id)
        drop(spool, spool->held_id);
}

void spool_mark_done(struct spool *spool, uint64_t id, uint64_t done)
{
    struct spool_entry *entry = find_entry(spool, id);
    char before[NAME_SIZE], after[NAME_SIZE];
    if (entry &&
        (is_held(spool, id) || !renameat(spool->shelf.fd, name_of(entry, before), spool->shelf.fd,
                                         name_of(&(struct spool_entry){ id, done, 0 }, after))))
        entry->done = done;
}

int spool_open(const struct spool *spool, const struct spool_entry *entry)
{
    char name[NAME_SIZE];
    if (!is_held(spool, entry->id))
        return shelf_read(&spool->shelf, name_of(entry, name));
    lseek(spool->held_fd, 0, SEEK_SET);
    return fcntl(spool->held_fd, F_DUPFD_CLOEXEC, 0);
}

static void make_room(void *context, uint64_t size)
{
    struct spool *spool = context;
    uint64_t goal = spool->bytes >= size ? spool->bytes - size : spool->bytes;
    while (spool->bytes > goal)
        drop(spool, spool->entries.items[0].id);
}

static struct cairn_error *pack(const struct profile *profile, int *fd)
{
    SCOPED_DEINIT(profile_part) struct profile copy = profile_part_of(profile);
    VEC_FOR_EACH (sample, &profile->samples)
        vec_push(&copy.samples, *sample);
    return shelf_pack(&copy, fd);
}

struct cairn_error *spool_add(struct spool *spool, const struct profile *profile)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err = pack(profile, &fd);
    if (err) {
        spool->dropped++;
        return err;
    }

    struct shelf *shelf = &spool->shelf;
    struct spool_entry entry = { .id = MAX(clock_read_ns(CLOCK_REALTIME), spool->last_id + 1) };
    char name[NAME_SIZE];
    err = shelf_is_gone(shelf) ? shelf_open(shelf, shelf->path) : NULL;
    if (err ||
        (err = shelf_store(shelf, name_of(&entry, name), fd, make_room, spool, &entry.size))) {
        spool_drop_held(spool);
        spool->held_id = entry.id;
        spool->held_fd = fd_take(&fd);
    }
    add_entry(spool, entry);
    // The newest stays in any case, or a small spool would let nothing through.
    while (spool->bytes > spool->max_bytes && spool->entries.count > 1)
        drop(spool, spool->entries.items[0].id);
    return err;
}
