// The options of `cairn record`.
#include "cli/record/request.h"

#include <string.h>

#include "cli/cli.h"

enum { DEFAULT_RATE_HZ = 1000, MAX_RATE_HZ = 20000 };

const char record_help[] =
    "usage: cairn record [OPTIONS] -- COMMAND [ARGUMENTS]\n"
    "\n"
    "Runs a command and profiles it, with its threads and the processes that it starts.\n"
    "Exits with the command's status. Ctrl-C stops and saves.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE       Save here instead of " CLI_DEFAULT_FILE
    "; an earlier one is kept as\n"
    "                          FILE.old. An extension such as .json.gz picks another format\n"
    "  -r, --rate HZ           Samples per second and thread (default 1000, at most 20000)\n"
    "  -d, --duration SECONDS  Stop recording after this long; the command runs on\n"
    "      --engine NAME       bpf (needs root; has kernel frames), signal (needs nothing),\n"
    "                          or auto, the first that works (default)\n"
    "      --mode cpu|wall     What to sample: time on a processor (default), or all the time of\n"
    "                          each thread, whether it runs or waits\n"
    "      --max-depth N       Frames to keep of each stack (default 4096, at most 65536)\n"
    "  -v, --verbose           Log how frames were found, every 5,000 frames\n"
    "  -h, --help              Show this help\n"
    "\n"
    "Examples:\n"
    "  cairn record -- ./server --port 8080\n"
    "  cairn record -o build.json.gz -- make -j8\n"
    "  sudo cairn record --rate 4000 --duration 10 -- ./benchmark\n";

enum { OPTION_ENGINE = 256, OPTION_MODE, OPTION_MAX_DEPTH };

static struct cairn_error *take_option(struct record_request *request, int option)
{
    struct cairn_error *err = NULL;
    uint64_t number;
    switch (option) {
    case 'o':
        request->output = optarg;
        return strcmp(optarg, "-")
                   ? NULL
                   : error_create("standard output is the command's: give --output a file");
    case 'r':
        if (!(err = cli_parse_number("--rate", optarg, 1, MAX_RATE_HZ, &number)))
            request->options.period_ns = NS_PER_S / number;
        return err;
    case 'd':
        err = cli_parse_duration("--duration", optarg, &request->duration_ns);
        return err || request->duration_ns ? err : error_create("--duration must be above 0");
    case OPTION_MAX_DEPTH:
        if (!(err = cli_parse_number("--max-depth", optarg, 1, WALK_MAX_DEPTH, &number)))
            request->options.max_depth = number;
        return err;
    case OPTION_ENGINE:
        request->engine = optarg;
        return engine_exists(optarg)
                   ? NULL
                   : error_create("there is no engine '%s': use auto, bpf or signal", optarg);
    case OPTION_MODE:
        request->options.is_wall = !strcmp(optarg, "wall");
        return request->options.is_wall || !strcmp(optarg, "cpu")
                   ? NULL
                   : error_create("there is no mode '%s': use cpu or wall", optarg);
    case 'v':
        request->is_verbose = true;
        return NULL;
    // These three are perf's.
    case 'F':
        return error_create("there is no option -F: use --rate HZ");
    case 'g':
        return error_create("stacks are always recorded: leave out -g and --call-graph");
    case 'p':
        return error_create(
            "cannot attach to a running process: start it with cairn record -- COMMAND");
    default:
        request->wants_help = true;
        return NULL;
    }
}

struct cairn_error *record_request_parse(int argc, char **argv, struct record_request *out)
{
    static const struct option table[] = {
        { "output", required_argument, NULL, 'o' },
        { "rate", required_argument, NULL, 'r' },
        { "duration", required_argument, NULL, 'd' },
        { "engine", required_argument, NULL, OPTION_ENGINE },
        { "mode", required_argument, NULL, OPTION_MODE },
        { "max-depth", required_argument, NULL, OPTION_MAX_DEPTH },
        { "verbose", no_argument, NULL, 'v' },
        { "help", no_argument, NULL, 'h' },
        { "call-graph", optional_argument, NULL, 'g' },
        { "pid", optional_argument, NULL, 'p' },
        { 0 },
    };
    struct record_request request = {
        .output = CLI_DEFAULT_FILE,
        .engine = "auto",
        .options = { .period_ns = NS_PER_S / DEFAULT_RATE_HZ, .max_depth = WALK_DEFAULT_DEPTH },
    };

    struct cairn_error *err = NULL;
    for (int option; (option = cli_next_option(argc, argv, "+:o:r:d:vhFgp", table, &err)) != -1;)
        if (err || (err = take_option(&request, option)))
            return err;
    if (optind == argc && !request.wants_help)
        return error_create("no command is given: use cairn record -- COMMAND");
    request.command = argv + optind;
    *out = request;
    return NULL;
}
