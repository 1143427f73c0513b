// Collects the parts of each description, and enters the thing when that ends.
#include "runtime/v8/catalog.h"

#include "base/text.h"
#include "runtime/v8/names.h"

enum { MAX_PART_SIZE = 4 * MIB, MAX_NAME_SIZE = 8 * KIB };

static struct cursor bytes_of(const struct v8_catalog *catalog, enum v8_item part)
{
    return cursor_over(catalog->parts[part].bytes.items, catalog->parts[part].bytes.count);
}

static struct v8_table table_of(const struct v8_catalog *catalog, enum v8_item item)
{
    const struct v8_part *part = &catalog->parts[item];
    return (struct v8_table){ bytes_of(catalog, item), part->bytes.count < part->whole_size };
}

/** The pieces of a string are kept with two bytes for each character. */
static char *text_of(const struct v8_catalog *catalog, enum v8_item part)
{
    struct v8_characters characters = v8_characters_of(bytes_of(catalog, part), sizeof(uint16_t));
    char *text = v8_characters_text(characters.units.items, characters.units.count);
    v8_characters_deinit(&characters);
    return text;
}

static void enter_script(struct v8_catalog *catalog, const struct runtime_process *process,
                         const struct v8_heading *heading)
{
    if (key_set_add(&catalog->script_keys, heading->key) < catalog->scripts.count)
        return;
    SCOPED_FREE char *name = text_of(catalog, V8_ITEM_PATH);
    struct v8_script script = { .path = text_path_of_uri(name), .line_offset = heading->number };
    struct v8_source_clues clues = { script.path, .start = bytes_of(catalog, V8_ITEM_SOURCE) };
    struct cursor place = bytes_of(catalog, V8_ITEM_SOURCE_PLACE);
    clues.place.addr = cursor_u64(&place);
    clues.place.length = cursor_u32(&place);
    clues.place.character_size = cursor_u32(&place) == 1 ? 1 : 2;
    script.outline = v8_source_outline(process, &catalog->config, &clues);
    vec_push(&catalog->scripts, script);
}

static void enter_function(struct v8_catalog *catalog, const struct v8_heading *heading)
{
    if (key_set_add(&catalog->function_keys, heading->key) < catalog->functions.count)
        return;
    struct cursor start = bytes_of(catalog, V8_ITEM_START);
    struct v8_function function = {
        .script_key = heading->owner,
        .own_name = text_of(catalog, V8_ITEM_NAME),
        .inferred_name = text_of(catalog, V8_ITEM_INFERRED_NAME),
        .start = (int32_t)cursor_u32(&start),
        .builtin = heading->number,
    };
    function.kind = cursor_u32(&start);
    vec_push(&catalog->functions, function);
}

static void enter_bytecode(struct v8_catalog *catalog, const struct v8_heading *heading)
{
    uint32_t row = key_set_find(&catalog->function_keys, heading->owner);
    if (row == INDEX_NONE || catalog->functions.items[row].positions.rows.count)
        return;
    v8_positions_deinit(&catalog->functions.items[row].positions);
    catalog->functions.items[row].positions =
        v8_positions_parse(table_of(catalog, V8_ITEM_POSITIONS));
}

static void read_optimized_code(const struct v8_catalog *catalog, struct v8_code *code)
{
    struct cursor owner = bytes_of(catalog, V8_ITEM_CODE_OWNER);
    code->function = cursor_u64(&owner);
    struct cursor safepoints = bytes_of(catalog, V8_ITEM_CODE_SAFEPOINTS);
    code->positions =
        cursor_left(&safepoints)
            ? v8_positions_of_calls(safepoints, bytes_of(catalog, V8_ITEM_CODE_RELOCATIONS))
            : v8_positions_parse(table_of(catalog, V8_ITEM_CODE_POSITIONS));
    int32_t deopt_exit_start = (int32_t)cursor_u64(&owner);
    if (deopt_exit_start > 0)
        v8_positions_end(&code->positions, deopt_exit_start);

    struct cursor inlinings = bytes_of(catalog, V8_ITEM_CODE_INLINING);
    vec_resize(&code->inlinings, cursor_left(&inlinings) / sizeof(struct v8_inlining));
    for (size_t i = code->inlinings.count; i--;) {
        code->inlinings.items[i].function = cursor_u64(&inlinings);
        code->inlinings.items[i].call_position = cursor_u64(&inlinings);
    }
}

