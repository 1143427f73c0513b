// The schemas that tell the Firefox Profiler how to show the data of markers.
#pragma once

#include "export/firefox_tables.h"

#define FIREFOX_LOSS_SCHEMA "cairn-loss"
#define FIREFOX_LOSS_KEY "count"
#define FIREFOX_TEXT_KEY "text"

/** Marker types share one if they agree in the name of the schema and in the fields. */
struct firefox_schema {
    const struct profile_marker_type *type; // the first of them
    char *name;                             // no other schema has it
    char *keys[MARKER_MAX_FIELDS];          // plain words, which nothing else in the data has
    bool has_text;                          // in any of its markers
};

/** What the markers of one type have in common. */
struct firefox_kind {
    bool is_used;
    uint8_t category;
    uint32_t name;
    uint32_t schema;
};

struct firefox_schemas {
    struct firefox_tables *tables; // borrowed
    struct firefox_kind *kinds;    // by marker type
    VEC(struct firefox_schema) rows;
    struct index index;
};

/** Also adds the names and the categories of the markers to @p tables. */
struct firefox_schemas firefox_schemas_of(struct firefox_tables *tables);
void firefox_schemas_deinit(struct firefox_schemas *schemas);

/** Writes the member "markerSchema". */
void firefox_write_schemas(const struct firefox_schemas *schemas, struct json *json);
