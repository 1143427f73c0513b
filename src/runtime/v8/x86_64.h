// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the reader knows of the code that V8 generates for x86-64.
#pragma once

#include "base/macros.h"
#include "walk/arch.h"

enum {
    V8_REG_BYTECODE = X86_R12,       // kInterpreterBytecodeArrayRegister
    V8_REG_BYTECODE_OFFSET = X86_R9, // kInterpreterBytecodeOffsetRegister
    V8_REG_FUNCTION = X86_RDI,       // kJSFunctionRegister

    // Baseline code loads two registers, and then calls a built-in that makes its frame.
    V8_BASELINE_FRAMELESS_SIZE = 16,

    // How much code around an instruction the functions below are given.
    V8_CODE_WORDS_BEFORE = 2,
    V8_CODE_WORDS = V8_CODE_WORDS_BEFORE + 5,

    V8_RET_AND_POP = 0xc2,
    V8_PROLOGUE = X86_MOV_RSP_RBP << 8 | X86_PUSH_RBP,
    V8_EPILOGUE = 0x5de58b48, // mov %rbp, %rsp; pop %rbp
};

/** V8 calls directly, through a register, or through its table of built-ins, which is at %r13. */
static ALWAYS_INLINE bool v8_follows_call(uint64_t before)
{
    return x86_byte_before(before, 5) == X86_CALL_RELATIVE || (before >> 48 & 0xf8ff) == 0xd0ff ||
           (uint16_t)(before >> 40) == 0x55ff || (uint16_t)(before >> 16) == 0x95ff;
}

/** Whether a prologue begins in the first half of @p code. */
static ALWAYS_INLINE bool v8_has_prologue(uint64_t code)
{
    // Without branches, of which the eBPF verifier would follow each.
    uint64_t zeros = 0;
#pragma GCC unroll 4
    for (unsigned byte = 0; byte < 4; byte++)
        zeros |= (uint64_t)((uint32_t)(code >> 8 * byte) ^ (uint32_t)V8_PROLOGUE) - 1;
    return zeros >> 63;
}

/** After the epilogue come `cmp $N, %reg; jg; ret $N`, and `pop %reg` for surplus arguments. */
static ALWAYS_INLINE bool v8_is_past_epilogue(uint64_t earlier, uint64_t before)
{
    return before >> 32 == V8_EPILOGUE ||
           ((uint32_t)before == V8_EPILOGUE && x86_byte_before(before, 3) == 0x83) ||
           ((uint32_t)x86_code_from(earlier, before, 2) == V8_EPILOGUE &&
            x86_byte_before(before, 2) == 0x7f) ||
           ((uint32_t)x86_code_from(earlier, before, 5) == V8_EPILOGUE &&
            x86_byte_before(before, 3) == V8_RET_AND_POP);
}

/**
 * How many words lie on the return address, if the instruction shows that its code has no frame at
 * the moment. Otherwise -1. A compiled function has a few checks before its prologue.
 */
static ALWAYS_INLINE int v8_words_above_return(const uint64_t code[V8_CODE_WORDS], bool is_builtin)
{
    uint64_t before = code[V8_CODE_WORDS_BEFORE - 1], after = code[V8_CODE_WORDS_BEFORE];
    if ((uint32_t)x86_code_from(before, after, 1) == (uint32_t)V8_PROLOGUE)
        return 1;
    if ((uint8_t)after == X86_RET || (uint8_t)after == V8_RET_AND_POP ||
        (uint32_t)after == (uint32_t)V8_PROLOGUE ||
        v8_is_past_epilogue(code[V8_CODE_WORDS_BEFORE - 2], before))
        return 0;
    if (is_builtin)
        return -1;
    bool has_prologue = false;
#pragma GCC unroll 4
    for (unsigned i = V8_CODE_WORDS_BEFORE; i + 1 < V8_CODE_WORDS; i++)
        has_prologue |= (int)v8_has_prologue(code[i]) |
                        (int)v8_has_prologue(x86_code_from(code[i], code[i + 1], 4));
    return has_prologue ? 0 : -1;
}
