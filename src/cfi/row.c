// The interpreter of call-frame instructions (DWARF 5 section 6.4.2).
#include "cfi/row.h"

#include <dwarf.h>

#include "base/macros.h"

enum { OPERAND_MASK = 0x3f };

static int32_t narrow(struct cursor *program, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        cursor_fail(program);
    return (int32_t)value;
}

static struct cfi_recipe *recipe_of(struct cfi_reader *reader, struct cfi_row *row, uint64_t reg)
{
    if (reg == reader->fde.return_register)
        return &row->registers[ARCH_REG_PC];
    return reg < ARCH_REG_COUNT ? &row->registers[reg] : NULL; // We need no vector register.
}

static void set_recipe(struct cfi_reader *reader, uint64_t reg, enum cfi_how how, uint64_t value)
{
    struct cfi_recipe *recipe = recipe_of(reader, &reader->row, reg);
    if (recipe)
        *recipe = (struct cfi_recipe){ narrow(&reader->program, value), how };
}

static void restore_recipe(struct cfi_reader *reader, uint64_t reg)
{
    const struct cfi_recipe *initial = recipe_of(reader, &reader->initial, reg);
    if (initial)
        set_recipe(reader, reg, initial->how, initial->value);
}

static uint64_t skip_expression(struct cfi_reader *reader)
{
    uint64_t offset = reader->program.at - reader->section->bytes.at;
    cursor_take(&reader->program, cursor_uleb(&reader->program));
    return offset;
}

static uint64_t read_factored(struct cfi_reader *reader, bool is_signed)
{
    return cursor_leb128(&reader->program, is_signed) * (uint64_t)reader->fde.data_alignment;
}

static bool run_register_instruction(struct cfi_reader *reader, uint8_t code)
{
    uint64_t reg = cursor_uleb(&reader->program);
    switch (code) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_recipe(reader, reg, CFI_AT_OFFSET,
                   read_factored(reader, code == DW_CFA_offset_extended_sf));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        set_recipe(reader, reg, CFI_AT_OFFSET, -read_factored(reader, false));
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_recipe(reader, reg, CFI_IS_OFFSET, read_factored(reader, code == DW_CFA_val_offset_sf));
        return true;
    case DW_CFA_restore_extended:
        restore_recipe(reader, reg);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        set_recipe(reader, reg, code == DW_CFA_undefined ? CFI_UNDEFINED : CFI_UNCHANGED, 0);
        return true;
    case DW_CFA_register:
        set_recipe(reader, reg, CFI_IN_REGISTER, cursor_uleb(&reader->program));
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        set_recipe(reader, reg, code == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION,
                   skip_expression(reader));
        return true;
    default:
        return false;
    }
}

static void set_cfa(struct cfi_reader *reader, enum cfi_how how, uint64_t value)
{
    reader->row.cfa = (struct cfi_recipe){ narrow(&reader->program, value), how };
}

/** Runs an instruction that changes the current row. False if it is malformed. */
static bool run_instruction(struct cfi_reader *reader, uint8_t code)
{
    struct cursor *program = &reader->program;
    struct cfi_row *row = &reader->row;
    switch (code > OPERAND_MASK ? code & ~OPERAND_MASK : code) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        return true;
    case DW_CFA_offset:
        set_recipe(reader, code & OPERAND_MASK, CFI_AT_OFFSET, read_factored(reader, false));
        return true;
    case DW_CFA_restore:
        restore_recipe(reader, code & OPERAND_MASK);
        return true;
    case DW_CFA_remember_state:
        if (reader->remembered_count == CFI_MAX_REMEMBERED)
            return false;
        reader->remembered[reader->remembered_count++] = *row;
        return true;
    case DW_CFA_restore_state:
        if (!reader->remembered_count)
            return false;
        *row = reader->remembered[--reader->remembered_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        set_cfa(reader, CFI_IN_REGISTER, cursor_uleb(program));
        row->cfa_offset =
            code == DW_CFA_def_cfa ? cursor_uleb(program) : read_factored(reader, true);
        return true;
    case DW_CFA_def_cfa_register:
        set_cfa(reader, CFI_IN_REGISTER, cursor_uleb(program));
        return true;
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = cursor_uleb(program);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = read_factored(reader, true);
        return true;
    case DW_CFA_def_cfa_expression:
        set_cfa(reader, CFI_IS_EXPRESSION, skip_expression(reader));
        return true;
    default:
        return run_register_instruction(reader, code);
    }
}

/** If @p code begins another row, gives that row's address. */
static bool read_advance(struct cfi_reader *reader, uint8_t code, uint64_t *addr)
{
    uint64_t delta;
    if ((code & ~OPERAND_MASK) == DW_CFA_advance_loc)
        delta = code & OPERAND_MASK;
    else if (code == DW_CFA_advance_loc1)
        delta = cursor_u8(&reader->program);
    else if (code == DW_CFA_advance_loc2)
        delta = cursor_u16(&reader->program);
    else if (code == DW_CFA_advance_loc4)
        delta = cursor_u32(&reader->program);
    else if (code != DW_CFA_set_loc)
        return false;
    else
        delta = 0;

    *addr = code == DW_CFA_set_loc
                ? cfi_read_pointer(reader->section, &reader->program, reader->fde.pointer_encoding)
                : reader->row_start + delta * reader->fde.code_alignment;
    return true;
}

/** Runs the program to the end of the next row. */
static bool next_row(struct cfi_reader *reader)
{
    reader->row_start = reader->row_end;
    uint64_t end = reader->fde.end;
    while (cursor_left(&reader->program)) {
        uint8_t code = cursor_u8(&reader->program);
        if (read_advance(reader, code, &end))
            break;
        if (!run_instruction(reader, code))
            return false;
    }
    reader->row_end = MIN(end, reader->fde.end);
    return !reader->program.failed && end >= reader->row_start;
}

static bool begin_function(struct cfi_reader *reader)
{
    reader->row = reader->initial = (struct cfi_row){ .cfa.how = CFI_UNDEFINED };
    reader->remembered_count = 0;
    reader->program = reader->fde.initial_program;
    reader->row_end = reader->fde.start;
    if (!next_row(reader))
        return false;
    reader->initial = reader->row;
    reader->program = reader->fde.program;
    reader->row_end = reader->fde.start;
    return true;
}

bool cfi_reader_seek(struct cfi_reader *reader, const struct cfi_table *table, uint64_t addr)
{
    bool is_valid = true;
    if (reader->section != &table->section || addr < reader->row_start || addr >= reader->fde.end) {
        reader->section = NULL;
        if (!cfi_table_find(table, addr, &reader->fde, &reader->row_end))
            return false;
        reader->section = &table->section;
        is_valid = begin_function(reader);
    }
    while (is_valid && addr >= reader->row_end)
        is_valid = next_row(reader);

    if (!is_valid) {
        reader->section = NULL;
        reader->row_end = reader->fde.end;
    }
    return is_valid;
}

struct cursor cfi_reader_expression(const struct cfi_reader *reader, struct cfi_recipe recipe)
{
    struct cursor cursor = cursor_from(reader->section->bytes, recipe.value);
    return cursor_slice(&cursor, cursor_uleb(&cursor));
}
