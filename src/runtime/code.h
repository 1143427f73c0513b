// Reads a runtime's machine code, to learn what a stripped file no longer says: where its globals
// and thread-local variables are, and the offsets of fields.
#pragma once

#include "runtime/runtime.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_MOVE,    // a load, a store or a copy, with or without extension
    INSTRUCTION_ADDRESS, // computes the address of its memory operand
    INSTRUCTION_ADD,
    INSTRUCTION_SUBTRACT,
    INSTRUCTION_COMPARE,
    INSTRUCTION_MASK, // a bitwise and, whether it keeps the result or only tests it
    INSTRUCTION_SET_BITS,
    INSTRUCTION_SHIFT_RIGHT,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, // a conditional jump
    INSTRUCTION_RETURN,
    INSTRUCTION_PUSH,
    INSTRUCTION_POP,
    INSTRUCTION_TRAP,
};

enum memory_operand {
    MEMORY_NONE,
    MEMORY_GLOBAL, // `displacement` is an address in the file
    MEMORY_THREAD, // `displacement` is from the thread pointer, plus `base` if there is one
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
    uint8_t source;      // likewise the second
    uint8_t size;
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

/** Decodes the instruction that begins @p bytes, which lie at @p addr. Not for threads. */
bool code_decode(struct cursor bytes, uint64_t addr, struct instruction *out);

void code_deinit(struct code *code);

/** Passes each instruction in @p bytes, which lie at @p addr, to @p show as assembler text. */
void code_list(struct cursor bytes, uint64_t addr,
               void (*show)(void *context, size_t offset, const char *text), void *context);

/** The target of the first direct, unconditional jump out of the function, or 0. */
uint64_t code_tail_jump(const struct code *code);

/** The first instruction of this kind with such a memory operand, or NULL. */
const struct instruction *code_find(const struct code *code, enum instruction_kind kind,
                                    enum memory_operand memory);

enum { CODE_HAS_FRAME = -1, CODE_FRAME_UNKNOWN = -2, CODE_LONGEST_INSTRUCTION = 15 };

/**
 * For code that uses the frame pointer for nothing else. If at @p addr that is still the caller's,
 * gives the number of words on top of the return address. The bytes that @p bytes_at gives have to
 * last until its next call.
 */
int code_words_above_return(struct cursor (*bytes_at)(void *context, uint64_t addr), void *context,
                            uint64_t addr);

/** Whether the eight bytes @p before an address end in an instruction that loads that address. */
bool code_has_taken_own_address(uint64_t before);

/** Whether the eight bytes @p after an address begin by setting up the frame pointer. */
bool code_begins_frame(uint64_t after);

/** Whether a function that returns a constant returns true. */
bool code_returns_true(struct cursor function);
