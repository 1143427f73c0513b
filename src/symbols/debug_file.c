// The places where distributions and build systems put debug files.
#include "symbols/debug_file.h"

#include <zlib.h>

#include "symbols/debuginfod.h"

#define DEBUG_ROOT "/usr/lib/debug"

static struct elf_file *open_or_null(struct root *root, const char *path)
{
    struct elf_file *file = NULL;
    error_destroy(elf_file_open_in(root, path, &file));
    return file;
}

static struct elf_file *open_with_id(struct root *root, const char *path, const struct build_id *id)
{
    SCOPED(elf_file) struct elf_file *file = open_or_null(root, path);
    return file && build_id_equal(&file->build_id, id) ? TAKE(file) : NULL;
}

/** No process chooses this path, so our own debug files can serve one in another root. */
static struct elf_file *find_by_id(struct root *root, const struct build_id *id, bool may_download)
{
    if (!id->size)
        return NULL;
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    SCOPED_FREE char *path = alloc_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
    struct elf_file *found = root ? open_with_id(root, path, id) : NULL;
    if (!found)
        found = open_with_id(NULL, path, id);
    return found || !may_download ? found : debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, id);
}

struct elf_file *debug_file_find_by_id(const struct build_id *id, bool may_download)
{
    return find_by_id(NULL, id, may_download);
}

static bool is_linked_file(const struct elf_file *candidate, const struct elf_file *file,
                           uint32_t crc)
{
    size_t size = cursor_left(&candidate->bytes);
    if (size == cursor_left(&file->bytes) && candidate->mtime_ns == file->mtime_ns)
        return false; // A debug file may have its module's name, so this is the module itself.
    if (file->build_id.size && candidate->build_id.size)
        return build_id_equal(&file->build_id, &candidate->build_id);
    return crc32_z(0, candidate->bytes.at, size) == crc;
}

static struct elf_file *find_by_link(struct elf_file *file, const char *path)
{
    // The section holds a file name, padded to four bytes, and that file's checksum.
    struct cursor link = elf_file_section(file, ".gnu_debuglink", NULL);
    const char *name = cursor_string(&link);
    cursor_take(&link, -(strlen(name) + 1) % 4);
    uint32_t crc = cursor_u32(&link);
    if (link.failed || strchr(name, '/'))
        return NULL;

    static const struct {
        const char *root, *subfolder;
    } places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
    int folder_size = basename(path) - path;
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        SCOPED_FREE char *place = alloc_format("%s%.*s%s%s", places[i].root, folder_size, path,
                                               places[i].subfolder, name);
        SCOPED(elf_file) struct elf_file *candidate = open_or_null(file->root, place);
        if (candidate && is_linked_file(candidate, file, crc))
            return TAKE(candidate);
    }
    return NULL;
}

struct elf_file *debug_file_find(struct elf_file *file, const char *path, bool may_download)
{
    struct elf_file *found = find_by_id(file->root, &file->build_id, false);
    if (!found)
        found = find_by_link(file, path);
    if (!found && may_download)
        found = debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &file->build_id);
    return found;
}

struct elf_file *debug_file_find_shared(struct elf_file *file, const char *path, bool may_download)
{
    // The section holds a path, which may be relative to this file, and a build id.
    struct cursor link = elf_file_section(file, ".gnu_debugaltlink", NULL);
    const char *name = cursor_string(&link);
    if (!cursor_left(&link))
        return NULL;
    struct build_id id = build_id_from_bytes(link.at, cursor_left(&link));

    SCOPED_FREE char *beside_file = elf_file_path_beside(file, name);
    SCOPED_FREE char *beside_module =
        alloc_format("%.*s%s", (int)(basename(path) - path), path, name);
    struct elf_file *found = open_with_id(file->root, beside_file, &id);
    if (!found)
        found = open_with_id(file->root, beside_module, &id);
    return found ? found : find_by_id(file->root, &id, may_download);
}
