// The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's package runtime.
#include "cfi/go_table.h"

#include "base/macros.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAGIC_FAMILY 0xffffff00

enum {
    HEADER_SHAPE = 0x08010000, // no padding, instructions of any size, pointers of eight bytes
    MAX_HEADER_SIZE = 128,     // with the gap before the names
    MAX_STRING_SIZE = 64 * KIB,

    // Words of moduledata. Go 1.20 put two more before gofunc.
    MODULE_TEXT = 22,
    MODULE_GOFUNC_1_18 = 38,
    MODULE_GOFUNC_1_20 = 40,

    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    INLINED_CALL_SIZE_1_18 = 20,
    INLINED_CALL_SIZE_1_20 = 16,
};

static uint64_t word_at(struct cursor words, uint64_t index)
{
    words = cursor_from(words, index * sizeof(uint64_t));
    return cursor_u64(&words);
}

/** UINT32_MAX, which Go also uses for none, if there is no such item. */
static uint32_t item_at(struct cursor items, uint64_t index)
{
    items = cursor_from(items, index * sizeof(uint32_t));
    uint32_t item = cursor_u32(&items);
    return items.failed ? UINT32_MAX : item;
}

static enum go_table_status read_module(const struct go_image *image, struct cursor module,
                                        struct go_table *out)
{
    const struct cursor whole = image->bytes_at(image->context, word_at(module, 0));
    struct cursor header = whole;
    struct go_table table = { .magic = cursor_u32(&header) };
    if ((table.magic & MAGIC_FAMILY) != MAGIC_FAMILY || cursor_u32(&header) != HEADER_SHAPE)
        return GO_TABLE_ABSENT;
    if (table.magic != MAGIC_1_18 && table.magic != MAGIC_1_20)
        return GO_TABLE_UNKNOWN_VERSION;

    uint64_t count = cursor_u64(&header);
    cursor_take(&header, 2 * sizeof(uint64_t)); // nfiles, and textStart, which Go 1.26 leaves 0
    struct cursor *parts[] = { &table.names, &table.units, &table.files, &table.values,
                               &table.functions };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        *parts[i] = cursor_from(whole, cursor_u64(&header));
        if (parts[i]->failed || (i && parts[i]->at < parts[i - 1]->at))
            return GO_TABLE_ABSENT;
        if (i)
            parts[i - 1]->end = parts[i]->at;
    }
    if (count >= MIN(cursor_left(&table.functions) / (2 * sizeof(uint32_t)), UINT32_MAX))
        return GO_TABLE_ABSENT;

    table.count = count;
    table.text_addr = word_at(module, MODULE_TEXT);
    table.text = image->bytes_at(image->context, table.text_addr);
    table.function_data = image->bytes_at(
        image->context,
        word_at(module, table.magic == MAGIC_1_18 ? MODULE_GOFUNC_1_18 : MODULE_GOFUNC_1_20));
    if (!cursor_left(&table.text))
        return GO_TABLE_ABSENT;
    *out = table;
    return GO_TABLE_FOUND;
}

enum go_table_status go_table_find(const struct go_image *image, struct cursor data,
                                   struct go_table *out)
{
    // It begins with the addresses of the header and of the names, which follow that.
    enum go_table_status status = GO_TABLE_ABSENT;
    for (; status == GO_TABLE_ABSENT && !data.failed; cursor_u64(&data))
        if (word_at(data, 1) - word_at(data, 0) - 1 < MAX_HEADER_SIZE)
            status = read_module(image, data, out);
    return status;
}

/** The list has one more entry than there are functions, for the end of the last. */
static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    return table->text_addr + item_at(table->functions, 2 * index);
}

