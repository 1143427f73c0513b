// Newer versions of libdw take only sections that libelf has read from a file. So libelf reads a
// tiny one, whose sections have a byte each, and is then pointed at their real contents.
#include "symbols/dwarf_view.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/text.h"

static const char *const viewed_sections[] = {
    ".debug_abbrev", ".debug_addr",        ".debug_aranges", ".debug_info",
    ".debug_line",   ".debug_line_str",    ".debug_ranges",  ".debug_rnglists",
    ".debug_str",    ".debug_str_offsets", ".debug_types",
};

// Besides those: the null section, the names, and .debug_frame.
enum { MAX_SECTIONS = ARRAY_SIZE(viewed_sections) + 3, NAMES_SECTION = 1, NAME_SIZE = 24 };

struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[MAX_SECTIONS];
    char names[MAX_SECTIONS][NAME_SIZE];
};

struct view {
    struct image image;
    struct cursor contents[MAX_SECTIONS];
};

size_t dwarf_view_unpacked_size(struct elf_file *file)
{
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(viewed_sections); i++) {
        GElf_Chdr format;
        if (gelf_getchdr(elf_file_find_section(file, viewed_sections[i]), &format))
            size += MIN(format.ch_size, UINT32_MAX);
    }
    return size;
}

static void add_section(struct view *view, const char *name, struct cursor bytes)
{
    unsigned index = view->image.header.e_shnum++;
    memcpy(view->image.names[index], name, strlen(name) + 1);
    view->image.sections[index] =
        (Elf64_Shdr){ .sh_name = index * NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1 };
    view->contents[index] = bytes;
}

static void view_init(struct view *view, struct elf_file *file)
{
    *view = (struct view){
        .image.header = {
            .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
            .e_type = file->header.e_type,
            .e_machine = file->header.e_machine,
            .e_version = EV_CURRENT,
            .e_ehsize = sizeof(Elf64_Ehdr),
            .e_shoff = offsetof(struct image, sections),
            .e_shentsize = sizeof(Elf64_Shdr),
            .e_shnum = NAMES_SECTION + 1,
            .e_shstrndx = NAMES_SECTION,
        },
        .image.sections[NAMES_SECTION] = { .sh_type = SHT_STRTAB,
                                           .sh_offset = offsetof(struct image, names),
                                           .sh_size = sizeof(view->image.names) },
    };
    for (size_t i = 0; i < ARRAY_SIZE(viewed_sections); i++) {
        const char *name = viewed_sections[i];
        struct cursor bytes = elf_file_section(file, name, NULL);
        // Older versions of libdw trust that a section of strings ends in a zero byte.
        if (cursor_left(&bytes) && !(text_ends_with(name, "_str") && bytes.end[-1]))
            add_section(view, name, bytes);
    }
    // dwz may share nothing but strings, and libdw refuses such a file unless it has frames too.
    add_section(view, ".debug_frame", cursor_over("", 1));
}

static bool point_at_contents(Elf *elf, const struct view *view)
{
    for (unsigned index = NAMES_SECTION + 1; index < view->image.header.e_shnum; index++) {
        Elf_Scn *section = elf_getscn(elf, index);
        Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
        if (!raw || !converted)
            return false;
        raw->d_buf = converted->d_buf = (void *)view->contents[index].at;
        raw->d_size = converted->d_size = cursor_left(&view->contents[index]);
    }
    return true;
}

struct cairn_error *dwarf_view_begin(struct elf_file *file, Dwarf **out)
{
    struct view view;
    view_init(&view, file);
    SCOPED_FD int fd = memfd_create("DWARF", MFD_CLOEXEC);
    if (fd < 0 || !io_write_all(fd, &view.image, sizeof(view.image)))
        return error_from_errno("cannot create a file in memory");

    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    // libelf has no more use for the descriptor. It tells libdw where to look for .dwo files.
    Dwarf *dwarf = NULL;
    if (point_at_contents(elf, &view) && (file->fd < 0 || dup3(file->fd, fd, O_CLOEXEC) == fd))
        dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf) {
        elf_end(elf);
        return error_create("its debug information is damaged");
    }
    *out = dwarf;
    return NULL;
}

void dwarf_view_end(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    dwarf_end(dwarf);
    elf_end(elf);
}
