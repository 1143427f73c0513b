// Learns from a function's code where a thread-local variable is. Readers then reach it with
// runtime/tls_reader.h.
#pragma once

#include "runtime/code.h"
#include "runtime/tls_location.h"

enum tls_model {
    TLS_LOCAL_EXEC,   // the offset from the thread pointer is in the code
    TLS_INITIAL_EXEC, // the loader puts that offset into a slot
    TLS_DYNAMIC,      // the loader puts a module's number and an offset into two slots
    TLS_DESCRIPTOR,   // the loader puts a function and its argument into two slots
};

/** What the file says. The loader has yet to fill in the rest. */
struct tls_access {
    enum tls_model model;
    uint64_t slot_addr; // in the file's global offset table
    int64_t addend;
};

/** Finds the first thread-local variable that @p code reads or takes the address of. */
bool tls_find_access(const struct code *code, struct tls_access *out);

/** Completes @p access for a process. False until the loader has relocated the file. */
bool tls_locate(const struct tls_access *access, const struct runtime_process *process,
                uint64_t bias, struct tls_location *out);
