// An isolate may run the built-ins from a copy beside its other code, so that calls are short. V8
// maps its file a second time for that. Where it cannot, as on overlayfs, the copy has no file.
#pragma once

#include "runtime/v8/config.h"
#include "runtime/v8/landmarks.h"

/** Addresses are those of the process. All zeros: there is no copy. */
struct v8_builtin_copy {
    uint64_t start, size;
    uint64_t original_start;
};

/** The copy that the thread of a sample runs, going by the sample's @p items. */
struct v8_builtin_copy v8_builtin_copy_of(struct cursor items, const struct v8_config *config,
                                          const struct v8_landmarks *landmarks);

/** The same instruction in V8's file. An address outside the copy stays as it is. */
static inline uint64_t v8_builtin_copy_original(const struct v8_builtin_copy *copy, uint64_t addr)
{
    return addr - copy->start < copy->size ? addr - copy->start + copy->original_start : addr;
}
