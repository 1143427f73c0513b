// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How the program gets at the memory that it shares with the recorder. kernel.h defines these
// functions by its maps. Code that needs no more than this file is also tested on the host.
#pragma once

#include "base/macros.h"
#include "engine/bpf/shared.h"

// Either may give NULL, as far as the verifier knows.
static ALWAYS_INLINE struct bpf_tables *get_tables(void);
static ALWAYS_INLINE struct bpf_workspace *get_workspace(void);

/** Hides a value's origin, so that the compiler keeps a bounds check that the verifier needs. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

/** Reads memory that the recorder may be writing. */
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))
