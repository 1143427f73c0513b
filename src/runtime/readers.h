// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The readers of FOR_EACH_RUNTIME_READER, for the engines.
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
