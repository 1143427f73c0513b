// The wrapper of dlopen(), for x86-64.
#include "engine/signal/target/asm.h"

    .text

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
