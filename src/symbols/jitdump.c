// The format is in Linux's tools/perf/Documentation/jitdump-specification.txt.
#include "symbols/jitdump.h"

enum {
    MAGIC = 0x4A695444,
    FILE_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    FLAG_ARCH_TIMESTAMP = 1,
    ELF_HEADER_SIZE = 64,
};

enum { RECORD_LOAD, RECORD_MOVE, RECORD_DEBUG_INFO };

/** V8 and Dart pad the header with this. Both shift each line's address by an ELF header. */
static const uint32_t shifting_writer_mark = 0xDEADBEEF;

void jitdump_deinit(struct jitdump *dump)
{
    key_set_deinit(&dump->line_addrs);
    vec_deinit(&dump->line_spans);
}

static void give_up(struct jitdump *dump, const char *damage)
{
    dump->damage = dump->damage ?: damage;
    dump->is_lost = true;
}

/** Like read_record(), returns the size of what it has read, or 0 if that is not all there yet. */
static size_t read_header(struct jitdump *dump, struct cursor bytes)
{
    size_t available = cursor_left(&bytes);
    if (available < FILE_HEADER_SIZE)
        return 0;
    uint32_t magic = cursor_u32(&bytes);
    cursor_u32(&bytes); // The version: 1 and 2 are in use, and do not differ.
    uint32_t size = cursor_u32(&bytes);
    cursor_u32(&bytes); // machine
    dump->line_shift = cursor_u32(&bytes) == shifting_writer_mark ? ELF_HEADER_SIZE : 0;
    dump->creator_pid = cursor_u32(&bytes);
    cursor_u64(&bytes); // time
    dump->has_own_clock = cursor_u64(&bytes) & FLAG_ARCH_TIMESTAMP;

    if (magic != MAGIC || size < FILE_HEADER_SIZE || size > JITDUMP_MAX_RECORD_SIZE)
        give_up(dump, "it does not begin with a jitdump header");
    dump->has_header = size <= available;
    return dump->has_header ? size : 0;
}

static bool read_load(struct jitdump *dump, struct cursor body, uint64_t time_ns,
                      struct jit_table *table)
{
    cursor_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // process, thread, mapping
    uint64_t start = cursor_u64(&body), size = cursor_u64(&body);
    cursor_u64(&body); // index
    const char *name = cursor_string(&body);
    if (body.failed || size > UINT32_MAX)
        return false;

    struct jit_code code = { .start = start, .time_ns = time_ns, .size = size };
    code.name = jit_table_add_text(table, name, strlen(name));
    uint32_t row = key_set_find(&dump->line_addrs, start);
    if (row != INDEX_NONE) {
        code.first_line = key_first(dump->line_spans.items[row]);
        code.line_count = key_second(dump->line_spans.items[row]);
        dump->line_spans.items[row] = 0; // They are not those of the next code in this place.
    }
    jit_table_add(table, code);
    return true;
}

static bool read_move(struct cursor body, uint64_t time_ns, struct jit_table *table)
{
    cursor_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // process, thread, mapping
    uint64_t old_start = cursor_u64(&body), new_start = cursor_u64(&body);
    const struct jit_code *old = jit_table_find(table, old_start, UINT64_MAX);
    if (body.failed || !old || old->start != old_start)
        return !body.failed;

    struct jit_code moved = *old;
    moved.start = new_start;
    moved.time_ns = time_ns;
    jit_table_add(table,
                  (struct jit_code){ .start = old_start, .time_ns = time_ns, .size = moved.size });
    jit_table_add(table, moved);
    return true;
}

