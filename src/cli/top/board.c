// The board's state, and its tables of functions and threads.
#include "cli/top/board.h"

#include <inttypes.h>

#include "cli/report/views.h"

enum { KEY_ESCAPE = 27, THREAD_NAME_WIDTH = 18 };

struct board board_for(const char *title)
{
    return (
        struct board){ .title = title, .thread = PROFILE_NONE, .thread_at_cursor = PROFILE_NONE };
}

void board_deinit(struct board *board)
{
    vec_deinit(&board->samples);
}

void board_add_sample(void *context, const struct profile *profile,
                      const struct profile_sample *sample)
{
    (void)profile;
    struct board *board = context;
    if (!board->is_paused)
        vec_push(&board->samples, *sample);
}

void board_advance(struct board *board, uint64_t time_ns)
{
    if (board->is_paused)
        return;
    board->span_ns = MIN(time_ns, BOARD_WINDOW_S * NS_PER_S);
    vec_keep_if(&board->samples, sample, sample->time_ns >= time_ns - board->span_ns);
}

static void scroll_by(struct board *board, long rows)
{
    size_t *row = board->shows_threads ? &board->cursor : &board->first_row;
    *row = rows < 0 ? *row - MIN(*row, (size_t)-rows) : *row + rows;
    board->thread_at_cursor = PROFILE_NONE;
}

static void show_table(struct board *board, bool shows_threads, uint32_t thread)
{
    board->shows_threads = shows_threads;
    board->thread = thread;
    board->first_row = 0;
}

void board_press(struct board *board, int key)
{
    if (key == 's') {
        board->order = (board->order + 1) % BOARD_ORDER_COUNT;
    } else if (key == 'v') {
        board->is_script_view = !board->is_script_view;
        board->has_chosen_view = true;
    } else if (key == ' ' || key == 'p') {
        board->is_paused = !board->is_paused;
    } else if (key == 't' || key == KEY_ESCAPE) {
        show_table(board, key == 't' && !board->shows_threads, PROFILE_NONE);
    } else if (key == '\n' && board->shows_threads) {
        show_table(board, false, board->thread_at_cursor);
    } else if (key == BOARD_UP || key == 'k' || key == BOARD_PAGE_UP) {
        scroll_by(board, key == BOARD_PAGE_UP ? -(long)board->page_rows : -1);
    } else if (key == BOARD_DOWN || key == 'j' || key == BOARD_PAGE_DOWN) {
        scroll_by(board, key == BOARD_PAGE_DOWN ? (long)board->page_rows : 1);
    }
}

static PRINTF_LIKE(2) void print_line(struct terminal *terminal, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_FREE char *text = alloc_vformat(format, args);
    va_end(args);
    terminal_print_cut(terminal, STYLE_PLAIN, text, terminal->width);
    terminal_end_line(terminal);
}

static void print_head(const struct board *board, const struct report *report,
                       struct terminal *terminal)
{
    static const char *const orders[] = { "self", "total", "name" };
    const struct profile *profile = report->profile;
    const struct profile_thread *thread =
        board->thread == PROFILE_NONE ? NULL : &profile->threads.items[board->thread];
    SCOPED_FREE char *only = thread
                                 ? alloc_format(", thread %s (%" PRIu32 ")",
                                                profile_string(profile, thread->name), thread->tid)
                                 : NULL;
    print_line(terminal, "cairn top: %s engine%s, %s",
               profile_string(profile, profile->meta.engine), only ?: "", board->title);

    const struct quality *quality = &report->quality;
    uint64_t running = report->weights.sum - report->weights.sum_waiting;
    uint64_t incomplete = quality->stacks[STACK_TRUNCATED] + quality->stacks[STACK_BROKEN];
    print_line(terminal,
               "%s%" PRIu64 " samples in %.0f s, %.0f%% CPU, %.1f%% incomplete, %" PRIu64 " lost",
               board->is_paused ? "Paused: " : "", quality->samples,
               (double)board->span_ns / NS_PER_S,
               percent_of(running * profile->meta.period_ns, board->span_ns),
               percent_of(incomplete, quality->samples), board->lost);
    if (board->shows_threads)
        print_line(terminal, "q quit  t functions  Enter only this thread  Space pause");
    else
        print_line(terminal, "q quit  s sort: %s  v view: %s  t threads  Space pause%s",
                   orders[board->order], board->is_script_view ? "script" : "all",
                   thread ? "  Esc all threads" : "");
}

static int compare_totals(const void *left, const void *right, void *profile)
{
    (void)profile;
    const struct function_weight *a = left, *b = right;
    int by_weight = COMPARE(b->total, a->total) ?: COMPARE(b->self, a->self);
    return by_weight ?: COMPARE(a->function, b->function);
}

