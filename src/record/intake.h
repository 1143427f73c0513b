// Turns an engine's events into samples, and keeps what the recorder knows of processes up to date.
#pragma once

#include "record/recorder_state.h"

/** The handler of a sink whose context is the recorder. */
void intake_event(void *context, const struct event *event);

/** After a drain: tries runtimes that were not ready, and looks after the files of JITs. */
void intake_tend_processes(struct recorder *recorder);

/** Counts the open waits up to the last poll, and forgets tasks that ended @p grace_ns before. */
void intake_tidy_tasks(struct recorder *recorder, uint64_t grace_ns);

/** Keeps the samples that waits have yielded. */
void intake_keep_waited(struct recorder *recorder);

void intake_teach_runtimes(struct recorder *recorder, const struct process *process);
