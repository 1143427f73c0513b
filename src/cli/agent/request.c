// Parses and checks the options of `cairn agent`.
#include "cli/agent/request.h"

#include "cli/cli.h"
#include "push/protocol.h"

// clang-format off
static const char help[] =
    "usage: cairn agent (--push URL | --dir PATH) [OPTIONS] (-p PID | --cgroup PATH | --all)\n"
    "       cairn agent (--push URL | --dir PATH) [OPTIONS] -- COMMAND [ARGUMENTS]\n"
    "\n"
    "Profiles until it is stopped, at a low rate and in bounded memory. Every 10 seconds it sends\n"
    "a profile with its names to a server, or saves it in a folder, or both.\n"
    "\n"
    "Options:\n" SESSION_TARGET_HELP
    "      --dir PATH          Keep the latest recordings in this folder\n"
    "      --dir-size SIZE     Remove the oldest of them beyond this size (default 1G)\n"
    "      --service NAME      The service of all processes (default: OTEL_SERVICE_NAME, or else\n"
    "                          each process's name)\n"
    "      --interval SECONDS  The time that one profile covers (default 10)\n"
    SESSION_SAMPLING_HELP_AT("19")
    "  -h, --help              Show this help\n"
    "\n"
    "Sending (the usual OTEL_* variables apply too):\n"
    "      --push URL          Send to the server with this base URL\n"
    "      --protocol otlp|pyroscope\n"
    "                          OTLP over HTTP (default), or Pyroscope's ingestion of pprof\n"
    "      --headers FILE      Add the lines 'Name: value' of this file, such as credentials\n"
    "      --spool DIR         Keep unsent profiles here (default: in ~/.local/state/cairn)\n"
    "      --spool-size SIZE   Drop the oldest of them beyond this size (default 256M)\n"
    "      --request-size SIZE\n"
    "                          Split a profile that is larger, unpacked (default 4M)\n"
    "\n" SESSION_ENGINES_HELP "\n"
    "Examples:\n"
    "  sudo cairn agent --all --push http://collector:4318\n"
    "  sudo cairn agent --all --dir /var/lib/cairn/profiles --dir-size 2G\n"
    "  sudo cairn report /var/lib/cairn/profiles --from 03:12 --to 03:13\n";
// clang-format on

// A prime, so that it is no multiple or fraction of the round rates at which programs work.
enum { DEFAULT_RATE_HZ = 19, MIN_FOLDER_SIZE = 16 * KIB };

void agent_request_deinit(struct agent_request *request)
{
    session_request_deinit(&request->session);
}

static struct cairn_error *take_interval(void *context, const char *value)
{
    struct agent_request *request = context;
    struct cairn_error *err = cli_parse_duration("--interval", value, &request->interval_ns);
    if (!err && (request->interval_ns < NS_PER_S / 10 || request->interval_ns > 3600 * NS_PER_S))
        return error_create("--interval must be from 100ms to 1h");
    return err;
}

static struct cairn_error *take_folder_size(void *context, const char *value)
{
    struct agent_request *request = context;
    struct cairn_error *err = cli_parse_size("--dir-size", value, &request->folder_size);
    return err || request->folder_size >= MIN_FOLDER_SIZE
               ? err
               : error_create("--dir-size must be at least 16K, and is in bytes if it has no unit");
}

static struct cairn_error *take_folder(void *context, const char *value)
{
    struct agent_request *request = context;
    request->folder = value;
    return *value ? NULL : error_create("--dir needs the path of a folder");
}

static struct cairn_error *take_service(void *context, const char *value)
{
    struct agent_request *request = context;
    request->service = value;
    return *value ? NULL : error_create("--service needs a name");
}

static struct cairn_error *take_protocol(void *context, const char *value)
{
    struct agent_request *request = context;
    request->push.protocol = value;
    return protocol_check(value);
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
    if (request->folder && push->spool_path && !strcmp(request->folder, push->spool_path))
        return error_create("--dir and --spool need a folder each");
    if (request->folder_size && !request->folder)
        return error_create("--dir-size needs --dir");
    request->folder_size = request->folder_size ?: 1024 * MIB;
    return NULL;
}

struct cairn_error *agent_request_parse(int argc, char **argv, struct agent_request *out)
{
    *out = (struct agent_request){
        .session = session_request_default(DEFAULT_RATE_HZ),
        .interval_ns = 10 * NS_PER_S,
        .service = getenv("OTEL_SERVICE_NAME"),
        .push.log = cli_say,
    };
    const struct cli_option options[] = {
        SESSION_OPTIONS(&out->session),
        { "--dir", .take = take_folder, .context = out },
        { "--dir-size", .take = take_folder_size, .context = out },
        { "--service", .take = take_service, .context = out },
        { "--interval", .take = take_interval, .context = out },
        { "--push", .text = &out->push.url },
        { "--protocol", .take = take_protocol, .context = out },
        { "--headers", .text = &out->push.headers_path },
        { "--spool", .text = &out->push.spool_path },
        { "--spool-size", .size = &out->push.spool_bytes },
        { "--request-size", .size = &out->push.request_bytes },
        { 0 },
    };
    struct cli_operands command;
    return cli_parse_leading_options(argc, argv, help, options, &command)
               ?: check_destinations(out)
               ?: session_request_finish(&out->session, command.words);
}
