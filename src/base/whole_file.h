// Reads a file into memory, within a limit.
#pragma once

#include <stddef.h>

/**
 * The contents of a regular file that has just been opened, and a zero byte. The caller frees them.
 * NULL if @p fd is negative, or else with errno set: to EFBIG if it is larger than @p max_size.
 */
void *whole_file_read(int fd, size_t max_size, size_t *size);
