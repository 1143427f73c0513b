// Decides whether libcairn can be preloaded into a program, and edits an environment to match.
// Async-signal-safe, so it serves between vfork and exec.
#pragma once

#include "engine/signal/common/session.h"

#define PRELOAD_VARIABLE "LD_PRELOAD"

/** Ends the session's value if the program did not ask for our variables, and must not see them. */
#define PRELOAD_HIDDEN_MARK ":hidden"

/** Looks at the program at @p path, or at a script's interpreter. Opens a descriptor briefly. */
enum obstacle preload_inspect(const char *path, const char *library);

/** A static program ignores the variables, and passes them on to children that can use them. */
static inline bool preload_is_harmless(enum obstacle obstacle)
{
    return obstacle == OBSTACLE_NONE || obstacle == OBSTACLE_STATIC;
}

/** The value of a variable, or NULL. @p environment may be NULL. */
const char *preload_variable(char *const *environment, const char *name);

/** Whether a value of LD_PRELOAD, which may be NULL, names @p library. */
bool preload_lists(const char *list, const char *library);

/** The memory that preload_edit() needs. */
size_t preload_edit_size(char *const *environment, const char *library);

/**
 * Builds, in @p memory, a copy of @p environment that preloads @p library and names @p session.
 * If @p session is NULL, the copy does neither.
 */
char **preload_edit(char *const *environment, const char *library, const char *session,
                    void *memory);
