// A perf map or a jitdump, which grows by a part at a time, and the names of the code in it.
#include "fuzz.h"
#include "symbols/jit_name.h"
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

enum { MAX_LOOKUPS = 32 };

static void look_up_codes(const struct jit_table *table, struct jit_namer *namer,
                          enum jit_traits traits)
{
    for (size_t i = 0; i < MIN(table->codes.count, MAX_LOOKUPS); i++) {
        const struct jit_code *added = &table->codes.items[table->codes.count - 1 - i];
        uint64_t addr = added->start + added->size / 2;
        const struct jit_code *code = jit_table_find(table, addr, added->time_ns);
        if (!code)
            continue;
        assert(addr - code->start < code->size);
        const struct jit_line *line = jit_table_line(table, code, addr);
        assert(!line || line->file < table->text.count || !line->file);
        free(jit_namer_name(namer, table, code, traits, &(uint32_t){ 0 }));
    }
}

bool fuzz_one(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    SCOPED_DEINIT(jit_table) struct jit_table table = { 0 };
    SCOPED_DEINIT(jit_namer) struct jit_namer namer = { 0 };
    SCOPED_DEINIT(jitdump) struct jitdump dump = { 0 };
    struct perf_map map = { 0 };
    SCOPED_FREE uint8_t *pending = NULL;
    for (size_t size = 0, now_ns = 1000; cursor_left(&input); now_ns += 1000) {
        struct cursor part = fuzz_part(&input);
        if (!cursor_left(&part))
            continue;
        pending = alloc_resize(pending, size + cursor_left(&part), 1);
        memcpy(pending + size, part.at, cursor_left(&part));
        size += cursor_left(&part);

        struct cursor bytes = cursor_over(pending, size);
        struct jitdump_times times = { 10, now_ns, now_ns - 1 };
        size_t taken = choice & 0x80
                           ? jitdump_parse(&dump, bytes, &times, &table)
                           : perf_map_parse(&map, bytes, !cursor_left(&input), now_ns, &table);
        assert(taken <= size);
        memmove(pending, pending + taken, size -= taken);
        look_up_codes(&table, &namer, choice & 0x0f);
    }
    return table.codes.count > 1 && !dump.damage && !map.bad_lines;
}

/** A record of a jitdump, as a part of its own. */
#define RECORD(type, time_ns, text, ...)                                                           \
    record(type, time_ns, text, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static struct cursor record(uint32_t type, uint64_t time_ns, const char *text,
                            const uint64_t *fields, size_t size)
{
    uint64_t header[] = { 0, time_ns };
    size_t total = sizeof(header) + size + strlen(text) + 1;
    header[0] = total << 32 | type;
    uint8_t *bytes = fuzz_alloc(total);
    memcpy(mempcpy(mempcpy(bytes, header, sizeof(header)), fields, size), text, strlen(text) + 1);
    return cursor_over(bytes, total);
}

void fuzz_make_seeds(void)
{
    static const char map[] = "1000 10 JS:*run /app/a.js:3:9\n"
                              "0x2000 0X1A void java.util.Map$Entry.put(int, byte[]) \r\n"
                              "3000\t8\t*dart.async__Future@5048458_then\n"
                              "3010 8 dart.async__Future@5048458_get_value_<anonymous closure>\n"
                              "3020 8 [Stub] Allocate\n"
                              "3030 8 *file:///a/b.dart_::_main\n"
                              "1008 80 py::Outer.inner:/app/a.py\n"
                              "5000 fff [JIT] block in each@/app/a.rb:12\n";
    for (uint8_t traits = 0; traits < 16; traits += traits ?: 1)
        FUZZ_SEED(cursor_over(&traits, 1), fuzz_text(map), fuzz_text("4000 8 unfini"),
                  fuzz_text("shed"));

    static const uint32_t header[10] = { 0x4A695444, 1, sizeof(header), 62, 0xDEADBEEF };
    FUZZ_SEED(fuzz_text("\x80"), cursor_over(header, sizeof(header)),
              RECORD(2, 90, "a.js", 0x1000, 1, 0x1044, 7),
              RECORD(0, 100, "a", 0, 0x1000, 0x1000, 0x20, 1),
              RECORD(1, 200, "", 0, 0, 0x1000, 0x2000, 0x20, 1),
              RECORD(0, 300, "b", 0, 0x1000, 0x1000, 0x4000, 2));
}
