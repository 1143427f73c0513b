// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The seam behind which the walker keeps the processor. An eBPF build defines its host's macro.
#pragma once

#if defined(__x86_64__)
#include "walk/x86_64/code.h"
#include "walk/x86_64/frame_size.h"
#include "walk/x86_64/registers.h"
#else
#error "Cairn does not know this processor yet"
#endif
