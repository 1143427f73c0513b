// Maps or reads the input of `cairn import`.
#include "cli/import/source.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/input_limit.h"
#include "cli/cli.h"

static bool try_to_map(struct import_source *source, int fd, size_t size)
{
    uint8_t magic[2];
    if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic) || !memcmp(magic, "\x1f\x8b", 2))
        return false;
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return false;
    source->mapping = mapping;
    source->bytes = cursor_over(mapping, size);
    return true;
}

/** zlib passes on as it is what is not gzip. */
static struct cairn_error *read_all(struct import_source *source, gzFile file, uint64_t file_size)
{
    __auto_type buffer = &source->buffer;
    for (int count = 1; count > 0;) {
        struct cairn_error *err =
            input_limit_check(buffer->count, MAX(gzoffset(file), 0), file_size,
                              "save it as a file without gzip first");
        if (err)
            return err;
        vec_reserve(buffer, buffer->count + MIB);
        count = gzread(file, buffer->items + buffer->count, MIB);
        buffer->count += MAX(count, 0);
        source->bytes = cursor_over(buffer->items, buffer->count);
        if (import_kind_of(source->bytes) == IMPORT_FOREIGN) // It may have no end.
            break;
    }

    int status;
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return error_create("%s", strerror(errno));
    source->is_cut_off = status != Z_OK;
    if (source->is_cut_off && import_kind_of(source->bytes) != IMPORT_PERF)
        return error_create("its gzip data is cut off or damaged");
    return NULL;
}

struct cairn_error *import_source_load(struct import_source *source, int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_create("%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return error_create("it is a folder; those of `perf record --threads` and `--kcore` are "
                            "not supported, so record without these options");

    bool is_file = S_ISREG(status.st_mode);
    source->is_own = is_file && cli_is_own_user(status.st_uid);
    source->written_unix_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
    if (is_file && try_to_map(source, fd, status.st_size))
        return NULL;

    gzFile file = gzdopen(dup(fd), "r");
    if (!file)
        return error_create("%s", strerror(errno));
    struct cairn_error *err = read_all(source, file, is_file ? status.st_size : 0);
    gzclose(file);
    if (!is_file)
        source->written_unix_ns = clock_read_ns(CLOCK_REALTIME);
    return err;
}

void import_source_deinit(struct import_source *source)
{
    if (source->mapping)
        munmap(source->mapping, cursor_left(&source->bytes));
    vec_deinit(&source->buffer);
}
