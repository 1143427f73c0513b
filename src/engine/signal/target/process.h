// The beginning and end of profiling in a process.
#pragma once

/** Joins the recorder's session, if there is one. Only the first call does anything. */
void process_start(void);

/** Samples the calling thread, which is new, until it ends. */
void process_adopt_thread(void);

/** Samples the calling process, which is a new copy of one that may have been sampled. */
void process_after_fork(void);
