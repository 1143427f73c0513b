// Each period is a file of its own. A file counts as the agent's own if it has such a name, belongs
// to this user, and begins as a recording does.
#include "cli/agent/archive.h"

#include "cli/span_name.h"
#include "profile/chunk.h"
#include "profile/shelf.h"

enum { USUAL_BLOCK_SIZE = 4 * KIB };

/** Small, because there may be a month's worth of them. */
struct recording {
    uint64_t start_unix_ms;
    uint32_t duration_ms, size;
};

struct archive {
    struct shelf shelf;
    uint64_t max_size, size;
    VEC(struct recording) recordings; // oldest first
};

static void remove_if_own(const struct archive *archive, const struct recording *recording)
{
    SCOPED_FREE char *name =
        span_name_format((struct span){ recording->start_unix_ms, recording->duration_ms });
    SCOPED_FD int fd = shelf_read(&archive->shelf, name);
    char start[sizeof(FILE_MAGIC) - 1];
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof(start));
    if (size >= 0 && !memcmp(start, FILE_MAGIC, size)) // A power cut may leave it empty.
        unlinkat(archive->shelf.fd, name, 0);
}

/** Removes the oldest recordings until the rest take at most @p size. */
static void shrink_to(struct archive *archive, uint64_t size)
{
    struct recording *items = archive->recordings.items;
    size_t count = 0;
    for (; count < archive->recordings.count && archive->size > size; count++) {
        remove_if_own(archive, &items[count]);
        archive->size -= items[count].size;
    }
    archive->recordings.count -= count;
    if (count)
        memmove(items, items + count, archive->recordings.count * sizeof(*items));
}

static void make_room(void *context, uint64_t size)
{
    struct archive *archive = context;
    if (archive->size >= size)
        shrink_to(archive, archive->size - size);
}

static void count_file(void *context, const char *name, uint64_t size)
{
    struct archive *archive = context;
    struct span span;
    if (!span_name_parse(name, &span))
        return;
    struct recording recording = { span.start_unix_ms, span.duration_ms, MIN(size, UINT32_MAX) };
    vec_push(&archive->recordings, recording);
    archive->size += recording.size;
}

static int by_start(const void *a, const void *b)
{
    const struct recording *left = a, *right = b;
    return COMPARE(left->start_unix_ms, right->start_unix_ms);
}

static struct cairn_error *open_folder(struct archive *archive, const char *path)
{
    struct cairn_error *err = shelf_open(&archive->shelf, path);
    if (err)
        return err;
    archive->size = archive->recordings.count = 0;
    shelf_list(&archive->shelf, count_file, archive);
    vec_sort(&archive->recordings, by_start);
    return NULL;
}

struct cairn_error *archive_create(const char *path, uint64_t max_size, struct archive **out)
{
    SCOPED(archive) struct archive *archive = alloc_zeroed(1, sizeof(*archive));
    archive->max_size = max_size;
    SCOPED(error) struct cairn_error *err = open_folder(archive, path);
    if (err)
        return error_create("%s; choose another folder with --dir", error_message(err));
    *out = TAKE(archive);
    return NULL;
}

void archive_destroy(struct archive *archive)
{
    shelf_deinit(&archive->shelf);
    vec_deinit(&archive->recordings);
    free(archive);
}

struct cairn_error *archive_add(struct archive *archive, struct profile *profile)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err =
        shelf_is_gone(&archive->shelf) ? open_folder(archive, archive->shelf.path) : NULL;
    if (err || (err = shelf_pack(profile, &fd)))
        return err;

    uint64_t size = ALIGN_UP((uint64_t)lseek(fd, 0, SEEK_END), USUAL_BLOCK_SIZE);
    if (size > archive->max_size)
        return error_create("one profile is larger than --dir-size allows");
    shrink_to(archive, archive->max_size - size);

    const struct profile_meta *meta = &profile->meta;
    SCOPED_FREE char *name = span_name_format(
        (struct span){ meta->start_unix_ns / NS_PER_MS, meta->duration_ns / NS_PER_MS });
    if ((err = shelf_store(&archive->shelf, name, fd, make_room, archive, &size)))
        return err;
    count_file(archive, name, size);
    shrink_to(archive, archive->max_size); // Blocks may be larger than was supposed.
    return NULL;
}
