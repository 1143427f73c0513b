// cairn view: opens a recording in the Firefox Profiler.
#include "cli/commands.h"
#include "cli/view/show.h"

static const char help[] =
    "usage: cairn view [FILE...] [OPTIONS]\n"
    "\n"
    "Serves a recording on 127.0.0.1 and opens it in the Firefox Profiler, which runs in your\n"
    "browser and uploads nothing. FILE is " CLI_DEFAULT_FILE
    " by default. Ctrl-C stops.\n" INPUT_FILES_HELP "\n"
    "Options:\n"
    "      --no-open           Only print the address\n"
    "      --port PORT         Listen here (default: 7247, or any free port)\n"
    "      --sources           Serve the source files that the recording names even if it is\n"
    "                          not your own: it may name any of your files\n"
    "      --no-sources        Serve none\n"
    "  -h, --help              Show this help\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  cairn view\n"
    "  cairn view --no-open --port 8000 server.cairn\n"
    "  BROWSER=firefox cairn view build.cairn --process cc1plus\n";

enum { NO_OPEN = INPUT_OPTION_END, PORT, SOURCES, NO_SOURCES };

static struct cairn_error *take_option(struct input *input, struct show_options *options,
                                       int option)
{
    uint64_t port = 0;
    struct cairn_error *err = NULL;
    if (option == NO_OPEN) {
        options->opens_browser = false;
    } else if (option == PORT) {
        err = cli_parse_number("--port", optarg, 0, UINT16_MAX, &port);
        options->port = port;
    } else if (option == SOURCES || option == NO_SOURCES) {
        options->sources = option == SOURCES ? SOURCES_ALL : SOURCES_NONE;
    } else {
        err = input_take_option(input, option, optarg);
    }
    return err;
}

int view_main(int argc, char **argv)
{
    static const struct option table[] = {
        { "no-open", no_argument, NULL, NO_OPEN },
        { "port", required_argument, NULL, PORT },
        { "sources", no_argument, NULL, SOURCES },
        { "no-sources", no_argument, NULL, NO_SOURCES },
        { "help", no_argument, NULL, 'h' },
        INPUT_OPTIONS,
        { 0 },
    };
    SCOPED_DEINIT(input) struct input input = { 0 };
    struct show_options options = { .opens_browser = true, .sources = SOURCES_SAFE, .out = stdout };

    struct cairn_error *err = NULL;
    for (int option; (option = cli_next_option(argc, argv, ":h", table, &err)) != -1;) {
        if (option == 'h')
            return cli_print(help);
        if (err || (err = take_option(&input, &options, option)))
            return cli_usage_error(argv[0], err);
    }
    if ((err = input_take_operands(&input, argc - optind, argv + optind)))
        return cli_usage_error(argv[0], err);
    err = show_recording(&input, &options);
    return err ? cli_fail(err) : EXIT_SUCCESS;
}
