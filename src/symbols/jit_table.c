// Each code is listed in one block of addresses: the one where it starts, on the first level whose
// blocks are as large as the code. So an address is covered from two blocks of each level at most.
#include "symbols/jit_table.h"

#include "base/search.h"

enum { SMALLEST_BLOCK_BITS = 8, LEVEL_BITS = 4, LEVEL_COUNT = 7, FEW_CODES = 1024 };

void jit_table_deinit(struct jit_table *table)
{
    vec_deinit(&table->codes);
    vec_deinit(&table->lines);
    vec_deinit(&table->text);
    key_set_deinit(&table->blocks);
    vec_deinit(&table->latest_codes);
}

uint32_t jit_table_add_text(struct jit_table *table, const void *bytes, size_t size)
{
    size_t id = MAX(table->text.count, 1);
    size = size ? strnlen(bytes, MIN(size, JIT_MAX_NAME_SIZE)) : 0;
    table->is_full |= id + size >= JIT_MAX_TEXT_SIZE;
    if (!size || table->is_full)
        return 0;
    vec_resize(&table->text, id + size + 1);
    memcpy(table->text.items + id, bytes, size);
    return id;
}

static unsigned block_bits(unsigned level)
{
    return SMALLEST_BLOCK_BITS + level * LEVEL_BITS;
}

static uint64_t block_key(unsigned level, uint64_t addr)
{
    return (addr >> block_bits(level)) * LEVEL_COUNT + level;
}

void jit_table_add(struct jit_table *table, struct jit_code code)
{
    table->is_full |= table->codes.count == JIT_MAX_CODES;
    if (!code.size || table->is_full)
        return;
    unsigned level = 0;
    while (code.size > 1ULL << block_bits(level))
        level++;

    uint32_t block = key_set_add(&table->blocks, block_key(level, code.start));
    if (block == table->latest_codes.count)
        vec_push(&table->latest_codes, INDEX_NONE);
    code.previous = table->latest_codes.items[block];
    table->latest_codes.items[block] = table->codes.count;
    vec_push(&table->codes, code);
    table->used_levels |= 1U << level;
    table->latest_ns = MAX(table->latest_ns, code.time_ns);
}

void jit_table_postdate_last(struct jit_table *table, uint64_t time_ns)
{
    struct jit_code *last = &table->codes.items[table->codes.count - 1];
    last->time_ns = MAX(last->time_ns, time_ns);
    table->latest_ns = MAX(table->latest_ns, time_ns);
}

/** The candidates on either side of a moment. Among equals, the one added last wins. */
struct neighbours {
    const struct jit_code *before, *after;
};

static void search_block(const struct jit_table *table, uint64_t key, uint64_t addr,
                         uint64_t time_ns, struct neighbours *found)
{
    uint32_t block = key_set_find(&table->blocks, key);
    if (block == INDEX_NONE)
        return;
    for (uint32_t id = table->latest_codes.items[block]; id != INDEX_NONE;) {
        const struct jit_code *code = &table->codes.items[id], *after = found->after;
        id = code->previous;
        if (addr - code->start >= code->size)
            continue;
        if (code->time_ns <= time_ns) {
            if (!found->before || code > found->before)
                found->before = code;
            return;
        }
        if (code->name && (!after || code->time_ns < after->time_ns ||
                           (code->time_ns == after->time_ns && code > after)))
            found->after = code;
    }
}

const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t addr,
                                      uint64_t time_ns)
{
    struct neighbours found = { 0 };
    for (unsigned level = 0; table->used_levels >> level; level++) {
        if (!(table->used_levels >> level & 1))
            continue;
        uint64_t in_previous = addr - (1ULL << block_bits(level));
        search_block(table, block_key(level, addr), addr, time_ns, &found);
        search_block(table, block_key(level, in_previous), addr, time_ns, &found);
    }
    return found.before && found.before->name ? found.before : found.after;
}

static uint32_t copy_text(const struct jit_table *table, uint32_t id, struct jit_table *to)
{
    return jit_table_add_text(to, jit_table_text(table, id), JIT_MAX_NAME_SIZE);
}

static void copy_code(const struct jit_table *table, struct jit_code code, struct jit_table *to)
{
    uint32_t file = 0, copied_file = 0;
    for (uint32_t i = 0; i < code.line_count; i++) {
        struct jit_line line = table->lines.items[code.first_line + i];
        if (line.file != file)
            copied_file = copy_text(table, file = line.file, to);
        line.file = copied_file;
        vec_push(&to->lines, line);
    }
    code.first_line = to->lines.count - code.line_count;
    code.name = copy_text(table, code.name, to);
    jit_table_add(to, code);
}

bool jit_table_forget(struct jit_table *table, uint64_t time_ns)
{
    if (table->codes.count < MAX(2 * table->kept_count, FEW_CODES))
        return false;
    struct jit_table kept = { .latest_ns = table->latest_ns };
    VEC_FOR_EACH (code, &table->codes)
        if (code->time_ns > time_ns || jit_table_find(table, code->start, time_ns) == code ||
            jit_table_find(table, code->start + code->size - 1, time_ns) == code)
            copy_code(table, *code, &kept);
    kept.kept_count = kept.codes.count;
    jit_table_deinit(table);
    *table = kept;
    return true;
}

const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code,
                                      uint64_t addr)
{
    if (!code->line_count)
        return NULL;
    const struct jit_line *lines = table->lines.items + code->first_line;
    size_t count = COUNT_LEADING(row, lines, code->line_count, row->offset <= addr - code->start);
    return count ? &lines[count - 1] : NULL;
}
