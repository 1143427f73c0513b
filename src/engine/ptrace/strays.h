// Keeps a stop from disturbing the other threads.
//
// A signal that the program ignores is dropped when it is sent, unless the thread that it is sent
// to is traced. If that one is stopped too, the kernel wakes another with it. That other is not
// traced, so nobody mends its call. The usual such signal is SIGCHLD, which goes to the thread that
// made the child. So that thread is not stopped while a child may end and another could suffer.
#pragma once

#include "engine/ptrace/holds.h"
#include "engine/ptrace/targets.h"

/** Call this when a look finds that a thread has run since the last, and is not runnable. */
void strays_see_sleep(struct target_thread *thread, const struct proc_stat *stat, uint64_t now);

/** Call this for each stop, once the thread's usage has been read. */
void strays_see_stop(struct target_thread *thread, const struct stop *stop, uint64_t now);

/** Whether to stop the thread now could make another thread's call fail. */
bool strays_forbid_stop(struct target_thread *thread, uint64_t now);
