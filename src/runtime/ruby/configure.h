// Completes the reader's configuration from a live process, and tries it there.
#pragma once

#include "runtime/runtime.h"

/** See runtime_type.configure. */
enum runtime_readiness ruby_configure(const void *facts, const struct runtime_process *process,
                                      uint64_t bias, struct runtime_config *config, char **warning);
