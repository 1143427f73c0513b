// What the rest of the library needs to know of the crash handler.
#pragma once

#include <stdbool.h>

/** Whether the signal is one of those that the crash handler catches. */
bool crash_is_fatal_signal(int number);