static void enter_code(struct v8_catalog *catalog, const struct v8_heading *heading)
{
    if (heading->tier > V8_TIER_TURBOFAN ||
        key_set_add(&catalog->code_keys, heading->key) < catalog->codes.count)
        return;
    struct v8_code code = { .start = heading->start,
                            .function = heading->owner,
                            .tier = TIER_BASELINE + heading->tier };
    if (code.tier == TIER_BASELINE)
        code.positions = v8_positions_of_baseline(
            table_of(catalog, V8_ITEM_CODE_POSITIONS), bytes_of(catalog, V8_ITEM_CODE_BYTECODE),
            bytes_of(catalog, V8_ITEM_CODE_OFFSETS), catalog->landmarks->bytecode_sizes);
    else
        read_optimized_code(catalog, &code);
    vec_push(&catalog->codes, code);
}

static void end_description(struct v8_catalog *catalog, const struct runtime_process *process,
                            enum v8_item kind)
{
    struct v8_heading *heading = &catalog->headings[kind];
    if (!heading->key)
        return;
    if (kind == V8_ITEM_SCRIPT)
        enter_script(catalog, process, heading);
    else if (kind == V8_ITEM_FUNCTION)
        enter_function(catalog, heading);
    else if (kind == V8_ITEM_BYTECODE)
        enter_bytecode(catalog, heading);
    else
        enter_code(catalog, heading);
    heading->key = 0;
}

static void begin_description(struct v8_catalog *catalog, enum v8_item kind, struct cursor bytes)
{
    if (cursor_left(&bytes) == sizeof(struct v8_heading))
        memcpy(&catalog->headings[kind], bytes.at, sizeof(struct v8_heading));
    for (unsigned part = V8_HEADING_COUNT; part < V8_PART_END; part++)
        if (v8_heading_of(part) == kind)
            catalog->parts[part].bytes.count = catalog->parts[part].whole_size = 0;
}

static void insert_bytes(struct v8_part *part, size_t at, const void *bytes, size_t size)
{
    size_t following = part->bytes.count - at;
    if (!size)
        return;
    vec_resize(&part->bytes, part->bytes.count + size);
    memmove(part->bytes.items + at + size, part->bytes.items + at, following);
    memcpy(part->bytes.items + at, bytes, size);
}

static void add_piece(struct v8_part *part, const struct capture_item *item, struct cursor bytes)
{
    if (item->tag > V8_ITEM_INFERRED_NAME) {
        part->whole_size = item->value;
        if (part->bytes.count < MAX_PART_SIZE)
            insert_bytes(part, part->bytes.count, bytes.at, cursor_left(&bytes));
    } else if (part->bytes.count < MAX_NAME_SIZE) {
        struct v8_characters piece = v8_characters_of(bytes, item->value);
        insert_bytes(part, 0, piece.units.items, piece.units.count * sizeof(uint16_t));
        v8_characters_deinit(&piece);
    }
}

static void set_site(struct v8_catalog *catalog, uint64_t site, uint64_t code)
{
    uint32_t row = key_set_add(&catalog->site_keys, site);
    vec_resize(&catalog->site_codes, catalog->site_keys.keys.count);
    catalog->site_codes.items[row] = code;
}

void v8_catalog_begin_sample(struct v8_catalog *catalog)
{
    memset(catalog->headings, 0, sizeof(catalog->headings));
    set_site(catalog, V8_LEAF_SITE, 0);
}

