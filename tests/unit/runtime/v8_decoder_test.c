// V8's tables, the outline of a source, names, and a decoder that is sent nonsense.
#include "runtime/v8/v8.h"

#include "base/random.h"
#include "runtime/v8/items.h"
#include "runtime/v8/names.h"
#include "runtime/v8/outline.h"
#include "runtime/v8/positions.h"
#include "unit.h"

#define BYTES(text) cursor_over(text, sizeof(text) - 1)

// The positions 10 at the entry, 20 at offset 2, and 15 in the first inlining at offset 5.
static const char position_table[] = "\x00\x2c"
                                     "\x06\x28"
                                     "\x07\xec\xff\xff\xff\x0f";

static void follows_a_position_table(void **state)
{
    (void)state;
    SCOPED_DEINIT(v8_positions)
    struct v8_positions whole =
        v8_positions_parse((struct v8_table){ BYTES(position_table), false });
    assert_int_equal(v8_positions_find(&whole, -2).source, -1);
    assert_int_equal(v8_positions_find(&whole, 1).source, 10);
    assert_int_equal(v8_positions_find(&whole, 4).source, 20);
    assert_int_equal(v8_positions_find(&whole, 4).inlining, -1);
    assert_int_equal(v8_positions_find(&whole, 99).source, 15);
    assert_int_equal(v8_positions_find(&whole, 99).inlining, 0);

    SCOPED_DEINIT(v8_positions)
    struct v8_positions cut =
        v8_positions_parse((struct v8_table){ cursor_over(position_table, 6), true });
    assert_int_equal(v8_positions_find(&cut, 1).source, 10);
    assert_int_equal(v8_positions_find(&cut, 99).source, -1);
}

static void follows_baseline_code_through_wide_bytecodes(void **state)
{
    (void)state;
    static const char sizes[] = "\1\1\2"
                                "\1\1\3"
                                "\1\1\5";
    SCOPED_DEINIT(v8_positions)
    struct v8_positions positions = v8_positions_of_baseline(
        (struct v8_table){ BYTES(position_table), false }, BYTES("\2x\0\2xx\2x"),
        BYTES("\x08\x04\x81\x01\x02"), BYTES(sizes));
    assert_int_equal(v8_positions_find(&positions, 11).source, 10);
    assert_int_equal(v8_positions_find(&positions, 12).source, 20);
    assert_int_equal(v8_positions_find(&positions, 140).source, 20);
    assert_int_equal(v8_positions_find(&positions, 141).source, 15);
    assert_int_equal(v8_positions_find(&positions, 143).source, -1);
}

/** The class of the function that begins after the `@` in @p marked, which is ASCII. */
static void assert_class(const char *marked, const char *expected)
{
    int position = (int)strcspn(marked, "@");
    SCOPED_FREE char *text = alloc_format("%.*s%s", position, marked, marked + position + 1);
    SCOPED_DEINIT(v8_characters)
    struct v8_characters source = v8_characters_of(cursor_over(text, strlen(text)), 1);
    SCOPED_DEINIT(v8_outline) struct v8_outline outline = v8_outline_parse(&source);
    assert_string_equal(v8_outline_class(&outline, position) ?: "", expected);
}

static void finds_the_class_of_a_method(void **state)
{
    (void)state;
    assert_class("class A { f@() {} }", "A");
    assert_class("class A extends mix(class B { g() {} }, {}) { static async *f@() {} }", "A");
    assert_class("const A = class extends B { f = @(x) => x }", "A");
    assert_class("class A { g() { return class B { f@() {} } } }", "B");
    assert_class("class A { g() { /[}/]/; '}'; `}${ {a: `}`} }`; a++ / 2 /* } */ } f@() {} }", "A");
    assert_class("class A { g() { if (a) /}/.test(b) // }\n } f@() {} }", "A");

    assert_class("class A { g() { function f@() {} } }", "");
    assert_class("class A {} function f@() {}", "");
    assert_class("x.class\n{ function f@() {} }", "");
    assert_class("x = { class: 1, o: { f@() {} } }", "");
    assert_class("run(class { f@() {} })", "");
    assert_class("class A { f@() {} g() { `", "");
}

static void counts_lines_and_characters_as_v8_does(void **state)
{
    (void)state;
    static const char text[] = "\xef\xbb\xbf\xf0\x9d\x92\xb6\r\nb\rc\xe2\x80\xa8\xc3\xa9";
    SCOPED_DEINIT(v8_characters)
    struct v8_characters source = v8_characters_of_utf8(BYTES(text), true);
    SCOPED_DEINIT(v8_outline) struct v8_outline outline = v8_outline_parse(&source);
    static const uint32_t lines[] = { 1, 1, 1, 1, 2, 2, 3, 3, 4 };
    assert_int_equal(source.units.count, ARRAY_SIZE(lines));
    for (int i = 0; i < (int)ARRAY_SIZE(lines); i++)
        assert_int_equal(v8_outline_line(&outline, i), lines[i]);
    assert_int_equal(v8_outline_line(&outline, -1), 0);
    SCOPED_FREE char *again = v8_characters_text(source.units.items, source.units.count);
    assert_string_equal(again, text + 3);
}

