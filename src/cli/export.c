// cairn export: converts a recording for other tools.
#include "cli/export.h"

#include "base/key_set.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/status.h"

static const char help[] =
    "usage: cairn export [FILE...] [--format FORMAT] [-o OUT] [OPTIONS]\n"
    "\n"
    "Converts a recording for other tools. FILE is " CLI_DEFAULT_FILE
    " by default.\n" INPUT_FILES_HELP "\n"
    "Formats:\n"
    "  html        .html             One page with a flame graph, which needs no network\n"
    "  firefox     .json.gz, .json   For https://profiler.firefox.com\n"
    "  collapsed   .folded           One line per stack, for flame graph tools\n"
    "  pprof       .pb.gz, .pb       For go tool pprof, and for stores of profiles\n"
    "  speedscope  .speedscope.json  For https://www.speedscope.app\n"
    "  stackprof   .stackprof.json   The script view, for Ruby's stackprof\n"
    "\n"
    "Options:\n"
    "  -f, --format FORMAT     The format, if the extension of OUT does not give it\n"
    "  -o, --output OUT        Write to this file instead of standard output\n"
    "      --threads           Begin collapsed stacks with a process and a thread frame\n"
    "      --script            Keep only the frames of the script view\n"
    "      --sources           Embed scripts for the Firefox Profiler even if the recording is\n"
    "                          not your own: it may name any of your files as a script\n"
    "      --no-sources        Never embed them\n"
    "  -h, --help              Show this help\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  cairn export -o profile.html\n"
    "  cairn export -o profile.json.gz\n"
    "  cairn export --format collapsed | flamegraph.pl > flames.svg\n"
    "  cairn export build.cairn --process cc1plus --threads -o compiler.folded\n";

struct request {
    struct input input;
    const char *output;
    const struct export_format *format;
    struct export_options options;
};

static void request_deinit(struct request *request)
{
    input_deinit(&request->input);
}

/** An error that states @p problem, and names the formats that there are. */
static struct cairn_error *list_formats(const char *problem)
{
    SCOPED_FREE char *names = NULL;
    for (size_t i = 0; export_format_at(i); i++)
        text_join(&names, "|", "%s", export_format_at(i)->name);
    return error_create("%s: use --format %s", problem, names);
}

static struct cairn_error *explain_no_format(const struct input *input)
{
    const char *last = input->more_count ? input->more_paths[input->more_count - 1] : input->path;
    return export_format_for_path(last)
               ? error_create("'%s' would be read as a recording: put -o before it", last)
               : list_formats("no format is given");
}

static struct cairn_error *choose_format(struct request *request, const char *name)
{
    request->format = name ? export_format_named(name) : export_format_for_path(request->output);
    if (request->format) {
        request->options.is_compressed =
            export_path_is_compressed(request->format, request->output);
        return NULL;
    }
    if (!name && !strcmp(request->output, "-"))
        return explain_no_format(&request->input);
    SCOPED_FREE char *problem =
        name ? alloc_format("there is no format '%s'", name)
             : alloc_format("the name '%s' does not give a format", request->output);
    return list_formats(problem);
}

static struct cairn_error *parse_options(int argc, char **argv, struct request *request)
{
    const char *format = NULL;
    const struct cli_option options[] = {
        { "--format", 'f', .text = &format },
        { "--output", 'o', .text = &request->output },
        { "--threads", .flag = &request->options.adds_threads },
        { "--script", .flag = &request->options.is_script_view },
        INPUT_SOURCE_OPTIONS(&request->input),
        INPUT_FILTER_OPTIONS(&request->input),
        { 0 },
    };
    struct cli_operands operands;
    return cli_parse_options(argc, argv, help, options, &operands)
               ?: input_take_operands(&request->input, operands)
               ?: choose_format(request, format);
}

static bool names_scripts(const struct profile *profile)
{
    VEC_FOR_EACH (function, &profile->functions)
        if (function->flags & FUNCTION_SCRIPT && function->file)
            return true;
    return false;
}

/** Names the first script that the policy keeps out of the export, although it could be read. */
static void explain_withheld_script(const struct profile *profile)
{
    SCOPED_DEINIT(key_set) struct key_set files = { 0 };
    VEC_FOR_EACH (function, &profile->functions)
        if (function->flags & FUNCTION_SCRIPT && function->file)
            key_set_add(&files, function->file);
    VEC_FOR_EACH (file, &files.keys) {
        SCOPED_DEINIT(source_file) struct source_file source;
        SCOPED(error)
        struct cairn_error *err =
            source_file_init(&source, profile, profile_string(profile, *file), SOURCES_SAFE);
        if (source.is_withheld) {
            cli_say("not embedding every script: %s", error_message(err));
            return;
        }
    }
}

/** Settles the options that depend on the recording. */
static void fit_options(struct request *request, const struct profile *profile)
{
    struct export_options *options = &request->options;
    if (options->is_script_view && request->format->is_for_viewer)
        cli_warn("--script changes nothing in this format: choose the script filter in the viewer");
    else if (options->is_script_view)
        input_check_script_view(profile);

    if (options->adds_threads && request->format != export_format_named("collapsed"))
        cli_warn("--threads changes nothing in this format: it is for collapsed stacks");

    options->sources = input_source_policy(&request->input);
    if (!request->format->is_for_viewer || !names_scripts(profile))
        return;
    input_explain_sources(&request->input, "embedding scripts");
    if (options->sources == SOURCES_SAFE)
        explain_withheld_script(profile);
}

struct cairn_error *export_to_path(const struct profile *profile,
                                   const struct export_format *format,
                                   const struct export_options *options, const char *path)
{
    output_file_remove_if_killed();

    SCOPED(output_file) struct output_file *file = NULL;
    struct cairn_error *err = output_file_create(path, &file);
    if (err)
        return err;
    if (options->is_compressed && isatty(file->fd))
        return error_create("not writing gzip to a terminal: add -o profile%s.gz",
                            format->extension);

    SCOPED_ACTIVITY("converting");
    err = export_profile(profile, format, options, file->fd) ?: output_file_commit(file);
    const char *name = strcmp(path, "-") ? path : "standard output";
    return err ? error_wrap(err, "cannot write %s", name) : NULL;
}

static struct cairn_error *run(struct request *request)
{
    SCOPED(profile) struct profile *profile = NULL;
    struct cairn_error *err = input_check_output(&request->input, request->output)
                                  ?: input_load(&request->input, &profile);
    if (err)
        return err;
    input_check_samples(&request->input, profile);
    fit_options(request, profile);
    return export_to_path(profile, request->format, &request->options, request->output);
}

int export_main(int argc, char **argv)
{
    SCOPED_DEINIT(request) struct request request = { .output = "-" };
    struct cairn_error *err = parse_options(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);

    err = run(&request);
    return err ? cli_fail(err) : EXIT_SUCCESS;
}
