// Opens a file's DWARF, and follows its links to other files only where that is safe.
#include "symbols/dwarf_file.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/path.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_die.h"
#include "symbols/dwarf_view.h"

static struct cairn_error *attach_shared(struct dwarf_file *dwarf, const char *path)
{
    struct elf_file *file = debug_file_find_shared(dwarf->file, path, true);
    if (!file)
        return error_create("the file that its .gnu_debugaltlink names cannot be found");
    dwarf->shared = alloc_zeroed(1, sizeof(*dwarf->shared));
    dwarf->shared->file = file;
    struct cairn_error *err = dwarf_view_begin(file, &dwarf->shared->dwarf);
    if (err)
        return error_wrap(err, "the file that its .gnu_debugaltlink names cannot be read");
    dwarf_setalt(dwarf->dwarf, dwarf->shared->dwarf);
    return NULL;
}

struct cairn_error *dwarf_file_open(struct elf_file *file, const char *path,
                                    struct dwarf_file **out)
{
    SCOPED(dwarf_file) struct dwarf_file *dwarf = alloc_zeroed(1, sizeof(*dwarf));
    dwarf->file = file;
    if (elf_file_section(file, ".debug_info", NULL).failed)
        return error_create("its debug information is damaged");

    struct cairn_error *err = dwarf_view_begin(file, &dwarf->dwarf);
    if (!err && elf_file_find_section(file, ".gnu_debugaltlink"))
        err = attach_shared(dwarf, path);
    if (err)
        return err;

    *out = TAKE(dwarf);
    return NULL;
}

void dwarf_file_destroy(struct dwarf_file *dwarf)
{
    dwarf_view_end(dwarf->dwarf);
    if (dwarf->shared) {
        struct elf_file *file = dwarf->shared->file;
        dwarf_file_destroy(dwarf->shared);
        elf_file_destroy(file);
    }
    free(dwarf);
}

/** Whether we have something at @p path other than a regular file that @p root has there too. */
static bool is_unsafe(const struct root *root, const char *path)
{
    struct stat ours, theirs;
    if (stat(path, &ours))
        return false;
    SCOPED_FD int fd = root_open(root, root_inner_path(root, path));
    return fd < 0 || fstat(fd, &theirs) || !stat_is_same_file(&ours, &theirs);
}

/** libdw takes a relative @p path to be beside @p own_path. Without that, it does not try one. */
static bool is_unsafe_beside(const struct root *root, const char *own_path, const char *path)
{
    if (*path == '/' || !own_path)
        return *path == '/' && is_unsafe(root, path);
    SCOPED_FREE char *full_path =
        alloc_format("%.*s%s", (int)(basename(own_path) - own_path), own_path, path);
    return is_unsafe(root, full_path);
}

/** libdw opens a .dwo in our root and without a look at it: it would wait for ever on a pipe. */
static bool is_safe_to_follow(const struct dwarf_file *dwarf, Dwarf_Die *skeleton)
{
    const char *name = die_string(skeleton, DW_AT_dwo_name);
    if (!name)
        name = die_string(skeleton, DW_AT_GNU_dwo_name);
    if (!name)
        return false;
    const char *folder = die_string(skeleton, DW_AT_comp_dir);
    SCOPED_FREE char *in_folder = alloc_format("%s/%s", folder && *folder ? folder : ".", name);

    SCOPED_FREE char *link = alloc_format("/proc/self/fd/%d", dwarf->file->fd);
    SCOPED_FREE char *own_path = realpath(link, NULL);
    // From 0.191 on, libdw first tries a package of .dwo files that is named after the file.
    SCOPED_FREE char *package = own_path ? alloc_format("%s.dwp", own_path) : NULL;
    const struct root *root = dwarf->file->root;
    return !is_unsafe_beside(root, own_path, name) &&
           !is_unsafe_beside(root, own_path, in_folder) && !(package && is_unsafe(root, package));
}

bool dwarf_file_follow_skeleton(const struct dwarf_file *dwarf, Dwarf_Die *root)
{
    uint8_t type;
    if (dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) ||
        type != DW_UT_skeleton)
        return true;
    Dwarf_Die split;
    if (!is_safe_to_follow(dwarf, root) ||
        dwarf_cu_info(root->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) || !split.addr)
        return false;
    *root = split;
    return true;
}
