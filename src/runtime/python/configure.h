// Checks CPython's layout against a running process, and configures the reader for it.
#pragma once

#include "runtime/runtime.h"

enum runtime_readiness python_configure(const void *detected, const struct runtime_process *process,
                                        uint64_t bias, struct runtime_config *config,
                                        char **warning);
