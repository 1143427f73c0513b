// Parses the options that choose a target and an engine.
#include "cli/session/request.h"

#include "cli/cli.h"

enum { MAX_RATE_HZ = 20000 };

struct session_request session_request_default(unsigned rate_hz)
{
    return (struct session_request){
        .engine = "auto",
        .options = { .period_ns = NS_PER_S / rate_hz, .max_depth = WALK_DEFAULT_DEPTH },
    };
}

void session_request_deinit(struct session_request *request)
{
    vec_deinit(&request->pids);
}

/** Takes what `pgrep -d,`, `pidof` or plain `pgrep` prints. */
static struct cairn_error *take_pids(struct session_request *request, const char *text)
{
    static const char separators[] = ", \n";
    SCOPED_FREE char *copy = alloc_string(text);
    char *rest, *word = strtok_r(copy, separators, &rest);
    if (!word)
        return error_create("--pid needs the id of a process");
    for (; word; word = strtok_r(NULL, separators, &rest)) {
        uint64_t pid;
        struct cairn_error *err = cli_parse_number("--pid", word, 1, INT32_MAX, &pid);
        if (err)
            return err;
        vec_keep_if(&request->pids, earlier, *earlier != (pid_t)pid);
        vec_push(&request->pids, (pid_t)pid);
    }
    return NULL;
}

struct cairn_error *session_request_take(struct session_request *request, int option)
{
    struct cairn_error *err = NULL;
    uint64_t number;
    switch (option) {
    case 'p':
        return take_pids(request, optarg);
    case SESSION_OPTION_CGROUP:
        if (request->cgroup)
            return error_create("--cgroup takes one cgroup: give a parent of both");
        request->cgroup = optarg;
        return NULL;
    case SESSION_OPTION_ALL:
        request->is_all = true;
        return NULL;
    case 'r':
        if (!(err = cli_parse_number("--rate", optarg, 1, MAX_RATE_HZ, &number)))
            request->options.period_ns = NS_PER_S / number;
        return err;
    case 'd':
        err = cli_parse_duration("--duration", optarg, &request->duration_ns);
        return err || request->duration_ns ? err : error_create("--duration must be above 0");
    case SESSION_OPTION_MAX_DEPTH:
        if (!(err = cli_parse_number("--max-depth", optarg, 1, WALK_MAX_DEPTH, &number)))
            request->options.max_depth = number;
        return err;
    case SESSION_OPTION_ENGINE:
        request->engine = optarg;
        return engine_exists(optarg)
                   ? NULL
                   : error_create("there is no engine '%s': use auto, bpf, signal or ptrace",
                                  optarg);
    case SESSION_OPTION_MODE:
        request->options.is_wall = !strcmp(optarg, "wall");
        return request->options.is_wall || !strcmp(optarg, "cpu")
                   ? NULL
                   : error_create("there is no mode '%s': use cpu or wall", optarg);
    default:
        return error_create("this option is not understood");
    }
}

struct cairn_error *session_request_finish(struct session_request *request, char **words)
{
    request->command = *words ? words : NULL;
    int scopes = (request->pids.count > 0) + (request->cgroup != NULL) + request->is_all;
    if (scopes > 1)
        return error_create("give only one of -p, --cgroup and --all");
    if (scopes && request->command)
        return error_create("'%s' would be a command, which does not go with attaching: use -d to "
                            "limit the time, and commas between ids",
                            *words);
    if (!scopes && !request->command)
        return error_create("no command is given: use -- COMMAND, -p PID, --cgroup PATH or --all");
    return NULL;
}
