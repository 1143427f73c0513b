// Paints the board's lines, and reads keys.
#include "cli/top/screen.h"

#include <curses.h>
#include <termcap.h>

enum { ESCAPE_DELAY_MS = 50 };

struct cairn_error *screen_check(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_create("top needs a terminal: use `cairn record -d SECONDS` instead");
    const char *kind = getenv("TERM") ?: "";
    if (tgetent(NULL, kind) != 1 || !tgetstr("cm", NULL))
        return error_create("cannot draw on a terminal of the type '%s': set TERM, for example to "
                            "xterm",
                            kind);
    return NULL;
}

void screen_open(void)
{
    initscr();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
}

void screen_close(void)
{
    endwin();
}

void screen_draw(struct board *board, const struct profile *profile)
{
    SCOPED_FREE char *text = NULL;
    size_t size;
    struct terminal terminal = { .out = open_memstream(&text, &size),
                                 .width = MAX(COLS - 1, 1),
                                 .has_unicode = terminal_for(stdout).has_unicode };
    if (!terminal.out)
        return;
    board_print(board, profile, &terminal, LINES);
    fclose(terminal.out);

    erase();
    char *rest = text;
    for (int row = 0; rest && row < LINES; row++) {
        mvaddstr(row, 0, strsep(&rest, "\n"));
        clrtobot(); // on a terminal so narrow that even the numbers run over
    }
    mvchgat(BOARD_TITLE_LINE, 0, -1, A_BOLD, 0, NULL);
    mvchgat(BOARD_KEYS_LINE, 0, -1, A_DIM, 0, NULL);
    mvchgat(BOARD_HEADING_LINE, 0, -1, A_REVERSE, 0, NULL);
    refresh();
}

int screen_next_key(void)
{
    int key = getch();
    switch (key) {
    case ERR:
        return 0;
    case KEY_UP:
        return BOARD_UP;
    case KEY_DOWN:
        return BOARD_DOWN;
    case KEY_PPAGE:
        return BOARD_PAGE_UP;
    case KEY_NPAGE:
        return BOARD_PAGE_DOWN;
    case KEY_ENTER:
        return '\n';
    default:
        return key;
    }
}
