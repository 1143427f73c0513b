// An output file that replaces an existing one only once it is whole.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct output_file {
    int fd;
    char *path;      // what the finished file will be called; NULL if it is written in place
    char *temp_path; // what it is called until then
};

/**
 * Prepares to write @p path with mode 0600. A device, a pipe and the file that is open as standard
 * output are written in place, and "-" is standard output.
 */
MUST_USE struct cairn_error *output_file_create(const char *path, struct output_file **out);

/** Closes the file and gives it its name. The message of an error is only its cause. */
MUST_USE struct cairn_error *output_file_commit(struct output_file *file);

/** Removes a file that was not committed. */
void output_file_destroy(struct output_file *file);
DEFINE_SCOPED(output_file)

/**
 * From now on, SIGHUP, SIGINT, SIGQUIT and SIGTERM remove the newest file that is not committed
 * before they end the process, and a file that grows too large fails the write. For a command that
 * does not handle them itself.
 */
void output_file_remove_if_killed(void);

/** Whether @p path leads to the regular file that is open as @p fd. */
bool path_is_open_as(const char *path, int fd);
