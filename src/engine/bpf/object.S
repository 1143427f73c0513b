// Embeds the compiled eBPF program. The build defines BPF_OBJECT as its path.
    .section .rodata
    .balign 8
    .globl bpf_object_start, bpf_object_end
bpf_object_start:
    .incbin BPF_OBJECT
bpf_object_end:
    .section .note.GNU-stack, "", @progbits
