// Follows the program into system() and popen(), which start a shell without calling our wrappers.
//
// The shell gets the process's own environment. If that lacks our variables, the command is put
// inside another, which sets them and starts a second shell.
#include <errno.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/signal/common/preload.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(system)
DEFINE_REAL(popen)

enum { MAX_ARGUMENT_SIZE = 128 * KIB }; // the kernel's MAX_ARG_STRLEN

static void put_quoted(FILE *script, const char *text)
{
    fputs(" '", script);
    for (; *text; text++)
        *text == '\'' ? fputs("'\\''", script) : fputc(*text, script);
    fputc('\'', script);
}

/** The caller frees the result. NULL if it is too long, or memory is short. */
static char *with_our_variables(const char *command)
{
    const char *library = channel.session->library;
    SCOPED_FREE void *memory = malloc(preload_edit_size(environ, library));
    SCOPED_FREE char *text = NULL;
    size_t size;
    FILE *script = memory ? open_memstream(&text, &size) : NULL;
    if (!script)
        return NULL;

    char session[SESSION_VALUE_SIZE + sizeof(PRELOAD_HIDDEN_MARK)];
    stpcpy(stpcpy(session, channel.value), PRELOAD_HIDDEN_MARK);
    fputs("export", script);
    for (char **entry = preload_edit(environ, library, session, memory); *entry; entry++)
        if (text_starts_with(*entry, PRELOAD_VARIABLE "=") ||
            text_starts_with(*entry, SESSION_VARIABLE "="))
            put_quoted(script, *entry);
    fputs("; exec " _PATH_BSHELL " -c", script);
    put_quoted(script, command);
    fputs(" sh", script);
    return !fclose(script) && size < MAX_ARGUMENT_SIZE ? TAKE(text) : NULL;
}

/** Returns the command to run in place of @p command, to be freed; or NULL. */
static char *prepare_shell(const char *command)
{
    const char *session = preload_variable(environ, SESSION_VARIABLE);
    if (!command || !channel.session || (session && !text_starts_with(session, channel.value)))
        return NULL;

    int saved_errno = errno;
    const char *library = channel.session->library;
    bool is_listed = preload_lists(preload_variable(environ, PRELOAD_VARIABLE), library);
    char *replacement = NULL;
    if (!channel_is_open() || access(library, R_OK)) {
        if (is_listed) // The dynamic loader would complain, or a filter would kill the shell.
            channel_hide_variables();
    } else if (!session || !is_listed) {
        replacement = with_our_variables(command);
    }
    errno = saved_errno;
    return replacement;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER int system(const char *command)
{
    SCOPED_FREE char *replacement = prepare_shell(command);
    return real_system()(replacement ?: command);
}

WRAPPER FILE *popen(const char *command, const char *mode)
{
    SCOPED_FREE char *replacement = prepare_shell(command);
    return real_popen()(replacement ?: command, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
