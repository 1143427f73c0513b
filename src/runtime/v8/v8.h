// V8, as Node embeds it.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type v8_runtime;
