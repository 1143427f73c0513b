// A thread as the runtimes' readers see it, with only the memory that they have read.
#pragma once

#include "runtime/runtime.h"

enum { SNAPSHOT_DEPTH = 64, SNAPSHOT_NATIVE_FRAMES = 6 };

struct snapshot_thread {
    uint64_t thread_pointer, registers[ARCH_REG_COUNT];
    struct walk_frame native[SNAPSHOT_NATIVE_FRAMES];
    uint64_t native_count, is_complete;
};

struct snapshot_items {
    VEC(uint8_t) bytes;
};

/** Runs a reader, through nothing but process->read. */
void snapshot_capture(enum runtime_kind kind, const struct runtime_config *config,
                      const struct snapshot_thread *thread, const struct runtime_process *process,
                      struct snapshot_items *out);

/** Guards a configuration against the fuzzer: it is of Cairn's own making. */
struct snapshot_setup {
    uint64_t kind;
    struct runtime_config config;
    uint64_t hash;
};

static inline uint64_t snapshot_setup_hash(const struct snapshot_setup *setup)
{
    return hash_bytes(0, setup, offsetof(struct snapshot_setup, hash));
}

/** Adds a seed for runtimes_fuzz.c: what a reader sees of @p process. */
void snapshot_add_seed(enum runtime_kind kind, const struct runtime_config *config,
                       const struct snapshot_thread *thread, const struct runtime_process *process);

/** The same for a program, at the moment when its script sends it SIGWINCH. */
void snapshot_add_program(enum runtime_kind kind, const char *program, const char *script);
