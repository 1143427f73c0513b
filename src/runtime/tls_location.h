// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The way from a thread pointer to a thread-local variable. Part of a configuration.
#pragma once

#include <stdint.h>

struct tls_location {
    uint64_t module; // its number in the dynamic thread vector; 0: `offset` is from the pointer
    int64_t offset;
};
