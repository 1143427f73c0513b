// Reading ELF symbol tables, and deciding which symbol an address belongs to.
#include "symbols/symbol_table.h"

#include "base/search.h"
#include "symbols/symbol_name.h"

enum {
    VERSION_HIDDEN = 0x8000,     // in .gnu.version: not the symbol's default version
    MAX_UNSIZED_SIZE = 64 * KIB, // how far a function with no size and no CFI is taken to reach
    MAX_LOOK_BACK = 4096,        // how many aliases and inner symbols a search steps over
};

/** Gives the end of the section that @p symbol is in, or 0 unless that holds code. */
static uint64_t code_section_end(struct elf_file *file, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || symbol->st_value < section.sh_addr)
        return 0;
    return section.sh_addr + section.sh_size;
}

/** Fills in where @p symbol is. False unless it marks code. */
static bool place_entry(struct elf_file *file, const GElf_Sym *symbol, struct symbol_entry *entry)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    entry->is_indirect = type == STT_GNU_IFUNC;
    entry->is_function = type == STT_FUNC || entry->is_indirect;
    entry->addr = symbol->st_value;
    entry->size = symbol->st_size;
    if ((!entry->is_function && type != STT_NOTYPE) || symbol->st_shndx == SHN_UNDEF)
        return false;
    entry->is_function |= entry->addr == file->header.e_entry; // ld.so's _start has no type.
    entry->limit = code_section_end(file, symbol);
    return entry->addr < entry->limit && entry->size <= entry->limit - entry->addr;
}

static bool add_section(struct symbol_table *table, struct elf_file *file, uint32_t type)
{
    Elf_Scn *section = elf_file_section_of_type(file, type);
    if (!section)
        return true;
    struct elf_symbols symbols;
    if (!elf_file_symbols(file, section, &symbols))
        return false;
    Elf_Data *versions = type == SHT_DYNSYM
                             ? elf_getdata(elf_file_section_of_type(file, SHT_GNU_versym), NULL)
                             : NULL;

    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols.data, i, &symbol); i++) {
        struct symbol_entry entry = { .name = elf_symbols_name(&symbols, &symbol) };
        if (!entry.name || !place_entry(file, &symbol, &entry))
            continue;
        GElf_Versym version;
        entry.is_exported = type == SHT_DYNSYM;
        entry.is_obsolete = gelf_getversym(versions, i, &version) && (version & VERSION_HIDDEN);
        entry.is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK;
        vec_push(&table->entries, entry);
    }
    return true;
}

bool symbol_table_add(struct symbol_table *table, struct elf_file *file)
{
    bool has_sound_dynsym = add_section(table, file, SHT_DYNSYM);
    return add_section(table, file, SHT_SYMTAB) && has_sound_dynsym;
}

static int compare_entries(const void *left, const void *right)
{
    const struct symbol_entry *a = left, *b = right;
    return COMPARE(a->addr, b->addr);
}

void symbol_table_sort(struct symbol_table *table)
{
    vec_sort(&table->entries, compare_entries);
    uint64_t reach = 0;
    VEC_FOR_EACH (entry, &table->entries)
        entry->reach = reach = MAX(reach, entry->addr + entry->size);
}

static size_t count_up_to(const struct symbol_table *table, uint64_t elf_addr)
{
    return COUNT_LEADING(row, table->entries.items, table->entries.count, row->addr <= elf_addr);
}

static struct alias alias_of(const struct symbol_entry *entry)
{
    return (struct alias){ entry->name, entry->is_exported, entry->is_obsolete, entry->is_weak };
}

/** Whether @p entry is to be preferred to @p best, which is NULL or has the same address. */
static bool is_better(const struct symbol_entry *entry, const struct symbol_entry *best)
{
    if (!*entry->name)
        return false;
    if (!best)
        return true;
    if (entry->is_function != best->is_function)
        return entry->is_function;
    struct alias a = alias_of(entry), b = alias_of(best);
    return alias_is_better(&a, &b);
}

