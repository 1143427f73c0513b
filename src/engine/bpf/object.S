// Embeds the compiled eBPF programs. The build defines SAMPLER and READERS as their paths.
    .macro embed name, path
    .balign 8
    .globl \name\()_start, \name\()_end
\name\()_start:
    .incbin "\path"
\name\()_end:
    .endm

    .section .rodata
    embed bpf_sampler, SAMPLER
    embed bpf_readers, READERS
    .section .note.GNU-stack, "", @progbits
