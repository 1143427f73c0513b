// Finding a module's files, and refusing those that do not belong to the code that ran.
#include "workshop.h"

#include "symbols/debug_file.h"

#define WITH_ID "-Wl,--build-id"
#define WITHOUT_ID "-Wl,--build-id=none"

/** Builds a program whose only function, apart from main(), is static and holds mark 1. */
static void build(const char *path, const char *function, const char *flags)
{
    write_file("one.c", "#include \"mark.h\"\n"
                        "static const char *NAME(void) { MARK(1); return __func__; }\n"
                        "int main(void) { NAME(); }\n");
    shell("gcc -DNAME=%s %s one.c -o %s", function, flags, path);
}

static void a_debug_file_is_found_by_its_link_and_verified(void **state)
{
    (void)state;
    static const char *const kinds[] = { "-g " WITH_ID, "-g " WITHOUT_ID };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        build("app", "right", kinds[i]);
        build("other", "wrong", kinds[i]);
        uint64_t start = address_of("app", "right");
        shell("objcopy --only-keep-debug app app.debug && strip app && "
              "objcopy --add-gnu-debuglink=app.debug app");
        assert_string_equal(describe_mark("app", 1), "right one.c:2");

        shell(
            "mkdir -p .debug && mv app.debug .debug && objcopy --only-keep-debug other app.debug");
        assert_string_equal(describe_mark("app", 1), "right one.c:2");
        shell("rm .debug/app.debug");
        assert_string_equal(describe_mark("app", 1), unnamed("app", start));
    }
}

static void a_debug_file_may_have_the_name_of_its_module(void **state)
{
    (void)state;
    build("twin", "right", "-g " WITH_ID);
    shell("mkdir -p .debug && objcopy --only-keep-debug twin .debug/twin && strip twin && "
          "objcopy --add-gnu-debuglink=.debug/twin twin");
    assert_string_equal(describe_mark("twin", 1), "right one.c:2");
}

static void the_c_librarys_debug_file_is_found_by_build_id(void **state)
{
    (void)state;
    shell("ln -sf $(gcc -print-file-name=libc.so.6) libc");
    SCOPED(elf_file) struct elf_file *libc = NULL;
    assert_ok(elf_file_open("libc", &libc));
    SCOPED(elf_file) struct elf_file *debug = debug_file_find(libc, "libc", false);
    if (!debug && system("dpkg-query -s libc6-dbg >/dev/null 2>&1"))
        skip();
    assert_true(debug && elf_file_has_dwarf(debug));
}

static void mini_debug_info_gives_names(void **state)
{
    (void)state;
    build("mini", "packed", "");
    shell("objcopy --only-keep-debug mini inner && xz -f inner && strip mini && "
          "objcopy --add-section .gnu_debugdata=inner.xz mini");
    assert_string_equal(describe_mark("mini", 1), "packed");
}

struct change {
    const char *flags;
    const char *command; // what happens to the file "ran" after it has run
    bool is_borrowed;
    const char *note; // NULL: the name survives
};

static void assert_outcome(const struct change *change)
{
    print_message("%s %s\n", change->flags, change->command);
    shell("rm -f ran");
    build("ran", "right", change->flags);
    build("other", "wrong", change->flags);
    shell("touch -d yesterday ran");

    SCOPED(profile) struct profile *profile = profile_create();
    uint64_t elf_addr = address_of_mark("ran", 1, 0);
    uint32_t location = profile_intern_location(profile, add_module(profile, "ran"), elf_addr);
    SCOPED(elf_file) struct elf_file *file = NULL;
    if (change->is_borrowed)
        assert_ok(elf_file_open("ran", &file));
    shell("%s", change->command);
    resolve_with_file(profile, file);

    assert_string_equal(describe(profile, location),
                        change->note ? unnamed("ran", elf_addr) : "right");
    if (change->note)
        assert_note(profile, change->note);
}

static void names_come_only_from_the_file_that_ran(void **state)
{
    (void)state;
    static const struct change changes[] = {
        { WITH_ID, "touch ran", false, NULL },
        { WITH_ID, "mv other ran", false, "has changed" },
        { WITH_ID, "rm ran", false, "No such file" },
        { WITH_ID, "rm ran && mkfifo ran", false, "not a regular file" },
        { WITHOUT_ID, "true", false, NULL },
        { WITHOUT_ID, "mv other ran", false, "has changed" },
        { WITH_ID, "rm ran", true, NULL },
        { WITH_ID, "mv other ran", true, NULL },
        { WITH_ID, "touch ran && rm ran", true, NULL },
        { WITH_ID, "cat other > ran", true, "has changed" },
        { WITH_ID, ": > ran", true, "not an ELF file" },
        { WITHOUT_ID, "cat other > ran", true, "has changed" },
    };
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
        assert_outcome(&changes[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_debug_file_is_found_by_its_link_and_verified),
        cmocka_unit_test(a_debug_file_may_have_the_name_of_its_module),
        cmocka_unit_test(the_c_librarys_debug_file_is_found_by_build_id),
        cmocka_unit_test(mini_debug_info_gives_names),
        cmocka_unit_test(names_come_only_from_the_file_that_ran),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
