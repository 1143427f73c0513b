// Reads a runtime's machine code, to learn what a stripped file no longer says: where its globals
// and thread-local variables are, and the offsets of fields.
#pragma once

#include "runtime/runtime.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_MOVE,    // a load, a store or a copy, with or without extension
    INSTRUCTION_ADDRESS, // computes the address of its memory operand
    INSTRUCTION_ADD,
    INSTRUCTION_COMPARE,
    INSTRUCTION_MASK, // a bitwise and, whether it keeps the result or only tests it
    INSTRUCTION_SET_BITS,
    INSTRUCTION_SHIFT_RIGHT,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, // a conditional jump
    INSTRUCTION_RETURN,
};

enum memory_operand {
    MEMORY_NONE,
    MEMORY_GLOBAL, // `displacement` is an address in the file
    MEMORY_THREAD, // `displacement` is from the thread pointer, plus a register if there is a
                   // `base`
    MEMORY_FIELD,  // `displacement` is from the register `base`
    MEMORY_INDEXED,
};

/** Registers are opaque numbers, with 0 for none. All widths of a register have the same one. */
struct instruction {
    uint64_t addr;
    enum instruction_kind kind;
    enum memory_operand memory;
    int64_t displacement;
    int64_t immediate; // of a direct call or jump: its target
    bool has_immediate;
    uint8_t memory_size;
    uint8_t base;
    uint8_t destination; // the first operand, if that is a register
};

struct code {
    uint64_t start, end;
    VEC(struct instruction) instructions;
};

/** Why no code can be decoded on this machine, as a clause for the user, or NULL if it can. */
const char *code_decoder_problem(void);

/** Decodes from @p addr to the end of its function, or a few kilobytes. Empty on failure. */
struct code code_at(const struct runtime_file *file, uint64_t addr);

/** Decodes the exported function @p name. Empty on failure. */
struct code code_of(const struct runtime_file *file, const char *name);

void code_deinit(struct code *code);

/** Passes each instruction in @p bytes, which lie at @p addr, to @p show as assembler text. */
void code_list(struct cursor bytes, uint64_t addr,
               void (*show)(void *context, size_t offset, const char *text), void *context);

/** The target of the first direct, unconditional jump out of the function, or 0. */
uint64_t code_tail_jump(const struct code *code);

/** The first instruction of this kind with such a memory operand, or NULL. */
const struct instruction *code_find(const struct code *code, enum instruction_kind kind,
                                    enum memory_operand memory);
