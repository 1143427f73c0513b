// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A thread's stack of labels, which libcairn writes and every engine reads.
#pragma once

#include <stdint.h>

#define LABEL_STACK_MAGIC 0x31766c6562616c63ULL // "clabelv1"

/** A section of libcairn. It holds labels_config.tls_offset, or 0 before the library starts. */
#define LABELS_SECTION ".cairn_labels_v1"

enum {
    LABEL_STACK_CAPACITY = 1024,
    LABEL_TEXT_SIZE = 256, // of each string, with its final zero
    LABEL_TAG_SIZE = 64,
};

/** The values of enum cairn_label_flags. */
enum { LABEL_SCRIPT = 1 << 0, LABEL_SCRIPT_RELEVANT = 1 << 1 };

/** The strings are addresses in the target. Without a name, it is being pushed or popped. */
struct label {
    uint64_t stack_addr;
    uint64_t name, detail, category, file;
    uint32_t line;
    uint32_t flags;
};
_Static_assert(sizeof(struct label) == 48, "read by other processes");

struct label_stack {
    uint64_t magic;
    uint64_t depth; // may exceed the capacity: the labels beyond it are not stored
    uint64_t tag;   // the address of a string, or 0
    struct label labels[LABEL_STACK_CAPACITY];
};

/** Laid over runtime_config.words. */
struct labels_config {
    int64_t tls_offset; // from the thread pointer to the address of the thread's stack, or to a 0
};
