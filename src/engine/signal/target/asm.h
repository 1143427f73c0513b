// Macros for functions in assembly.
#pragma once

// clang-format off
#define BEGIN(name) .globl name; .type name, @function; .p2align 4; name: .cfi_startproc; endbr64
#define END(name) .cfi_endproc; .size name, . - name
// clang-format on
