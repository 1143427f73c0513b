// Names as text, JSON, checksums, numbered keys and paths.
#include "unit.h"

#include "base/crc32.h"
#include "base/json.h"
#include "base/key_set.h"
#include "base/path.h"
#include "base/text.h"

static void only_harmless_utf8_is_kept(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "" },
        { "ns::f<a\\b>", "ns::f<a\\b>" },
        { "größe 日本 \U0001f600", "größe 日本 \U0001f600" },
        { "a\nb\t\033[2J\177", "a\\x0ab\\x09\\x1b[2J\\x7f" },
        { "\xc2\x9b", "\\xc2\\x9b" },          // the one-character form of ESC [
        { "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, // the line separator
        { "\xe2\x80\xae!\xe2\x80\xac", "\\xe2\\x80\\xae!\\xe2\\x80\\xac" }, // right to left
        { "\xc0\xaf", "\\xc0\\xaf" },                                       // overlong
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },                              // a surrogate
        { "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" },                     // beyond Unicode
        { "x\xe6\x97", "x\\xe6\\x97" }, // cut, as thread names are
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_FREE char *printable = text_printable(cases[i][0]);
        assert_string_equal(printable, cases[i][1]);
    }
}

static void printable_text_stays_as_it_is(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        uint64_t bytes[] = { random_next(&seed), 0 };
        SCOPED_FREE char *once = text_printable((char *)bytes);
        SCOPED_FREE char *twice = text_printable(once);
        assert_string_equal(once, twice);
    }
}

static void text_is_cut_between_characters(void **state)
{
    (void)state;
    assert_int_equal(text_width("größe"), 5);
    assert_int_equal(text_fit("größe", 3), strlen("grö"));
    assert_int_equal(text_fit("größe", 0), 0);
    assert_int_equal(text_fit("größe", 9), strlen("größe"));
}

static void json_is_exact(void **state)
{
    (void)state;
    char text[256];
    struct json json = { .out = fmemopen(text, sizeof(text), "w") };
    json_begin_object(&json, NULL);
    json_string(&json, "a", "\"\\\n");
    json_begin_array(&json, "b");
    json_uint(&json, NULL, UINT64_MAX);
    json_int(&json, NULL, INT64_MIN);
    json_decimal(&json, NULL, 0, 3);
    json_decimal(&json, NULL, 2000, 3);
    json_decimal(&json, NULL, 1050, 3);
    json_string(&json, NULL, NULL);
    json_end_array(&json);
    json_bool(&json, "c", true);
    json_end_object(&json);
    fclose(json.out);
    assert_string_equal(text, "{\"a\":\"\\\"\\\\\\\\x0a\",\"b\":[18446744073709551615,"
                              "-9223372036854775808,0,2,1.05,null],\"c\":true}\n");
}

static void json_keeps_reals_and_lines(void **state)
{
    (void)state;
    SCOPED_FREE char *text = NULL;
    size_t size;
    struct json json = { .out = open_memstream(&text, &size) };
    json_begin_array(&json, NULL);
    json_real(&json, NULL, 0.1);
    json_real(&json, NULL, 0.1 + 0.2);
    json_real(&json, NULL, -__builtin_inf());
    json_lines(&json, NULL, "\ta\"\r\n\033\n");
    json_end_array(&json);
    fclose(json.out);
    assert_string_equal(text, "[0.1,0.30000000000000004,null,\"\\ta\\\"\\r\\n\\\\x1b\\n\"]\n");
}

static void crc_is_the_standard_one(void **state)
{
    (void)state;
    assert_int_equal(crc32_of("", 0), 0);
    assert_int_equal(crc32_of("123456789", 9), 0xcbf43926);
    uint8_t every_byte[256];
    for (size_t i = 0; i < sizeof(every_byte); i++)
        every_byte[i] = i;
    assert_int_equal(crc32_of(every_byte, sizeof(every_byte)), 0x29058c73);
}

static void keys_are_numbered_as_they_arrive(void **state)
{
    (void)state;
    static const uint64_t keys[] = { 0, 1, 3, 2, 4, UINT64_MAX, 5 };
    SCOPED_DEINIT(key_set) struct key_set set = { 0 };
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        assert_int_equal(key_set_find(&set, keys[i]), INDEX_NONE);
        assert_int_equal(key_set_add(&set, keys[i]), i);
    }
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        assert_int_equal(key_set_add(&set, keys[i]), i);
}

static void only_the_systems_folders_hold_packaged_files(void **state)
{
    (void)state;
    static const char *const packaged[] = { "/lib/a.so", "/lib64/a.so", "/usr/lib/a.so" };
    static const char *const others[] = { "/libs/a.so",          "/libplugin.so",
                                          "/usr/local/lib/a.so", "/usr/src/app/a.so",
                                          "/opt/lib/a.so",       "lib/a.so" };
    for (size_t i = 0; i < ARRAY_SIZE(packaged); i++)
        assert_true(path_is_packaged(packaged[i]));
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        assert_false(path_is_packaged(others[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_harmless_utf8_is_kept),
        cmocka_unit_test(printable_text_stays_as_it_is),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(json_is_exact),
        cmocka_unit_test(json_keeps_reals_and_lines),
        cmocka_unit_test(crc_is_the_standard_one),
        cmocka_unit_test(keys_are_numbered_as_they_arrive),
        cmocka_unit_test(only_the_systems_folders_hold_packaged_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
