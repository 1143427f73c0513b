// The signal handler, which takes a sample and sends it to the recorder.
#pragma once

/** Installs the handler. Call again whenever the C library may have installed its own. */
void sampler_install(void);

/** In a forked child, which the recorder has yet to be told the mappings of. */
void sampler_after_fork(void);
