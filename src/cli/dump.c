// cairn dump: prints what every thread of a running process is doing now.
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/dump/snapshot.h"
#include "cli/listing.h"
#include "cli/session/request.h"

static const char help[] =
    "usage: cairn dump -p PID [--script] [--json]\n"
    "\n"
    "Shows the stack of every thread of a running process, innermost frame first: native code,\n"
    "scripts and labels, and for root the kernel. The process runs on unharmed.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID[,PID...]  The processes to show\n"
    "      --script            Show only the script's frames and built-ins\n"
    "      --json              Write JSON\n"
    "      --max-depth N       Frames to keep of each stack (default 4096, at most 65536)\n"
    "  -h, --help              Show this help\n"
    "\n"
    "Examples:\n"
    "  cairn dump -p 4321\n"
    "  cairn dump -p \"$(pgrep -d, nginx)\" --json\n";

static const char *state_name(char state)
{
    switch (state) {
    case 'R':
        return "running";
    case 'S':
        return "sleeping";
    case 'D':
    case 'I':
        return "uninterruptible";
    case 'T':
    case 't':
        return "stopped";
    case 'X':
    case 'Z':
        return "ended";
    default:
        return "unknown";
    }
}

static struct listing listing_of(const struct snapshot *snapshot,
                                 const struct snapshot_thread *thread, bool is_script_view)
{
    const struct profile *profile = snapshot->profile;
    enum walk_end without = proc_has_ended(&thread->stat) ? WALK_KERNEL_ONLY : WALK_UNREADABLE;
    return (struct listing){ profile, thread->stack,
                             thread->stack == PROFILE_NONE
                                 ? without
                                 : profile->stacks.items[thread->stack].end,
                             is_script_view };
}

static void print_text(const struct snapshot *snapshot, bool is_script_view)
{
    struct terminal terminal = terminal_for(stdout);
    VEC_FOR_EACH (thread, &snapshot->threads) {
        if (thread != snapshot->threads.items)
            terminal_end_line(&terminal);
        terminal_print(&terminal, STYLE_BOLD, "Thread %d (%s)", thread->tid, thread->stat.name);
        terminal_print(&terminal, STYLE_PLAIN, " of process %d: %s", thread->pid,
                       state_name(thread->stat.state));
        terminal_end_line(&terminal);
        VEC_FOR_EACH (name, &thread->kernel_frames) {
            if (is_script_view)
                break;
            terminal_print(&terminal, STYLE_DIM, "     %s  [kernel]", *name);
            terminal_end_line(&terminal);
        }
        struct listing listing = listing_of(snapshot, thread, is_script_view);
        listing_print(&terminal, &listing);
    }
    listing_warn_of_notes(snapshot->profile);
}

static void print_json(const struct snapshot *snapshot, bool is_script_view)
{
    struct json json = { .out = stdout, .line_depth = 4 };
    json_begin_object(&json, NULL);
    json_begin_array(&json, "threads");
    VEC_FOR_EACH (thread, &snapshot->threads) {
        json_begin_object(&json, NULL);
        json_uint(&json, "pid", thread->pid);
        json_uint(&json, "tid", thread->tid);
        json_string(&json, "name", thread->stat.name);
        json_string(&json, "state", state_name(thread->stat.state));
        json_begin_array(&json, "kernel_frames");
        VEC_FOR_EACH (name, &thread->kernel_frames)
            json_string(&json, NULL, *name);
        json_end_array(&json);
        struct listing listing = listing_of(snapshot, thread, is_script_view);
        listing_write(&json, &listing);
        json_end_object(&json);
    }
    json_end_array(&json);
    quality_write_notes(&json, snapshot->profile);
    json_end_object(&json);
}

static int dump(const struct session_request *request, bool wants_json, bool is_script_view)
{
    struct engine_scope scope = { SCOPE_PIDS, request->pids.items, request->pids.count, NULL };
    SCOPED_DEINIT(snapshot) struct snapshot snapshot = { 0 };
    struct cairn_error *err = snapshot_take(&snapshot, &scope, request->options.max_depth);
    if (err)
        return cli_fail(err);
    if (wants_json)
        print_json(&snapshot, is_script_view);
    else
        print_text(&snapshot, is_script_view);
    return cli_finish_output();
}

int dump_main(int argc, char **argv)
{
    SCOPED_DEINIT(session_request) struct session_request request = session_request_default(1);
    bool wants_json = false, is_script_view = false;
    const struct cli_option options[] = {
        { "--pid", 'p', .take = session_take_pids, .context = &request },
        { "--max-depth", .take = session_take_depth, .context = &request },
        { "--script", .flag = &is_script_view },
        { "--json", .flag = &wants_json },
        { 0 },
    };
    struct cli_operands operands;
    struct cairn_error *err = cli_parse_options(argc, argv, help, options, &operands);
    if (!err && (!request.pids.count || operands.count))
        err = error_create("name a running process with -p PID");
    return err ? cli_usage_error(argv[0], err) : dump(&request, wants_json, is_script_view);
}
