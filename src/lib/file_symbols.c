// A minimal, bounds-checked reader of ELF symbol tables.
#include "lib/file_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "engine/signal/target/machine.h"

static bool read_at(struct cursor file, uint64_t offset, void *out, size_t size)
{
    struct cursor piece = cursor_part(file, offset, size);
    if (!piece.failed)
        memcpy(out, piece.at, size);
    return !piece.failed;
}

/** Takes the full table if there is one. False unless the file has the build id that is wanted. */
static bool find_tables(struct symbol_file *file, const struct build_id *wanted)
{
    Elf64_Ehdr header;
    if (!read_at(file->bytes, 0, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG))
        return false;

    struct build_id id = { 0 };
    bool has_full_table = false;
    Elf64_Shdr section, names;
    for (size_t i = 0;
         i < header.e_shnum &&
         read_at(file->bytes, header.e_shoff + i * sizeof(section), &section, sizeof(section));
         i++) {
        struct cursor contents = cursor_part(file->bytes, section.sh_offset, section.sh_size);
        if (section.sh_type == SHT_NOTE)
            build_id_from_notes(contents.at, cursor_left(&contents), section.sh_addralign, &id);
        if ((section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && !has_full_table)) &&
            read_at(file->bytes, header.e_shoff + section.sh_link * sizeof(names), &names,
                    sizeof(names))) {
            has_full_table = section.sh_type == SHT_SYMTAB;
            file->symbols = contents;
            file->names = cursor_part(file->bytes, names.sh_offset, names.sh_size);
        }
    }
    return build_id_equal(&id, wanted);
}

static struct cursor map_file(const struct trace_module *module)
{
    struct stat status;
    if (stat(module->path, &status) || !S_ISREG(status.st_mode) ||
        (!module->build_id.size && ((uint64_t)status.st_size != module->file_size ||
                                    clock_ns_of(status.st_mtim) != module->mtime_ns)))
        return cursor_over(NULL, 0);
    long fd =
        MACHINE_SYSCALL(SYS_openat, AT_FDCWD, module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    long start = MACHINE_SYSCALL(SYS_mmap, NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    MACHINE_SYSCALL(SYS_close, fd);
    return start < 0 ? cursor_over(NULL, 0) : cursor_over((const void *)start, status.st_size);
}

static void close_file(struct symbol_file *file)
{
    if (file->is_mapped)
        MACHINE_SYSCALL(SYS_munmap, file->bytes.at, cursor_left(&file->bytes));
    *file = (struct symbol_file){ 0 };
}

static const struct symbol_file *open_file(struct file_symbols *symbols,
                                           const struct trace_module *module, uint64_t key)
{
    for (size_t i = 0; i < ARRAY_SIZE(symbols->files); i++)
        if (symbols->files[i].key == key)
            return &symbols->files[i];

    struct symbol_file *file =
        &symbols->files[symbols->opened_count++ % ARRAY_SIZE(symbols->files)];
    close_file(file);
    memset(symbols->answers, 0, sizeof(symbols->answers));
    file->key = key;
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (vdso && !strcmp(module->path, "[vdso]")) {
        file->bytes = cursor_over(vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
    } else {
        file->bytes = map_file(module);
        file->is_mapped = file->bytes.at;
    }
    if (!find_tables(file, &module->build_id))
        file->symbols = cursor_over(NULL, 0);
    return file;
}

static void search(const struct symbol_file *file, struct symbol_answer *answer)
{
    struct cursor table = file->symbols;
    for (const uint8_t *bytes; (bytes = cursor_take(&table, sizeof(Elf64_Sym)));) {
        Elf64_Sym symbol;
        memcpy(&symbol, bytes, sizeof(symbol));
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            answer->elf_addr - symbol.st_value >= symbol.st_size)
            continue;
        struct cursor names = cursor_from(file->names, symbol.st_name);
        const char *name = cursor_string(&names);
        // Among aliases, the one that users know has the fewest leading underscores.
        if (*name && (!answer->name || strspn(name, "_") < strspn(answer->name, "_"))) {
            answer->name = name;
            answer->start = symbol.st_value;
        }
    }
}

const char *file_symbols_find(struct file_symbols *symbols, const struct trace_module *module,
                              uint64_t elf_addr, uint64_t *start)
{
    uint64_t key = hash_bytes(module->mtime_ns, module->path, strlen(module->path));
    key = hash_bytes(key, module->build_id.bytes, module->build_id.size) | 1;
    const struct symbol_file *file = open_file(symbols, module, key);

    struct symbol_answer *answer =
        &symbols->answers[hash_combine(key, elf_addr) % ARRAY_SIZE(symbols->answers)];
    if (answer->key != key || answer->elf_addr != elf_addr) {
        *answer = (struct symbol_answer){ .key = key, .elf_addr = elf_addr };
        search(file, answer);
    }
    *start = answer->start;
    return answer->name;
}

void file_symbols_close(struct file_symbols *symbols)
{
    for (size_t i = 0; i < MIN(symbols->opened_count, ARRAY_SIZE(symbols->files)); i++)
        close_file(&symbols->files[i]);
    symbols->opened_count = 0;
}
