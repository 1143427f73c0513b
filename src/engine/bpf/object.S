// Embeds the compiled eBPF programs. The build defines SAMPLER and PARTS as their paths.
    .macro embed name, path
    .balign 8
    .globl \name\()_start, \name\()_end
\name\()_start:
    .incbin "\path"
\name\()_end:
    .endm

    .section .rodata
    embed bpf_sampler, SAMPLER
    embed bpf_parts, PARTS
    .section .note.GNU-stack, "", @progbits
