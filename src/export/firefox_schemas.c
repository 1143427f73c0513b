// Deriving schemas from the types of a profile's markers.
#include "export/firefox_schemas.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool is_key_taken(const struct firefox_schema *schema, const char *key)
{
    static const char *const reserved[] = { "", "type", "cause", "innerWindowID",
                                            FIREFOX_TEXT_KEY };
    for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
        if (!strcmp(key, reserved[i]))
            return true;
    for (size_t i = 0; i < MARKER_MAX_FIELDS && schema->keys[i]; i++)
        if (!strcmp(key, schema->keys[i]))
            return true;
    return false;
}

/** Keys appear in the templates of labels, where dots and braces have a meaning. */
static char *choose_key(const struct firefox_schema *schema, const char *wanted)
{
    char *key = alloc_string(wanted);
    for (char *at = key; *(at += strspn(at, WORD_CHARACTERS));)
        *at = '_';
    while (is_key_taken(schema, key)) {
        SCOPED_FREE char *taken = key;
        key = alloc_format("%s_", taken);
    }
    return key;
}

/** The viewer treats some names, such as "Network", in ways of its own, so ours have a number. */
static struct firefox_schema make_schema(const struct profile *profile,
                                         const struct profile_marker_type *type, uint32_t row)
{
    const char *name = type->schema ? profile_string(profile, type->schema) : "marker";
    struct firefox_schema schema = { type, .name = alloc_format("%s #%u", name, row + 1) };
    for (uint32_t i = 0; i < type->field_count; i++)
        schema.keys[i] = choose_key(&schema, profile_string(profile, type->fields[i].key));
    return schema;
}

static uint32_t intern_schema(struct firefox_schemas *schemas,
                              const struct profile_marker_type *type)
{
    size_t size = type->field_count * sizeof(*type->fields);
    uint64_t hash = hash_bytes(type->schema, type->fields, size);
    struct index_probe probe = index_probe(&schemas->index, hash);
    for (uint32_t row; (row = index_next(&probe)) != INDEX_NONE;) {
        const struct profile_marker_type *known = schemas->rows.items[row].type;
        if (known->schema == type->schema && known->field_count == type->field_count &&
            !memcmp(known->fields, type->fields, size))
            return row;
    }
    uint32_t row = schemas->rows.count;
    vec_push(&schemas->rows, make_schema(schemas->tables->profile, type, row));
    index_add(&schemas->index, hash, row);
    return row;
}

struct firefox_schemas firefox_schemas_of(struct firefox_tables *tables)
{
    const struct profile *profile = tables->profile;
    struct firefox_schemas schemas = {
        .tables = tables,
        .kinds = alloc_zeroed(profile->marker_types.count, sizeof(struct firefox_kind)),
    };
    vec_reserve(&schemas.rows, profile->marker_types.count);
    VEC_FOR_EACH (marker, &profile->markers) {
        const struct profile_marker_type *type = &profile->marker_types.items[marker->type];
        struct firefox_kind *kind = &schemas.kinds[marker->type];
        if (!kind->is_used) {
            kind->is_used = true;
            kind->category =
                firefox_category(tables, profile_string(profile, type->category), CATEGORY_OTHER);
            kind->name = firefox_string(tables, profile_string(profile, type->name));
            kind->schema = intern_schema(&schemas, type);
        }
        schemas.rows.items[kind->schema].has_text |= marker->text != 0;
    }
    return schemas;
}

void firefox_schemas_deinit(struct firefox_schemas *schemas)
{
    VEC_FOR_EACH (schema, &schemas->rows) {
        free(schema->name);
        for (size_t i = 0; i < MARKER_MAX_FIELDS; i++)
            free(schema->keys[i]);
    }
    vec_deinit(&schemas->rows);
    index_deinit(&schemas->index);
    free(schemas->kinds);
}

/** @p label is a template for the marker's row in the table and its box in the chart. */
static void begin_schema(struct json *json, const char *name, const char *label)
{
    static const char *const places[] = { "marker-chart", "marker-table", "timeline-overview" };
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    if (*label) {
        json_string(json, "tableLabel", label);
        json_string(json, "chartLabel", label);
    }
    firefox_write_strings(json, "display", places, ARRAY_SIZE(places));
    json_begin_array(json, "fields");
}

static void end_schema(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
}

static void write_field(struct json *json, const char *key, const char *label,
                        enum marker_format format)
{
    static const char *const formats[MARKER_FORMAT_COUNT] = {
        [MARKER_INTEGER] = "integer",         [MARKER_BYTES] = "bytes",
        [MARKER_NANOSECONDS] = "nanoseconds", [MARKER_DECIMAL] = "decimal",
        [MARKER_PERCENTAGE] = "percentage",   [MARKER_TEXT] = "string",
    };
    json_begin_object(json, NULL);
    json_string(json, "key", key);
    json_string(json, "label", label);
    json_string(json, "format", formats[format]);
    json_end_object(json);
}

/** The text, and then "key: value" for each field. */
static char *label_template(const struct firefox_schema *schema)
{
    char *label = alloc_string(schema->has_text ? "{marker.data." FIREFOX_TEXT_KEY "}" : "");
    for (uint32_t i = 0; i < schema->type->field_count; i++) {
        SCOPED_FREE char *before = label;
        const char *gap = i ? ", " : schema->has_text ? " " : "";
        label =
            alloc_format("%s%s%s: {marker.data.%s}", before, gap, schema->keys[i], schema->keys[i]);
    }
    return label;
}

static void write_schema(const struct profile *profile, const struct firefox_schema *schema,
                         struct json *json)
{
    SCOPED_FREE char *label = label_template(schema);
    begin_schema(json, schema->name, label);
    if (schema->has_text)
        write_field(json, FIREFOX_TEXT_KEY, "Text", MARKER_TEXT);
    for (uint32_t i = 0; i < schema->type->field_count; i++) {
        const struct profile_field *field = &schema->type->fields[i];
        write_field(json, schema->keys[i], profile_string(profile, field->label ?: field->key),
                    field->format);
    }
    end_schema(json);
}

void firefox_write_schemas(const struct firefox_schemas *schemas, struct json *json)
{
    json_begin_array(json, "markerSchema");
    begin_schema(json, FIREFOX_LOSS_SCHEMA,
                 "{marker.data." FIREFOX_LOSS_KEY "} samples could not be kept");
    write_field(json, FIREFOX_LOSS_KEY, "Samples", MARKER_INTEGER);
    end_schema(json);
    VEC_FOR_EACH (schema, &schemas->rows)
        write_schema(schemas->tables->profile, schema, json);
    json_end_array(json);
}