static int compare_names(const void *left, const void *right, void *profile)
{
    const struct function_weight *a = left, *b = right;
    return strcmp(shown_function(profile, a->function).name,
                  shown_function(profile, b->function).name)
               ?: COMPARE(a->function, b->function);
}

static void print_functions(struct board *board, struct report *report, struct terminal *terminal)
{
    size_t count = report->functions.rows.count;
    if (!count) {
        print_line(terminal, report->quality.samples
                                 ? "No sample has a script frame: press v to see all frames."
                                 : "No samples. To see where threads wait, use --mode wall.");
        return;
    }
    if (board->order != ORDER_BY_SELF)
        qsort_r(report->functions.rows.items, count, sizeof(struct function_weight),
                board->order == ORDER_BY_NAME ? compare_names : compare_totals,
                (void *)report->profile);
    board->first_row = MIN(board->first_row, count - MIN(count, board->page_rows));
    struct report visible = *report;
    visible.functions.rows.items += board->first_row;
    visible.functions.rows.count -= board->first_row;
    view_functions(terminal, &visible, board->page_rows);
}

static int compare_threads(const void *left, const void *right, void *context)
{
    const struct report *report = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(report->thread_weights[b] - report->thread_waits[b],
                   report->thread_weights[a] - report->thread_waits[a])
               ?: COMPARE(a, b);
}

static void print_thread(const struct board *board, const struct report *report,
                         struct terminal *terminal, uint32_t row)
{
    const struct profile *profile = report->profile;
    const struct profile_thread *thread = &profile->threads.items[row];
    const struct profile_process *process = &profile->processes.items[thread->process];
    uint64_t running = report->thread_weights[row] - report->thread_waits[row];
    terminal_print(terminal, STYLE_PLAIN, "%c%5.1f%% %8" PRIu64 " %8" PRIu32 " %8" PRIu32 "  ",
                   row == board->thread_at_cursor ? '>' : ' ',
                   percent_of(running * profile->meta.period_ns, board->span_ns),
                   report->thread_weights[row], process->pid, thread->tid);
    size_t name_end = MIN(terminal->column + THREAD_NAME_WIDTH, terminal->width);
    terminal_print_cut(terminal, STYLE_PLAIN, profile_string(profile, thread->name), name_end);
    terminal_move_to(terminal, name_end + 1);
    print_line(terminal, "%s", profile_string(profile, process->name));
}

static void print_threads(struct board *board, struct report *report, struct terminal *terminal)
{
    SCOPED_VEC VEC(uint32_t) rows = { 0 };
    for (uint32_t row = 0; row < report->profile->threads.count; row++)
        if (report->thread_weights[row])
            vec_push(&rows, row);
    print_line(terminal, "%7s %8s %8s %8s  %-*s %s", "CPU%", "Samples", "PID", "TID",
               THREAD_NAME_WIDTH, "Thread", "Process");
    if (!rows.count)
        return;
    qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_threads, report);

    // The cursor stays on its thread when the order changes.
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i] == board->thread_at_cursor)
            board->cursor = i;
    board->cursor = MIN(board->cursor, rows.count - 1);
    board->thread_at_cursor = rows.items[board->cursor];
    size_t first = board->cursor - board->cursor % board->page_rows;
    for (size_t i = first; i < MIN(first + board->page_rows, rows.count); i++)
        print_thread(board, report, terminal, rows.items[i]);
}

/** Like the summary of `record`, it leads with the script view if that has most of the time. */
static bool is_mostly_script(const struct profile *profile)
{
    SCOPED_DEINIT(report)
    struct report report = report_of(profile, &(struct view_options){ .is_script_view = true });
    return stack_weights_reach(&report.weights, profile, FUNCTION_SCRIPT) &&
           report.outside_script <= report.quality.samples / 2;
}

void board_print(struct board *board, const struct profile *profile, struct terminal *terminal,
                 size_t height)
{
    SCOPED_DEINIT(profile_part) struct profile part = profile_part_of(profile);
    VEC_FOR_EACH (sample, &board->samples)
        if (board->thread == PROFILE_NONE || sample->thread == board->thread)
            vec_push(&part.samples, *sample);
    if (!board->has_chosen_view && is_mostly_script(&part))
        board->is_script_view = board->has_chosen_view = true;

    struct view_options options = { .is_script_view = board->is_script_view };
    SCOPED_DEINIT(report) struct report report = report_of(&part, &options);
    board->page_rows = MAX(height, BOARD_FIRST_ROW + 1) - BOARD_FIRST_ROW;
    print_head(board, &report, terminal);
    if (board->shows_threads)
        print_threads(board, &report, terminal);
    else
        print_functions(board, &report, terminal);
}
