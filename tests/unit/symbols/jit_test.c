// Perf maps, jitdump files, and the table that they fill.
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"
#include "unit.h"

#define SCOPED_TABLE SCOPED_DEINIT(jit_table) struct jit_table

static const char *name_at(const struct jit_table *table, uint64_t addr, uint64_t time_ns)
{
    const struct jit_code *code = jit_table_find(table, addr, time_ns);
    return code ? jit_table_text(table, code->name) : "-";
}

static size_t parse_map(struct perf_map *map, const char *text, bool is_final, uint64_t time_ns,
                        struct jit_table *table)
{
    return perf_map_parse(map, cursor_over(text, strlen(text)), is_final, time_ns, table);
}

static void finds_what_a_search_of_all_codes_finds(void **state)
{
    (void)state;
    SCOPED_TABLE table = { 0 };
    uint32_t name = jit_table_add_text(&table, "f", 1);
    for (uint64_t i = 0; i < 2000; i++) {
        uint64_t bits = hash_combine(1, i);
        jit_table_add(&table, (struct jit_code){ .start = bits % MIB,
                                                 .time_ns = i,
                                                 .size = 1 + (bits >> 40) % (2U << i % 18),
                                                 .name = name });
    }
    for (uint64_t i = 0; i < 2000; i++) {
        uint64_t addr = hash_combine(2, i) % (MIB + 300 * KIB), time_ns = hash_combine(3, i) % 2000;
        const struct jit_code *expected = NULL;
        VEC_FOR_EACH (code, &table.codes)
            if (addr - code->start < code->size && (!expected || code->time_ns <= time_ns))
                expected = code;
        assert_ptr_equal(jit_table_find(&table, addr, time_ns), expected);
    }
}

static void reads_the_forms_of_a_perf_map(void **state)
{
    (void)state;
    SCOPED_TABLE table = { 0 };
    struct perf_map map = { 0 };
    const char *text = "1000 10 plain\n\n \r\n0x0000000000002000 0X1A a name (with) spaces \r\n"
                       "3000\t8\ttabs\n1000 8 later wins\n4000 8 unfini";
    assert_int_equal(parse_map(&map, text, false, 5, &table),
                     strlen(text) - strlen("4000 8 unfini"));
    assert_int_equal(map.bad_lines, 0);
    assert_string_equal(name_at(&table, 0x1007, 0), "later wins");
    assert_string_equal(name_at(&table, 0x1007, 9), "later wins");
    assert_string_equal(name_at(&table, 0x100f, 9), "plain");
    assert_string_equal(name_at(&table, 0x1010, 9), "-");
    assert_string_equal(name_at(&table, 0x2019, 9), "a name (with) spaces");
    assert_string_equal(name_at(&table, 0x3000, 9), "tabs");
    assert_string_equal(name_at(&table, 0x4000, 9), "-");
}

static void counts_the_bad_lines_of_a_perf_map(void **state)
{
    (void)state;
    SCOPED_TABLE table = { 0 };
    struct perf_map map = { 0 };
    parse_map(&map,
              "words only here\n1000 8\n1000 8x name\n10000000000000000 8 too wide\n"
              "1000 100000000 too large\n1000 8 a\r2000 8 b\n5000 8 good\n6000",
              true, 0, &table);
    assert_int_equal(map.bad_lines, 6);
    assert_int_equal(table.codes.count, 1);
}

static void cuts_a_line_that_never_ends(void **state)
{
    (void)state;
    SCOPED_TABLE table = { 0 };
    struct perf_map map = { 0 };
    SCOPED_FREE char *start = alloc_format("1000 8 %0*d", 3 * JIT_MAX_NAME_SIZE, 0);
    assert_int_equal(parse_map(&map, start, false, 0, &table), strlen(start));
    parse_map(&map, "2000 8 still its name\n3000 8 next\n", false, 0, &table);
    assert_int_equal(strlen(name_at(&table, 0x1000, 0)), JIT_MAX_NAME_SIZE);
    assert_string_equal(name_at(&table, 0x2000, 0), "-");
    assert_string_equal(name_at(&table, 0x3000, 0), "next");
}

struct dump_bytes {
    uint8_t items[512];
    size_t size;
};

static void put(struct dump_bytes *bytes, const void *data, size_t size)
{
    memcpy(bytes->items + bytes->size, data, size);
    bytes->size += size;
}

#define PUT_RECORD(bytes, type, time_ns, text, ...)                                                \
    do {                                                                                           \
        uint64_t fields[] = { __VA_ARGS__ };                                                       \
        uint64_t header[] = { (16 + sizeof(fields) + sizeof(text)) << 32 | (type), time_ns };      \
        put(bytes, header, sizeof(header));                                                        \
        put(bytes, fields, sizeof(fields));                                                        \
        put(bytes, text, sizeof(text));                                                            \
    } while (0)

