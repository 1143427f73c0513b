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
    X86_SYSCALL = 0x050f,
    X86_PUSH_R11 = 0x5341,
    X86_MOV_TO_R11 = 0xbb41,    // mov $imm32, %r11d
    X86_JMP_GOT = 0x25ff,       // jmp *disp32(%rip)
    X86_PUSH_GOT = 0x35ff,      // push disp32(%rip)
    X86_JMP_R12 = 0xe4ff41,     // jmp *%r12
    X86_ADD_TO_RSP = 0xc48348,  // add $imm8, %rsp
    X86_MOV_RSP_RBP = 0xe58948, // mov %rsp, %rbp
    X86_MOV_RSP_RDI = 0xe78948, // mov %rsp, %rdi
    X86_XOR_EBP = 0xed31,       // xor %ebp, %ebp
    X86_XOR_RBP = 0xed3148,     // xor %rbp, %rbp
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

static inline bool arch_follows_call(uint64_t before)
{
    return x86_byte_before(before, 5) == X86_CALL_RELATIVE || arch_follows_indirect_call(before);
}

/** The eight bytes that start @p distance bytes before the address, from 1 to 7. */
static inline uint64_t x86_code_from(uint64_t before, uint64_t after, unsigned distance)
{
    return before >> (64 - 8 * distance) | after << 8 * distance;
}

static inline uint64_t x86_skip_endbr(uint64_t after)
{
    return (int32_t)after == X86_ENDBR64 ? after >> 32 : after;
}

/** Whether the code jumps straight on through a table, as a linkage stub does. */
static inline bool arch_is_stub(uint64_t after)
{
    after = x86_skip_endbr(after);
    if ((uint8_t)after == X86_BND)
        after >>= 8;
    return (uint16_t)after == X86_JMP_GOT || (uint16_t)after == X86_MOV_TO_R11;
}

/** Whether this is how a process begins: by clearing the frame pointer or passing on its stack. */
static inline bool arch_is_startup(uint64_t after)
{
    after = x86_skip_endbr(after);
    return (uint16_t)after == X86_XOR_EBP || (after & 0xffffff) == X86_XOR_RBP ||
           (after & 0xffffff) == X86_MOV_RSP_RDI;
}

/** Whether glibc's loader has just jumped to the program. */
static inline bool arch_follows_handover(uint64_t before)
{
    return before >> 40 == X86_JMP_R12;
}

/** Whether musl's clone() has just called a new thread: xor %ebp, %ebp; pop %rdi; call *%r9. */
static inline bool arch_follows_thread_start(uint64_t before)
{
    return before >> 16 == 0xd1ff415fed31;
}

/**
 * Whether this is where the function that makecontext() was given returns to:
 * mov %rbx, %rsp; mov (%rsp), %rdi.
 */
static inline bool arch_is_context_exit(uint64_t after)
{
    return after << 8 == 0x243c8b48dc894800 || after == 0x48dc8948fa1e0ff3;
}

/** Whether a signal trampoline begins here: mov $SYS_rt_sigreturn, %rax (or %eax); syscall. */
static inline bool arch_is_signal_return(uint64_t after)
{
    return after == 0x0f0000000fc0c748 || after << 8 == 0x050f0000000fb800;
}

/** Whether this is any place in one, or just past it, where its system call is under way. */
static inline bool arch_is_in_signal_return(uint64_t before, uint64_t after)
{
    if ((uint16_t)after == X86_SYSCALL)
        before = x86_code_from(before, after, 6);
    return arch_is_signal_return(after) || before == 0x050f0000000fc0c7 ||
           before >> 8 == 0x050f0000000fb8;
}

/**
 * Whether this is the end of glibc's clone(), which has no CFI because two threads run it:
 * syscall; test %rax, %rax; jl error; jz child; ret. Go's goes on with cmp $0, %rax; je child.
 */
static inline bool arch_is_clone_exit(uint64_t before, uint64_t after)
{
    const uint64_t mask = 0xffffff00ffffffff, from_test = 0xc30174007cc08548;
    return ((uint16_t)after == X86_SYSCALL && (after >> 16 & mask) == (from_test << 16) >> 16) ||
           after == 0x4489057400f88348 || (after & mask) == from_test ||
           (x86_code_from(before, after, 3) & mask) == from_test ||
           (x86_code_from(before, after, 5) & mask) == from_test ||
           (x86_code_from(before, after, 7) & mask) == from_test;
}

static inline int x86_words_in_prologue(uint64_t before, uint64_t after)
{
    if ((int32_t)after == X86_ENDBR64)
        return 0;
    if ((uint8_t)after == X86_PUSH_RBP)
        return (after >> 8 & 0xffffff) == X86_MOV_RSP_RBP ? 0 : -1;
    if ((after & 0xffffff) == X86_MOV_RSP_RBP)
        return x86_byte_before(before, 1) == X86_PUSH_RBP ? 1 : -1;

    // _init and _fini, where a library tends to take a page fault: sub $8, %rsp, and then either
    // mov disp32(%rip), %rax or add $8, %rsp.
    return after << 8 == 0x058b4808ec834800 || after == 0x08c4834808ec8348 ? 0 : -1;
}

static inline int x86_words_in_epilogue(uint64_t after)
{
    if ((uint8_t)after == X86_RET || (uint16_t)after == X86_REP_RET)
        return 0;
    // The mask admits whole words, added rather than taken away.
    if ((after & 0xff87ffffff) == ((uint64_t)X86_RET << 32 | X86_ADD_TO_RSP))
        return (uint8_t)(after >> 24) / sizeof(uint64_t);
    return -1;
}

/**
 * A lazy stub is `jmp *slot; push index; jmp resolve`, and resolve is `push map; jmp *slot`.
 * mold's is `mov $index, %r11d; jmp *slot`, and its resolve begins with `push %r11`.
 */
static inline int x86_words_in_stub(uint64_t before, uint64_t after)
{
    uint16_t previous = before >> 16; // if that instruction takes six bytes
    if ((uint16_t)after == X86_JMP_GOT)
        return previous == X86_PUSH_GOT ? 2 : 0;
    if ((uint8_t)after == X86_PUSH_IMMEDIATE)
        return previous == X86_JMP_GOT || (int32_t)(before >> 32) == X86_ENDBR64 ? 0 : -1;
    if ((uint8_t)after == X86_JMP_RELATIVE)
        return x86_byte_before(before, 5) == X86_PUSH_IMMEDIATE ? 1 : -1;
    if ((uint16_t)after == X86_PUSH_GOT)
        return after >> 48 == X86_JMP_GOT || after >> 48 == (0xff00 | X86_BND) ? 1 : -1;
    if ((uint16_t)after == X86_MOV_TO_R11)
        return after >> 48 == X86_JMP_GOT ? 0 : -1;
    return (uint32_t)after == (X86_PUSH_GOT << 16 | X86_PUSH_R11) ? 0 : -1;
}

/**
 * At some instructions the calling convention alone says where the return address is: in a
 * prologue before the frame pointer is set, just before a return, and in a linkage stub. Gives the
 * number of words that lie on top of it, or -1 elsewhere.
 */
static inline int arch_words_above_return(uint64_t before, uint64_t after)
{
    if ((uint8_t)after == X86_BND)
        after >>= 8;
    int words = x86_words_in_prologue(before, after);
    if (words < 0)
        words = x86_words_in_epilogue(after);
    return words < 0 ? x86_words_in_stub(before, after) : words;
}
