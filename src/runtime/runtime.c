// The table of runtimes.
#include "runtime/runtime.h"

#include "runtime/dart/dart.h"
#include "runtime/labels/labels.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

const struct runtime_type *const runtime_types[RUNTIME_KIND_COUNT] = {
    [RUNTIME_LABELS] = &labels_runtime, [RUNTIME_RUBY] = &ruby_runtime,
    [RUNTIME_PYTHON] = &python_runtime, [RUNTIME_DART] = &dart_runtime,
    [RUNTIME_V8] = &v8_runtime,
};
