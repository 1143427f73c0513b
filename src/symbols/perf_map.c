// The format is in Linux's tools/perf/Documentation/jit-interface.txt.
#include "symbols/perf_map.h"

#include <ctype.h>

enum { MAX_LINE_SIZE = 2 * JIT_MAX_NAME_SIZE };

static void skip_spaces(struct cursor *line)
{
    while (cursor_left(line) && isspace(*line->at))
        line->at++;
}

/** A hexadecimal number, with or without "0x", and the spaces that have to follow it. */
static uint64_t take_number(struct cursor *line)
{
    if (cursor_left(line) > 2 && line->at[0] == '0' && tolower(line->at[1]) == 'x')
        line->at += 2;
    const uint8_t *start = line->at;
    uint64_t value = 0;
    for (; cursor_left(line) && isxdigit(*line->at) && !(value >> 60); line->at++)
        value = value << 4 | (isdigit(*line->at) ? *line->at - '0' : tolower(*line->at) - 'a' + 10);
    if (line->at == start || !isspace(cursor_u8(line)))
        cursor_fail(line);
    skip_spaces(line);
    return value;
}

/** False if the line is malformed. A blank one is not. */
static bool add_line(struct cursor line, uint64_t time_ns, struct jit_table *table)
{
    skip_spaces(&line);
    while (cursor_left(&line) && isspace(line.end[-1]))
        line.end--;
    if (!cursor_left(&line))
        return true;

    uint64_t start = take_number(&line), size = take_number(&line);
    if (line.failed || size > UINT32_MAX || !*line.at || memchr(line.at, '\r', cursor_left(&line)))
        return false;
    uint32_t name = jit_table_add_text(table, line.at, cursor_left(&line));
    jit_table_add(
        table, (struct jit_code){ .start = start, .time_ns = time_ns, .size = size, .name = name });
    return true;
}

size_t perf_map_parse(struct perf_map *map, struct cursor bytes, bool is_final, uint64_t time_ns,
                      struct jit_table *table)
{
    size_t size = cursor_left(&bytes);
    for (size_t left; (left = cursor_left(&bytes));) {
        const uint8_t *end = memchr(bytes.at, '\n', left);
        if (!end && !is_final && left < MAX_LINE_SIZE)
            break;
        struct cursor line = cursor_slice(&bytes, end ? (size_t)(end + 1 - bytes.at) : left);
        if (!map->is_in_long_line && !add_line(line, time_ns, table))
            map->bad_lines += end != NULL; // The writer may have been stopped in its last line.
        map->is_in_long_line = !end;
    }
    return size - cursor_left(&bytes);
}