static void names_builtins_by_their_owners(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "parse", "JsonParse", "JSON.parse" },
        { "map", "ArrayMap", "Array.prototype.map" },
        { "from", "ArrayFrom", "Array.from" },
        { "sort", "ArrayPrototypeSort", "Array.prototype.sort" },
        { "bind", "FastFunctionPrototypeBind", "Function.prototype.bind" },
        { "get size", "MapPrototypeGetSize", "get Map.prototype.size" },
        { "[Symbol.split]", "RegExpPrototypeSplit", "RegExp.prototype[Symbol.split]" },
        { "getPrototypeOf", "ObjectGetPrototypeOf", "Object.getPrototypeOf" },
        { "Map", "MapConstructor", "Map" },
        { "sort", "MapPrototypeGet", "sort" },
        { "sort", "", "sort" },
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_FREE char *name = v8_builtin_name(cases[i][0], cases[i][1]);
        assert_string_equal(name, cases[i][2]);
    }
}

static bool read_nothing(void *context, uint64_t addr, void *out, size_t size)
{
    (void)context, (void)addr, (void)out, (void)size;
    return false;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is a callback.
static bool find_no_file(void *context, uint64_t addr, struct runtime_file *file, uint64_t *bias)
{
    (void)context, (void)addr, (void)file, (void)bias;
    return false;
}

static uint64_t find_no_function(void *context, uint64_t addr)
{
    (void)context, (void)addr;
    return 0;
}

static int open_nothing(void *context, const char *path)
{
    (void)context, (void)path;
    return -1;
}

/** Its numbers are small, so that keys and indexes often refer to something. */
static void decodes_any_items(void **state)
{
    (void)state;
    struct runtime_process process = { .read = read_nothing,
                                       .file_at = find_no_file,
                                       .function_start = find_no_function,
                                       .open_file = open_nothing };
    struct walk_frame native[] = { { .sp = 0 }, { .sp = 2 }, { .sp = 4 } };
    size_t named = 0;
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct {
            struct capture_item item;
            uint64_t words[4];
        } items[100];
        for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
            items[i].item =
                (struct capture_item){ RUNTIME_V8, random_next(&seed) % (V8_ITEM_FRAME + 1),
                                       sizeof(items[i].words), random_next(&seed) % 8 };
            for (size_t word = 0; word < ARRAY_SIZE(items[i].words); word++)
                items[i].words[word] = random_next(&seed) >> (random_next(&seed) % 8 ? 62 : 0);
        }
        struct runtime_sample sample = { .items = cursor_over(items, sizeof(items)),
                                         .native = native,
                                         .native_count = round % 4,
                                         .is_complete = round % 3 };
        struct runtime_stack stack = { 0 };
        void *decoder = v8_runtime.decoder_create(NULL, &(struct runtime_config){ 0 });
        v8_runtime.mend(decoder, &process, &sample);
        v8_runtime.decode(decoder, &process, &sample, &stack);
        VEC_FOR_EACH (frame, &stack.frames) {
            assert_true(*frame->name);
            named += frame->file != NULL;
        }
        vec_deinit(&stack.frames);
        v8_runtime.decoder_destroy(decoder);
    }
    assert_true(named > 0);
}

static size_t count_frames_at(uint64_t stack_addr, enum trust caller_trust)
{
    struct runtime_process process = { .file_at = find_no_file,
                                       .function_start = find_no_function };
    struct walk_frame native[] = { { .sp = 0x1000, .trust = TRUST_CTX },
                                   { .sp = 0x1100, .trust = caller_trust } };
    struct {
        struct capture_item item;
        struct v8_frame frame;
    } entry = { { RUNTIME_V8, V8_ITEM_FRAME, sizeof(entry.frame), V8_FRAME_ENTRY },
                { .stack_addr = stack_addr } };
    struct runtime_sample sample = { cursor_over(&entry, sizeof(entry)), native, ARRAY_SIZE(native),
                                     .is_complete = true };
    struct runtime_stack stack = { 0 };
    void *decoder = v8_runtime.decoder_create(NULL, &(struct runtime_config){ 0 });
    v8_runtime.mend(decoder, &process, &sample);
    v8_runtime.decode(decoder, &process, &sample, &stack);
    v8_runtime.decoder_destroy(decoder);
    size_t count = stack.frames.count;
    vec_deinit(&stack.frames);
    return count;
}

static void drops_a_frame_that_the_walk_contradicts(void **state)
{
    (void)state;
    assert_int_equal(count_frames_at(0x10f0, TRUST_FP), 1);
    assert_int_equal(count_frames_at(0x1000, TRUST_FP), 1);
    assert_int_equal(count_frames_at(0x1080, TRUST_FP), 0);
    assert_int_equal(count_frames_at(0x1080, TRUST_SCAN), 1); // A scan may have skipped frames.
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_a_position_table),
        cmocka_unit_test(follows_baseline_code_through_wide_bytecodes),
        cmocka_unit_test(finds_the_class_of_a_method),
        cmocka_unit_test(counts_lines_and_characters_as_v8_does),
        cmocka_unit_test(names_builtins_by_their_owners),
        cmocka_unit_test(decodes_any_items),
        cmocka_unit_test(drops_a_frame_that_the_walk_contradicts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
