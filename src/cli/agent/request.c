// Parses and checks the options of `cairn agent`.
#include "cli/agent/request.h"

#include "cli/push_options.h"

const char agent_help[] =
    "usage: cairn agent (--push URL | --dir PATH) [OPTIONS] (-p PID | --cgroup PATH | --all)\n"
    "       cairn agent (--push URL | --dir PATH) [OPTIONS] -- COMMAND [ARGUMENTS]\n"
    "\n"
    "Profiles until it is stopped, at a low rate and in bounded memory. Every 10 seconds it sends "
    "a\n"
    "profile with its names to a server, or saves it in a folder, or both.\n"
    "\n"
    "Options:\n" SESSION_TARGET_HELP
    "      --dir PATH          Keep the latest recordings in this folder\n"
    "      --dir-size SIZE     Remove the oldest of them beyond this size (default 1G)\n"
    "      --service NAME      The service of all processes (default: OTEL_SERVICE_NAME, or else\n"
    "                          each process's name)\n"
    "      --interval SECONDS  The time that one profile covers (default "
    "10)\n" SESSION_SAMPLING_HELP_AT(
        "19") "  -h, --help              Show this help\n"
              "\n" PUSH_HELP "\n" SESSION_ENGINES_HELP "\n"
              "Examples:\n"
              "  sudo cairn agent --all --push http://collector:4318\n"
              "  sudo cairn agent --all --dir /var/lib/cairn/profiles --dir-size 2G\n"
              "  sudo cairn report /var/lib/cairn/profiles --from 03:12 --to 03:13\n";

// A prime, so that it is no multiple or fraction of the round rates at which programs work.
enum { DEFAULT_RATE_HZ = 19, MIN_FOLDER_SIZE = 16 * KIB };

enum { OPTION_DIR = SESSION_OPTION_END, OPTION_DIR_SIZE, OPTION_SERVICE, OPTION_INTERVAL };

void agent_request_deinit(struct agent_request *request)
{
    session_request_deinit(&request->session);
}

static struct cairn_error *take_interval(struct agent_request *request)
{
    struct cairn_error *err = cli_parse_duration("--interval", optarg, &request->interval_ns);
    if (!err && (request->interval_ns < NS_PER_S / 10 || request->interval_ns > 3600 * NS_PER_S))
        return error_create("--interval must be from 100ms to 1h");
    return err;
}

static struct cairn_error *take_folder_size(struct agent_request *request)
{
    struct cairn_error *err = cli_parse_size("--dir-size", optarg, &request->folder_size);
    return err || request->folder_size >= MIN_FOLDER_SIZE
               ? err
               : error_create("--dir-size must be at least 16K, and is in bytes if it has no unit");
}

static struct cairn_error *take_option(struct agent_request *request, int option)
{
    switch (option) {
    case OPTION_DIR:
        request->folder = optarg;
        return *optarg ? NULL : error_create("--dir needs the path of a folder");
    case OPTION_DIR_SIZE:
        return take_folder_size(request);
    case OPTION_SERVICE:
        request->service = optarg;
        return *optarg ? NULL : error_create("--service needs a name");
    case OPTION_INTERVAL:
        return take_interval(request);
    default:
        return push_options_has(option) ? push_options_take(&request->push, option)
                                        : session_request_take(&request->session, option);
    }
}

static struct cairn_error *check_destinations(struct agent_request *request)
{
    const struct push_options *push = &request->push;
    request->wants_push = push->url || (!request->folder && push_has_endpoint_variable());
    if (!request->wants_push && !request->folder)
        return error_create("the profiles have nowhere to go: give --push URL or --dir PATH");
    if (!request->wants_push && (push->protocol || push->headers_path || push->spool_path ||
                                 push->spool_bytes || push->request_bytes))
        return error_create("the options for sending need --push");
    if (request->folder_size && !request->folder)
        return error_create("--dir-size needs --dir");
    request->folder_size = request->folder_size ?: 1024 * MIB;
    return NULL;
}

struct cairn_error *agent_request_parse(int argc, char **argv, struct agent_request *out)
{
    static const struct option table[] = {
        SESSION_OPTIONS,
        PUSH_OPTIONS,
        { "dir", required_argument, NULL, OPTION_DIR },
        { "dir-size", required_argument, NULL, OPTION_DIR_SIZE },
        { "service", required_argument, NULL, OPTION_SERVICE },
        { "interval", required_argument, NULL, OPTION_INTERVAL },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    *out = (struct agent_request){
        .session = session_request_default(DEFAULT_RATE_HZ),
        .interval_ns = 10 * NS_PER_S,
        .service = getenv("OTEL_SERVICE_NAME"),
        .push.log = cli_say,
    };
    struct cairn_error *err = NULL;
    for (int option;
         (option = cli_next_option(argc, argv, "+:" SESSION_LETTERS "h", table, &err)) != -1;) {
        if ((out->wants_help = option == 'h'))
            return NULL;
        if (err || (err = take_option(out, option)))
            return err;
    }
    return check_destinations(out) ?: session_request_finish(&out->session, argv + optind);
}
