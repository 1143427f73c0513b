// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reading a runtime's frames at the instant of a sample: what every reader and engine shares.
//
// A reader is freestanding, like the walker, and is compiled into every engine. It goes by a
// configuration that the recorder has worked out, and emits items, which only the same runtime's
// decoder in the recorder understands.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/macros.h"
#include "walk/arch.h"
#include "walk/hints.h"

enum runtime_kind {
    RUNTIME_LABELS,
    RUNTIME_RUBY,
    RUNTIME_PYTHON,
    RUNTIME_DART,
    RUNTIME_V8,
    RUNTIME_KIND_COUNT
};

#define FOR_EACH_RUNTIME_READER(apply)                                                             \
    apply(RUNTIME_LABELS, labels) apply(RUNTIME_RUBY, ruby) apply(RUNTIME_PYTHON, python)          \
        apply(RUNTIME_DART, dart) apply(RUNTIME_V8, v8)

enum {
    RUNTIME_CONFIG_WORDS = 47,
    CAPTURE_STATE_WORDS = 88,
    CAPTURE_MAX_ITEM_SIZE = 4096,
    CAPTURE_MAX_VIEW_SIZE = 256,
    CAPTURE_ALIGNMENT = 8,
    CAPTURE_SENT_SLOTS = 8192,
};

/** Which way a reader goes through a runtime's own stack. It can go through one of each at once. */
enum capture_course { CAPTURE_UPWARD, CAPTURE_DOWNWARD, CAPTURE_COURSE_COUNT };

/** Addresses and offsets of one runtime in one process. A runtime lays its own struct over it. */
struct runtime_config {
    uint64_t serial; // 0: the process has no such runtime
    uint64_t words[RUNTIME_CONFIG_WORDS];
};

struct runtime_configs {
    uint64_t serial; // the highest of them; each new configuration has a higher one
    struct runtime_config of[RUNTIME_KIND_COUNT];
};

/** One reader's progress through one thread. */
struct capture {
    uint64_t thread_pointer;
    uint64_t registers[ARCH_REG_COUNT]; // of the interrupted code; 0 where they are not known
    uint32_t max_depth;
    uint32_t depth;          // a reader that counts its frames here is cut off at the limit
    struct walk_hints hints; // for the walk that follows
    uint64_t is_contended;   // set by a reader: another thread may unmap or protect what it reads
    uint64_t state[CAPTURE_STATE_WORDS]; // the reader's own; all zeros at the first step
};

/** Followed by its bytes, padded to CAPTURE_ALIGNMENT. */
struct capture_item {
    uint8_t runtime;
    uint8_t tag; // the runtime's own, like `value`
    uint16_t size;
    uint32_t value;
};
_Static_assert(sizeof(struct capture_item) == CAPTURE_ALIGNMENT, "shared between processes");

#define CAPTURE_CAPACITY(max_depth) (64 * KIB + 48ULL * (max_depth))

/** The room for all items of one sample. */
static inline uint32_t capture_capacity(uint32_t max_depth)
{
    return CAPTURE_CAPACITY(max_depth);
}

/** The steps that one reader may take for one sample. */
static inline uint32_t capture_max_steps(uint32_t max_depth)
{
    return 1024 + max_depth * 16;
}

/** For engines, behind capture_is_new(): the keys that were sent lately. */
struct capture_sent {
    uint64_t keys[CAPTURE_SENT_SLOTS];
};

/** The same key is another one after @p epoch has changed. */
static inline uint64_t capture_sent_key(const struct runtime_config *config, uint64_t epoch,
                                        uint64_t key)
{
    return hash_combine(hash_combine(config->serial << 16, epoch), key);
}

static inline bool capture_sent_add(struct capture_sent *sent, uint64_t key)
{
    uint64_t *slot = &sent->keys[key % CAPTURE_SENT_SLOTS];
    bool is_new = *slot != key;
    *slot = key;
    return is_new;
}

static inline void capture_sent_remove(struct capture_sent *sent, uint64_t key)
{
    sent->keys[key % CAPTURE_SENT_SLOTS] = 0;
}
