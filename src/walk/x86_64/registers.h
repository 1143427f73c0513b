// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The registers of x86-64, and where the ABI and the kernel keep them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCH_NAME "x86_64"

/** Numbered as in DWARF. */
enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
};

enum {
    ARCH_REG_COUNT = X86_RIP + 1,
    ARCH_REG_RESULT = X86_RAX,
    ARCH_REG_FP = X86_RBP,
    ARCH_REG_SP = X86_RSP,
    ARCH_REG_PC = X86_RIP,
    ARCH_REG_GOROUTINE = X86_R14, // in Go code

    ARCH_ELF_MACHINE = 62,
    ARCH_RELOCATION_ABSOLUTE = 1, // R_X86_64_64
    ARCH_RELOCATION_RELATIVE = 8,
    ARCH_PAGE_SIZE = 4096,
    ARCH_WORD_SIZE = 8,
    ARCH_CALL_ALIGNMENT = 16, // of the stack pointer, before a call
    ARCH_RED_ZONE_SIZE = 128, // below the stack pointer, yet still the function's own

    ARCH_PRESERVED_COUNT = 6,
    ARCH_PRESERVED_MASK =
        1 << X86_RBX | 1 << X86_RBP | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,
};

/** The number of the @p index-th register that a function preserves for its caller. */
static inline unsigned arch_preserved_register(unsigned index)
{
    return index == 0 ? X86_RBX : index == 1 ? X86_RBP : X86_R12 + (index - 2);
}

enum { ARCH_SYSCALL_ARGUMENT_COUNT = 6 };

static inline unsigned arch_syscall_argument_register(unsigned index)
{
    const uint8_t registers[] = { X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9 };
    return registers[index];
}

// When a signal handler has returned to its trampoline, the stack pointer is at a ucontext_t.
// These are offsets in it, fixed by the kernel's ABI (asm/ucontext.h, asm/sigcontext.h).
enum {
    ARCH_SIGNAL_ALT_STACK_OFFSET = 16, // uc_stack.ss_sp
    ARCH_SIGNAL_ALT_SIZE_OFFSET = 32,  // uc_stack.ss_size
    ARCH_SIGNAL_REGS_OFFSET = 40,      // uc_mcontext
    ARCH_SIGNAL_SEGMENT_OFFSET = 184,  // uc_mcontext.cs
};

static inline unsigned arch_signal_register_offset(unsigned reg)
{
    // r8 to r15 come first, then rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip.
    const uint32_t positions_of_rax_to_rsp = 0xfa89becd;
    unsigned position = reg == X86_RIP  ? 16
                        : reg >= X86_R8 ? reg - X86_R8
                                        : (positions_of_rax_to_rsp >> 4 * reg) & 15;
    return ARCH_SIGNAL_REGS_OFFSET + position * ARCH_WORD_SIZE;
}

/** The number of a register in a perf event's samples (asm/perf_regs.h). */
static inline unsigned arch_perf_register(unsigned reg)
{
    // rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp and rip come first, and r8 has number 16.
    const uint32_t numbers_of_rax_to_rsp = 0x76541230;
    return reg == X86_RIP  ? 8
           : reg >= X86_R8 ? reg - X86_R8 + 16
                           : (numbers_of_rax_to_rsp >> 4 * reg) & 15;
}

/** Fills values[] from a struct with the kernel's field names: pt_regs or user_regs_struct. */
#define ARCH_COPY_REGISTERS(values, from)                                                          \
    do {                                                                                           \
        (values)[X86_RAX] = (from)->rax;                                                           \
        (values)[X86_RDX] = (from)->rdx;                                                           \
        (values)[X86_RCX] = (from)->rcx;                                                           \
        (values)[X86_RBX] = (from)->rbx;                                                           \
        (values)[X86_RSI] = (from)->rsi;                                                           \
        (values)[X86_RDI] = (from)->rdi;                                                           \
        (values)[X86_RBP] = (from)->rbp;                                                           \
        (values)[X86_RSP] = (from)->rsp;                                                           \
        (values)[X86_R8] = (from)->r8;                                                             \
        (values)[X86_R9] = (from)->r9;                                                             \
        (values)[X86_R10] = (from)->r10;                                                           \
        (values)[X86_R11] = (from)->r11;                                                           \
        (values)[X86_R12] = (from)->r12;                                                           \
        (values)[X86_R13] = (from)->r13;                                                           \
        (values)[X86_R14] = (from)->r14;                                                           \
        (values)[X86_R15] = (from)->r15;                                                           \
        (values)[X86_RIP] = (from)->rip;                                                           \
    } while (0)

/** Whether a code segment is that of 64-bit user code: __USER_CS, or Xen's own selector. */
static inline bool arch_is_native_segment(uint16_t selector)
{
    return selector == 0x33 || selector == 0xe033;
}

/** Fills in the pc, the stack pointer and the preserved registers as they are at this point. */
#define ARCH_CAPTURE_REGISTERS(values)                                                             \
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"                    \
                     "mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"                  \
                     "mov %%r15, 120(%0); lea 0(%%rip), %%rax; mov %%rax, 128(%0)"                 \
                     :                                                                             \
                     : "D"(values)                                                                 \
                     : "rax", "memory")

// Tests of a struct with the kernel's field names.
#define ARCH_IS_NATIVE_ABI(from) arch_is_native_segment((from)->cs)
#define ARCH_IS_USER_MODE(from) (((from)->cs & 3) != 0)
