// Writing JSON. Numbers avoid printf, because a large profile has tens of millions of them.
#include "base/json.h"

#include <math.h>

#include "base/scope.h"
#include "base/text.h"

static void put_escaped(FILE *out, const char *printable)
{
    for (; *printable; printable++) {
        if (*printable == '"' || *printable == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(*printable, out);
    }
}

static void put_quoted(FILE *out, const char *printable)
{
    putc_unlocked('"', out);
    put_escaped(out, printable);
    putc_unlocked('"', out);
}

static void put_digits(FILE *out, uint64_t value, unsigned least_count)
{
    char digits[sizeof("18446744073709551615")];
    unsigned count = 0;
    for (; value || count < least_count; value /= 10)
        digits[count++] = '0' + value % 10;
    while (count)
        putc_unlocked(digits[--count], out);
}

static void begin_line(struct json *json)
{
    fprintf(json->out, "\n%*s", 2 * json->depth, "");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->follows_value)
        putc_unlocked(',', json->out);
    if (json->depth && json->depth <= json->line_depth)
        begin_line(json);
    else if (json->follows_value && json->line_depth)
        putc_unlocked(' ', json->out);
    json->follows_value = true;
    if (key) {
        put_quoted(json->out, key);
        fputs_unlocked(json->line_depth ? ": " : ":", json->out);
    }
}

static void begin_group(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->follows_value = false;
}

static void end_group(struct json *json, char bracket)
{
    json->depth--;
    if (json->depth < json->line_depth && json->follows_value)
        begin_line(json);
    putc_unlocked(bracket, json->out);
    json->follows_value = true;
    if (!json->depth)
        putc_unlocked('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
    begin_group(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_group(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_group(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_group(json, ']');
}

void json_string(struct json *json, const char *key, const char *bytes)
{
    if (!bytes) {
        json_null(json, key);
        return;
    }
    SCOPED_FREE char *printable = text_printable(bytes);
    begin_value(json, key);
    put_quoted(json->out, printable);
}

void json_lines(struct json *json, const char *key, const char *bytes)
{
    if (!bytes) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    putc_unlocked('"', json->out);
    SCOPED_FREE char *copy = alloc_string(bytes);
    for (char *rest = copy; rest;) {
        SCOPED_FREE char *printable = text_printable(strsep(&rest, "\t\n\r"));
        put_escaped(json->out, printable);
        if (rest) {
            char separator = bytes[rest - 1 - copy];
            fputs_unlocked(separator == '\t'   ? "\\t"
                           : separator == '\n' ? "\\n"
                                               : "\\r",
                           json->out);
        }
    }
    putc_unlocked('"', json->out);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    put_digits(json->out, value, 1);
}

void json_int(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    if (value < 0)
        putc_unlocked('-', json->out);
    put_digits(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void json_decimal(struct json *json, const char *key, uint64_t value, unsigned places)
{
    for (; places && value % 10 == 0; places--)
        value /= 10;
    uint64_t one = 1;
    for (unsigned i = 0; i < places; i++)
        one *= 10;
    json_uint(json, key, value / one);
    if (places) {
        putc_unlocked('.', json->out);
        put_digits(json->out, value % one, places);
    }
}

void json_real(struct json *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    // Seventeen digits are always enough, but would turn 0.1 into 0.10000000000000001.
    char text[32];
    snprintf(text, sizeof(text), "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof(text), "%.17g", value);
    begin_value(json, key);
    fputs_unlocked(text, json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs_unlocked(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
    begin_value(json, key);
    fputs_unlocked("null", json->out);
}
