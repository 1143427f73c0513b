// cairn top: a live view of the hottest functions.
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/report/views.h"
#include "cli/session/session.h"
#include "cli/top/held_output.h"
#include "cli/top/screen.h"
#include "symbols/cache.h"

static const char help[] =
    "usage: cairn top [OPTIONS] (-p PID | --cgroup PATH | --all)\n"
    "       cairn top [OPTIONS] -- COMMAND [ARGUMENTS]\n"
    "\n"
    "Shows the hottest functions of the last 5 seconds, live. Nothing is saved. A command's\n"
    "output is held back until the view ends.\n"
    "\n"
    "Options:\n" SESSION_TARGET_HELP SESSION_SAMPLING_HELP
    "  -h, --help              Show this help\n"
    "\n" SESSION_ENGINES_HELP "\n"
    "Keys:\n"
    "  s                       Sort by self time, by total time or by name\n"
    "  v                       Switch between the script view and all frames\n"
    "  t                       List the threads. Enter shows only one, and Esc all again\n"
    "  Space                   Pause\n"
    "  q                       Quit; the target runs on\n"
    "\n"
    "Examples:\n"
    "  cairn top -p \"$(pidof redis-server)\"\n"
    "  cairn top --mode wall -- python3 app.py\n"
    "  sudo cairn top --all\n";

enum {
    DEFAULT_RATE_HZ = 1000,
    FIRST_DRAW_NS = 300 * NS_PER_MS,
    DRAW_INTERVAL_NS = 1000 * NS_PER_MS,
    REST_PER_WORK = 4, // Naming new code can be slow, and must leave time for the engine.
    RELAY_INTERVAL_MS = 100,
    MAX_UNPACKED_SIZE = 512 * MIB,
};

/** How often the recorder forgets what has left the board. */
static const uint64_t cut_interval_ns = 60 * NS_PER_S;

struct top {
    struct session session;
    struct board board;
    struct held_output held;
    struct symbols_cache *names;
};

static void top_deinit(struct top *top)
{
    session_deinit(&top->session);
    board_deinit(&top->board);
    held_output_deinit(&top->held);
    symbols_cache_release(&top->names);
}

static struct cairn_error *start(struct top *top, const struct session_request *request)
{
    struct cairn_error *err;
    if ((err = screen_check()) || (err = session_init(&top->session, request)) ||
        (request->command && (err = held_output_init(&top->held))))
        return err;
    err = session_prepare(&top->session);
    held_output_restore(&top->held);
    top->board = board_for(top->session.title);
    top->names =
        symbols_cache_create((struct symbols_limits){ cut_interval_ns, MAX_UNPACKED_SIZE, 0 });
    struct recorder_options options = { .output_fd = -1,
                                        .on_sample = board_add_sample,
                                        .context = &top->board };
    return err ?: session_create_recorder(&top->session, options) ?: session_start(&top->session);
}

/** Has the recorder forget all but what the board refers to. */
static void forget_past(struct top *top)
{
    struct board *board = &top->board;
    uint32_t *threads[] = { &board->thread, &board->thread_at_cursor };
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        if (*threads[i] != PROFILE_NONE)
            vec_push(&board->samples,
                     (struct profile_sample){ .thread = *threads[i], .stack = PROFILE_NONE });
    period_destroy(recorder_cut(top->session.recorder, board->samples.items, board->samples.count));
    for (size_t i = ARRAY_SIZE(threads); i-- > 0;)
        if (*threads[i] != PROFILE_NONE)
            *threads[i] = board->samples.items[--board->samples.count].thread;
}

static struct cairn_error *watch_board(struct top *top)
{
    struct recorder *recorder = top->session.recorder;
    uint64_t start_ns = clock_now_ns(), due_ns = start_ns + FIRST_DRAW_NS, cut_ns = start_ns;
    struct cairn_error *err = NULL;
    while (!session_is_over(&top->session) && !(err = session_poll(&top->session, STDIN_FILENO))) {
        int key = screen_next_key();
        uint64_t now = clock_now_ns();
        if (key == 'q')
            break;
        if (!key && now < due_ns)
            continue;
        board_press(&top->board, key);
        board_advance(&top->board, now - start_ns);
        top->board.lost = recorder_counts(recorder)->lost;
        screen_draw(&top->board, recorder_resolve(recorder, top->names));
        if (now - cut_ns >= cut_interval_ns) {
            forget_past(top);
            cut_ns = now;
        }
        due_ns = now + MAX(DRAW_INTERVAL_NS, (clock_now_ns() - now) * REST_PER_WORK);
    }
    return err;
}

static int finish(struct top *top)
{
    struct session *session = &top->session;
    struct cairn_error *err = session_finish(session);
    held_output_show(&top->held);
    if (err)
        return session_fail(session, err);
    view_summary(stderr, recorder_totals(session->recorder));
    if (session->launch.pid && !session->watch.interruptions)
        cli_say("the command runs on; Ctrl-C interrupts it");
    while (session->launch.pid && !session->watch.interruptions) {
        watch_wait(&session->watch, -1, -1, RELAY_INTERVAL_MS);
        held_output_show(&top->held);
    }
    return session_await_command(session);
}

int top_main(int argc, char **argv)
{
    SCOPED_DEINIT(session_request)
    struct session_request request = session_request_default(DEFAULT_RATE_HZ);
    const struct cli_option options[] = { SESSION_OPTIONS(&request), { 0 } };
    struct cli_operands command;
    struct cairn_error *err = cli_parse_leading_options(argc, argv, help, options, &command)
                                  ?: session_request_finish(&request, command.words);
    if (err)
        return cli_usage_error(argv[0], err);

    SCOPED_DEINIT(top) struct top top = { .session.failure_status = EXIT_FAILURE };
    if ((err = start(&top, &request)))
        return session_fail(&top.session, err);
    screen_open();
    err = watch_board(&top);
    screen_close();
    return err ? session_fail(&top.session, err) : finish(&top);
}
