// Turns the frames of a finished sample into a stack of the profile.
#pragma once

#include "record/tasks.h"

/** Merges in the runtimes' frames, and returns the node of the innermost frame. */
uint32_t stacks_intern(struct profile *profile, struct module_set *modules,
                       const struct process *process, struct thread *thread,
                       const struct event_sample *sample, const struct runtime_stack *scripts);

/** Cuts off the frames that the engine found by the rules of code that had been replaced. */
void stacks_cut_stale(const struct space *space, struct event_sample *sample);

/** The resolved location of a frame in a module without a file, of which only a name is known. */
uint32_t stacks_locate_name(struct profile *profile, uint32_t module, const char *label);

/** Whether a frame is in code that has no ELF file, or with @p only_unmapped, no known mapping. */
bool stacks_have_generated(const struct space *space, const struct event_sample *sample,
                           bool only_unmapped);
