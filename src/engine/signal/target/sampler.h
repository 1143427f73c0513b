// The signal handler, which takes a sample and sends it to the recorder.
#pragma once

#include <stdint.h>

/** Installs the handler. Call again whenever the C library may have installed its own. */
void sampler_install(void);

/** Tells the recorder about the code at @p addr, before any sample has run into it. */
void sampler_announce(uint64_t addr);

/** In a forked child, whose parent the recorder may have lost track of. */
void sampler_after_fork(void);
