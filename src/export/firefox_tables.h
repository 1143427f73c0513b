// The tables that all threads of a Firefox Profiler file share: stacks, frames, functions and
// libraries. They hold only what the samples and markers reach, so a filtered export gives
// nothing else away.
#pragma once

#include "base/json.h"
#include "base/key_set.h"
#include "export/export.h"
#include "profile/frames.h"

/** A category's subcategories are numbered like enum trust. Those of scripts go on with tiers. */
enum { FIREFOX_TIER_BASE = TRUST_COUNT - 1 };

/** The program's own categories follow. */
enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_NATIVE,
    CATEGORY_KERNEL,
    CATEGORY_SCRIPT,
    CATEGORY_BUILT_IN_COUNT
};

// In these rows, INDEX_NONE stands for an absent value.
struct firefox_symbol {
    uint32_t lib, address, name, size;
};

struct firefox_func {
    uint32_t name, lib, source, line, flags;
};

struct firefox_frame {
    uint32_t func, address, symbol, line, inline_depth;
    uint8_t category, subcategory;
};

/** Each key set numbers the rows of the table beside it. */
struct firefox_tables {
    const struct profile *profile;
    uint32_t
        *sample_stacks; // by stack of the profile: the row for a sample or marker that ends in it
    uint32_t *waiting_stacks; // the same for a waiting sample, whose leaf has a category of its own
    uint64_t *module_bases;   // what is subtracted from addresses

    struct key_set strings;    // the addresses of the texts
    struct key_set categories; // the addresses of the names of the program's own
    struct key_set libs;       // modules; a library and its resource have the same row
    struct key_set sources;    // the strings of their names
    struct key_set stacks;     // parent and frame
    struct key_set symbol_keys, func_keys, frame_keys;
    VEC(struct firefox_symbol) symbols;
    VEC(struct firefox_func) funcs;
    VEC(struct firefox_frame) frames;
};

#define FIREFOX_WAITING_CATEGORY "Waiting"

struct firefox_tables firefox_tables_of(const struct profile *profile);
void firefox_tables_deinit(struct firefox_tables *tables);

/** The index of @p text, which must outlive the tables. */
uint32_t firefox_string(struct firefox_tables *tables, const char *text);

/** The index of the category @p name, a string of the profile. That of "" is @p fallback. */
uint8_t firefox_category(struct firefox_tables *tables, const char *name,
                         enum firefox_category fallback);

/** Writes the member "categories". No category may be added afterwards. */
void firefox_write_categories(const struct firefox_tables *tables, struct json *json);

enum { BREAKPAD_ID_BYTES = 16, FIREFOX_BREAKPAD_ID_SIZE = 2 * BREAKPAD_ID_BYTES + sizeof("0") };

/** The start of the build id, read as a GUID with little-endian fields, and an age of 0. */
char *firefox_breakpad_id(const struct build_id *id, char text[FIREFOX_BREAKPAD_ID_SIZE]);

/** Writes the members "libs" and "shared". No string may be added afterwards. */
void firefox_tables_write(struct firefox_tables *tables, struct json *json,
                          enum source_policy sources);

/** Writes one column of a table: @p write_cell runs with @p row from 0 to @p count - 1. */
#define FIREFOX_COLUMN(json, name, count, write_cell)                                              \
    do {                                                                                           \
        json_begin_array(json, name);                                                              \
        for (size_t row = 0; row < (count); row++)                                                 \
            (write_cell);                                                                          \
        json_end_array(json);                                                                      \
    } while (0)

/** Opens a table, which json_end_object() closes. */
void firefox_begin_table(struct json *json, const char *name, size_t length);

void firefox_write_strings(struct json *json, const char *key, const char *const *texts,
                           size_t count);

/** Writes a time in milliseconds, exact to the nanosecond. */
void firefox_write_ns(struct json *json, const char *key, int64_t time_ns);
