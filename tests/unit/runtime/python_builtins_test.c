// Names for the C functions of a made-up extension module.
#include "runtime/python/extension.h"

#include "unit.h"

enum { FUNCTION_SIZE = 32, WORD = sizeof(uint64_t), ONE_ARGUMENT = 0x8, SLOT_METHODS = 64 };
enum { TEXT = 0x1000, STRINGS = 0x2000, DATA = 0x3000, END = 0x4000 };

struct image {
    uint8_t bytes[END];
    uint64_t text_end, strings_end, data_end;
};

static struct cursor bytes_at(void *context, uint64_t addr)
{
    struct cursor bytes = cursor_over(((struct image *)context)->bytes, END);
    cursor_take(&bytes, addr);
    return bytes;
}

static struct cursor section(void *context, const char *name, uint64_t *addr)
{
    *addr = !strcmp(name, ".text")     ? TEXT
            : !strcmp(name, ".dynstr") ? STRINGS
            : !strcmp(name, ".data")   ? DATA
                                       : END;
    struct cursor rest = bytes_at(context, *addr);
    return cursor_slice(&rest, STRINGS - TEXT);
}

static bool function(void *context, uint64_t addr, uint64_t *start, uint64_t *end)
{
    *start = ALIGN_DOWN(addr, FUNCTION_SIZE);
    *end = *start + FUNCTION_SIZE;
    return addr >= TEXT && addr < ((struct image *)context)->text_end;
}

static uint64_t add_function(struct image *image)
{
    return (image->text_end += FUNCTION_SIZE) - FUNCTION_SIZE;
}

static void put_jump(struct image *image, uint64_t addr, uint64_t target)
{
    int32_t distance = (int32_t)(target - (addr + 1 + sizeof(distance)));
    image->bytes[addr] = 0xe9;
    memcpy(image->bytes + addr + 1, &distance, sizeof(distance));
}

static uint64_t add_string(struct image *image, const char *text)
{
    uint64_t addr = image->strings_end;
    memcpy(image->bytes + addr, text, strlen(text) + 1);
    image->strings_end += strlen(text) + 1;
    return addr;
}

static uint64_t add_data(struct image *image, const uint64_t *words, size_t size)
{
    memcpy(image->bytes + image->data_end, words, size);
    return (image->data_end += size) - size;
}
#define ADD_WORDS(image, ...)                                                                      \
    add_data(image, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

/** A table of one method. */
static uint64_t add_methods(struct image *image, const char *name, uint64_t function_addr)
{
    return ADD_WORDS(image, add_string(image, name), function_addr, ONE_ARGUMENT, 0, 0, 0, 0, 0);
}

static void add_module(struct image *image, const char *name, uint64_t methods)
{
    ADD_WORDS(image, 1, 0, 0, 0, 0, add_string(image, name), 0, UINT64_MAX, methods, 0, 0, 0, 0);
}

static void add_static_type(struct image *image, const char *name, uint64_t methods)
{
    uint64_t words[52] = { 1 };
    words[python_releases->type_name / WORD] = add_string(image, name);
    words[python_releases->type_methods / WORD] = methods;
    add_data(image, words, sizeof(words));
}

static void add_spec(struct image *image, const char *name, uint64_t methods)
{
    uint64_t slots = ADD_WORDS(image, 52, 0, SLOT_METHODS, methods, 0, 0);
    ADD_WORDS(image, add_string(image, name), 16, 0, slots);
}

static struct image image_make(void)
{
    struct image image = { .text_end = TEXT, .strings_end = STRINGS, .data_end = DATA };
    add_string(&image, "PyInit_made_up");
    return image;
}

static struct python_extension read_image(struct image *image)
{
    struct runtime_file file = {
        .context = image, .bytes_at = bytes_at, .section = section, .function = function
    };
    return python_extension_read(&file, python_releases);
}

static void names_functions_after_their_owners(void **state)
{
    (void)state;
    struct image image = image_make();
    uint64_t functions[5];
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
        functions[i] = add_function(&image);
    add_module(&image, "zlib", add_methods(&image, "compress", functions[0]));
    add_module(&image, "builtins", add_methods(&image, "sorted", functions[1]));
    add_static_type(&image, "list", add_methods(&image, "sort", functions[2]));
    add_spec(&image, "re.Pattern", add_methods(&image, "match", functions[3]));
    add_methods(&image, "ownerless", functions[4]);

    SCOPED_DEINIT(python_extension) struct python_extension extension = read_image(&image);
    assert_string_equal(python_extension_name(&extension, functions[0]), "zlib.compress");
    assert_string_equal(python_extension_name(&extension, functions[1]), "sorted");
    assert_string_equal(python_extension_name(&extension, functions[2]), "list.sort");
    assert_string_equal(python_extension_name(&extension, functions[3]), "re.Pattern.match");
    assert_null(python_extension_name(&extension, functions[4]));
}

static void says_only_what_is_sure_of_a_shared_function(void **state)
{
    (void)state;
    struct image image = image_make();
    uint64_t same_name = add_function(&image), two_names = add_function(&image);
    add_static_type(&image, "set", add_methods(&image, "union", same_name));
    add_static_type(&image, "frozenset", add_methods(&image, "union", same_name));
    add_module(&image, "posix", add_methods(&image, "remove", two_names));
    add_methods(&image, "unlink", two_names);

    SCOPED_DEINIT(python_extension) struct python_extension extension = read_image(&image);
    assert_string_equal(python_extension_name(&extension, same_name), "union");
    assert_null(python_extension_name(&extension, two_names));
}

static void takes_the_plainest_of_synonyms(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        { "acquire_lock", "__enter__", "acquire", "lock.acquire" },
        { "__copy__", "copy", "copy", "lock.copy" },
        { "read", "readline", "read", NULL },
        { "conjugate", "__floor__", "__ceil__", NULL },
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct image image = image_make();
        uint64_t shared = add_function(&image);
        for (size_t name = 0; name < 3; name++)
            add_spec(&image, "lock", add_methods(&image, cases[i][name], shared));
        SCOPED_DEINIT(python_extension) struct python_extension extension = read_image(&image);
        assert_string_equal(python_extension_name(&extension, shared) ?: "", cases[i][3] ?: "");
    }
}

