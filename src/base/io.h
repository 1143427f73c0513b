// Reads and writes that go on after a signal or a short transfer. Async-signal-safe.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/** Writes all of @p data, waiting even if @p fd does not block. False sets errno. */
bool io_write_all(int fd, const void *data, size_t size);

/** Gives the number of bytes read, fewer than @p size only at the end. -1 sets errno. */
ssize_t io_read_all(int fd, void *data, size_t size);
