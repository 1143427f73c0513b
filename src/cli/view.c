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

static struct cairn_error *take_port(void *context, const char *value)
{
    struct show_options *show = context;
    uint64_t port = 0;
    struct cairn_error *err = cli_parse_number("--port", value, 0, UINT16_MAX, &port);
    show->port = port;
    return err;
}

int view_main(int argc, char **argv)
{
    SCOPED_DEINIT(input) struct input input = { 0 };
    struct show_options show = { .out = stdout };
    const struct cli_option options[] = {
        { "--no-open", .flag = &show.skips_browser },
        { "--port", .take = take_port, .context = &show },
        INPUT_SOURCE_OPTIONS(&input),
        INPUT_FILTER_OPTIONS(&input),
        { 0 },
    };
    struct cli_operands operands;
    struct cairn_error *err = cli_parse_options(argc, argv, help, options, &operands)
                                  ?: input_take_operands(&input, operands);
    if (err)
        return cli_usage_error(argv[0], err);
    err = show_recording(&input, &show);
    return err ? cli_fail(err) : EXIT_SUCCESS;
}
