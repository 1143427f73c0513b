// Turns rows of CFI into compact rules, and evaluates those that no compact rule can express.
#include "cfi/rules.h"

#include <dwarf.h>

#include "base/macros.h"

/** Matches `DW_OP_bregN offset` at the start of @p code. */
static bool match_register_offset(struct cursor *code, uint8_t *reg, int64_t *offset)
{
    *reg = cursor_u8(code) - DW_OP_breg0;
    *offset = cursor_sleb(code);
    return !code->failed && *reg < ARCH_REG_COUNT && *reg != ARCH_REG_PC;
}

/** Matches a register that is saved at `base + offset`. */
static bool match_slot(const struct cfi_reader *reader, struct cfi_recipe recipe, uint8_t *base,
                       int64_t *offset)
{
    if (recipe.how != CFI_AT_EXPRESSION)
        return false;
    struct cursor code = cfi_reader_expression(reader, recipe);
    return match_register_offset(&code, base, offset) && !cursor_left(&code);
}

/** Matches `*(register + offset) + addend`, as in functions that realign the stack. */
static bool match_indirect(struct cursor code, struct walk_rule *rule, int64_t *offset)
{
    if (!match_register_offset(&code, &rule->base, offset) || cursor_u8(&code) != DW_OP_deref)
        return false;
    uint64_t addend = 0;
    if (cursor_left(&code))
        addend = cursor_u8(&code) == DW_OP_plus_uconst ? cursor_uleb(&code) : UINT64_MAX;
    rule->addend = (int16_t)addend;
    return addend <= INT16_MAX && !code.failed && !cursor_left(&code);
}

/**
 * Matches `register + offset + (((pc & 15) >= N) << 3)`, which linkers write for a linkage table:
 * each stub has 16 bytes, and has pushed a word after N of them. Gives the rule's offset at @p
 * addr, and lowers @p end to where that changes.
 */
static bool match_stubs(struct cursor code, uint64_t addr, uint8_t *base, int64_t *offset,
                        uint64_t *end)
{
    enum { STUB_SIZE = 16, PUSHED_POSITION = 4 };
    uint8_t wanted[] = { DW_OP_breg0 + ARCH_REG_PC,
                         0,
                         DW_OP_lit15,
                         DW_OP_and,
                         0,
                         DW_OP_ge,
                         DW_OP_lit3,
                         DW_OP_shl,
                         DW_OP_plus };
    if (!match_register_offset(&code, base, offset) || *offset != (int32_t)*offset)
        return false;
    if (cursor_left(&code) != sizeof(wanted))
        return !cursor_left(&code); // A sum without the third term is the same everywhere.
    wanted[PUSHED_POSITION] = code.at[PUSHED_POSITION];
    uint64_t pushed = wanted[PUSHED_POSITION] - DW_OP_lit0, within = addr % STUB_SIZE;
    if (pushed > STUB_SIZE || __builtin_memcmp(code.at, wanted, sizeof(wanted)))
        return false;
    *offset += within < pushed ? 0 : ARCH_WORD_SIZE;
    *end = addr + MIN(*end - addr, (within < pushed ? pushed : STUB_SIZE) - within);
    return true;
}

static bool compact_cfa(const struct cfi_reader *reader, uint64_t addr, struct walk_rule *rule,
                        uint64_t *end)
{
    const struct cfi_row *row = &reader->row;
    int64_t offset = row->cfa_offset;
    rule->kind = RULE_OFFSET;
    if (row->cfa.how == CFI_IN_REGISTER && (uint32_t)row->cfa.value < ARCH_REG_COUNT) {
        rule->base = row->cfa.value;
    } else if (row->cfa.how != CFI_IS_EXPRESSION) {
        return false;
    } else if (match_indirect(cfi_reader_expression(reader, row->cfa), rule, &offset)) {
        rule->kind = RULE_INDIRECT;
    } else {
        rule->addend = 0;
        if (!match_stubs(cfi_reader_expression(reader, row->cfa), addr, &rule->base, &offset, end))
            return false;
    }
    rule->offset = (int32_t)offset;
    return rule->offset == offset;
}

/** Finds a saved register's distance from the CFA or, in a realigned frame, from above its base. */
static bool find_slot(const struct cfi_reader *reader, struct cfi_recipe recipe,
                      struct walk_rule *rule, int64_t *offset)
{
    *offset = recipe.value;
    if (recipe.how == CFI_AT_OFFSET)
        return rule->kind != RULE_REALIGNED;
    if (rule->kind == RULE_OFFSET || (rule->kind == RULE_INDIRECT && rule->saved_mask))
        return false;

    uint8_t base;
    if (!match_slot(reader, recipe, &base, offset) || base != rule->base || *offset < INT32_MIN)
        return false;
    rule->kind = RULE_REALIGNED;
    *offset -= ARCH_WORD_SIZE;
    return true;
}

static bool compact_registers(const struct cfi_reader *reader, struct walk_rule *rule)
{
    const struct cfi_recipe *recipes = reader->row.registers;
    if (recipes[ARCH_REG_PC].how != CFI_AT_OFFSET ||
        recipes[ARCH_REG_PC].value != -ARCH_WORD_SIZE || recipes[ARCH_REG_SP].how > CFI_UNDEFINED)
        return false;

    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++) {
        unsigned reg = arch_preserved_register(i);
        if (recipes[reg].how == CFI_UNCHANGED)
            continue;
        int64_t offset;
        if (!find_slot(reader, recipes[reg], rule, &offset) || offset > 0 ||
            offset < -UINT8_MAX * ARCH_WORD_SIZE || offset % ARCH_WORD_SIZE)
            return false;
        rule->slots[i] = -offset / ARCH_WORD_SIZE;
        rule->saved_mask |= 1 << reg;
    }
    return true;
}

