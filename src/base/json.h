// Writes JSON as a stream, for documents too large to build in memory first.
//
// Every value takes its key, which is NULL in an array and at the top. Write errors stay in the
// FILE, for the caller to check once.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    unsigned line_depth; // values nested at most this deep get a line each

    unsigned depth;
    bool follows_value;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/** Takes any bytes, and writes what text_printable() makes of them. NULL is written as null. */
void json_string(struct json *json, const char *key, const char *bytes);

/** The same for the text of a file: it keeps tabs and the ends of lines. */
void json_lines(struct json *json, const char *key, const char *bytes);

void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);

/** Writes @p value divided by 10 to the power of @p places, exactly. @p places is at most 18. */
void json_decimal(struct json *json, const char *key, uint64_t value, unsigned places);

/** Writes enough digits to give @p value back. What is not finite is written as null. */
void json_real(struct json *json, const char *key, double value);

void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

// These write null for what is not known.

static inline void json_string_unless_empty(struct json *json, const char *key, const char *bytes)
{
    json_string(json, key, *bytes ? bytes : NULL);
}

static inline void json_uint_if(struct json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_uint(json, key, value);
    else
        json_null(json, key);
}
