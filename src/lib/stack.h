// Walks the calling thread's stack and encodes it, with its labels, as a body of buffer/trace.h.
// Async-signal-safe.
#pragma once

#include "lib/scratch.h"

/** Runs the walk that was begun in @p scratch. What does not fit in @p body is cut off. */
void stack_capture(struct scratch *scratch, struct encoder *body);

/** Names a loaded module for other processes. The path may be in scratch->text[0]. */
struct trace_module stack_describe_module(struct scratch *scratch, const struct loaded_code *code);
