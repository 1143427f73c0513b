// The engine that stops one thread at a time with ptrace(2), and copies its stack.
#pragma once

#include "engine/engine.h"

extern const struct engine_type ptrace_engine_type;

/**
 * Takes one sample of the thread @p tid, or of every thread for 0, for the next drain. This is all
 * that an engine with a period of 0 does, and that one leaves out children. A thread that waits is
 * not woken, and so most of its registers are unknown; with @p may_wake it is, if its call then
 * goes on exactly as it would have.
 */
void ptrace_engine_snapshot(struct engine *engine, pid_t tid, bool may_wake);
