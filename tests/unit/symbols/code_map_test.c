// Names without debug information: symbols and their bounds, stubs, the vDSO, unnamed code.
#include "workshop.h"

#include <dlfcn.h>
#include <inttypes.h>

#include "base/text.h"

static void a_function_without_a_symbol_is_named_by_its_start(void **state)
{
    (void)state;
    write_file("lib.c", "#include \"mark.h\"\n"
                        "void shown(void) { MARK(1); }\n"
                        "static void hidden(void) { MARK(2); MARK(3); }\n"
                        "void *keep(void) { return hidden; }\n");
    shell("gcc -shared -fPIC lib.c -o full.so && strip full.so -o lib.so");
    assert_string_equal(describe_mark("full.so", 3), "hidden");
    assert_string_equal(describe_mark("lib.so", 1), "shown");

    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t module = add_module(profile, "lib.so");
    uint32_t first = profile_intern_location(profile, module, address_of_mark("lib.so", 2, 0));
    uint32_t second = profile_intern_location(profile, module, address_of_mark("lib.so", 3, 0));
    symbols_resolve(profile, NULL);
    uint64_t start = address_of("full.so", "hidden");
    assert_string_equal(describe(profile, first), unnamed("lib.so", start));
    assert_ptr_equal(function_at(profile, first), function_at(profile, second));
    assert_int_equal(function_at(profile, first)->flags, FUNCTION_UNNAMED);
    assert_int_equal(profile->locations.items[second].symbol_addr, start);
}

static void a_symbol_covers_only_what_is_certain(void **state)
{
    (void)state;
    // Each line is 16 bytes of code.
    write_file("bounds.s", ".macro function name; .type \\name, @function; \\name: ; .endm\n"
                           ".macro code; .fill 16, 1, 0x90; .endm\n"
                           "function sized; code\n"
                           "function inner; code; .size inner, 16\n"
                           "label_in_sized: code; .size sized, 48\n"
                           "code\n"
                           "function unsized; code\n"
                           ".cfi_startproc; code; .cfi_endproc\n"
                           "code\n"
                           "label: code\n"
                           "label_with_cfi: .cfi_startproc; code\n"
                           "loop: code; .cfi_endproc\n"
                           "function with_cfi; .cfi_startproc; code\n"
                           "function second_entry; code; .cfi_endproc\n"
                           "code\n"
                           "function last; code\n");
    shell("gcc -shared -nostdlib bounds.s -o bounds.so");
    static const char *const expected[] = {
        "sized", "inner",          "sized",          NULL,       "unsized",      NULL, NULL,
        NULL,    "label_with_cfi", "label_with_cfi", "with_cfi", "second_entry", NULL, "last",
        NULL,
    };
    uint64_t base = address_of("bounds.so", "sized");
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        uint64_t elf_addr = base + 16 * i;
        assert_string_equal(describe_address("bounds.so", elf_addr),
                            expected[i] ? expected[i] : unnamed("bounds.so", elf_addr));
    }
}

static const char *stub_at(uint64_t elf_addr)
{
    const char *name = describe_address("stubs", elf_addr);
    return text_ends_with(name, "@plt") ? name : "";
}

/** Checks the stubs that main() calls, in order, at their first byte and at a later one. */
static void assert_calls_stubs(const char *const *names, size_t count)
{
    shell("objdump -d --disassemble=main stubs | awk '/call/ { print $(NF - 1) }' > calls.txt");
    SCOPED_FILE FILE *calls = fopen("calls.txt", "r");
    for (size_t i = 0; i < count; i++) {
        uint64_t target = 0;
        assert_int_equal(fscanf(calls, "%" SCNx64, &target), 1);
        assert_string_equal(stub_at(target), names[i]);
        assert_string_equal(stub_at(target + 5), names[i]);
    }
}

static void stubs_are_named_in_every_layout(void **state)
{
    (void)state;
    write_file("stubs.c",
               "int getpid(void), getuid(void), getgid(void), getppid(void);\n"
               "int (*volatile taken)(void);\n"
               "static int chosen(void) { return 1; }\n"
               "static void *choose(void) { return chosen; }\n"
               "int picked(void) __attribute__((ifunc(\"choose\")));\n"
               "void take(void) { taken = getgid; taken = getppid; }\n"
               "int main(void) { getpid(); getuid(); getgid(); getppid(); picked(); }\n");
    static const char *const names[] = { "getpid@plt", "getuid@plt", "getgid@plt", "getppid@plt",
                                         "picked@plt" };
    static const char *const layouts[] = {
        "-Wl,-z,lazy",
        "-Wl,-z,now",
        "-fno-pie -no-pie",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt 2>/dev/null",
    };
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        shell("gcc stubs.c -o stubs %s", layouts[i]);
        assert_calls_stubs(names, ARRAY_SIZE(names));
    }

    write_file("static.c", "#include <string.h>\n"
                           "int main(int n, char **v) { return strlen(v[n]); }\n");
    shell("gcc -static static.c -o stubs");
    assert_calls_stubs((const char *[]){ "strlen@plt" }, 1);
}

