// cairn import: makes a recording of another tool's file.
#include <signal.h>

#include "cli/commands.h"
#include "cli/import/source.h"
#include "cli/input.h"
#include "cli/record/destination.h"
#include "cli/report/views.h"
#include "cli/status.h"
#include "profile/writer.h"

#define DEFAULT_INPUT "perf.data"

static const char help[] =
    "usage: cairn import [FILE] [-o OUT] [OPTIONS]\n"
    "\n"
    "Makes a recording of a perf.data file or of collapsed stacks, which may be gzipped.\n"
    "FILE is " DEFAULT_INPUT " by default, and - is standard input.\n"
    "\n"
    "Options:\n"
    "  -o, --output OUT  Save to this file instead of " CLI_DEFAULT_FILE
    ". An earlier one is kept\n"
    "                    as OUT.old. The extension of a format of `cairn export` picks that.\n"
    "  -e, --event NAME  Of several events in perf.data, take this one\n"
    "  -r, --rate HZ     The rate of the samples, for a file that does not say\n"
    "  -h, --help        Show this help\n"
    "\n"
    "Examples:\n"
    "  perf record --call-graph dwarf,65528 -- ./server && cairn import\n"
    "  cairn import perf.data --event page-faults -o faults.cairn\n"
    "  cairn import stacks.folded --rate 99 -o stacks.pb.gz\n";

struct request {
    const char *input, *output;
    struct import_options options;
};

static struct cairn_error *take_rate(void *context, const char *value)
{
    struct request *request = context;
    uint64_t rate_hz;
    struct cairn_error *err = cli_parse_number("--rate", value, 1, NS_PER_S, &rate_hz);
    if (!err)
        request->options.period_ns = NS_PER_S / rate_hz;
    return err;
}

static struct cairn_error *parse_options(int argc, char **argv, struct request *request)
{
    const struct cli_option options[] = {
        { "--output", 'o', .text = &request->output },
        { "--event", 'e', .text = &request->options.event },
        { "--rate", 'r', .take = take_rate, .context = request },
        { 0 },
    };
    struct cli_operands operands;
    struct cairn_error *err = cli_parse_options(argc, argv, help, options, &operands);
    if (err)
        return err;
    if (operands.count > 1)
        return error_create("one file is enough, but '%s' follows '%s'; name the output with -o",
                            operands.words[1], operands.words[0]);
    request->input = operands.count ? operands.words[0] : DEFAULT_INPUT;
    request->options.name = input_name(request->input);
    return NULL;
}

static struct cairn_error *load(int fd, struct import_options options, struct profile **out)
{
    SCOPED_ACTIVITY("importing");
    SCOPED_DEINIT(import_source) struct import_source source = { 0 };
    struct cairn_error *err = import_source_load(&source, fd);
    options.written_unix_ns = source.written_unix_ns;
    if (err || (err = import_profile(source.bytes, &options, out)))
        return err;
    if (source.is_cut_off)
        profile_add_note(*out, "The gzip file is cut off or damaged, so its end is missing.");
    if (!source.is_own) // The id of this boot would let it pass as this user's own recording.
        (*out)->meta.boot_id = 0;
    return NULL;
}

static struct cairn_error *save(struct destination *destination, struct profile *profile)
{
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    struct cairn_error *err =
        profile_writer_create(destination->fd, &writer) ?: profile_writer_finish(writer, profile);
    if (err)
        return err;
    destination_begin(destination);
    return destination_finish(destination);
}

static struct cairn_error *run(struct request *request)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err = input_open(request->input, &fd);
    if (err)
        return err;
    if (path_is_open_as(request->output, fd))
        return error_create("%s is the input itself: choose another output", request->output);

    SCOPED_DEINIT(destination) struct destination destination = { .fd = -1 };
    if ((err = destination_init(&destination, request->output)))
        return err;
    if (isatty(destination.file->fd))
        return error_create("not writing a recording to a terminal: give -o a file");

    SCOPED(profile) struct profile *profile = NULL;
    if ((err = load(fd, request->options, &profile)))
        return error_wrap(err, "cannot import %s", request->options.name);

    const char *next = view_summary(stderr, profile);
    if ((err = save(&destination, profile)))
        return error_wrap(err, "cannot write %s", request->output);
    destination_announce(&destination, next);
    return NULL;
}

int import_main(int argc, char **argv)
{
    struct request request = { .output = CLI_DEFAULT_FILE };
    struct cairn_error *err = parse_options(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);

    output_file_remove_if_killed();
    signal(SIGPIPE, SIG_IGN); // The summary comes before the saving, and its reader may leave.
    cli_allow_many_files();
    err = run(&request);
    return err ? cli_fail(err) : EXIT_SUCCESS;
}
