// Looks for the runtimes' hints in a command, in its program's real path, and in a script's start.
#include "record/foresee.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "runtime/runtime.h"

enum { SCRIPT_START_SIZE = 4096 }; // The whole of most wrappers.

static bool script_mentions(const char *path, const char *hint)
{
    char start[SCRIPT_START_SIZE + 1] = "";
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && io_read_all(fd, start, SCRIPT_START_SIZE) > 0 &&
           text_starts_with(start, "#!") && strstr(start, hint);
}

static bool is_hinted(const char *hint, const char *program, char *const *command)
{
    for (; *command; command++)
        if (strstr(*command, hint))
            return true;
    SCOPED_FREE char *path = realpath(program, NULL);
    return path && (strstr(path, hint) || script_mentions(path, hint));
}

void foresee_runtimes(struct engine *engine, const char *program, char *const *command)
{
    for (int kind = 0; engine->type->prepare_runtime && kind < RUNTIME_KIND_COUNT; kind++) {
        const char *hint = runtime_types[kind] ? runtime_types[kind]->hint : NULL;
        if (!command || (hint && is_hinted(hint, program, command)))
            engine->type->prepare_runtime(engine, kind);
    }
}
