// Writing the shared tables of a Firefox Profiler file.
#include "export/firefox_tables.h"
#include "profile/source_file.h"

enum { RESOURCE_LIBRARY = 1 };

void firefox_begin_table(struct json *json, const char *name, size_t length)
{
    json_begin_object(json, name);
    json_uint(json, "length", length);
}

void firefox_write_strings(struct json *json, const char *key, const char *const *texts,
                           size_t count)
{
    FIREFOX_COLUMN(json, key, count, json_string(json, NULL, texts[row]));
}

void firefox_write_ns(struct json *json, const char *key, int64_t time_ns)
{
    if (time_ns >= 0)
        json_decimal(json, key, time_ns, 6);
    else
        json_real(json, key, (double)time_ns / NS_PER_MS);
}

static void cell_or_null(struct json *json, uint32_t value)
{
    if (value == INDEX_NONE)
        json_null(json, NULL);
    else
        json_uint(json, NULL, value);
}

static void cell_or_minus_one(struct json *json, uint32_t value)
{
    json_int(json, NULL, value == INDEX_NONE ? -1 : (int64_t)value);
}

char *firefox_breakpad_id(const struct build_id *id, char text[FIREFOX_BREAKPAD_ID_SIZE])
{
    static const uint8_t order[BREAKPAD_ID_BYTES] = { 3, 2, 1,  0,  5,  4,  7,  6,
                                                      8, 9, 10, 11, 12, 13, 14, 15 };
    for (size_t i = 0; i < BREAKPAD_ID_BYTES; i++)
        sprintf(text + 2 * i, "%02X0", order[i] < id->size ? id->bytes[order[i]] : 0);
    return text;
}

