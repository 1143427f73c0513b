// Parses the options that choose a target and an engine.
#include "cli/session/request.h"

#include "base/text.h"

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
struct cairn_error *session_take_pids(void *context, const char *value)
{
    struct session_request *request = context;
    static const char separators[] = ", \n";
    SCOPED_FREE char *copy = alloc_string(value);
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

struct cairn_error *session_take_cgroup(void *context, const char *value)
{
    struct session_request *request = context;
    if (request->cgroup)
        return error_create("--cgroup takes one cgroup: give a parent of both");
    request->cgroup = value;
    return NULL;
}

struct cairn_error *session_take_rate(void *context, const char *value)
{
    struct session_request *request = context;
    uint64_t rate_hz;
    struct cairn_error *err = cli_parse_number("--rate", value, 1, MAX_RATE_HZ, &rate_hz);
    if (!err)
        request->options.period_ns = NS_PER_S / rate_hz;
    return err;
}

struct cairn_error *session_take_duration(void *context, const char *value)
{
    struct session_request *request = context;
    struct cairn_error *err = cli_parse_duration("--duration", value, &request->duration_ns);
    return err || request->duration_ns ? err : error_create("--duration must be above 0");
}

struct cairn_error *session_take_engine(void *context, const char *value)
{
    struct session_request *request = context;
    request->engine = value;
    if (engine_exists(value))
        return NULL;
    SCOPED_FREE char *names = alloc_string("auto");
    for (size_t i = 0; engine_name_at(i); i++)
        text_join(&names, engine_name_at(i + 1) ? ", " : " or ", "%s", engine_name_at(i));
    return error_create("there is no engine '%s': use %s", value, names);
}

struct cairn_error *session_take_mode(void *context, const char *value)
{
    struct session_request *request = context;
    request->options.is_wall = !strcmp(value, "wall");
    if (!request->options.is_wall && strcmp(value, "cpu"))
        return error_create("there is no mode '%s': use cpu or wall", value);
    return NULL;
}

struct cairn_error *session_take_depth(void *context, const char *value)
{
    struct session_request *request = context;
    uint64_t depth;
    struct cairn_error *err = cli_parse_number("--max-depth", value, 1, WALK_MAX_DEPTH, &depth);
    if (!err)
        request->options.max_depth = depth;
    return err;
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
