// The executable memory of this process that the dynamic loader does not know, such as a JIT's.
// Async-signal-safe.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Goes by the last look, so the memory may be gone. */
bool generated_contains(uint64_t addr);

/** Takes another look, because code has run that it did not have. Declines if that is too soon. */
void generated_refresh(void);
