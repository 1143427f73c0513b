// The routines of machine.h for x86-64.
#include <sys/syscall.h>

#include "engine/signal/target/asm.h"

    .text

    .hidden machine_syscall
BEGIN(machine_syscall)
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret
END(machine_syscall)

    .hidden machine_call_on_stack
BEGIN(machine_call_on_stack)
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
END(machine_call_on_stack)

// It has no CFI: unwinders know a signal trampoline by exactly these bytes, which must not follow
// another function's directly.
    .p2align 4
    nop
    .globl machine_signal_return
    .hidden machine_signal_return
    .type machine_signal_return, @function
machine_signal_return:
    mov $SYS_rt_sigreturn, %rax
    syscall
    .size machine_signal_return, . - machine_signal_return

    .section .note.GNU-stack, "", @progbits
