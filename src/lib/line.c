// Text for errors, dumps and names.
#include "lib/line.h"

#include <string.h>

#include "buffer/record.h"

struct line line_over(char *memory, size_t capacity)
{
    memory[0] = '\0';
    return (struct line){ .text = memory, .capacity = capacity };
}

void line_add_byte(struct line *line, char byte)
{
    line->is_cut |= line->size + 1 == line->capacity;
    if (line->is_cut)
        return;
    line->text[line->size++] = byte;
    line->text[line->size] = '\0';
}

void line_add(struct line *line, const char *text)
{
    for (; *text && !line->is_cut; text++)
        line_add_byte(line, *text);
}

void line_add_printable(struct line *line, const char *text)
{
    for (; *text && !line->is_cut; text++)
        line_add_byte(line, (unsigned char)*text < ' ' || *text == '\177' ? '?' : *text);
}

void line_add_number(struct line *line, uint64_t number, unsigned base, unsigned least_digits)
{
    char digits[24];
    unsigned count = 0;
    for (; number || count < least_digits; number /= base)
        digits[count++] = "0123456789abcdef"[number % base];
    while (count)
        line_add_byte(line, digits[--count]);
}

void line_move_to(struct line *line, size_t column)
{
    while (line->size < column && !line->is_cut)
        line_add_byte(line, ' ');
}

bool line_copy(char *out, size_t capacity, const char *text)
{
    if (!capacity)
        return false;
    text = text ?: "";
    size_t size = text_size_within(text, capacity);
    bool is_whole = !text[size];
    memmove(out, text, size);
    out[size] = '\0';
    return is_whole;
}