bool symbol_table_find(const struct symbol_table *table, uint64_t elf_addr, struct symbol *out)
{
    const struct symbol_entry *best = NULL;
    size_t count = count_up_to(table, elf_addr);
    for (size_t back = 1; back <= MIN(count, MAX_LOOK_BACK); back++) {
        const struct symbol_entry *entry = &table->entries.items[count - back];
        if (entry->reach <= elf_addr || (best && entry->addr != best->addr))
            break;
        if (elf_addr - entry->addr < entry->size && is_better(entry, best))
            best = entry;
    }
    if (best)
        *out = (struct symbol){ best->name, best->addr, best->size };
    return best;
}

/** The best of the last symbols up to @p elf_addr. NULL if one of those has a size. */
static struct symbol_entry *last_unsized(struct symbol_table *table, uint64_t elf_addr)
{
    struct symbol_entry *best = NULL;
    size_t count = count_up_to(table, elf_addr);
    for (size_t back = 1; back <= MIN(count, MAX_LOOK_BACK); back++) {
        struct symbol_entry *entry = &table->entries.items[count - back];
        if (best && entry->addr != best->addr)
            break;
        if (entry->size)
            return NULL;
        if (is_better(entry, best))
            best = entry;
    }
    return best;
}

/** Looks within the FDE from @p start to @p end, which holds @p elf_addr. */
static bool find_in_fde(struct symbol_table *table, uint64_t start, uint64_t end, uint64_t elf_addr,
                        struct symbol *out)
{
    // The FDE of a signal trampoline starts a byte early, for the sake of unwinders.
    uint64_t latest_start = MIN(start + 1, end - 1);
    const struct symbol_entry *entry = last_unsized(table, MAX(elf_addr, latest_start));
    if (entry && !entry->is_function) // A label inside a function does not begin another.
        entry = last_unsized(table, start);
    if (!entry || entry->addr < start)
        return false;
    if (entry->addr > latest_start)
        start = entry->addr;
    *out = (struct symbol){ entry->name, start, end - start };
    return true;
}

/** Lowers the limit of @p entry, which is in no FDE, to the next symbol or FDE. */
static void settle_limit(const struct symbol_table *table, struct unwind_tables *unwind,
                         struct symbol_entry *entry)
{
    uint64_t size = MIN(entry->limit - entry->addr, MAX_UNSIZED_SIZE);
    size_t next = count_up_to(table, entry->addr);
    if (next < table->entries.count)
        size = MIN(size, table->entries.items[next].addr - entry->addr);

    uint64_t limit = entry->addr, start, end;
    while (limit - entry->addr < size && !unwind_tables_function(unwind, limit, &start, &end))
        limit++;
    entry->limit = limit;
    entry->has_final_limit = true;
}

bool symbol_table_find_unsized(struct symbol_table *table, struct unwind_tables *unwind,
                               uint64_t elf_addr, struct symbol *out)
{
    uint64_t start, end;
    if (unwind_tables_function(unwind, elf_addr, &start, &end))
        return find_in_fde(table, start, end, elf_addr, out);

    struct symbol_entry *entry = last_unsized(table, elf_addr);
    if (!entry || !entry->is_function)
        return false;
    if (!entry->has_final_limit)
        settle_limit(table, unwind, entry);
    if (elf_addr >= entry->limit)
        return false;
    *out = (struct symbol){ entry->name, entry->addr, entry->limit - entry->addr };
    return true;
}

const char *symbol_table_find_indirect(const struct symbol_table *table, uint64_t resolver_addr)
{
    const struct symbol_entry *best = NULL;
    size_t count = count_up_to(table, resolver_addr);
    for (size_t back = 1; back <= MIN(count, MAX_LOOK_BACK); back++) {
        const struct symbol_entry *entry = &table->entries.items[count - back];
        if (entry->addr != resolver_addr)
            break;
        if (entry->is_indirect && is_better(entry, best))
            best = entry;
    }
    return best ? best->name : NULL;
}

void symbol_table_deinit(struct symbol_table *table)
{
    vec_deinit(&table->entries);
}
