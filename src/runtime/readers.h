// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The table of readers, for the engines.
//
// A reader is one function, which does a small, bounded piece of work and says whether there is
// more. The engine calls it in a loop, and so the eBPF verifier has to check it only once:
//
//     bool NAME_capture_step(struct capture *, const struct runtime_config *, struct capture_env *)
#pragma once

#include "runtime/dart/reader.h"
#include "runtime/labels/reader.h"
#include "runtime/python/reader.h"
#include "runtime/ruby/reader.h"
#include "runtime/v8/reader.h"

#define FOR_EACH_RUNTIME_READER(apply)                                                             \
    apply(RUNTIME_LABELS, labels) apply(RUNTIME_RUBY, ruby) apply(RUNTIME_PYTHON, python)          \
        apply(RUNTIME_DART, dart) apply(RUNTIME_V8, v8)
