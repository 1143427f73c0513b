// The beginning of profiling in a process, and in each of its threads.
#pragma once

#include <stdbool.h>

/** Sets the library up, and joins a recorder's session if there is one. Only runs once. */
void process_start(void);

/** Samples the calling thread, which is new, until it ends. */
void process_adopt_thread(void);

/** Samples the calling process, which is a new copy of one that may have been sampled. */
void process_after_fork(void);

/** Whether the program's calls of the C library go through our wrappers. */
bool process_has_wrappers(void);
