// Finds a file's CFI sections, and indexes those that come without a search table.
#include "symbols/unwind_tables.h"

#include "cfi/go_rules.h"
#include "cfi/index.h"
#include "symbols/go_file.h"

struct indexed_table {
    struct cfi_table table;
    struct cfi_reader reader; // Its own, so that a look at the other table does not lose its place.
};

struct unwind_tables {
    struct elf_file *file, *debug_file;
    struct indexed_table eh_frame, debug_frame;
    struct go_table go;
    bool has_sought_debug_frame;
    uint64_t startup_end;
};

static bool index_section(struct indexed_table *out, struct elf_file *file, bool is_debug_frame)
{
    struct cfi_section section = { .is_debug_frame = is_debug_frame };
    section.bytes =
        elf_file_section(file, is_debug_frame ? ".debug_frame" : ".eh_frame", &section.addr);
    free((void *)out->table.index);
    out->table = cfi_index_section(section);
    return out->table.count;
}

static bool use_header(struct cfi_table *table, const struct elf_file *file)
{
    const GElf_Phdr *header = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!header ||
        !cfi_table_read_header(table, elf_file_bytes_at(file, header->p_vaddr), header->p_vaddr))
        return false;
    table->section.bytes = elf_file_bytes_at(file, table->section.addr);
    return true;
}

static struct indexed_table *debug_frame(struct unwind_tables *tables)
{
    if (!tables->has_sought_debug_frame && tables->file->header.e_machine == ARCH_ELF_MACHINE &&
        !index_section(&tables->debug_frame, tables->file, true) && tables->debug_file)
        index_section(&tables->debug_frame, tables->debug_file, true);
    tables->has_sought_debug_frame = true;
    return &tables->debug_frame;
}

struct unwind_tables *unwind_tables_create(struct elf_file *file, struct elf_file *debug_file)
{
    struct unwind_tables *tables = alloc_zeroed(1, sizeof(*tables));
    tables->file = file;
    tables->debug_file = debug_file;
    if (file->header.e_machine == ARCH_ELF_MACHINE && !use_header(&tables->eh_frame.table, file))
        index_section(&tables->eh_frame, file, false);
    if (go_file_find_table(file, &tables->go) == GO_TABLE_FOUND)
        go_rules_prepare(&tables->go);

    uint64_t entry = file->header.e_entry;
    tables->startup_end =
        cfi_table_startup_end(&tables->eh_frame.table, entry, elf_file_bytes_at(file, entry));
    return tables;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
    free((void *)tables->eh_frame.table.index);
    free((void *)tables->debug_frame.table.index);
    free(tables);
}

bool unwind_tables_function(struct unwind_tables *tables, uint64_t elf_addr, uint64_t *start,
                            uint64_t *end)
{
    struct go_function function;
    if (go_table_function(&tables->go, elf_addr, &function)) {
        *start = function.start;
        *end = function.end;
        return true;
    }

    struct cfi_fde fde;
    uint64_t gap_end;
    if (!cfi_table_find(&tables->eh_frame.table, elf_addr, &fde, &gap_end) &&
        !cfi_table_find(&debug_frame(tables)->table, elf_addr, &fde, &gap_end))
        return false;
    // A signal trampoline's FDE begins a byte early, for unwinders that look at `pc - 1`.
    *start = fde.start + (fde.is_signal_frame && elf_addr > fde.start);
    *end = fde.end;
    return true;
}

static uint64_t find_rule(struct indexed_table *in, uint64_t elf_addr, struct walk_rule *rule)
{
    return cfi_find_rule(&in->reader, &in->table, elf_addr, rule);
}

static uint64_t find_dwarf_rule(struct unwind_tables *tables, uint64_t elf_addr,
                                struct walk_rule *rule)
{
    uint64_t end = find_rule(&tables->eh_frame, elf_addr, rule);
    if (rule->kind != RULE_NO_CFI)
        return end;
    uint64_t debug_end = find_rule(debug_frame(tables), elf_addr, rule);
    end = MIN(end, debug_end);

    uint64_t entry = tables->file->header.e_entry;
    if (elf_addr >= tables->startup_end || entry == tables->startup_end)
        return end;
    if (elf_addr < entry)
        return MIN(end, entry);
    *rule = (struct walk_rule){ .kind = RULE_OUTERMOST };
    return MIN(end, tables->startup_end);
}

uint64_t unwind_tables_find_rule(struct unwind_tables *tables, uint64_t elf_addr,
                                 struct walk_rule *rule)
{
    // Go's .debug_frame says no more than its table, and is wrong where stacks are switched.
    uint64_t go_end = go_find_rule(&tables->go, elf_addr, rule);
    if (rule->kind != RULE_NO_CFI || unwind_tables_is_go(tables, elf_addr))
        return go_end;
    uint64_t end = find_dwarf_rule(tables, elf_addr, rule);
    return MIN(end, go_end);
}

bool unwind_tables_is_go(const struct unwind_tables *tables, uint64_t elf_addr)
{
    struct go_function function;
    return go_table_function(&tables->go, elf_addr, &function) && function.frame_sizes;
}

static bool seek(struct indexed_table *in, uint64_t elf_addr)
{
    return cfi_reader_seek(&in->reader, &in->table, elf_addr);
}

enum walk_end unwind_tables_apply(struct unwind_tables *tables, uint64_t elf_addr,
                                  const struct cfi_frame *frame, struct walk_regs *caller)
{
    if (seek(&tables->eh_frame, elf_addr))
        return cfi_apply_row(&tables->eh_frame.reader, frame, caller);
    if (seek(debug_frame(tables), elf_addr))
        return cfi_apply_row(&tables->debug_frame.reader, frame, caller);
    return WALK_BAD_CFI;
}

bool unwind_tables_exceed_memory(struct unwind_tables *tables)
{
    return tables->go.count || (tables->eh_frame.table.index && tables->eh_frame.table.count) ||
           debug_frame(tables)->table.count;
}
