// cairn backtrace: names and prints the frames of a serialized backtrace.
#include <errno.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/json.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "profile/chunk.h"
#include "profile/live.h"
#include "profile/quality.h"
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

struct backtrace {
    struct profile *profile;
    uint32_t stack; // or PROFILE_NONE
    enum walk_end end;
};

/** One source-level frame. */
struct frame {
    uint32_t index; // an inlined call has that of the frame which holds it
    bool is_inlined;
    struct shown_function function;
    const char *file;
    uint32_t line;
    const struct profile_location *location;
    enum trust trust;
};

struct frames {
    struct frame *items;
    size_t count, capacity;
};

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

static struct cairn_error *load(int fd, struct backtrace *backtrace)
{
    // The pages that the file does not fill are never touched.
    SCOPED_FREE uint8_t *bytes = alloc_zeroed(MAX_SIZE, 1);
    ssize_t size = io_read_all(fd, bytes, MAX_SIZE);
    if (size < 0)
        return error_create("%s", strerror(errno));

    struct cursor body;
    enum trace_check check = trace_unwrap(bytes, size, &body);
    struct live_context live = { .profile = backtrace->profile };
    if (check == TRACE_INTACT && !live_intern_stack(&live, body, &backtrace->stack))
        check = TRACE_DAMAGED;
    if (check != TRACE_INTACT)
        return explain_refusal(check, bytes, size);
    backtrace->end = trace_read_body(body).end;
    symbols_resolve(backtrace->profile, NULL);
    return NULL;
}

static struct frames frames_of(const struct backtrace *backtrace)
{
    const struct profile *profile = backtrace->profile;
    struct frames frames = { 0 };
    uint32_t index = 0;
    for (uint32_t id = backtrace->stack; id != PROFILE_NONE;
         id = profile->stacks.items[id].parent) {
        const struct profile_location *location = stack_location(profile, id);
        for (uint32_t depth = location->call_count; depth--;) {
            const struct profile_call *call = &profile->calls.items[location->first_call + depth];
            struct frame frame = {
                .index = index,
                .is_inlined = depth > 0,
                .function = shown_function(profile, call->function),
                .file = profile_string(profile, call->file),
                .line = call->line,
                .location = location,
                .trust = profile->stacks.items[id].trust,
            };
            vec_push(&frames, frame);
        }
        index++;
    }
    return frames;
}

static void print_frame(struct terminal *terminal, const struct frame *frame)
{
    terminal_print(terminal, STYLE_DIM, "#%-3u ", frame->index);
    terminal_print(terminal, STYLE_BOLD, "%s", frame->function.name);
    if (*frame->file)
        terminal_print(terminal, STYLE_PLAIN, "  %s", frame->file);
    if (*frame->file && frame->line)
        terminal_print(terminal, STYLE_PLAIN, ":%u", frame->line);
    if (frame->location->module == PROFILE_NONE)
        terminal_print(terminal, STYLE_DIM, "  [%s]", shown_function_kind(&frame->function));
    else
        terminal_print(terminal, STYLE_DIM, "  %s+0x%" PRIx64 "  [%s%s]",
                       frame->function.module_name, frame->location->address,
                       trust_name(frame->trust), frame->is_inlined ? ", inlined" : "");
    terminal_end_line(terminal);
}

static void print_text(const struct backtrace *backtrace, const struct frames *frames)
{
    struct terminal terminal = terminal_for(stdout);
    VEC_FOR_EACH (frame, frames)
        print_frame(&terminal, frame);
    if (!frames->count)
        terminal_print_hint(&terminal, "The backtrace has no frames.");

    uint32_t root = shown_root(backtrace->profile, backtrace->end);
    if (root != PROFILE_NONE) {
        terminal_print(&terminal, STYLE_ALERT, "%s %s",
                       shown_function(backtrace->profile, root).name,
                       walk_end_reason(backtrace->end));
        terminal_end_line(&terminal);
    }
    fflush(stdout);
    VEC_FOR_EACH (note, &backtrace->profile->notes)
        cli_warn("%s", profile_string(backtrace->profile, *note));
}

static void write_frame(struct json *json, const struct profile *profile, const struct frame *frame)
{
    json_begin_object(json, NULL);
    json_uint(json, "index", frame->index);
    json_string(json, "name", frame->function.name);
    json_string(json, "kind", shown_function_kind(&frame->function));
    json_bool(json, "inlined", frame->is_inlined);
    json_string(json, "file", *frame->file ? frame->file : NULL);
    if (frame->line)
        json_uint(json, "line", frame->line);
    else
        json_null(json, "line");

    if (frame->location->module == PROFILE_NONE) {
        json_string(json, "category", *frame->function.category ? frame->function.category : NULL);
    } else {
        const struct build_id *id = &profile->modules.items[frame->location->module].build_id;
        char hex[BUILD_ID_HEX_SIZE];
        json_string(json, "module", frame->function.module_name);
        json_string(json, "build_id", id->size ? build_id_to_hex(id, hex) : NULL);
        json_uint(json, "offset", frame->location->address);
        json_string(json, "trust", trust_name(frame->trust));
    }
    json_end_object(json);
}

static void print_json(const struct backtrace *backtrace, const struct frames *frames)
{
    const struct profile *profile = backtrace->profile;
    struct json json = { .out = stdout, .line_depth = 2 };
    json_begin_object(&json, NULL);
    json_string(&json, "status", stack_status_name(walk_end_status(backtrace->end)));
    json_string(&json, "end", walk_end_name(backtrace->end));
    json_begin_array(&json, "frames");
    VEC_FOR_EACH (frame, frames)
        write_frame(&json, profile, frame);
    json_end_array(&json);
    json_begin_array(&json, "notes");
    VEC_FOR_EACH (note, &profile->notes)
        json_string(&json, NULL, profile_string(profile, *note));
    json_end_array(&json);
    json_end_object(&json);
}

static int show(const char *path, bool wants_json)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err = input_open(path, &fd);
    if (err)
        return cli_fail(err);

    SCOPED(profile) struct profile *profile = profile_create();
    struct backtrace backtrace = { .profile = profile };
    err = load(fd, &backtrace);
    if (err)
        return cli_fail(error_wrap(err, "cannot read %s", input_name(path)));

    SCOPED_VEC struct frames frames = frames_of(&backtrace);
    if (wants_json)
        print_json(&backtrace, &frames);
    else
        print_text(&backtrace, &frames);
    return cli_finish_output();
}

int backtrace_main(int argc, char **argv)
{
    enum { JSON = 256 };
    static const struct option table[] = {
        { "json", no_argument, NULL, JSON },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };

    bool wants_json = false;
    struct cairn_error *err = NULL;
    for (int option; !err && (option = cli_next_option(argc, argv, ":h", table, &err)) != -1;) {
        if (option == 'h')
            return cli_print(help);
        wants_json |= option == JSON;
    }
    if (!err && argc - optind != 1)
        err = error_create("name one file, or - for standard input");
    return err ? cli_usage_error(argv[0], err) : show(argv[optind], wants_json);
}
