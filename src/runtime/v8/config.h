// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the recorder tells the reader of V8's frames about one process.
#pragma once

#include "runtime/capture.h"
#include "runtime/tls_location.h"
#include "runtime/v8/layout.h"

/** Laid over runtime_config.words. Addresses are those of the process. */
struct v8_config {
    struct v8_layout layout;
    struct tls_location isolate; // g_current_isolate_
    uint64_t context;            // the offset of ThreadLocalTop::context_ in it
    uint64_t text_start, text_size;
    uint64_t builtins_start, builtins_size; // the part of the text that V8 has generated
    uint64_t bias;                          // for the decoder
};
_Static_assert(sizeof(struct v8_config) <= RUNTIME_CONFIG_WORDS * sizeof(uint64_t), "it fits");
