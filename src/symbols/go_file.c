// An external linker may merge .gopclntab into another section, so the search starts from the data.
#include "symbols/go_file.h"

#include "walk/arch.h"

bool go_file_is_go(struct elf_file *file)
{
    return file->header.e_machine == ARCH_ELF_MACHINE &&
           elf_file_find_section(file, ".go.buildinfo");
}

static struct cursor bytes_at(const void *file, uint64_t elf_addr)
{
    return elf_file_bytes_at(file, elf_addr);
}

static void relocate(struct cursor relocations, uint8_t *data, size_t size, uint64_t data_addr)
{
    Elf64_Rela relocation;
    for (const uint8_t *bytes; (bytes = cursor_take(&relocations, sizeof(relocation)));) {
        memcpy(&relocation, bytes, sizeof(relocation));
        uint64_t offset = relocation.r_offset - data_addr;
        if (ELF64_R_TYPE(relocation.r_info) == ARCH_RELOCATION_RELATIVE && offset < size &&
            size - offset >= sizeof(relocation.r_addend))
            memcpy(data + offset, &relocation.r_addend, sizeof(relocation.r_addend));
    }
}

enum go_table_status go_file_find_table(struct elf_file *file, struct go_table *out)
{
    if (!go_file_is_go(file))
        return GO_TABLE_ABSENT;
    uint64_t addr;
    struct cursor data = elf_file_section(file, ".go.module", &addr); // since Go 1.26
    if (data.failed)
        data = elf_file_section(file, ".noptrdata", &addr);

    const struct go_image image = { file, bytes_at };
    enum go_table_status status = go_table_find(&image, data, out);
    size_t size = cursor_left(&data);
    if (status != GO_TABLE_ABSENT || !size)
        return status;

    // Some linkers leave the pointers of a position-independent file to its relocations alone.
    SCOPED_FREE uint8_t *copy = alloc_zeroed(size, 1);
    memcpy(copy, data.at, size);
    relocate(elf_file_section(file, ".rela.dyn", NULL), copy, size, addr);
    relocate(elf_file_section(file, ".rela", NULL), copy, size, addr);
    return go_table_find(&image, cursor_over(copy, size), out);
}
