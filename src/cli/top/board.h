// What `cairn top` shows: the samples of the last seconds, seen as the user's keys have asked.
#pragma once

#include "cli/terminal.h"
#include "profile/profile.h"

enum { BOARD_WINDOW_S = 5 };

enum board_order { ORDER_BY_SELF, ORDER_BY_TOTAL, ORDER_BY_NAME, BOARD_ORDER_COUNT };

/** Beside the characters. */
enum board_key { BOARD_UP = -2, BOARD_DOWN = -3, BOARD_PAGE_UP = -4, BOARD_PAGE_DOWN = -5 };

struct board {
    const char *title;
    VEC(struct profile_sample) samples;
    uint64_t span_ns; // that they cover
    uint64_t lost;

    enum board_order order;
    bool is_script_view, has_chosen_view, shows_threads, is_paused;
    uint32_t thread; // the only one that is shown, or PROFILE_NONE
    size_t first_row, page_rows;
    size_t cursor; // in the list of threads
    uint32_t thread_at_cursor;
};

struct board board_for(const char *title);
void board_deinit(struct board *board);

/** For recorder_options.on_sample. */
void board_add_sample(void *context, const struct profile *profile,
                      const struct profile_sample *sample);

/** Drops the samples that have become too old at @p time_ns since the start. */
void board_advance(struct board *board, uint64_t time_ns);

void board_press(struct board *board, int key);

/** The lines that the board begins with. Then come the rows of its table. */
enum { BOARD_TITLE_LINE, BOARD_STATE_LINE, BOARD_KEYS_LINE, BOARD_HEADING_LINE, BOARD_FIRST_ROW };

/** Prints at most @p height lines. The locations of its samples must be resolved. */
void board_print(struct board *board, const struct profile *profile, struct terminal *terminal,
                 size_t height);
