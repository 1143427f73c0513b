// Finds out whether a seccomp filter would end this process for a system call, by letting a child
// make it first.
#pragma once

#include <stdbool.h>

/** The call is made with invalid arguments, so it has no effect. */
bool seccomp_is_fatal(long number);
