// Finding and starting a browser.
#include "cli/view/browser.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>

#include "base/path.h"
#include "base/vec.h"
#include "cli/cli.h"

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/** A browser that root starts would use root's settings, or refuse to run. */
static bool become_sudo_user(void)
{
    const struct passwd *user = cli_sudo_user();
    return !user || (!initgroups(user->pw_name, user->pw_gid) && !setgid(user->pw_gid) &&
                     !setuid(user->pw_uid) && !setenv("HOME", user->pw_dir, 1));
}

static void run(const char *path, char **words)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    setsid(); // Ctrl-C is for the server.
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    if (become_sudo_user())
        execv(path, words);
    _exit(EXIT_FAILURE);
}

/** Spaces part the words of @p command. "%s" stands for the address, which otherwise comes last. */
static struct cairn_error *start_command(char *command, const char *url, pid_t *out)
{
    SCOPED_VEC VEC(char *) words = { 0 };
    bool has_url = false;
    for (char *word; (word = strsep(&command, " "));) {
        has_url |= !strcmp(word, "%s");
        if (*word)
            vec_push(&words, strcmp(word, "%s") ? word : (char *)url);
    }
    if (!words.count)
        return error_create("BROWSER names no program");
    if (!has_url)
        vec_push(&words, (char *)url);
    vec_push(&words, NULL);

    char path[PATH_MAX];
    if (!path_find_program(words.items[0], path))
        return error_from_errno("cannot run %s", words.items[0]);
    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno("cannot run %s", path);
    if (!pid)
        run(path, words.items);
    *out = pid;
    return NULL;
}

struct cairn_error *browser_start(const char *url, pid_t *out)
{
    if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return error_create("there is no display");

    // By custom, BROWSER is a list of commands to try.
    SCOPED_FREE char *list = alloc_string(is_set("BROWSER") ? getenv("BROWSER") : "xdg-open");
    for (char *rest = list;;) {
        SCOPED(error) struct cairn_error *err = start_command(strsep(&rest, ":"), url, out);
        if (!err || !rest)
            return TAKE(err);
    }
}
