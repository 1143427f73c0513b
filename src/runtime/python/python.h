// CPython 3.9 to 3.14, as a runtime.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type python_runtime;