static void write_libs(const struct firefox_tables *tables, struct json *json)
{
    const struct profile *profile = tables->profile;
    json_begin_array(json, "libs");
    VEC_FOR_EACH (id, &tables->libs.keys) {
        const struct profile_module *module = &profile->modules.items[*id];
        char hex[BUILD_ID_HEX_SIZE], breakpad_id[FIREFOX_BREAKPAD_ID_SIZE];
        json_begin_object(json, NULL);
        json_string(json, "arch", profile_string(profile, profile->meta.arch));
        json_string(json, "name", profile_module_name(profile, *id));
        json_string(json, "path", profile_string(profile, module->path));
        json_string(json, "debugName", profile_module_name(profile, *id));
        json_string(json, "debugPath", profile_string(profile, module->path));
        json_string(json, "codeId",
                    module->build_id.size ? build_id_to_hex(&module->build_id, hex) : NULL);
        json_string(json, "breakpadId", firefox_breakpad_id(&module->build_id, breakpad_id));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_stacks(const struct firefox_tables *tables, struct json *json)
{
    const uint64_t *keys = tables->stacks.keys.items;
    size_t count = tables->stacks.keys.count;
    firefox_begin_table(json, "stackTable", count);
    FIREFOX_COLUMN(json, "frame", count, json_uint(json, NULL, key_second(keys[row])));
    FIREFOX_COLUMN(
        json, "prefixOffset", count,
        json_uint(json, NULL, key_first(keys[row]) == INDEX_NONE ? 0 : row - key_first(keys[row])));
    json_end_object(json);
}

static void write_frames(const struct firefox_tables *tables, struct json *json)
{
    const struct firefox_frame *frames = tables->frames.items;
    size_t count = tables->frames.count;
    firefox_begin_table(json, "frameTable", count);
    FIREFOX_COLUMN(json, "func", count, json_uint(json, NULL, frames[row].func));
    FIREFOX_COLUMN(json, "address", count, cell_or_minus_one(json, frames[row].address));
    FIREFOX_COLUMN(json, "inlineDepth", count, json_uint(json, NULL, frames[row].inline_depth));
    FIREFOX_COLUMN(json, "category", count, json_uint(json, NULL, frames[row].category));
    FIREFOX_COLUMN(json, "subcategory", count, json_uint(json, NULL, frames[row].subcategory));
    FIREFOX_COLUMN(json, "nativeSymbol", count, cell_or_null(json, frames[row].symbol));
    FIREFOX_COLUMN(json, "line", count, cell_or_null(json, frames[row].line));
    FIREFOX_COLUMN(json, "column", count, json_null(json, NULL));
    FIREFOX_COLUMN(json, "innerWindowID", count, json_uint(json, NULL, 0));
    FIREFOX_COLUMN(json, "originalLocation", count, json_null(json, NULL));
    json_end_object(json);
}

static void write_funcs(const struct firefox_tables *tables, struct json *json)
{
    const struct firefox_func *funcs = tables->funcs.items;
    size_t count = tables->funcs.count;
    firefox_begin_table(json, "funcTable", count);
    FIREFOX_COLUMN(json, "name", count, json_uint(json, NULL, funcs[row].name));
    FIREFOX_COLUMN(json, "isJS", count, json_bool(json, NULL, funcs[row].flags & FUNCTION_SCRIPT));
    FIREFOX_COLUMN(json, "relevantForJS", count,
                   json_bool(json, NULL, funcs[row].flags & FUNCTION_SCRIPT_RELEVANT));
    FIREFOX_COLUMN(json, "resource", count, cell_or_minus_one(json, funcs[row].lib));
    FIREFOX_COLUMN(json, "source", count, cell_or_null(json, funcs[row].source));
    FIREFOX_COLUMN(json, "lineNumber", count, cell_or_null(json, funcs[row].line));
    FIREFOX_COLUMN(json, "columnNumber", count, json_null(json, NULL));
    FIREFOX_COLUMN(json, "originalLocation", count, json_null(json, NULL));
    json_end_object(json);
}

static void write_resources(struct firefox_tables *tables, struct json *json)
{
    const uint64_t *modules = tables->libs.keys.items;
    size_t count = tables->libs.keys.count;
    firefox_begin_table(json, "resourceTable", count);
    FIREFOX_COLUMN(json, "type", count, json_uint(json, NULL, RESOURCE_LIBRARY));
    FIREFOX_COLUMN(json, "lib", count, json_uint(json, NULL, row));
    FIREFOX_COLUMN(
        json, "name", count,
        json_uint(json, NULL,
                  firefox_string(tables, profile_module_name(tables->profile, modules[row]))));
    FIREFOX_COLUMN(json, "host", count, json_null(json, NULL));
    json_end_object(json);
}

static void write_symbols(const struct firefox_tables *tables, struct json *json)
{
    const struct firefox_symbol *symbols = tables->symbols.items;
    size_t count = tables->symbols.count;
    firefox_begin_table(json, "nativeSymbols", count);
    FIREFOX_COLUMN(json, "libIndex", count, json_uint(json, NULL, symbols[row].lib));
    FIREFOX_COLUMN(json, "address", count, json_uint(json, NULL, symbols[row].address));
    FIREFOX_COLUMN(json, "name", count, json_uint(json, NULL, symbols[row].name));
    FIREFOX_COLUMN(json, "functionSize", count, cell_or_null(json, symbols[row].size));
    json_end_object(json);
}

static void write_content(const struct firefox_tables *tables, struct json *json, size_t row,
                          enum source_policy allowed)
{
    const char *path =
        (const char *)(uintptr_t)tables->strings.keys.items[tables->sources.keys.items[row]];
    SCOPED_DEINIT(source_file) struct source_file source;
    error_destroy(source_file_init(&source, tables->profile, path, allowed));
    json_lines(json, NULL, source.text);
}

static void write_sources(const struct firefox_tables *tables, struct json *json,
                          enum source_policy allowed)
{
    size_t count = tables->sources.keys.count;
    SCOPED_FREE bool *is_script = alloc_zeroed(count, sizeof(bool));
    VEC_FOR_EACH (func, &tables->funcs)
        if (func->source != INDEX_NONE && func->flags & FUNCTION_SCRIPT)
            is_script[func->source] = true;

    firefox_begin_table(json, "sources", count);
    FIREFOX_COLUMN(json, "id", count, json_null(json, NULL));
    FIREFOX_COLUMN(json, "filename", count, json_uint(json, NULL, tables->sources.keys.items[row]));
    FIREFOX_COLUMN(json, "startLine", count, json_uint(json, NULL, 1));
    FIREFOX_COLUMN(json, "startColumn", count, json_uint(json, NULL, 1));
    FIREFOX_COLUMN(json, "sourceMapURL", count, json_null(json, NULL));
    FIREFOX_COLUMN(json, "content", count,
                   write_content(tables, json, row, is_script[row] ? allowed : SOURCES_NONE));
    json_end_object(json);

    static const char *const location_columns[] = { "source", "line", "column" };
    firefox_begin_table(json, "sourceLocationTable", 0);
    for (size_t i = 0; i < ARRAY_SIZE(location_columns); i++) {
        json_begin_array(json, location_columns[i]);
        json_end_array(json);
    }
    json_end_object(json);
}

void firefox_tables_write(struct firefox_tables *tables, struct json *json,
                          enum source_policy sources)
{
    write_libs(tables, json);
    json_begin_object(json, "shared");
    write_stacks(tables, json);
    write_frames(tables, json);
    write_funcs(tables, json);
    write_resources(tables, json);
    write_symbols(tables, json);
    write_sources(tables, json, sources);
    FIREFOX_COLUMN(
        json, "stringArray", tables->strings.keys.count,
        json_string(json, NULL, (const char *)(uintptr_t)tables->strings.keys.items[row]));
    json_end_object(json);
}
