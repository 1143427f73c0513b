// Cuts the kernel's type information down to what a program relocates by. libbpf would copy all
// six megabytes, and search them once for each structure.
#pragma once

#include <bpf/btf.h>

#include "base/cursor.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/**
 * Returns the structures of the BTF @p kernel that have a namesake in @p wanted, with all that they
 * contain. Pointers lose their targets. NULL if the BTF is damaged or has a kind that is too new.
 */
struct btf *kernel_types_select(struct cursor kernel, const struct btf *wanted);

/** Returns a file with that selection from the running kernel, or -1. */
int kernel_types_open(const struct btf *wanted);
