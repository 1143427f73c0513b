// Compares our reading of CFI with libdw's, at every row of the system's main libraries.
//
// Both sides unwind one made-up frame, whose registers and memory all differ: libdw's operations
// are evaluated here, and our rules by the walker itself.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

#include "symbols/unwind_tables.h"
#include "walk/walker.h"
#include "workshop.h"

enum { FRAME_SP = 0x70000000 };

static uint64_t word_at(uint64_t addr)
{
    return hash_combine(1, addr);
}

static struct walk_regs frame_at(uint64_t pc)
{
    struct walk_regs regs = { .known = WALK_ALL_REGISTERS };
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        regs.values[reg] = FRAME_SP + (reg + 1) * MIB;
    regs.values[ARCH_REG_PC] = pc;
    regs.values[ARCH_REG_SP] = FRAME_SP;
    regs.values[ARCH_REG_FP] = FRAME_SP + 1; // inside even the smallest frame
    return regs;
}

// Our side.

struct walk_env {
    struct unwind_tables *tables;
};

static bool read_word(void *context, uint64_t addr, uint64_t *word)
{
    (void)context;
    *word = word_at(addr);
    return true;
}

static bool env_is_partial(struct walk_env *env)
{
    (void)env;
    return false;
}

static bool env_read(struct walk_env *env, uint64_t addr, uint64_t *word)
{
    return read_word(env, addr, word);
}

static bool env_read_code(struct walk_env *env, uint64_t addr, uint64_t *bytes)
{
    (void)env, (void)addr, (void)bytes;
    return false;
}

/** The walker asks only about the caller, which is to pass as code. */
static void env_find_rule(struct walk_env *env, uint64_t addr, struct walk_rule *rule)
{
    (void)env, (void)addr;
    *rule = (struct walk_rule){ .kind = RULE_OUTERMOST };
}

static enum walk_end env_apply_cfi(struct walk_env *env, uint64_t addr,
                                   const struct walk_regs *regs, struct walk_regs *caller)
{
    return unwind_tables_apply(env->tables, addr, &(struct cfi_frame){ regs, read_word, NULL },
                               caller);
}

static bool env_emit(struct walk_env *env, uint32_t index, struct walk_frame frame)
{
    (void)env, (void)index, (void)frame;
    return true;
}

static struct walk_regs unwind_by_rule(struct unwind_tables *tables, struct walk_rule rule,
                                       uint64_t pc)
{
    struct walk_env env = { tables };
    struct walk walk;
    walk_init(&walk, 0, 1);
    walk.regs = frame_at(pc);
    walk.rule = rule;
    assert_int_equal(walk_step(&walk, &env), WALK_CONTINUE);
    assert_int_equal(walk.trust, TRUST_CFI);
    walk_suspend(&walk, &env);
    return walk.regs;
}

// libdw's side.

static uint64_t combine(uint8_t operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_shl:
        return left << right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        fail_msg("the test does not know the operation %#x", operation);
        return 0;
    }
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count, const struct walk_regs *regs,
                         uint64_t cfa)
{
    uint64_t stack[16] = { 0 }, *top = stack;
    assert_true(count < ARRAY_SIZE(stack));
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        switch (op->atom) {
        case DW_OP_call_frame_cfa:
            *++top = cfa;
            break;
        case DW_OP_lit0 ... DW_OP_lit31:
            *++top = op->atom - DW_OP_lit0;
            break;
        case DW_OP_const1u ... DW_OP_consts:
            *++top = op->number;
            break;
        case DW_OP_breg0 ... DW_OP_breg16:
            *++top = regs->values[op->atom - DW_OP_breg0] + op->number;
            break;
        case DW_OP_regx:
        case DW_OP_bregx:
            *++top = regs->values[op->number] + op->number2;
            break;
        case DW_OP_plus_uconst:
            *top += op->number;
            break;
        case DW_OP_deref:
            *top = word_at(*top);
            break;
        case DW_OP_stack_value:
            break;
        default:
            top -= top > stack;
            if (op->atom != DW_OP_drop)
                *top = combine(op->atom, top[0], top[1]);
        }
    }
    return *top;
}

/** False if the row has no recipe for the register, which is then unchanged or undefined. */
static bool recover(Dwarf_Frame *row, const struct walk_regs *regs, unsigned reg, uint64_t *value)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(row, &ops, &count), 0);
    uint64_t cfa = evaluate(ops, count, regs, 0);

    assert_int_equal(dwarf_frame_register(row, (int)reg, storage, &ops, &count), 0);
    if (!count)
        return false;
    *value = evaluate(ops, count, regs, cfa);
    if (ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx)
        *value = word_at(*value);
    return true;
}

// The comparison.

