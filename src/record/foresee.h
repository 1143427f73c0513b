// Has an engine prepare for the runtimes that it is likely to meet, before sampling begins. Any
// other is prepared when it is detected, and has only native frames for those few milliseconds.
#pragma once

#include "engine/engine.h"

/** @p command runs the file @p program. Both are NULL when attaching, which foresees them all. */
void foresee_runtimes(struct engine *engine, const char *program, char *const *command);
