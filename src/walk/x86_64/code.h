// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the walker knows of x86-64 instructions, for code that has no CFI.
//
// Code arrives as little-endian words: `before` holds the eight bytes that precede an address, and
// `after` the eight that start at it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    X86_ENDBR64 = (int32_t)0xfa1e0ff3,
    X86_BND = 0xf2,
    X86_PUSH_RBP = 0x55,
    X86_PUSH_IMMEDIATE = 0x68,
    X86_RET = 0xc3,
    X86_CALL_RELATIVE = 0xe8,
    X86_JMP_RELATIVE = 0xe9,
    X86_REP_RET = 0xc3f3,
    X86_JMP_GOT = 0x25ff,       // jmp *disp32(%rip)
    X86_PUSH_GOT = 0x35ff,      // push disp32(%rip)
    X86_MOV_RSP_RBP = 0xe58948, // mov %rsp, %rbp
    X86_MOV_RSP_RDI = 0xe78948, // mov %rsp, %rdi
    X86_XOR_EBP = 0xed31,       // xor %ebp, %ebp
    X86_XOR_RBP = 0xed3148,     // xor %rbp, %rbp
    X86_TEST_RAX = 0xc08548,    // test %rax, %rax
};

static inline uint8_t x86_byte_before(uint64_t before, unsigned distance)
{
    return before >> (64 - 8 * distance);
}

/** Whether a direct call may end at @p addr, and where it would lead. */
static inline bool arch_follows_direct_call(uint64_t before, uint64_t addr, uint64_t *target)
{
    *target = addr + (int32_t)(before >> 32);
    return x86_byte_before(before, 5) == X86_CALL_RELATIVE;
}

/** Whether `call *operand` (ff /2) may end where @p before does. */
static inline bool arch_follows_indirect_call(uint64_t before)
{
#pragma GCC unroll 6
    for (unsigned size = 2; size <= 7; size++) {
        uint8_t modrm = x86_byte_before(before, size - 1);
        if (x86_byte_before(before, size) != 0xff || (modrm >> 3 & 7) != 2)
            continue;
        unsigned mode = modrm >> 6, base = modrm & 7;
        bool has_index = mode != 3 && base == 4;
        if (has_index && size > 2)
            base = x86_byte_before(before, size - 2) & 7;
        unsigned displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
        if (size == 2 + has_index + displacement)
            return true;
    }
    return false;
}

/** Whether the code jumps straight on through a table, as a linkage stub does. */
static inline bool arch_is_stub(uint64_t after)
{
    if ((int32_t)after == X86_ENDBR64)
        after >>= 32;
    if ((uint8_t)after == X86_BND)
        after >>= 8;
    return (uint16_t)after == X86_JMP_GOT;
}

/** Whether this is how a process begins: by clearing the frame pointer or passing on its stack. */
static inline bool arch_is_startup(uint64_t after)
{
    if ((int32_t)after == X86_ENDBR64)
        after >>= 32;
    return (uint16_t)after == X86_XOR_EBP || (after & 0xffffff) == X86_XOR_RBP ||
           (after & 0xffffff) == X86_MOV_RSP_RDI;
}

/** Whether this is a signal trampoline: mov $SYS_rt_sigreturn, %rax (or %eax); syscall. */
static inline bool arch_is_signal_return(uint64_t after)
{
    return after == 0x0f0000000fc0c748 || after << 8 == 0x050f0000000fb800;
}

/**
 * Whether this is the end of the C library's clone(), which has no CFI because two threads run it:
 * syscall; test %rax, %rax; jl error; jz child; ret.
 */
static inline bool arch_is_clone_exit(uint64_t before, uint64_t after)
{
#pragma GCC unroll 4
    for (unsigned step = 0; step < 4; step++) {
        unsigned passed = step ? 2 * step + 1 : 0; // the bytes from the `test` to here
        uint64_t code = passed ? before >> (64 - 8 * passed) | after << 8 * passed : after;
        if ((code & 0xffffff00ffffffff) == (0xc30174007c000000 | X86_TEST_RAX))
            return true;
    }
    return false;
}

/**
 * At some instructions the calling convention alone says where the return address is: in a
 * prologue before the frame pointer is set, at a return, and in a linkage stub. Gives the number
 * of words that lie on top of it, or -1 elsewhere.
 */
static inline int arch_words_above_return(uint64_t before, uint64_t after)
{
    if ((uint8_t)after == X86_BND)
        after >>= 8;
    uint8_t first = after;

    if ((int32_t)after == X86_ENDBR64 || first == X86_RET || (uint16_t)after == X86_REP_RET)
        return 0;
    if (first == X86_PUSH_RBP)
        return (after >> 8 & 0xffffff) == X86_MOV_RSP_RBP ? 0 : -1;
    if ((after & 0xffffff) == X86_MOV_RSP_RBP)
        return x86_byte_before(before, 1) == X86_PUSH_RBP ? 1 : -1;

    // A lazy stub is `jmp *slot; push index; jmp resolve`, and resolve is `push map; jmp *slot`.
    if ((uint16_t)after == X86_JMP_GOT)
        return (uint16_t)(before >> 16) == X86_PUSH_GOT ? 2 : 0;
    if (first == X86_PUSH_IMMEDIATE)
        return (uint16_t)(before >> 16) == X86_JMP_GOT || (int32_t)(before >> 32) == X86_ENDBR64
                   ? 0
                   : -1;
    if (first == X86_JMP_RELATIVE)
        return x86_byte_before(before, 5) == X86_PUSH_IMMEDIATE ? 1 : -1;
    if ((uint16_t)after == X86_PUSH_GOT)
        return after >> 48 == X86_JMP_GOT || after >> 48 == (0xff00 | X86_BND) ? 1 : -1;
    return -1;
}
