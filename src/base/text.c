// UTF-8, whatever the locale.
#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/scope.h"

struct character {
    uint32_t code; // 0: the byte is not UTF-8
    size_t size;
};

static struct character decode(const char *text)
{
    static const uint32_t least_code_of_size[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    const struct character invalid = { 0, 1 };

    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return (struct character){ bytes[0], 1 };
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return invalid;

    size_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < least_code_of_size[size] || code > 0x10ffff || is_surrogate)
        return invalid;
    return (struct character){ code, size };
}

static bool is_printable(uint32_t code)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    bool breaks_line = code == 0x2028 || code == 0x2029;
    bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !is_control && !breaks_line && !reorders;
}

char *text_printable(const char *bytes)
{
    char *text = alloc_resize(NULL, strlen(bytes) + 1, strlen("\\xNN"));
    char *end = text;
    while (*bytes) {
        struct character character = decode(bytes);
        if (is_printable(character.code)) {
            end = mempcpy(end, bytes, character.size);
            bytes += character.size;
        } else {
            end += sprintf(end, "\\x%02x", (uint8_t)*bytes++);
        }
    }
    *end = '\0';
    return alloc_resize(text, end - text + 1, 1);
}

static size_t width_of(struct character character)
{
    // Outside a UTF-8 locale, the C library knows the width of ASCII only.
    int width = wcwidth((wchar_t)character.code);
    return width < 0 ? 1 : width;
}

size_t text_width(const char *printable)
{
    size_t width = 0;
    while (*printable) {
        struct character character = decode(printable);
        width += width_of(character);
        printable += character.size;
    }
    return width;
}

size_t text_fit(const char *printable, size_t width)
{
    size_t size = 0;
    while (printable[size]) {
        struct character character = decode(printable + size);
        if (width_of(character) > width)
            break;
        width -= width_of(character);
        size += character.size;
    }
    return size;
}

void text_join(char **list, const char *separator, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_FREE char *item = alloc_vformat(format, args);
    va_end(args);
    SCOPED_FREE char *before = *list;
    *list = before ? alloc_format("%s%s%s", before, separator, item) : TAKE(item);
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && !strcmp(text + size - suffix_size, suffix);
}

size_t text_byte_order_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return text_starts_with(text, mark) ? strlen(mark) : 0;
}

char *text_trim(char *text)
{
    text += strspn(text, " \t\r");
    for (size_t size = strlen(text); size && strchr(" \t\r", text[size - 1]);)
        text[--size] = '\0';
    return text;
}

char *text_percent_decode(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool is_escape = *from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);
        *to++ = is_escape ? strtol((char[]){ from[1], from[2], '\0' }, NULL, 16) : *from;
        from += is_escape ? 2 : 0;
    }
    *to = '\0';
    return text;
}

char *text_path_of_uri(const char *name)
{
    if (!text_starts_with(name, "file:///"))
        return alloc_string(name);
    const char *path = name + strlen("file://");
    return text_percent_decode(alloc_format("%.*s", (int)strcspn(path, "?#"), path));
}