static void compare_at(struct unwind_tables *tables, Dwarf_Frame *row, uint64_t addr)
{
    Dwarf_Addr row_end;
    bool is_signal_frame;
    dwarf_frame_info(row, NULL, &row_end, &is_signal_frame);
    struct walk_rule rule;
    assert_in_range(unwind_tables_find_rule(tables, addr, &rule), addr + 1, row_end);
    assert_true(rule_is_cfi(rule.kind));
    assert_int_equal(rule.kind == RULE_SIGNAL, is_signal_frame);

    const struct walk_regs callee = frame_at(addr);
    uint64_t expected;
    if (!recover(row, &callee, ARCH_REG_PC, &expected)) {
        assert_int_equal(rule.kind, RULE_OUTERMOST);
        return;
    }

    struct walk_regs caller = unwind_by_rule(tables, rule, addr);
    uint32_t needed = is_signal_frame ? WALK_ALL_REGISTERS : ARCH_PRESERVED_MASK | WALK_SP_AND_PC;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++) {
        bool is_known = caller.known >> reg & 1;
        expected = callee.values[reg];
        bool has_recipe = recover(row, &callee, reg, &expected);
        if (is_known ? caller.values[reg] != expected
                     : needed >> reg & 1 && (has_recipe || rule.kind != RULE_GENERAL))
            fail_msg("register %u differs at %#" PRIx64, reg, addr);
    }
}

/** Compares at every address of a row that has an expression, and at both ends of another. */
static uint64_t compare_row(struct unwind_tables *tables, Dwarf_Frame *row, uint64_t start)
{
    Dwarf_Addr end;
    dwarf_frame_info(row, NULL, &end, NULL);
    Dwarf_Op *ops;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(row, &ops, &count), 0);
    for (uint64_t addr = start; addr<end; addr = count> 1 ? addr + 1 : MAX(addr + 1, end - 1))
        compare_at(tables, row, addr);
    return end;
}

/** Returns the number of rows. */
static uint64_t compare_segment(struct unwind_tables *tables, Dwarf_CFI *cfi, const GElf_Phdr *code)
{
    uint64_t row_count = 0;
    for (uint64_t addr = code->p_vaddr; addr < code->p_vaddr + code->p_memsz;) {
        SCOPED_FREE Dwarf_Frame *row = NULL;
        if (!dwarf_cfi_addrframe(cfi, addr, &row)) {
            addr = compare_row(tables, row, addr);
            row_count++;
        } else {
            struct walk_rule rule;
            unwind_tables_find_rule(tables, addr++, &rule);
            assert_int_equal(rule.kind, RULE_NO_CFI);
        }
    }
    return row_count;
}

static void compare_library(const char *name, uint64_t min_rows)
{
    shell("ln -s \"$(g++ -print-file-name=%s)\" .", name);
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open(name, &file));
    SCOPED(unwind_tables) struct unwind_tables *tables = unwind_tables_create(file, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    assert_non_null(cfi);

    uint64_t row_count = 0;
    VEC_FOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            row_count += compare_segment(tables, cfi, segment);
    dwarf_cfi_end(cfi);
    print_message("%" PRIu64 " rows of %s agree\n", row_count, name);
    assert_true(row_count >= min_rows);
}

static void test_libc(void **state)
{
    (void)state;
    compare_library("libc.so.6", 10000);
}

static void test_libstdcxx(void **state)
{
    (void)state;
    compare_library("libstdc++.so.6", 10000);
}

/** Its vector functions realign their stacks, with the most involved expressions at hand. */
static void test_libmvec(void **state)
{
    (void)state;
    compare_library("libmvec.so.1", 100);
}

static enum rule_kind kind_at(struct unwind_tables *tables, const char *symbol)
{
    struct walk_rule rule;
    unwind_tables_find_rule(tables, address_of("bare", symbol), &rule);
    return rule.kind;
}

static void test_file_with_each_source_of_rules(void **state)
{
    (void)state;
    write_file("start.s", ".globl _start\n_start: xor %ebp, %ebp\n call helper\nhelper: ret\n");
    write_file("eh.c", "void in_eh_frame(void) {}\n");
    write_file("debug.c", "void in_debug_frame(void) {}\n");
    shell("gcc -c -g -fno-asynchronous-unwind-tables debug.c && "
          "gcc -nostdlib -static -Wl,--no-eh-frame-hdr,-z,noexecstack start.s eh.c debug.o -o bare "
          "&& objcopy --only-keep-debug bare bare.debug && strip -g bare");
    SCOPED(elf_file) struct elf_file *file = NULL, *debug_file = NULL;
    assert_ok(elf_file_open("bare", &file));
    assert_ok(elf_file_open("bare.debug", &debug_file));

    SCOPED(unwind_tables) struct unwind_tables *tables = unwind_tables_create(file, debug_file);
    assert_int_equal(kind_at(tables, "_start"), RULE_OUTERMOST);
    assert_int_equal(kind_at(tables, "helper"), RULE_NO_CFI);
    assert_int_equal(kind_at(tables, "in_eh_frame"), RULE_OFFSET);
    assert_int_equal(kind_at(tables, "in_debug_frame"), RULE_OFFSET);
    assert_true(unwind_tables_exceed_memory(tables));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_libc),
        cmocka_unit_test(test_libstdcxx),
        cmocka_unit_test(test_libmvec),
        cmocka_unit_test(test_file_with_each_source_of_rules),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
