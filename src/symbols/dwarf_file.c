// Given a whole file, libdw unpacks every debug section, needed or not, and opens whatever file
// a link names. So it gets a view instead: an ELF object in memory with the few sections that it
// needs, already unpacked.
#include "symbols/dwarf_file.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_die.h"

static const char *const viewed_sections[] = {
    ".debug_abbrev", ".debug_addr",        ".debug_aranges", ".debug_info",
    ".debug_line",   ".debug_line_str",    ".debug_ranges",  ".debug_rnglists",
    ".debug_str",    ".debug_str_offsets", ".debug_types",
};

size_t dwarf_file_unpacked_size(struct elf_file *file)
{
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(viewed_sections); i++) {
        GElf_Chdr format;
        if (gelf_getchdr(elf_file_find_section(file, viewed_sections[i]), &format))
            size += MIN(format.ch_size, UINT32_MAX);
    }
    return size;
}

/** Returns the index of the new section, or 0. */
static size_t add_section(Elf *view, uint32_t type, size_t name_offset, struct cursor bytes)
{
    Elf_Scn *section = elf_newscn(view);
    Elf_Data *data = elf_newdata(section);
    GElf_Shdr header = { .sh_name = name_offset, .sh_type = type, .sh_size = cursor_left(&bytes) };
    if (!data || !gelf_update_shdr(section, &header))
        return 0;
    data->d_buf = (void *)bytes.at;
    data->d_size = cursor_left(&bytes);
    return elf_ndxscn(section);
}

static size_t add_name(struct dwarf_file *dwarf, const char *name)
{
    size_t offset = dwarf->view_names.count;
    vec_resize(&dwarf->view_names, offset + strlen(name) + 1);
    memcpy(dwarf->view_names.items + offset, name, strlen(name));
    return offset;
}

static bool make_view(struct dwarf_file *dwarf)
{
    // Nothing is ever written. The descriptor tells libdw in which folder to look for .dwo files.
    dwarf->view = elf_begin(dwarf->file->fd, ELF_C_WRITE, NULL);
    if (!gelf_newehdr(dwarf->view, gelf_getclass(dwarf->file->elf)))
        return false;

    size_t no_name = add_name(dwarf, "");
    for (size_t i = 0; i < ARRAY_SIZE(viewed_sections); i++) {
        const char *name = viewed_sections[i];
        struct cursor bytes = elf_file_section(dwarf->file, name, NULL);
        // Older versions of libdw trust that a section of strings ends in a zero byte.
        if (!cursor_left(&bytes) || (text_ends_with(name, "_str") && bytes.end[-1]))
            continue;
        if (!add_section(dwarf->view, SHT_PROGBITS, add_name(dwarf, name), bytes))
            return false;
    }

    // dwz may share nothing but strings, and libdw refuses such a file unless it has frames too.
    if (!add_section(dwarf->view, SHT_PROGBITS, add_name(dwarf, ".debug_frame"),
                     cursor_over("", 1)))
        return false;

    GElf_Ehdr header = dwarf->file->header;
    header.e_phnum = 0;
    header.e_shstrndx = add_section(dwarf->view, SHT_STRTAB, no_name,
                                    cursor_over(dwarf->view_names.items, dwarf->view_names.count));
    return header.e_shstrndx && gelf_update_ehdr(dwarf->view, &header);
}

static bool begin(struct dwarf_file *dwarf)
{
    if (make_view(dwarf))
        dwarf->dwarf = dwarf_begin_elf(dwarf->view, DWARF_C_READ, NULL);
    return dwarf->dwarf;
}

static struct cairn_error *attach_shared(struct dwarf_file *dwarf, const char *path)
{
    struct elf_file *file = debug_file_find_shared(dwarf->file, path, true);
    if (!file)
        return error_create("the file that its .gnu_debugaltlink names cannot be found");
    dwarf->shared = alloc_zeroed(1, sizeof(*dwarf->shared));
    dwarf->shared->file = file;
    if (!begin(dwarf->shared))
        return error_create("the file that its .gnu_debugaltlink names cannot be read");
    dwarf_setalt(dwarf->dwarf, dwarf->shared->dwarf);
    return NULL;
}

struct cairn_error *dwarf_file_open(struct elf_file *file, const char *path,
                                    struct dwarf_file **out)
{
    SCOPED(dwarf_file) struct dwarf_file *dwarf = alloc_zeroed(1, sizeof(*dwarf));
    dwarf->file = file;
    if (elf_file_section(file, ".debug_info", NULL).failed || !begin(dwarf))
        return error_create("its debug information is damaged");
    if (elf_file_find_section(file, ".gnu_debugaltlink")) {
        struct cairn_error *err = attach_shared(dwarf, path);
        if (err)
            return err;
    }
    *out = TAKE(dwarf);
    return NULL;
}

void dwarf_file_destroy(struct dwarf_file *dwarf)
{
    dwarf_end(dwarf->dwarf);
    elf_end(dwarf->view);
    vec_deinit(&dwarf->view_names);
    if (dwarf->shared) {
        struct elf_file *file = dwarf->shared->file;
        dwarf_file_destroy(dwarf->shared);
        elf_file_destroy(file);
    }
    free(dwarf);
}

static bool is_unsafe(const struct dwarf_file *dwarf, const char *path)
{
    SCOPED_FREE char *full_path = elf_file_path_beside(dwarf->file, path);
    struct stat status;
    return !stat(full_path, &status) &&
           (!S_ISREG(status.st_mode) || !root_shares_file(dwarf->file->root, full_path));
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
    return !is_unsafe(dwarf, name) && !is_unsafe(dwarf, in_folder);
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
