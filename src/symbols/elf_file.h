// An open ELF file: its identity, its segments and its sections.
//
// The file is mapped. If it is cut short while open, the part that is gone reads as zeros.
#pragma once

#include <gelf.h>

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/root.h"
#include "base/vec.h"

struct elf_unpacked_section {
    Elf_Scn *section;
    void *bytes;
    size_t size;
};

struct elf_file {
    Elf *elf;
    int fd;              // -1 for an image in memory
    struct cursor bytes; // the whole file
    struct build_id build_id;
    GElf_Ehdr header;
    uint64_t base_addr; // of the first PT_LOAD
    uint64_t mtime_ns;  // when it was opened
    VEC(GElf_Phdr) segments;
    VEC(struct elf_unpacked_section) unpacked;
    void *owned_image;
    bool is_mapped;
    struct root *root; // in which its path, and the paths that it holds, have their meaning
};

/** Takes over @p fd, on failure too. */
struct cairn_error *elf_file_from_fd(int fd, struct elf_file **out);

/** Takes over @p image, which came from malloc, on failure too. */
struct cairn_error *elf_file_from_memory(void *image, size_t size, struct elf_file **out);

/** Refuses anything but a regular file, and never waits. */
struct cairn_error *elf_file_open(const char *path, struct elf_file **out);

/** elf_file_open() inside @p root, which the file then shares. */
struct cairn_error *elf_file_open_in(struct root *root, const char *path, struct elf_file **out);

/** Opens this process's vDSO, which every 64-bit process on the machine shares. */
struct cairn_error *elf_file_open_vdso(struct elf_file **out);

void elf_file_destroy(struct elf_file *file);
DEFINE_SCOPED(elf_file)

/** The same file as it is now. NULL for an image in memory, or if it is no longer ELF. */
struct elf_file *elf_file_reopen(const struct elf_file *file);

/** Another view of the same file, as for another thread. NULL for an image in memory. */
struct elf_file *elf_file_duplicate(const struct elf_file *file);

/** Gives back the pages of the file that were read. They return when they are read again. */
void elf_file_rest(const struct elf_file *file);

/** The bytes that it holds in memory even at rest. */
size_t elf_file_memory_size(const struct elf_file *file);

/** Whether the file was written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);

/** Resolves @p path, if it is relative, against the folder that holds @p file. To be freed. */
char *elf_file_path_beside(const struct elf_file *file, const char *path);

/** The first segment of a type, or NULL. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/** The bytes from @p elf_addr to the end of its segment. Failed if none are in the file. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t elf_addr);

/** Finds where the code at @p file_offset is loaded. */
bool elf_file_code_address(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_addr);

/** The contents of a section, uncompressed. Failed if it has none. @p elf_addr may be NULL. */
struct cursor elf_file_section(struct elf_file *file, const char *name, uint64_t *elf_addr);

/** The section of that name, under its old name ".zdebug_*" too. NULL if it has no contents. */
Elf_Scn *elf_file_find_section(struct elf_file *file, const char *name);

/** The first section of a type, or NULL. */
Elf_Scn *elf_file_section_of_type(struct elf_file *file, uint32_t type);

static inline bool elf_file_has_dwarf(struct elf_file *file)
{
    return elf_file_find_section(file, ".debug_info");
}

/** A section of symbols, with their names. */
struct elf_symbols {
    Elf_Data *data;
    struct cursor names; // ends in a zero byte
};

/** False if @p section is NULL or damaged. */
bool elf_file_symbols(struct elf_file *file, Elf_Scn *section, struct elf_symbols *out);

/** The name of @p symbol, or NULL. It is not read, so that its page stays on disk. */
const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol);