static void the_lazy_half_of_a_stub_is_named_too(void **state)
{
    (void)state;
    write_file("lazy.c", "int getpid(void);\nint call(void) { return getpid(); }\n");
    shell(
        "gcc -shared -fPIC -nostartfiles -fcf-protection -Wl,-z,ibtplt,-z,lazy lazy.c -o lazy.so");
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("lazy.so", &file));
    uint64_t table = 0;
    assert_false(elf_file_section(file, ".plt", &table).failed);
    assert_string_equal(describe_address("lazy.so", table), unnamed("lazy.so", table));
    assert_string_equal(describe_address("lazy.so", table + 16 + 9), "getpid@plt");
}

/** Describes a function of a library that this process has loaded, up to its first space. */
static const char *name_in_library(const char *library, const char *path, const char *symbol)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    assert_non_null(handle);
    char *function = dlsym(handle, symbol);
    Dl_info info;
    assert_true(dladdr(function, &info));
    static char name[128];
    const char *frames =
        describe_address(path ? path : info.dli_fname, function - (char *)info.dli_fbase);
    assert_int_equal(sscanf(frames, "%127s", name), 1);
    dlclose(handle);
    return name;
}

static void the_c_library_has_its_public_names(void **state)
{
    (void)state;
    static const char *const names[] = { "malloc", "free", "qsort_r", "write", "fopen", "raise" };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_string_equal(name_in_library("libc.so.6", NULL, names[i]), names[i]);
}

static void the_vdso_is_named(void **state)
{
    (void)state;
    assert_string_equal(name_in_library("linux-vdso.so.1", "[vdso]", "clock_gettime"),
                        "__vdso_clock_gettime");
}

static void a_body_in_the_vdso_is_named_after_its_only_wrapper(void **state)
{
    (void)state;
    write_file("vdso.c", "#include \"mark.h\"\n"
                         "static NOINLINE void own(void) { MARK(1); }\n"
                         "static NOINLINE void common(void) { MARK(2); }\n"
                         "void __vdso_time(void) { own(); }\n"
                         "void __vdso_first(void) { common(); }\n"
                         "void __vdso_second(void) { common(); }\n");
    shell("gcc -O2 -shared -fPIC -nostdlib vdso.c -o full.so && strip full.so -o vdso.so");
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("vdso.so", &file));

    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t module = add_module(profile, "[vdso]");
    uint32_t own = profile_intern_location(profile, module, address_of_mark("vdso.so", 1, 0));
    uint32_t common = profile_intern_location(profile, module, address_of_mark("vdso.so", 2, 0));
    resolve_with_file(profile, file);
    assert_string_equal(describe(profile, own), "__vdso_time");
    assert_string_equal(describe(profile, common),
                        unnamed("[vdso]", address_of("full.so", "common")));
    assert_string_equal(describe_mark("vdso.so", 1),
                        unnamed("vdso.so", address_of("full.so", "own")));
}

static void code_without_a_file_is_named_by_its_address(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    struct profile_module missing = { .kind = MODULE_MISSING,
                                      .path = profile_intern_string(profile, "/lib/gone.so") };
    struct profile_module anonymous = { .kind = MODULE_ANONYMOUS,
                                        .path = profile_intern_string(profile, "[anonymous]") };
    uint32_t a = profile_intern_location(profile, profile_intern_module(profile, &missing), 0x40);
    uint32_t b = profile_intern_location(profile, profile_intern_module(profile, &anonymous), 0x7f);
    uint32_t script = profile_intern_location(profile, PROFILE_NONE, 1);
    symbols_resolve(profile, NULL);
    symbols_resolve(profile, NULL);
    assert_string_equal(describe(profile, a), "gone.so+0x40");
    assert_string_equal(describe(profile, b), "[anonymous]");
    assert_int_equal(profile->locations.items[script].call_count, 0);
    assert_int_equal(profile->calls.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_without_a_symbol_is_named_by_its_start),
        cmocka_unit_test(a_symbol_covers_only_what_is_certain),
        cmocka_unit_test(stubs_are_named_in_every_layout),
        cmocka_unit_test(the_lazy_half_of_a_stub_is_named_too),
        cmocka_unit_test(the_c_library_has_its_public_names),
        cmocka_unit_test(the_vdso_is_named),
        cmocka_unit_test(a_body_in_the_vdso_is_named_after_its_only_wrapper),
        cmocka_unit_test(code_without_a_file_is_named_by_its_address),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