void v8_catalog_learn(struct v8_catalog *catalog, const struct runtime_process *process,
                      const struct capture_item *item, struct cursor bytes)
{
    if (item->tag < V8_HEADING_COUNT) {
        end_description(catalog, process, item->tag);
        begin_description(catalog, item->tag, bytes);
    } else if (item->tag < V8_PART_END) {
        add_piece(&catalog->parts[item->tag], item, bytes);
    } else if (item->tag == V8_ITEM_FAILED && item->value < V8_HEADING_COUNT) {
        catalog->headings[item->value].key = 0;
    } else if (item->tag == V8_ITEM_SITE) {
        uint64_t site = cursor_u64(&bytes);
        set_site(catalog, site, cursor_u64(&bytes));
    } else if (item->tag == V8_ITEM_FRAME) {
        for (enum v8_item kind = 0; kind < V8_HEADING_COUNT; kind++)
            end_description(catalog, process, kind);
    }
}

uint32_t v8_catalog_line(const struct v8_catalog *catalog, const struct v8_function *function,
                         int32_t position)
{
    if (function->script == INDEX_NONE)
        return 0;
    const struct v8_script *script = &catalog->scripts.items[function->script];
    int64_t line = v8_outline_line(&script->outline, position);
    return line ? MAX(line + script->line_offset, 0) : 0;
}

const struct v8_function *v8_catalog_function(struct v8_catalog *catalog, uint64_t key)
{
    uint32_t row = key_set_find(&catalog->function_keys, key);
    struct v8_function *function = row == INDEX_NONE ? NULL : &catalog->functions.items[row];
    if (!function || function->name)
        return function;

    function->script = key_set_find(&catalog->script_keys, function->script_key);
    if (!function->script_key) {
        function->name = v8_builtin_name(function->own_name,
                                         v8_builtin_with_id(catalog->landmarks, function->builtin));
    } else if (function->script != INDEX_NONE) {
        const struct v8_script *script = &catalog->scripts.items[function->script];
        const struct v8_outline *outline = &script->outline;
        function->name =
            v8_wasm_export_name(function->own_name, script->path)
                ?: v8_initializer_name(function->own_name, function->kind)
                ?: v8_function_name(function->own_name, function->inferred_name,
                                    v8_outline_class(outline, function->start), function->start);
        function->first_line = v8_catalog_line(catalog, function, function->start);
    }
    return function->name ? function : NULL;
}

const struct v8_code *v8_catalog_code_at(const struct v8_catalog *catalog, uint64_t site)
{
    uint32_t row = key_set_find(&catalog->site_keys, site);
    if (row != INDEX_NONE)
        row = key_set_find(&catalog->code_keys, catalog->site_codes.items[row]);
    return row == INDEX_NONE ? NULL : &catalog->codes.items[row];
}

void v8_catalog_deinit(struct v8_catalog *catalog)
{
    VEC_FOR_EACH (script, &catalog->scripts) {
        free(script->path);
        v8_outline_deinit(&script->outline);
    }
    VEC_FOR_EACH (function, &catalog->functions) {
        free(function->own_name);
        free(function->inferred_name);
        free(function->name);
        v8_positions_deinit(&function->positions);
    }
    VEC_FOR_EACH (code, &catalog->codes) {
        v8_positions_deinit(&code->positions);
        vec_deinit(&code->inlinings);
    }
    vec_deinit(&catalog->scripts);
    vec_deinit(&catalog->functions);
    vec_deinit(&catalog->codes);
    vec_deinit(&catalog->site_codes);
    struct key_set *sets[] = { &catalog->script_keys, &catalog->function_keys, &catalog->code_keys,
                               &catalog->site_keys };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        key_set_deinit(sets[i]);
    for (size_t i = 0; i < ARRAY_SIZE(catalog->parts); i++)
        vec_deinit(&catalog->parts[i].bytes);
}
