// The options of `cairn record`.
#include "cli/record/request.h"

#include <string.h>

#include "cli/cli.h"
#include "export/export.h"

enum { DEFAULT_RATE_HZ = 1000 };

const char record_help[] =
    "usage: cairn record [OPTIONS] -- COMMAND [ARGUMENTS]\n"
    "       cairn record [OPTIONS] (-p PID | --cgroup PATH | --all)\n"
    "\n"
    "Runs a command and profiles it, with its threads and the processes that it starts.\n"
    "Exits with the command's status. Or attaches to processes that are running already, until\n"
    "they end. Ctrl-C stops and saves.\n"
    "\n"
    "Options:\n" SESSION_TARGET_HELP
    "  -o, --output FILE       Save here instead of " CLI_DEFAULT_FILE
    "; an earlier one is kept as\n"
    "                          FILE.old. An extension such as .json.gz picks another "
    "format\n" SESSION_SAMPLING_HELP
    "      --open              Then show the recording in the browser, as `cairn view` does\n"
    "  -v, --verbose           Log how frames were found, every 5,000 frames\n"
    "  -h, --help              Show this help\n"
    "\n" SESSION_ENGINES_HELP "\n"
    "Examples:\n"
    "  cairn record -- ./server --port 8080\n"
    "  cairn record -o build.json.gz -- make -j8\n"
    "  cairn record -p \"$(pidof nginx)\" -d 30\n"
    "  sudo cairn record --rate 4000 --duration 10 -- ./benchmark\n";

static struct cairn_error *take_option(struct record_request *request, int option)
{
    switch (option) {
    case 'o':
        request->output = optarg;
        return strcmp(optarg, "-")
                   ? NULL
                   : error_create("standard output is the command's: give --output a file");
    case 'O':
        request->opens_viewer = true;
        return NULL;
    case 'v':
        request->is_verbose = true;
        return NULL;
    case 'h':
        request->wants_help = true;
        return NULL;
    // These three are perf's.
    case 'F':
        return error_create("there is no option -F: use --rate HZ");
    case 'g':
        return error_create("stacks are always recorded: leave out -g and --call-graph");
    case 'a':
        return error_create("there is no option -a: use --all");
    default:
        return session_request_take(&request->session, option);
    }
}

struct cairn_error *record_request_parse(int argc, char **argv, struct record_request *request)
{
    static const struct option table[] = {
        SESSION_OPTIONS,
        { "output", required_argument, NULL, 'o' },
        { "open", no_argument, NULL, 'O' },
        { "verbose", no_argument, NULL, 'v' },
        { "help", no_argument, NULL, 'h' },
        { "call-graph", optional_argument, NULL, 'g' },
        { 0 },
    };
    static const char letters[] = "+:" SESSION_LETTERS "o:vhFga";
    *request = (struct record_request){
        .output = CLI_DEFAULT_FILE,
        .session = session_request_default(DEFAULT_RATE_HZ),
    };

    struct cairn_error *err = NULL;
    for (int option; (option = cli_next_option(argc, argv, letters, table, &err)) != -1;)
        if (err || (err = take_option(request, option)))
            return err;
    if (request->opens_viewer && export_format_for_path(request->output))
        return error_create("--open needs a recording, but %s names another format",
                            request->output);
    return request->wants_help ? NULL : session_request_finish(&request->session, argv + optind);
}

void record_request_deinit(struct record_request *request)
{
    session_request_deinit(&request->session);
}
