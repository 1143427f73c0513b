// Copies the data sections, and applies the relocations that make pointers.
#include "runtime/python/static_data.h"

#include <ctype.h>
#include <elf.h>

#include "walk/arch.h"

enum { MAX_NAME_SIZE = 200 };

static struct static_section copy_section(const struct runtime_file *file, const char *name)
{
    struct static_section section = { 0 };
    struct cursor bytes = file->section(file->context, name, &section.addr);
    if (section.addr % sizeof(uint64_t) == 0)
        section.count = cursor_left(&bytes) / sizeof(uint64_t);
    section.words = alloc_zeroed(section.count + 1, sizeof(uint64_t));
    if (section.count)
        memcpy(section.words, bytes.at, section.count * sizeof(uint64_t));
    return section;
}

static uint64_t *find_word(const struct static_data *data, uint64_t addr)
{
    for (size_t i = 0; i < ARRAY_SIZE(data->sections) && addr % sizeof(uint64_t) == 0; i++) {
        uint64_t index = (addr - data->sections[i].addr) / sizeof(uint64_t);
        if (index < data->sections[i].count)
            return &data->sections[i].words[index];
    }
    return NULL;
}

/** A pointer into another file becomes this, which is no address in this one. */
#define FOREIGN_ADDR UINT64_MAX

static uint64_t relocated(const Elf64_Rela *relocation, struct cursor symbols)
{
    if (ELF64_R_TYPE(relocation->r_info) == ARCH_RELOCATION_RELATIVE)
        return relocation->r_addend;

    Elf64_Sym symbol;
    cursor_take(&symbols, ELF64_R_SYM(relocation->r_info) * sizeof(symbol));
    const uint8_t *bytes = cursor_take(&symbols, sizeof(symbol));
    if (!bytes || ELF64_R_TYPE(relocation->r_info) != ARCH_RELOCATION_ABSOLUTE)
        return FOREIGN_ADDR;
    memcpy(&symbol, bytes, sizeof(symbol));
    return symbol.st_shndx == SHN_UNDEF ? FOREIGN_ADDR : symbol.st_value + relocation->r_addend;
}

struct static_data static_data_read(const struct runtime_file *file)
{
    struct static_data data = {
        file, { copy_section(file, ".data"), copy_section(file, ".data.rel.ro") }
    };
    uint64_t addr;
    struct cursor symbols = file->section(file->context, ".dynsym", &addr);
    struct cursor relocations = file->section(file->context, ".rela.dyn", &addr);
    Elf64_Rela relocation;
    for (const uint8_t *bytes; (bytes = cursor_take(&relocations, sizeof(relocation)));) {
        memcpy(&relocation, bytes, sizeof(relocation));
        uint64_t *word = find_word(&data, relocation.r_offset);
        if (word)
            *word = relocated(&relocation, symbols);
    }
    return data;
}

void static_data_deinit(struct static_data *data)
{
    for (size_t i = 0; i < ARRAY_SIZE(data->sections); i++)
        free(data->sections[i].words);
}

uint64_t static_data_word(const struct static_data *data, uint64_t addr)
{
    const uint64_t *word = find_word(data, addr);
    return word ? *word : 0;
}

const char *static_data_name(const struct static_data *data, uint64_t addr)
{
    struct cursor bytes = data->file->bytes_at(data->file->context, addr);
    const uint8_t *name = bytes.at;
    size_t limit = MIN(cursor_left(&bytes), MAX_NAME_SIZE), size = 0;
    while (size < limit && (isalnum(name[size]) || name[size] == '_' || name[size] == '.'))
        size++;
    return size && size < limit && !name[size] ? (const char *)name : NULL;
}
