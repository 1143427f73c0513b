// The file has its headers first, then the names of the sections, and then their contents.
#include "sections.h"

#include <assert.h>

#include "unit.h"
#include "walk/arch.h"

enum { MAX_SECTIONS = 8, FIRST_SECTION = 2 }; // after the null section and the names

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SECTIONS];
    Elf64_Shdr sections[FIRST_SECTION + MAX_SECTIONS];
    char names[256];
};

struct elf_file *fuzz_elf_file(const char *const *names, const struct cursor *sections,
                               size_t count)
{
    assert(count <= MAX_SECTIONS);
    size_t size = sizeof(struct headers);
    for (size_t i = 0; i < count; i++)
        size += cursor_left(&sections[i]);
    struct headers *image = alloc_zeroed(size, 1);
    image->file = (Elf64_Ehdr){
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_EXEC,
        .e_machine = ARCH_ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_entry = FUZZ_SECTION_ADDR(0),
        .e_phoff = offsetof(struct headers, segments),
        .e_shoff = offsetof(struct headers, sections),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = count,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = FIRST_SECTION + count,
        .e_shstrndx = 1,
    };
    image->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                       .sh_offset = offsetof(struct headers, names),
                                       .sh_size = sizeof(image->names) };

    char *name = image->names + 1;
    for (size_t i = 0, offset = sizeof(*image); i < count; i++) {
        uint64_t addr = FUZZ_SECTION_ADDR(i), length = cursor_left(&sections[i]);
        image->segments[i] = (Elf64_Phdr){ PT_LOAD, PF_R, offset, addr, addr, length, length, 1 };
        image->sections[FIRST_SECTION + i] =
            (Elf64_Shdr){ name - image->names, SHT_PROGBITS, 0, addr, offset, .sh_size = length };
        name = stpcpy(name, names[i]) + 1;
        if (length)
            memcpy((char *)image + offset, sections[i].at, length);
        offset += length;
    }
    struct elf_file *file = NULL;
    assert_ok(elf_file_from_memory(image, size, &file));
    return file;
}
