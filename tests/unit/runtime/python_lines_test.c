// CPython's line tables, and the outline of a source file.
#include "runtime/python/lines.h"

#include "runtime/python/outline.h"
#include "unit.h"

#define LINE_AT(format, table, offset)                                                             \
    python_line_at(PYTHON_POSITION_##format, cursor_over(table, sizeof(table) - 1), 10, offset)

static void follows_steps_of_3_9(void **state)
{
    (void)state;
    static const char table[] = "\x00\x01"
                                "\x06\x7f\x00\x03" // a step too large for one pair
                                "\x04\xfe";
    assert_int_equal(LINE_AT(BYTES, table, -1), 10);
    assert_int_equal(LINE_AT(BYTES, table, 4), 11);
    assert_int_equal(LINE_AT(BYTES, table, 6), 141);
    assert_int_equal(LINE_AT(BYTES, table, 500), 139);
}

static void follows_ranges_of_3_10(void **state)
{
    (void)state;
    static const char table[] = "\x04\x01"
                                "\x02\x80"
                                "\x00\x7f\x02\xff";
    assert_int_equal(LINE_AT(UNITS, table, 2), 11);
    assert_int_equal(LINE_AT(UNITS, table, 4), 0);
    assert_int_equal(LINE_AT(UNITS, table, 6), 137);
    assert_int_equal(LINE_AT(UNITS, table, 8), 0);
}

static void follows_locations(void **state)
{
    (void)state;
    static const char table[] = "\x81\x05"             // two units on the same line
                                "\xe0\x04\x09"         // two lines on
                                "\xf8"                 // no line
                                "\xe8\x48\x03"         // 100 lines on
                                "\xf0\x07\x00\x01\x02" // three lines back
                                "\xe8\x48";            // cut short
    static const uint32_t lines[] = { 10, 10, 12, 0, 112, 109, 0, 0 };
    for (size_t unit = 0; unit < ARRAY_SIZE(lines); unit++)
        assert_int_equal(LINE_AT(POINTER, table, 2 * unit), lines[unit]);
    assert_int_equal(LINE_AT(POINTER, table, -2), 10);
    assert_int_equal(LINE_AT(POINTER, table, -4096), 0);
}

static const char source[] = "class Outer(Base):\n"
                             "    '''\n"
                             "def in_string(): \\''' \"\n"
                             "    '''\n"
                             "# class InComment: (\n" // 5
                             "    @first(1,\n"
                             "2)\n"
                             "    @second\n"
                             "    async def method(self):\n"
                             "        total = 1 + \\\r\n" // 10
                             "2\n"
                             "\r\n"
                             "        if total:\n"
                             "            class Local: pass\n"
                             "    define = 1\n" // 15
                             "    def last (self): pass\n"
                             "if True:\n"
                             "\tdef größe(): 'unclosed \\";

static void qualifies_definitions(void **state)
{
    (void)state;
    SCOPED_DEINIT(python_outline) struct python_outline outline = python_outline_parse(source);
    assert_int_equal(outline.definitions.count, 5);
    assert_string_equal(python_outline_find(&outline, 1, "Outer"), "Outer");
    assert_string_equal(python_outline_find(&outline, 6, "method"), "Outer.method");
    assert_string_equal(python_outline_find(&outline, 14, "Local"), "Outer.method.<locals>.Local");
    assert_string_equal(python_outline_find(&outline, 16, "last"), "Outer.last");
    assert_string_equal(python_outline_find(&outline, 18, "größe"), "größe");
}

static void has_no_name_for_code_that_the_source_does_not_match(void **state)
{
    (void)state;
    SCOPED_DEINIT(python_outline) struct python_outline outline = python_outline_parse(source);
    assert_null(python_outline_find(&outline, 16, "<lambda>"));
    assert_null(python_outline_find(&outline, 15, "last"));
    assert_null(python_outline_find(&outline, 99, "last"));
}

static void accepts_source_that_ends_anywhere(void **state)
{
    (void)state;
    for (size_t size = 0; size < sizeof(source); size++) {
        SCOPED_FREE char *start = strndup(source, size);
        SCOPED_DEINIT(python_outline) struct python_outline outline = python_outline_parse(start);
        assert_in_range(outline.definitions.count, 0, 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_steps_of_3_9),
        cmocka_unit_test(follows_ranges_of_3_10),
        cmocka_unit_test(follows_locations),
        cmocka_unit_test(qualifies_definitions),
        cmocka_unit_test(has_no_name_for_code_that_the_source_does_not_match),
        cmocka_unit_test(accepts_source_that_ends_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
