// The labels of libcairn, as a runtime. The library reports its configuration by itself.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type labels_runtime;
