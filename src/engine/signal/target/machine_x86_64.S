// The routines of machine.h, and the wrapper of dlopen(), for x86-64.
#include <sys/syscall.h>

#define BEGIN(name) .globl name; .type name, @function; .p2align 4; name: .cfi_startproc; endbr64
#define END(name) .cfi_endproc; .size name, . - name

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

// dlopen() searches the paths of the library that has called it, which it knows by its return
// address. So this wrapper must end in a jump, which no C compiler promises.
BEGIN(dlopen)
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rax
    .cfi_adjust_cfa_offset 8
    call wrap_before_dlopen
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
    jmp *%rax
END(dlopen)

    .section .note.GNU-stack, "", @progbits
