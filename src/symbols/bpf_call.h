// The bare bpf() system call, since libbpf is optional.
#pragma once

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

/** The kernel wants every byte that a command does not use to be zero. */
static inline union bpf_attr bpf_call_blank(void)
{
    static const union bpf_attr blank;
    return blank;
}

static inline int bpf_call(enum bpf_cmd command, union bpf_attr *attributes)
{
    return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}
