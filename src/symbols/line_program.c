// Running the program of a line table, and keeping only the rows that were asked for.
#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/search.h"

struct row {
    uint64_t addr;
    uint32_t file;
    uint32_t line;
};

static const struct row first_row = { .file = 1, .line = 1 };

struct machine {
    const struct line_table *table;
    struct cursor program;
    uint64_t code_start;
    struct row row;      // being built
    struct row previous; // holds up to the address of the next row
    bool in_sequence;
    struct line_query *queries;
    size_t count;
    size_t next; // the first query that the sequence has not passed
};

static void emit_row(struct machine *m)
{
    if (!m->in_sequence) {
        bool is_discarded = m->row.addr < m->code_start;
        m->next = is_discarded
                      ? m->count
                      : COUNT_LEADING(query, m->queries, m->count, query->elf_addr < m->row.addr);
        m->in_sequence = true;
    }
    for (; m->next < m->count && m->queries[m->next].elf_addr < m->row.addr; m->next++) {
        struct line_query *query = &m->queries[m->next];
        if (query->is_found) {
            m->next = m->count; // The linker folded this code into a copy that came earlier.
            break;
        }
        *query = (struct line_query){ query->elf_addr, true, m->previous.file, m->previous.line };
    }
    m->previous = m->row;
}

static void advance(struct machine *m, uint64_t instructions)
{
    m->row.addr += instructions * m->table->instruction_size;
}

static void run_extended(struct machine *m)
{
    struct cursor operands = cursor_slice(&m->program, cursor_uleb(&m->program));
    switch (cursor_u8(&operands)) {
    case DW_LNE_end_sequence:
        emit_row(m);
        m->row = first_row;
        m->in_sequence = false;
        break;
    case DW_LNE_set_address:
        m->row.addr = cursor_left(&operands) == 4 ? cursor_u32(&operands) : cursor_u64(&operands);
        break;
    default:
        break;
    }
}

static void run_standard(struct machine *m, uint8_t opcode)
{
    const struct line_table *table = m->table;
    switch (opcode) {
    case DW_LNS_copy:
        emit_row(m);
        break;
    case DW_LNS_advance_pc:
        advance(m, cursor_uleb(&m->program));
        break;
    case DW_LNS_advance_line:
        m->row.line += (uint32_t)cursor_sleb(&m->program);
        break;
    case DW_LNS_set_file:
        m->row.file = cursor_uleb(&m->program);
        break;
    case DW_LNS_const_add_pc:
        advance(m, (UINT8_MAX - table->opcode_base) / table->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        m->row.addr += cursor_u16(&m->program);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_uleb(&m->program);
    }
}

static void run_special(struct machine *m, uint8_t opcode)
{
    const struct line_table *table = m->table;
    int step = opcode - table->opcode_base;
    advance(m, step / table->line_range);
    m->row.line += table->line_base + step % table->line_range;
    emit_row(m);
}

void line_table_find(const struct line_table *table, uint64_t code_start,
                     struct line_query *queries, size_t count)
{
    struct machine m = {
        .table = table,
        .program = table->program,
        .code_start = code_start,
        .row = first_row,
        .queries = queries,
        .count = count,
    };
    while (cursor_left(&m.program)) {
        uint8_t opcode = cursor_u8(&m.program);
        if (opcode >= table->opcode_base)
            run_special(&m, opcode);
        else if (opcode)
            run_standard(&m, opcode);
        else
            run_extended(&m);
    }
}