static int by_offset(const void *left, const void *right)
{
    const struct jit_line *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

/** Node 20 writes bytes of its heap in the place of some names. */
static bool is_path(const char *text)
{
    while ((unsigned char)*text >= ' ')
        text++;
    return !*text;
}

static bool read_lines(struct jitdump *dump, struct cursor body, struct jit_table *table)
{
    uint64_t start = cursor_u64(&body), count = cursor_u64(&body);
    size_t first = table->lines.count;
    bool is_sorted = true;
    struct jit_line last = { 0 };
    for (; count && table->lines.count < JIT_MAX_LINES; count--) {
        uint64_t offset = cursor_u64(&body) - dump->line_shift - start;
        uint32_t line = cursor_u32(&body);
        cursor_u32(&body); // discriminator
        const char *file = cursor_string(&body);
        if (body.failed)
            break;
        // The byte 0xff stands for the previous name.
        if (strcmp(file, "\xff") && strcmp(file, jit_table_text(table, last.file)))
            last.file = is_path(file) ? jit_table_add_text(table, file, strlen(file)) : 0;
        if (offset > UINT32_MAX)
            continue;
        is_sorted &= offset >= last.offset;
        last = (struct jit_line){ offset, line > INT32_MAX ? 0 : line, last.file };
        vec_push(&table->lines, last);
    }
    if (body.failed || table->lines.count == first) {
        table->lines.count = first;
        return !body.failed;
    }

    if (!is_sorted)
        qsort(table->lines.items + first, table->lines.count - first, sizeof(last), by_offset);
    uint32_t row = key_set_add(&dump->line_addrs, start);
    vec_resize(&dump->line_spans, dump->line_addrs.keys.count);
    dump->line_spans.items[row] = key_pair(first, table->lines.count - first);
    return true;
}

enum origin { ORIGIN_OWN, ORIGIN_INHERITED, ORIGIN_FOREIGN };

/** A creator with another id may be the reader itself, whose id we have got wrong. */
static enum origin find_origin(struct jitdump *dump, uint32_t pid, uint64_t time_ns)
{
    const struct jitdump_reader *reader = &dump->reader;
    if (!reader->pid || !pid)
        return ORIGIN_OWN;
    if (dump->creator_pid == reader->pid)
        return pid == reader->pid ? ORIGIN_OWN : ORIGIN_FOREIGN;

    bool is_older = !dump->has_own_clock && time_ns < reader->fork_ns;
    dump->is_shared |= pid == reader->pid || is_older || reader->has_ancestor;
    if (pid == reader->pid)
        return ORIGIN_OWN;
    if (is_older)
        return reader->has_ancestor ? ORIGIN_FOREIGN : ORIGIN_INHERITED;
    return dump->is_shared || pid != dump->creator_pid ? ORIGIN_FOREIGN : ORIGIN_OWN;
}

/** For a load that is left out: its lines are not those of the next code in that place. */
static void drop_lines(struct jitdump *dump, struct cursor body)
{
    cursor_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // process, thread, mapping
    uint32_t row = key_set_find(&dump->line_addrs, cursor_u64(&body));
    if (row != INDEX_NONE)
        dump->line_spans.items[row] = 0;
}

static size_t read_record(struct jitdump *dump, struct cursor bytes,
                          const struct jitdump_times *times, struct jit_table *table)
{
    uint32_t type = cursor_u32(&bytes), size = cursor_u32(&bytes);
    uint64_t time_ns = cursor_u64(&bytes);
    if (!bytes.failed && (size < RECORD_HEADER_SIZE || size > JITDUMP_MAX_RECORD_SIZE))
        give_up(dump, "a record has an impossible size");
    struct cursor body = cursor_slice(&bytes, size - RECORD_HEADER_SIZE);
    if (body.failed || dump->is_lost)
        return 0;

    struct cursor ids = body;
    enum origin origin = type == RECORD_LOAD || type == RECORD_MOVE
                             ? find_origin(dump, cursor_u32(&ids), time_ns)
                             : ORIGIN_OWN;
    if (origin == ORIGIN_FOREIGN) {
        if (type == RECORD_LOAD)
            drop_lines(dump, body);
        return size;
    }
    if (origin == ORIGIN_OWN &&
        (dump->has_own_clock || time_ns < times->birth_ns || time_ns > times->now_ns))
        time_ns = times->fallback_ns;
    if ((type == RECORD_LOAD && !read_load(dump, body, time_ns, table)) ||
        (type == RECORD_MOVE && !read_move(body, time_ns, table)) ||
        (type == RECORD_DEBUG_INFO && !read_lines(dump, body, table)))
        dump->damage = dump->damage ?: "a record is malformed";
    return size;
}

size_t jitdump_parse(struct jitdump *dump, struct cursor bytes, const struct jitdump_times *times,
                     struct jit_table *table)
{
    size_t size = cursor_left(&bytes);
    for (size_t step = 1; step && !dump->is_lost; cursor_take(&bytes, step))
        step = dump->has_header ? read_record(dump, bytes, times, table) : read_header(dump, bytes);
    return dump->is_lost ? size : size - cursor_left(&bytes);
}
