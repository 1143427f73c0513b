// Loads the eBPF program, and keeps what it is attached to.
#pragma once

#include "base/vec.h"
#include "engine/bpf/shared.h"
#include "engine/engine.h"

struct program {
    struct bpf_object *object;
    struct bpf_config config;
    VEC(struct bpf_link *) links;
    struct bpf_tables *tables; // shared with the kernel
    int timer_program_fd;
    int ring_fd;
    int runtimes_fd;
    int named_fd;
    int list_fd;   // in wall mode: the link of the task iterator
    int wall_type; // in wall mode: the enum bpf_prog_type of the part that samples waits
    int cpu_count; // possible, so that every processor's number is below it
};

/** Leaves @p program for program_deinit(), on failure too. */
struct cairn_error *program_init(struct program *program, const struct engine_options *options);
void program_deinit(struct program *program);
