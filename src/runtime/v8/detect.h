// Recognises V8 in a file, and configures its reader for a process.
#pragma once

#include "runtime/tls.h"
#include "runtime/v8/layout.h"

/** Addresses are the file's own. */
struct v8_facts {
    uint32_t major, minor;
    const char *problem; // why it cannot be read, as a clause; or NULL, and the rest is set
    const struct v8_layout *layout;
    struct tls_access isolate;
    uint64_t context;
    uint64_t text_start, text_size;
    uint64_t builtins_start, builtins_size;
};

// As in struct runtime_type.
void *v8_detect(const struct runtime_file *file);
enum runtime_readiness v8_configure(const void *known, const struct runtime_process *process,
                                    uint64_t bias, struct runtime_config *config, char **warning);
