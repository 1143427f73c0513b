// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the recorder tells the reader of Ruby frames about one process.
#pragma once

#include "runtime/capture.h"
#include "runtime/ruby/layout.h"
#include "runtime/tls_location.h"

/** Laid over runtime_config.words. Addresses are those of the process. */
struct ruby_config {
    struct ruby_layout layout;
    struct tls_location context; // ruby_current_ec
    uint64_t symbols;            // ruby_global_symbols
    uint64_t gc_flags, gc_count; // in rb_objspace_t
    uint64_t ractor_running;     // the offset of rb_ractor_t.threads.running_ec
    uint64_t ractor_counts;      // rb_vm_t.ractor.cnt, and blocking_cnt in the upper half

    // Where these are hidden instance variables: their IDs, and the array of shapes.
    uint64_t class_path_id, class_attached_id;
    uint64_t shapes;

    uint64_t image_start, image_size; // the part of Ruby's own file that holds its literals
    uint64_t vm_exec;                 // rb_vm_exec(), for the decoder
};
_Static_assert(sizeof(struct ruby_config) <= RUNTIME_CONFIG_WORDS * sizeof(uint64_t), "it fits");
