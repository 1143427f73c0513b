// The names that `threading` has for threads. Before 3.14 it does not pass them on to the kernel.
#pragma once

#include "runtime/python/detect.h"

/** The thread whose outermost frame, of Thread._bootstrap(), is now at @p frame. */
struct runtime_thread python_thread_at(const struct python_facts *facts,
                                       const struct runtime_process *process, uint64_t frame);
