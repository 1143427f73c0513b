// cairn backtrace: names and prints the frames of a serialized backtrace.
#include <errno.h>

#include "base/io.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "profile/chunk.h"
#include "profile/live.h"
#include "symbols/symbols.h"

enum { MAX_SIZE = 128 * MIB }; // more than the deepest stack of the longest labels takes

static const char help[] =
    "usage: cairn backtrace FILE [--json]\n"
    "\n"
    "Shows a backtrace that a program serialized with libcairn, innermost frame first. Names\n"
    "come from the files on this machine that have the same build ids. FILE may be -.\n"
    "\n"
    "Options:\n"
    "      --json              Write JSON\n"
    "  -h, --help              Show this help\n"
    "\n"
    "Examples:\n"
    "  cairn backtrace slow-request.bt\n"
    "  base64 -d < from-the-log.txt | cairn backtrace -\n";

static struct cairn_error *explain_refusal(enum trace_check check, const void *bytes, size_t size)
{
    if (check == TRACE_NEWER)
        return error_create("it has a newer format: open it with a newer Cairn");
    if (check == TRACE_DAMAGED)
        return error_create("it is damaged or cut off");
    if (size >= strlen(FILE_MAGIC) && !memcmp(bytes, FILE_MAGIC, strlen(FILE_MAGIC)))
        return error_create("it is not a backtrace but a recording, which `cairn report` shows");
    return error_create("it is %s a Cairn backtrace", size ? "not" : "empty, so it is not");
}

static struct cairn_error *load(int fd, struct profile *profile, struct listing *backtrace)
{
    // The pages that the file does not fill are never touched.
    SCOPED_FREE uint8_t *bytes = alloc_zeroed(MAX_SIZE, 1);
    ssize_t size = io_read_all(fd, bytes, MAX_SIZE);
    if (size < 0)
        return error_create("%s", strerror(errno));

    struct cursor body;
    enum trace_check check = trace_unwrap(bytes, size, &body);
    struct live_context live = { .profile = profile };
    if (check == TRACE_INTACT && !live_intern_stack(&live, body, &backtrace->stack))
        check = TRACE_DAMAGED;
    if (check != TRACE_INTACT)
        return explain_refusal(check, bytes, size);
    backtrace->end = trace_read_body(body).end;
    symbols_resolve(profile, NULL);
    return NULL;
}

static void print_text(const struct listing *listing)
{
    struct terminal terminal = terminal_for(stdout);
    if (listing->stack == PROFILE_NONE)
        terminal_print_hint(&terminal, "The backtrace has no frames.");
    listing_print(&terminal, listing);
    listing_warn_of_notes(listing->profile);
}

static void print_json(const struct listing *listing)
{
    struct json json = { .out = stdout, .line_depth = 2 };
    json_begin_object(&json, NULL);
    listing_write(&json, listing);
    quality_write_notes(&json, listing->profile);
    json_end_object(&json);
}

static int show(const char *path, bool wants_json)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err = input_open(path, &fd);
    if (err)
        return cli_fail(err);

    SCOPED(profile) struct profile *profile = profile_create();
    struct listing backtrace = { .profile = profile };
    err = load(fd, profile, &backtrace);
    if (err)
        return cli_fail(error_wrap(err, "cannot read %s", input_name(path)));

    if (wants_json)
        print_json(&backtrace);
    else
        print_text(&backtrace);
    return cli_finish_output();
}

int backtrace_main(int argc, char **argv)
{
    bool wants_json = false;
    const struct cli_option options[] = { { "--json", .flag = &wants_json }, { 0 } };
    struct cli_operands operands;
    struct cairn_error *err = cli_parse_options(argc, argv, help, options, &operands);
    if (!err && operands.count != 1)
        err = error_create("name one file, or - for standard input");
    return err ? cli_usage_error(argv[0], err) : show(operands.words[0], wants_json);
}
