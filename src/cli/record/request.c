// The options of `cairn record`.
#include "cli/record/request.h"

#include <string.h>

#include "cli/cli.h"
#include "export/export.h"

enum { DEFAULT_RATE_HZ = 1000 };

static const char help[] =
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

struct cairn_error *record_request_parse(int argc, char **argv, struct record_request *request)
{
    *request = (struct record_request){
        .output = CLI_DEFAULT_FILE,
        .session = session_request_default(DEFAULT_RATE_HZ),
    };
    const struct cli_option options[] = {
        SESSION_OPTIONS(&request->session),
        { "--output", 'o', .text = &request->output },
        { "--open", .flag = &request->opens_viewer },
        { "--verbose", 'v', .flag = &request->is_verbose },
        // These are perf's.
        { NULL, 'F', .refusal = "there is no option -F: use --rate HZ" },
        { NULL, 'a', .refusal = "there is no option -a: use --all" },
        { "--call-graph", 'g',
          .refusal = "stacks are always recorded: leave out -g and --call-graph" },
        { 0 },
    };
    struct cli_operands command;
    struct cairn_error *err = cli_parse_leading_options(argc, argv, help, options, &command);
    if (err)
        return err;
    if (!strcmp(request->output, "-"))
        return error_create("standard output is the command's: give --output a file");
    if (request->opens_viewer && export_format_for_path(request->output))
        return error_create("--open needs a recording, but %s names another format",
                            request->output);
    return session_request_finish(&request->session, command.words);
}

void record_request_deinit(struct record_request *request)
{
    session_request_deinit(&request->session);
}
