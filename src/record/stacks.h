// Turns the frames of a finished sample into a stack of the profile.
#pragma once

#include "record/tasks.h"

/** Returns the node of the sample's innermost frame. */
uint32_t stacks_intern(struct profile *profile, struct module_set *modules,
                       const struct process *process, struct thread *thread,
                       const struct event_sample *sample);

/** Cuts off the frames that the engine found by the rules of code that had been replaced. */
void stacks_cut_stale(const struct space *space, struct event_sample *sample);