bool go_table_function_at(const struct go_table *table, uint32_t index, struct go_function *out)
{
    *out = (struct go_function){ .start = start_of(table, index),
                                 .end = start_of(table, index + 1ULL) };
    struct cursor record =
        cursor_from(table->functions, item_at(table->functions, 2ULL * index + 1));
    uint64_t start = table->text_addr + cursor_u32(&record);
    out->name = cursor_u32(&record);
    cursor_take(&record, 2 * sizeof(uint32_t)); // args, deferreturn
    out->frame_sizes = cursor_u32(&record);
    out->files = cursor_u32(&record);
    out->lines = cursor_u32(&record);
    uint32_t table_count = cursor_u32(&record);
    out->unit = cursor_u32(&record);
    out->first_line = table->magic == MAGIC_1_18 ? 0 : cursor_u32(&record);
    out->role = cursor_u8(&record);
    out->flags = cursor_u8(&record);
    cursor_u8(&record);
    uint8_t data_count = cursor_u8(&record);

    if (table_count > PCDATA_INLINE_INDEX && data_count > FUNCDATA_INLINE_TREE) {
        out->inlined_calls = item_at(record, PCDATA_INLINE_INDEX);
        out->inline_tree = item_at(record, (uint64_t)table_count + FUNCDATA_INLINE_TREE);
    }
    return !record.failed && start == out->start && start < out->end &&
           out->end - table->text_addr <= cursor_left(&table->text);
}

bool go_table_function(const struct go_table *table, uint64_t addr, struct go_function *out)
{
    uint64_t low = 0, high = table->count ? table->count + 1ULL : 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && low <= table->count)
        return go_table_function_at(table, low - 1, out);
    *out = (struct go_function){ .end = table->count && !low ? start_of(table, 0) : UINT64_MAX };
    return false;
}

bool go_table_value(const struct go_table *table, const struct go_function *function,
                    uint32_t values, uint64_t addr, int32_t *value, uint64_t *end)
{
    // Pairs of a change of the value, in zigzag form, and the number of bytes that have the result.
    struct cursor pairs = cursor_from(table->values, values);
    uint32_t sum = -1;
    for (uint64_t reached = function->start; values && reached < function->end;) {
        uint32_t change = cursor_uleb(&pairs), size = cursor_uleb(&pairs);
        if (!size || (!change && reached != function->start))
            break;
        sum += change & 1 ? ~(change >> 1) : change >> 1;
        reached += size;
        if (addr < reached) {
            *value = (int32_t)sum;
            if (end)
                *end = MIN(reached, function->end);
            return true;
        }
    }
    return false;
}

struct cursor go_table_code(const struct go_table *table, const struct go_function *function)
{
    return cursor_part(table->text, function->start - table->text_addr,
                       function->end - function->start);
}

static const char *string_at(struct cursor strings, uint32_t offset)
{
    struct cursor rest = cursor_from(strings, offset);
    if (rest.failed || (offset && rest.at[-1])) // not the start of a string
        return NULL;
    rest = cursor_slice(&rest, MIN(cursor_left(&rest), MAX_STRING_SIZE));
    const char *text = cursor_string(&rest);
    return *text ? text : NULL;
}

const char *go_table_name(const struct go_table *table, uint32_t name)
{
    return string_at(table->names, name);
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint64_t addr)
{
    int32_t index;
    if (!go_table_value(table, function, function->files, addr, &index, NULL) || index < 0)
        return NULL;
    return string_at(table->files, item_at(table->units, (uint64_t)function->unit + index));
}

bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
                           uint32_t index, struct go_inlined_call *out)
{
    bool is_old = table->magic == MAGIC_1_18;
    uint64_t size = is_old ? INLINED_CALL_SIZE_1_18 : INLINED_CALL_SIZE_1_20;
    struct cursor entry = cursor_from(table->function_data, function->inline_tree + index * size);
    out->role = cursor_u32(&entry) >> (is_old ? 16 : 0);
    if (is_old)
        cursor_take(&entry, 2 * sizeof(uint32_t)); // file, line
    out->name = cursor_u32(&entry);
    out->call_addr = function->start + cursor_u32(&entry);
    out->first_line = is_old ? 0 : cursor_u32(&entry);
    return !entry.failed && out->call_addr < function->end;
}
