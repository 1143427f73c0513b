// The callbacks of struct runtime_file and struct runtime_process.
#include "record/lend.h"

#include "base/proc.h"

/** Takes the next symbol, and says whether it is the definition of @p name. */
static bool take_symbol(struct cursor *symbols, struct cursor names, const char *name, size_t size,
                        Elf64_Sym *out)
{
    const uint8_t *bytes = cursor_take(symbols, sizeof(*out));
    if (!bytes)
        return false;
    memcpy(out, bytes, sizeof(*out));
    return out->st_shndx != SHN_UNDEF && out->st_name + size <= cursor_left(&names) &&
           !memcmp(names.at + out->st_name, name, size);
}

/** Narrows the exported @p symbols to the bucket of @p name, if the file has a table of hashes. */
static struct cursor bucket_of(struct elf_file *file, struct cursor symbols, const char *name)
{
    struct cursor table = elf_file_section(file, ".gnu.hash", NULL);
    uint32_t bucket_count = cursor_u32(&table), first_hashed = cursor_u32(&table);
    uint64_t filter_words = cursor_u32(&table);
    cursor_take(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    struct cursor buckets = cursor_slice(&table, (uint64_t)bucket_count * sizeof(uint32_t));
    if (table.failed || !bucket_count)
        return symbols;

    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    cursor_take(&buckets, hash % bucket_count * sizeof(uint32_t));
    uint64_t first = cursor_u32(&buckets), count = 0;
    if (first && first >= first_hashed) {
        cursor_take(&table, (first - first_hashed) * sizeof(uint32_t));
        for (bool is_last = false; !is_last && cursor_left(&table); count++)
            is_last = cursor_u32(&table) & 1;
    }
    cursor_take(&symbols, first * sizeof(Elf64_Sym));
    return cursor_slice(&symbols, count * sizeof(Elf64_Sym));
}

static bool search_table(struct cursor symbols, struct cursor names, const char *name,
                         Elf64_Sym *out)
{
    size_t size = strlen(name) + 1;
    while (cursor_left(&symbols))
        if (take_symbol(&symbols, names, name, size, out))
            return true;
    return false;
}

static bool find_symbol(void *context, const char *name, bool is_private, uint64_t *addr,
                        uint64_t *size)
{
    struct elf_file *file = ((struct module *)context)->file;
    struct cursor exported = bucket_of(file, elf_file_section(file, ".dynsym", NULL), name);
    Elf64_Sym symbol;
    if (!search_table(exported, elf_file_section(file, ".dynstr", NULL), name, &symbol) &&
        !(is_private && search_table(elf_file_section(file, ".symtab", NULL),
                                     elf_file_section(file, ".strtab", NULL), name, &symbol)))
        return false;
    *addr = symbol.st_value;
    if (size)
        *size = symbol.st_size;
    return true;
}

static struct cursor bytes_at(void *context, uint64_t addr)
{
    return elf_file_bytes_at(((struct module *)context)->file, addr);
}

static struct cursor find_section(void *context, const char *name, uint64_t *addr)
{
    return elf_file_section(((struct module *)context)->file, name, addr);
}

static bool find_function(void *context, uint64_t addr, uint64_t *start, uint64_t *end)
{
    return unwind_tables_function(module_tables(context), addr, start, end);
}

struct runtime_file lend_file(struct module *module)
{
    return (struct runtime_file){ module,       module->path,  find_symbol,          bytes_at,
                                  find_section, find_function, module->runtime_memos };
}

static bool read_memory(void *context, uint64_t addr, void *out, size_t size)
{
    const struct lent_process *process = context;
    return proc_read_memory((pid_t)process->pid, addr, out, size) == size;
}

static const struct mapping *file_mapping(const struct lent_process *process, uint64_t addr)
{
    const struct mapping *mapping = space_find(process->space, addr);
    return mapping && mapping->module->file ? mapping : NULL;
}

static bool file_at(void *context, uint64_t addr, struct runtime_file *file, uint64_t *bias)
{
    const struct mapping *mapping = file_mapping(context, addr);
    if (mapping) {
        *file = lend_file(mapping->module);
        *bias = mapping->bias;
    }
    return mapping;
}

static uint64_t function_start(void *context, uint64_t addr)
{
    const struct mapping *mapping = file_mapping(context, addr);
    if (!mapping)
        return 0;
    struct module *module = mapping->module;
    uint64_t elf_addr = addr - mapping->bias, start = 0, end;
    uint32_t row = key_set_add(&module->probed_addrs, elf_addr);
    if (row == module->function_starts.count) {
        find_function(module, elf_addr, &start, &end);
        vec_push(&module->function_starts, start);
    }
    start = module->function_starts.items[row];
    return start ? start + mapping->bias : 0;
}

static int open_file(void *context, const char *path)
{
    const struct lent_process *process = context;
    SCOPED(root) struct root *root = root_share(process->space->root);
    root_refresh(&root, (pid_t)process->pid);
    return root_open(root, path);
}

struct runtime_process lend_process(struct lent_process *process)
{
    return (struct runtime_process){ process, read_memory, file_at, function_start, open_file };
}
