// Lets us use descriptors without the program's ever seeing one. Async-signal-safe.
#pragma once

#include <stdbool.h>

/**
 * Calls @p function where the descriptors that it opens can neither take a number that the program
 * expects to get, nor be closed by it. It must close them, use little stack, and not rely on its
 * thread id. Returns false if it could not be called. Keeps errno.
 */
bool private_fds_run(void (*function)(void *), void *argument);
