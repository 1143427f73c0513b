// Writes the layouts that cfi/go_table.c reads.
#include "go_excerpt.h"

#include <string.h>

#include "buffer/record.h"
#include "fuzz.h"
#include "sections.h"
#include "unit.h"

enum { ROOM = 64 * KIB, MAX_FUNCTIONS = 24, MAX_CODE_SIZE = 500, HEADER_WORDS = 9 };

struct excerpt {
    const struct go_table *whole;
    bool is_old;
    struct encoder text, names, values, records, data;
};

static struct encoder room(void)
{
    return encoder_over(fuzz_alloc(ROOM), ROOM);
}

#define PUT(encoder, type, ...)                                                                    \
    put(encoder, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static uint32_t put(struct encoder *out, const void *bytes, size_t size)
{
    uint32_t offset = encoder_size(out);
    encode_raw(out, bytes, size);
    return offset;
}

static uint32_t copy_name(struct excerpt *excerpt, uint32_t name)
{
    const char *text = go_table_name(excerpt->whole, name) ?: "?";
    return put(&excerpt->names, text, strlen(text) + 1);
}

static uint32_t copy_values(struct excerpt *excerpt, const struct go_function *function,
                            uint32_t values, int32_t *highest)
{
    uint32_t offset = encoder_size(&excerpt->values);
    int32_t value, last = -1;
    for (uint64_t at = function->start, end;
         go_table_value(excerpt->whole, function, values, at, &value, &end); at = end) {
        encode_uleb(&excerpt->values, value < last ? 2 * (last - value) - 1 : 2 * (value - last));
        encode_uleb(&excerpt->values, end - at);
        *highest = MAX(*highest, value);
        last = value;
    }
    PUT(&excerpt->values, uint8_t, 0, 0);
    return offset;
}

static void copy_function(struct excerpt *excerpt, const struct go_function *function)
{
    struct cursor code = go_table_code(excerpt->whole, function);
    uint32_t start = put(&excerpt->text, code.at, cursor_left(&code));
    uint32_t name = copy_name(excerpt, function->name);
    int32_t last_call = -1, ignored = 0;
    uint32_t sizes = copy_values(excerpt, function, function->frame_sizes, &ignored);
    uint32_t files = copy_values(excerpt, function, function->files, &ignored);
    uint32_t lines = copy_values(excerpt, function, function->lines, &ignored);
    uint32_t calls = copy_values(excerpt, function, function->inlined_calls, &last_call);
    PUT(&excerpt->records, uint32_t, start, name, 0, 0, sizes, files, lines, 3, 0);
    if (!excerpt->is_old)
        PUT(&excerpt->records, uint32_t, 1);
    PUT(&excerpt->records, uint8_t, function->role, function->flags, 0, 4);
    PUT(&excerpt->records, uint32_t, 0, 0, calls, 0, 0, 0, encoder_size(&excerpt->data));

    for (int32_t i = 0; i <= last_call; i++) {
        struct go_inlined_call call;
        assert_true(go_table_inlined_call(excerpt->whole, function, i, &call));
        uint32_t callee = copy_name(excerpt, call.name), at = call.call_addr - function->start;
        if (excerpt->is_old)
            PUT(&excerpt->data, uint32_t, call.role << 16, 0, 0, callee, at);
        else
            PUT(&excerpt->data, uint32_t, call.role, callee, at, 1);
    }
}

void go_excerpt(const struct go_table *whole, bool is_before_1_20, bool wants_inlined_calls,
                struct cursor sections[GO_SECTION_COUNT])
{
    struct excerpt excerpt = { whole, is_before_1_20, room(), room(), room(), room(), room() };
    PUT(&excerpt.values, uint8_t, 0); // Offset 0 stands for no table.
    uint32_t list[MAX_FUNCTIONS + 1][2] = { 0 }, count = 0;
    for (uint32_t i = 0; i < whole->count && count < MAX_FUNCTIONS; i++) {
        struct go_function function;
        if (!go_table_function_at(whole, i, &function) ||
            function.end - function.start > MAX_CODE_SIZE ||
            !(wants_inlined_calls ? function.inlined_calls && i % 128 == 0 : function.flags & 3))
            continue;
        list[count][1] = sizeof(list) + encoder_size(&excerpt.records);
        copy_function(&excerpt, &function);
        list[++count][0] = encoder_size(&excerpt.text);
    }

    static const uint32_t units[16];
    static const char files[] = "a.go";
    uint64_t names_at = HEADER_WORDS * sizeof(uint64_t),
             units_at = names_at + encoder_size(&excerpt.names);
    uint64_t files_at = units_at + sizeof(units), values_at = files_at + sizeof(files);
    struct encoder table = room();
    PUT(&table, uint64_t, 0x08010000fffffff1 - is_before_1_20, count, 1, 0, names_at, units_at,
        files_at, values_at, values_at + encoder_size(&excerpt.values));
    put(&table, excerpt.names.start, encoder_size(&excerpt.names));
    put(&table, units, sizeof(units));
    put(&table, files, sizeof(files));
    put(&table, excerpt.values.start, encoder_size(&excerpt.values));
    put(&table, list, sizeof(list));
    put(&table, excerpt.records.start, encoder_size(&excerpt.records));

    struct encoder module = room();
    PUT(&module, uint64_t, FUZZ_SECTION_ADDR(GO_TABLE),
        FUZZ_SECTION_ADDR(GO_TABLE) + names_at, [22] = FUZZ_SECTION_ADDR(GO_TEXT),
        [38] = FUZZ_SECTION_ADDR(GO_DATA), [40] = FUZZ_SECTION_ADDR(GO_DATA));
    sections[GO_TEXT] = cursor_over(excerpt.text.start, encoder_size(&excerpt.text));
    sections[GO_MODULE] = cursor_over(module.start, encoder_size(&module));
    sections[GO_TABLE] = cursor_over(table.start, encoder_size(&table));
    sections[GO_DATA] = cursor_over(excerpt.data.start, encoder_size(&excerpt.data));
}
