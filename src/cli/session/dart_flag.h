// The Dart VM names the code that it compiles only if its command line asks for that.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "runtime/dart/dart.h"

/** People do not spell it so. That tells the processes that have it from us, children too. */
#define DART_ADDED_FLAG DART_SYMBOLS_FLAG "=true"

/** All zeros is a command that is left as it is. */
struct dart_flag {
    char **command; // with the flag; NULL if it was not added
    pid_t pid;      // of the command, once it runs
    uint64_t start_ns;
};

/** Makes a command with the flag, and says so, if @p program is a Dart VM that will need it. */
void dart_flag_init(struct dart_flag *flag, const char *program, char **command);

/** Removes the command's perf map, if the recording has ended too soon to do so. */
void dart_flag_deinit(struct dart_flag *flag);
