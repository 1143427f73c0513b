// The sizes of the BPF functions that are loaded in the kernel.
//
// Seccomp filters and unloaded programs have no symbols, but lie among the programs that do. Only
// the sizes keep them from taking a neighbour's name.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct bpf_function {
    uint64_t addr;
    uint64_t size;
};

/** Starts as all zeros, and fills itself when first asked. */
struct bpf_functions {
    bool is_loaded;
    VEC(struct bpf_function) all;
};

/** The size of the function that starts at @p addr, or 0 if the kernel does not tell. */
uint64_t bpf_functions_size(struct bpf_functions *functions, uint64_t addr);

void bpf_functions_deinit(struct bpf_functions *functions);
