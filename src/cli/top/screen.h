// The terminal of `cairn top`, on standard input and output. The only user of ncurses.
#pragma once

#include "base/error.h"
#include "cli/top/board.h"

/** Fails if the terminal cannot show a screen. Changes nothing. */
MUST_USE struct cairn_error *screen_check(void);

void screen_open(void);
void screen_close(void);

void screen_draw(struct board *board, const struct profile *profile);

/** A character or an enum board_key, or 0 if none is waiting. A new size counts as a key. */
int screen_next_key(void);
