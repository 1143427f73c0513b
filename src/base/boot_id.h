// The id that the kernel gives to each boot. Async-signal-safe.
#pragma once

#include <stdbool.h>

enum { BOOT_ID_SIZE = sizeof("01234567-89ab-cdef-0123-456789abcdef") };

/** Writes "" if the id cannot be read. Returns @p out. */
char *boot_id_read(char out[BOOT_ID_SIZE]);

bool boot_id_is_current(const char *id);
