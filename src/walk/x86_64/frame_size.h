// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the size of a frame from its function's code. It looks for patterns of bytes and does not
// decode, so the result is a lead that has to be checked against the stack.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    X86_REX_W = 0x48,
    X86_REX_R = 0x04,
    X86_PROLOGUE_REACH = 96, // compilers move other instructions between those of a prologue
};

/** Whether three bytes change %rsp by an amount that is not fixed: alloca(), or a realignment. */
static inline bool x86_resizes_frame(const uint8_t *code)
{
    if ((code[0] & ~X86_REX_R) != X86_REX_W)
        return false;
    bool is_register_to_rsp = (code[2] & 0xc7) == 0xc4;
    bool is_from_rbp = code[0] == X86_REX_W && code[2] == 0xec;
    return (is_register_to_rsp && (code[1] == 0x29 || (code[1] == 0x89 && !is_from_rbp))) ||
           ((code[1] == 0x81 || code[1] == 0x83) && code[2] == 0xe4); // sub, mov; and
}

/** What seven bytes take from %rsp by `sub $N, %rsp` or `add $-N, %rsp`, or 0. */
static inline int64_t x86_reserved_bytes(const uint8_t *code)
{
    if (code[0] != X86_REX_W || (code[1] != 0x81 && code[1] != 0x83))
        return 0;
    int32_t wide;
    __builtin_memcpy(&wide, code + 3, sizeof(wide));
    int64_t amount = code[1] == 0x81 ? wide : (int8_t)code[3];
    return code[2] == 0xec ? amount : code[2] == 0xc4 ? -amount : 0;
}

/**
 * The bytes that a function reserves below the registers that it saves, or -1 if that varies.
 * @p set is the offset in its @p code at which the frame pointer has just been set, and @p at the
 * offset that it stands at.
 */
static inline int64_t arch_locals_size(const uint8_t *code, size_t size, size_t set, size_t at)
{
    enum { LONGEST = 7, PROBED_SIZE = 4096 };
    for (size_t i = set; i + 3 <= size; i++)
        if (x86_resizes_frame(code + i))
            return -1;

    for (size_t i = set; i < at && i < set + X86_PROLOGUE_REACH && i + LONGEST <= size; i++) {
        int64_t amount = x86_reserved_bytes(code + i);
        if (amount > 0) // Against stack clashes, more is taken a page at a time, in a loop.
            return amount == PROBED_SIZE ? -1 : amount;
    }
    return 0;
}
