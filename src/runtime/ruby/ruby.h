// CRuby, as a runtime.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type ruby_runtime;