/** "a" is loaded at 100, moved at 200, and "b" takes its first place at 300. */
static struct dump_bytes make_dump(uint32_t padding, uint64_t line_addr)
{
    struct dump_bytes bytes = { .size = 0 };
    put(&bytes, (uint32_t[10]){ 0x4A695444, 1, 40, 62, padding }, 40);
    PUT_RECORD(&bytes, 2, 100, "a.src", 0x1000, 1, line_addr, 42);
    PUT_RECORD(&bytes, 0, 100, "a", 0, 0x1000, 0x1000, 0x20, 0);
    PUT_RECORD(&bytes, 77, 150, "of an unknown type", 0);
    PUT_RECORD(&bytes, 1, 200, "", 0, 0x2000, 0x1000, 0x2000, 0x20, 0);
    PUT_RECORD(&bytes, 0, 300, "b", 0, 0x1000, 0x1000, 0x20, 1);
    return bytes;
}

static const struct jitdump_times times = { .birth_ns = 50, .now_ns = 1000 };

static void reads_a_jitdump_in_pieces_of_any_size(void **state)
{
    (void)state;
    struct dump_bytes bytes = make_dump(0, 0x1010);
    for (size_t split = 0; split <= bytes.size; split++) {
        SCOPED_TABLE table = { 0 };
        SCOPED_DEINIT(jitdump) struct jitdump dump = { 0 };
        size_t done = jitdump_parse(&dump, cursor_over(bytes.items, split), &times, &table);
        done += jitdump_parse(&dump, cursor_over(bytes.items + done, bytes.size - done), &times,
                              &table);
        assert_int_equal(done, bytes.size);
        assert_null(dump.damage);
        assert_string_equal(name_at(&table, 0x1000, 199), "a");
        assert_string_equal(name_at(&table, 0x1000, 200), "b");
        assert_string_equal(name_at(&table, 0x2000, 400), "a");

        const struct jit_code *moved = jit_table_find(&table, 0x2000, 400);
        assert_null(jit_table_line(&table, moved, 0x200f));
        assert_int_equal(jit_table_line(&table, moved, 0x2010)->line, 42);
        assert_null(jit_table_line(&table, jit_table_find(&table, 0x1010, 400), 0x1010));
    }
}

static void corrects_the_line_addresses_of_v8(void **state)
{
    (void)state;
    struct dump_bytes bytes = make_dump(0xDEADBEEF, 0x1010 + 64);
    SCOPED_TABLE table = { 0 };
    SCOPED_DEINIT(jitdump) struct jitdump dump = { 0 };
    jitdump_parse(&dump, cursor_over(bytes.items, bytes.size), &times, &table);
    assert_int_equal(table.lines.items[0].offset, 0x10);
}

static void lets_later_records_win_under_another_clock(void **state)
{
    (void)state;
    struct dump_bytes bytes = make_dump(0, 0x1010);
    SCOPED_TABLE table = { 0 };
    SCOPED_DEINIT(jitdump) struct jitdump dump = { 0 };
    jitdump_parse(&dump, cursor_over(bytes.items, bytes.size),
                  &(struct jitdump_times){ 5000, 9000, 6000 }, &table);
    assert_int_equal(table.latest_ns, 6000);
    assert_string_equal(name_at(&table, 0x1000, 5500), "b");
}

static void keeps_what_precedes_the_damage_in_a_jitdump(void **state)
{
    (void)state;
    const struct dump_bytes sound = make_dump(0, 0x1010);
    size_t last_record = sound.size - (16 + 40 + sizeof("b"));
    for (size_t at = 0; at < sound.size; at++) {
        for (unsigned flip = 1; flip <= UINT8_MAX; flip = 2 * flip + 1) {
            struct dump_bytes bytes = sound;
            bytes.items[at] ^= flip;
            SCOPED_TABLE table = { 0 };
            SCOPED_DEINIT(jitdump) struct jitdump dump = { 0 };
            size_t done =
                jitdump_parse(&dump, cursor_over(bytes.items, bytes.size), &times, &table);
            assert_in_range(done, 0, bytes.size);
            if (at < sizeof(uint32_t))
                assert_true(dump.damage && !table.codes.count);
            if (at >= last_record)
                assert_string_equal(name_at(&table, 0x2000, 250), "a");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_a_search_of_all_codes_finds),
        cmocka_unit_test(reads_the_forms_of_a_perf_map),
        cmocka_unit_test(counts_the_bad_lines_of_a_perf_map),
        cmocka_unit_test(cuts_a_line_that_never_ends),
        cmocka_unit_test(reads_a_jitdump_in_pieces_of_any_size),
        cmocka_unit_test(corrects_the_line_addresses_of_v8),
        cmocka_unit_test(lets_later_records_win_under_another_clock),
        cmocka_unit_test(keeps_what_precedes_the_damage_in_a_jitdump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
