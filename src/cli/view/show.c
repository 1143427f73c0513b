// Starts the server and the browser, and tells the user where to look.
#include "cli/view/show.h"

#include <signal.h>
#include <sys/wait.h>

#include "cli/report/views.h"
#include "cli/view/browser.h"
#include "cli/view/server.h"

static void print_ssh_hint(uint16_t port)
{
    // The client's address and port, and then ours.
    char host[64], ssh_port[8];
    const char *connection = getenv("SSH_CONNECTION");
    if (!connection || sscanf(connection, "%*s %*s %63s %7s", host, ssh_port) != 2)
        return;
    const struct passwd *user = cli_sudo_user() ?: getpwuid(getuid());
    const char *name = user ? user->pw_name : "USER";
    bool is_usual = !strcmp(ssh_port, "22");
    cli_say("over SSH, first run this on your own machine: ssh -N -L %u:127.0.0.1:%u %s%s%s%s@%s",
            port, port, is_usual ? "" : "-p ", is_usual ? "" : ssh_port, is_usual ? "" : " ", name,
            host);
}

static void say_no_browser(const char *cause)
{
    cli_say("no browser was opened (%s): open the address yourself, or set BROWSER", cause);
}

/** Returns its process, or 0. Every user can read its command line, and thus the token. */
static pid_t open_browser(struct server *server, const char *url)
{
    pid_t browser = 0;
    server_set_private(server, true);
    SCOPED(error) struct cairn_error *err = browser_start(url, &browser);
    if (err) {
        server_set_private(server, false);
        say_no_browser(error_message(err));
    }
    return browser;
}

/** @p signals are blocked. */
static void wait_for_end(const sigset_t *signals, pid_t browser)
{
    for (int number, status; !sigwait(signals, &number) && number == SIGCHLD;)
        if (browser && waitpid(browser, &status, WNOHANG) == browser && status)
            say_no_browser("its command failed");
}

struct cairn_error *show_recording(struct input *input, const struct show_options *options)
{
    SCOPED(profile) struct profile *profile = NULL;
    struct cairn_error *err = input_load(input, &profile);
    if (err)
        return err;
    if (!profile->samples.count && !profile->markers.count && !profile->readings.count)
        return error_create("%s has no samples to show: %s", input_name(input->path),
                            input->has_samples ? "filter less" : view_why_empty(profile));

    // Before the server's thread starts, so that it inherits the mask.
    sigset_t signals;
    sigemptyset(&signals);
    const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct lookup lookup = { profile, input_source_policy(input) };
    SCOPED(server) struct server *server = NULL;
    if ((err = server_create(&lookup, options->port, &server)))
        return err;
    input_explain_sources(input, "serving source files");
    print_ssh_hint(server_port(server));
    cli_say("without the internet, use Cairn's own page: %s/", server_base_url(server));
    cli_say("serving %s until Ctrl-C; in the Firefox Profiler:", input_name(input->path));
    SCOPED_FREE char *url = server_viewer_url(server);
    fprintf(options->out, "%s\n", url);
    fflush(options->out);

    wait_for_end(&signals, options->skips_browser ? 0 : open_browser(server, url));
    return NULL;
}