/** Whether the row finds the interrupted pc where the kernel puts it. Others mark frames so too. */
static bool is_kernel_signal_frame(const struct cfi_reader *reader)
{
    uint8_t base;
    int64_t offset;
    return reader->fde.is_signal_frame &&
           match_slot(reader, reader->row.registers[ARCH_REG_PC], &base, &offset) &&
           base == ARCH_REG_SP && offset == arch_signal_register_offset(ARCH_REG_PC);
}

uint64_t cfi_find_rule(struct cfi_reader *reader, const struct cfi_table *table, uint64_t addr,
                       struct walk_rule *rule)
{
    *rule = (struct walk_rule){ .kind = RULE_NO_CFI };
    if (!cfi_reader_seek(reader, table, addr))
        return reader->row_end > addr ? reader->row_end : addr + 1;

    uint64_t end = reader->row_end;
    if (reader->row.registers[ARCH_REG_PC].how == CFI_UNDEFINED)
        rule->kind = RULE_OUTERMOST;
    else if (is_kernel_signal_frame(reader))
        rule->kind = RULE_SIGNAL;
    else if (!compact_cfa(reader, addr, rule, &end) || !compact_registers(reader, rule))
        *rule = (struct walk_rule){ .kind = RULE_GENERAL };
    return end;
}

static bool find_cfa(const struct cfi_reader *reader, const struct cfi_frame *frame, uint64_t *cfa)
{
    const struct cfi_row *row = &reader->row;
    if (row->cfa.how == CFI_IS_EXPRESSION)
        return cfi_evaluate(cfi_reader_expression(reader, row->cfa), frame, NULL, cfa);
    if (row->cfa.how != CFI_IN_REGISTER || !cfi_frame_register(frame, row->cfa.value, cfa))
        return false;
    *cfa += row->cfa_offset;
    return true;
}

/**
 * At the end of a function that realigns its stack, gcc goes on saying that registers are saved
 * around the frame pointer, when that has been popped and points outside the frame.
 */
static bool is_in_abandoned_slot(const struct cfi_reader *reader, const struct cfi_frame *frame,
                                 uint64_t cfa, struct cfi_recipe recipe)
{
    uint8_t base;
    int64_t offset;
    uint64_t fp, sp = frame->regs->values[ARCH_REG_SP];
    return reader->row.cfa.how == CFI_IN_REGISTER && reader->row.cfa.value != ARCH_REG_FP &&
           match_slot(reader, recipe, &base, &offset) && base == ARCH_REG_FP &&
           cfi_frame_register(frame, ARCH_REG_FP, &fp) && (fp < sp || fp >= cfa);
}

static void recover_register(const struct cfi_reader *reader, const struct cfi_frame *frame,
                             uint64_t cfa, unsigned reg, struct walk_regs *caller)
{
    struct cfi_recipe recipe = reader->row.registers[reg];
    if (is_in_abandoned_slot(reader, frame, cfa, recipe))
        recipe.how = CFI_UNCHANGED;
    uint64_t *value = &caller->values[reg];
    bool is_known = true,
         is_in_slot = recipe.how == CFI_AT_OFFSET || recipe.how == CFI_AT_EXPRESSION;
    *value = cfa + recipe.value;

    if (recipe.how == CFI_IN_REGISTER) {
        is_known = cfi_frame_register(frame, recipe.value, value);
    } else if (recipe.how == CFI_AT_EXPRESSION || recipe.how == CFI_IS_EXPRESSION) {
        is_known = cfi_evaluate(cfi_reader_expression(reader, recipe), frame, &cfa, value);
    } else if (recipe.how <= CFI_UNDEFINED && reg != ARCH_REG_SP) {
        is_known =
            recipe.how == CFI_UNCHANGED && (frame->regs->known & ARCH_PRESERVED_MASK) >> reg & 1;
        is_in_slot = frame->regs->in_slot >> reg & 1;
        *value = frame->regs->values[reg];
    }
    caller->known |= (uint32_t)is_known << reg;
    caller->in_slot |= (uint32_t)(is_known && is_in_slot) << reg;
}

enum walk_end cfi_apply_row(const struct cfi_reader *reader, const struct cfi_frame *frame,
                            struct walk_regs *caller)
{
    uint64_t cfa;
    if (!find_cfa(reader, frame, &cfa))
        return WALK_BAD_CFI;

    caller->known = caller->in_slot = 0;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        recover_register(reader, frame, cfa, reg, caller);

    const uint32_t needed = 1 << ARCH_REG_SP | 1 << ARCH_REG_PC;
    if ((caller->known & needed) != needed)
        return WALK_BAD_CFI;
    const struct cfi_frame outer = { caller, frame->read, frame->context };
    if (!cfi_frame_register(&outer, ARCH_REG_SP, &caller->values[ARCH_REG_SP]) ||
        !cfi_frame_register(&outer, ARCH_REG_PC, &caller->values[ARCH_REG_PC]))
        return WALK_UNREADABLE;
    caller->in_slot &= ~needed;
    return WALK_CONTINUE;
}
