// Messages, exit statuses, and whom we run for.
#include "cli/cli.h"

#include <stdarg.h>
#include <sys/resource.h>

#include "base/text.h"

static void say(const char *prefix, const char *format, va_list args)
{
    SCOPED_FREE char *message = alloc_vformat(format, args);
    SCOPED_FREE char *printable = text_printable(message);
    fprintf(stderr, "cairn: %s%s\n", prefix, printable);
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("", format, args);
    va_end(args);
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("warning: ", format, args);
    va_end(args);
}

int cli_fail(struct cairn_error *err)
{
    cli_say("%s", error_message(err));
    error_destroy(err);
    return EXIT_FAILURE;
}

int cli_usage_error(const char *command, struct cairn_error *err)
{
    cli_say("%s; see `cairn %s%s--help`", error_message(err), command ? command : "",
            command ? " " : "");
    error_destroy(err);
    return EXIT_USAGE;
}

int cli_print(const char *text)
{
    fputs(text, stdout);
    return cli_finish_output();
}

int cli_finish_output(void)
{
    if (fflush(stdout) || ferror(stdout))
        return cli_fail(error_from_errno("cannot write to standard output"));
    return EXIT_SUCCESS;
}

const struct passwd *cli_sudo_user(void)
{
    const char *name = getenv("SUDO_USER");
    return name && geteuid() == 0 ? getpwnam(name) : NULL;
}

bool cli_is_own_user(uid_t uid)
{
    const struct passwd *user = uid == geteuid() ? NULL : cli_sudo_user();
    return uid == (user ? user->pw_uid : geteuid());
}

void cli_allow_many_files(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
