// Recognises Ruby in a file, and learns from its code what a stripped file does not say.
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/tls.h"

/** Addresses are the file's own. */
struct ruby_facts {
    char version[32];
    const struct ruby_layout *layout; // NULL: the version is unknown
    const char *missing;              // what could not be found, for a message, or NULL

    struct tls_access context; // ruby_current_ec
    uint64_t symbols;          // ruby_global_symbols
    uint64_t vm_exec;          // rb_vm_exec()
    uint64_t complex_class;    // rb_cComplex, which start-up sets after all else that we read

    uint64_t vm_global; // leads to the VM, by way of `vm_loads` pointers
    unsigned vm_loads;
    uint64_t vm_objspace, objspace_flags, objspace_count; // offsets
};

/** Returns a struct ruby_facts, or NULL if this is no Ruby. */
void *ruby_detect(const struct runtime_file *file);
