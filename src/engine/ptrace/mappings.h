// Tells the recorder of a process's code, by reading /proc/PID/maps when that may have changed.
#pragma once

#include "engine/ptrace/targets.h"

/**
 * Reports new code, if there may be some and we can afford to look, or if @p pc is in none. False
 * if a file has gone: a sample that was just taken may be of that one, or of its successor.
 */
bool mappings_update(struct targets *targets, struct target_thread *thread, uint64_t pc);

/**
 * For a thread that is stopped at @p pc: reports new code now, if later it might be gone again.
 * Returns whether the recorder then has what the sample needs.
 */
bool mappings_update_stopped(struct targets *targets, struct target_thread *thread, uint64_t pc);
