// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Copies the top of the stack, where a Dart function without a frame has its return address.
#pragma once

#include "runtime/capture_env.h"

enum { DART_TOP_WORDS = 8 };

static ALWAYS_INLINE bool dart_capture_step(struct capture *capture,
                                            const struct runtime_config *config,
                                            struct capture_env *env)
{
    (void)config;
    capture_emit_memory(env, 0, 0, capture->registers[ARCH_REG_SP],
                        DART_TOP_WORDS * sizeof(uint64_t));
    return false;
}