static void names_the_unlikely_part_of_a_function(void **state)
{
    (void)state;
    struct image image = image_make();
    uint64_t hot = add_function(&image), cold = add_function(&image);
    uint64_t stranger = add_function(&image);
    add_module(&image, "m", add_methods(&image, "f", hot));
    put_jump(&image, hot, cold);
    put_jump(&image, cold, hot + 8);
    put_jump(&image, stranger, hot + 8);

    SCOPED_DEINIT(python_extension) struct python_extension extension = read_image(&image);
    assert_string_equal(python_extension_name(&extension, cold), "m.f");
    assert_null(python_extension_name(&extension, stranger));
}

static void follows_tail_calls_only_where_there_is_one_way(void **state)
{
    (void)state;
    enum { METHOD, OTHER_METHOD, SLOT, MIDDLE, OWN, SHARED, SHARED_WITH_SLOT, POINTED_AT, COUNT };
    struct image image = image_make();
    uint64_t at[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        at[i] = add_function(&image);
    add_module(&image, "m", add_methods(&image, "f", at[METHOD]));
    add_module(&image, "m", add_methods(&image, "g", at[OTHER_METHOD]));
    ADD_WORDS(&image, at[SLOT], at[POINTED_AT]);
    put_jump(&image, at[METHOD], at[MIDDLE]);
    put_jump(&image, at[METHOD] + 8, at[SHARED]);
    put_jump(&image, at[METHOD] + 16, at[SHARED_WITH_SLOT]);
    put_jump(&image, at[METHOD] + 24, at[POINTED_AT]);
    put_jump(&image, at[MIDDLE], at[OWN]);
    put_jump(&image, at[OTHER_METHOD], at[SHARED]);
    put_jump(&image, at[SLOT], at[SHARED_WITH_SLOT]);

    SCOPED_DEINIT(python_extension) struct python_extension extension = read_image(&image);
    assert_string_equal(python_extension_tail_caller(&extension, at[OWN]), "m.f");
    assert_null(python_extension_tail_caller(&extension, at[SHARED]));
    assert_null(python_extension_tail_caller(&extension, at[SHARED_WITH_SLOT]));
    assert_null(python_extension_tail_caller(&extension, at[POINTED_AT]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_functions_after_their_owners),
        cmocka_unit_test(says_only_what_is_sure_of_a_shared_function),
        cmocka_unit_test(takes_the_plainest_of_synonyms),
        cmocka_unit_test(names_the_unlikely_part_of_a_function),
        cmocka_unit_test(follows_tail_calls_only_where_there_is_one_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
