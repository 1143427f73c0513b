// Lines and inlined calls, from every kind of DWARF that the tools at hand can write.
#include "workshop.h"

#include <elfutils/version.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void write_mesh(void)
{
    write_file("mix.h", "#include \"mark.h\"\n"
                        "namespace geometry {\n"
                        "INLINE void mix() { MARK(1); }\n"
                        "template <typename T> INLINE void blend(T) {\n"
                        "    mix();\n"
                        "    MARK(2);\n"
                        "}}\n");
    write_file("mesh.cpp", "#include \"mix.h\"\n"
                           "namespace geometry { struct Mesh { NOINLINE void smooth(); }; }\n"
                           "void geometry::Mesh::smooth() {\n"
                           "    blend(1ul);\n"
                           "    MARK(3);\n"
                           "}\n"
                           "int main() { geometry::Mesh().smooth(); }\n");
}

static void assert_mesh(const char *path)
{
    assert_string_equal(describe_mark(path, 1), "geometry::Mesh::smooth mesh.cpp:4 > "
                                                "geometry::blend<unsigned long> mix.h:5 > "
                                                "geometry::mix mix.h:3");
    assert_string_equal(describe_mark(path, 3), "geometry::Mesh::smooth mesh.cpp:5");
}

static void every_toolchain_gives_the_same_frames(void **state)
{
    (void)state;
    static const char *const compilers[] = {
        "g++ -gdwarf-5",
        "g++ -gdwarf-4 -fdebug-types-section",
        "g++ -gdwarf-3",
        "g++ -g -gdwarf64",
        "g++ -g -gz=zlib",
        "g++ -g -gz=zlib-gnu",
        "g++ -g -flto",
        "g++ -gdwarf-5 -gsplit-dwarf",
        "g++ -gdwarf-4 -gsplit-dwarf",
        "g++ -g -fno-pie -no-pie -fuse-ld=gold",
        "g++ -g -fuse-ld=mold",
        "g++ -g -static",
        "clang++ -gdwarf-5 -fuse-ld=lld",
        "clang++ -gdwarf-4",
        "clang++ -gdwarf-5 -gsplit-dwarf",
        "clang++ -g -flto=thin -fuse-ld=lld",
    };
    write_mesh();
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        print_message("%s\n", compilers[i]);
        shell("%s -O2 -w -c mesh.cpp && %s -O2 -w mesh.o -o mesh", compilers[i], compilers[i]);
        assert_mesh("mesh");
    }
}

static void sections_may_be_compressed_with_zstd(void **state)
{
    (void)state;
    write_mesh();
    shell("g++ -O2 -g mesh.cpp -o mesh");
    if (system("objcopy --compress-debug-sections=zstd mesh 2>/dev/null"))
        skip(); // binutils before 2.40
    assert_mesh("mesh");
}

static void units_that_the_index_leaves_out_are_found(void **state)
{
    (void)state;
    write_mesh();
    write_file("other.c", "#include \"mark.h\"\nvoid other(void) { MARK(4); }\n");
    shell("clang++ -O2 -g -c mesh.cpp && gcc -O2 -g other.c mesh.o -o mixed");
    assert_mesh("mixed");
    assert_string_equal(describe_mark("mixed", 4), "other other.c:2");
}

/** Resolves a mark that gives exactly one note, which holds @p note. */
static void assert_mark_with_note(const char *path, const char *frames, const char *note)
{
    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t location =
        profile_intern_location(profile, add_module(profile, path), address_of_mark(path, 1, 0));
    symbols_resolve(profile, NULL);
    assert_string_equal(describe(profile, location), frames);
    assert_note(profile, note);
}

static void the_file_that_dwz_shares_is_used_if_it_matches(void **state)
{
    (void)state;
    write_mesh();
    shell("g++ -O2 -gdwarf-4 mesh.cpp -o one && cp one two && dwz -m common -M common one two");
    assert_mesh("one");
    shell("cp two common");
    assert_mark_with_note("one", "geometry::Mesh::smooth", ".gnu_debugaltlink");
}

static void the_shared_file_may_hold_only_strings(void **state)
{
    (void)state;
    write_file("strings.c", "#include \"mark.h\"\n"
                            "static INLINE void inner(void) { MARK(1); }\n"
                            "void outer(void) { __asm__ volatile(\"nop\"); inner(); }\n");
    shell("gcc -O2 -g -shared strings.c -o one && gcc -g -shared ./strings.c -o two && "
          "dwz -m strings -M strings one two && ! readelf -S strings | grep -q debug_info");
    assert_string_equal(describe_mark("one", 1), "outer strings.c:3 > inner strings.c:2");
}

static void a_lost_dwo_file_costs_only_the_inlined_calls(void **state)
{
    (void)state;
    write_mesh();
    shell("g++ -O2 -g -gsplit-dwarf -c mesh.cpp && g++ mesh.o -o split && rm mesh.dwo");
    assert_mark_with_note("split", "geometry::Mesh::smooth mix.h:3", ".dwo");
    shell("mkfifo mesh.dwo");
    assert_mark_with_note("split", "geometry::Mesh::smooth mix.h:3", ".dwo");
    shell("rm mesh.dwo");
}

static void a_package_of_dwo_files_costs_at_most_the_inlined_calls(void **state)
{
    (void)state;
    write_mesh();
    static const char *const compilers[] = { "g++", "clang++" };
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        shell("%s -O2 -gdwarf-4 -gsplit-dwarf -c mesh.cpp && g++ mesh.o -o packed && "
              "dwp -o packed.dwp mesh.dwo && rm mesh.dwo",
              compilers[i]);
        if (_ELFUTILS_PREREQ(0, 191))
            assert_mesh("packed");
        else
            assert_mark_with_note("packed", "geometry::Mesh::smooth mix.h:3", ".dwp");
    }
}

static void a_lack_of_descriptors_is_not_called_damage(void **state)
{
    (void)state;
    write_mesh();
    shell("g++ -O2 -g mesh.cpp -o mesh");
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("mesh", &file));
    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t location = profile_intern_location(profile, add_module(profile, "mesh"),
                                                address_of_mark("mesh", 1, 0));
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }), 0);
    resolve_with_file(profile, file);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_string_equal(describe(profile, location), "geometry::Mesh::smooth");
    assert_note(profile, strerror(EMFILE));
}

/** The root of a process that was in the folder "jail". NULL without the privilege for that. */
static struct root *root_of_jail(void)
{
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(chroot("jail") || raise(SIGSTOP));
    }
    int status;
    struct root *root = NULL;
    if (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
        root_refresh(&root, child);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        assert_non_null(root);
    }
    return root;
}

static void assert_mark_in_jail(struct root *root, const char *frames)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open_in(root, "/split", &file));
    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t location = profile_intern_location(profile, add_module(profile, "jail/split"),
                                                address_of_mark("jail/split", 1, 0));
    alarm(120);
    resolve_with_file(profile, file);
    alarm(0);
    assert_string_equal(describe(profile, location), frames);
}

static void a_dwo_file_in_a_chroot_is_read_only_if_it_is_regular(void **state)
{
    (void)state;
    write_mesh();
    shell("g++ -O2 -g -gsplit-dwarf -fdebug-prefix-map=$PWD=/absent -c mesh.cpp && mkdir jail && "
          "g++ mesh.o -o jail/split && mv mesh.dwo jail");
    SCOPED(root) struct root *root = root_of_jail();
    if (!root)
        skip();
    SCOPED_FREE char *all_frames = alloc_string(describe_mark("jail/split", 1));
    assert_non_null(strstr(all_frames, " > "));
    assert_mark_in_jail(root, all_frames);
    shell("rm jail/mesh.dwo && mkfifo jail/mesh.dwo");
    assert_mark_in_jail(root, "geometry::Mesh::smooth mix.h:3");
}

static void discarded_code_does_not_shadow_live_code(void **state)
{
    (void)state;
    // At address 0, the rows of the dead function reach across all of the live one.
    write_file("dead.c", "#include \"mark.h\"\n"
                         "volatile char v;\n"
                         "#define TEN(x) x x x x x x x x x x\n"
                         "static INLINE void step(void) { v = 1; }\n"
                         "void dead(void) { TEN(TEN(TEN(step(); v = 2;))) }\n"
                         "int main(void) {\n"
                         "    __asm__ volatile(\".fill 32, 1, 0x90\"); MARK(1);\n"
                         "}\n");
    static const char *const linkers[] = { "bfd", "gold", "lld", "mold" };
    for (int version = 4; version <= 5; version++) {
        shell("gcc -O1 -gdwarf-%d -ffunction-sections -c dead.c", version);
        for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
            shell("gcc dead.o -Wl,--gc-sections -fuse-ld=%s -o live", linkers[i]);
            assert_string_equal(describe_mark("live", 1), "main dead.c:7");
            assert_string_equal(describe_address("live", address_of("live", "_start")), "_start");
        }
    }
}

static void a_discarded_function_may_start_inside_live_code(void **state)
{
    (void)state;
    // gold keeps each function's offset in its discarded section, so this one lies across main().
    write_file("offset.c", "#include \"mark.h\"\n"
                           "#define NOPS(n) __asm__ volatile(\".fill \" #n \", 1, 0x90\")\n"
                           "int main(void) { NOPS(8000); MARK(1); }\n"
                           "void padding(void) { NOPS(4000); }\n"
                           "void dead(void) { NOPS(20000); }\n");
    shell("gcc -O2 -g offset.c -Wl,--gc-sections -fuse-ld=gold -o offset");
    assert_string_equal(describe_mark("offset", 1), "main offset.c:3");
}

/** Checks that all copies of a mark, at least two, are in one function with the given name. */
static void assert_one_function(const char *path, int mark, const char *name)
{
    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t module = add_module(profile, path);
    uint64_t elf_addr;
    for (int i = 0; (elf_addr = address_of_mark(path, mark, i)); i++)
        profile_intern_location(profile, module, elf_addr);
    symbols_resolve(profile, NULL);

    assert_true(profile->locations.count >= 2);
    assert_string_equal(profile_string(profile, function_at(profile, 0)->name), name);
    for (uint32_t i = 1; i < profile->locations.count; i++)
        assert_ptr_equal(function_at(profile, i), function_at(profile, 0));
}

static void a_function_is_one_row_whether_inlined_or_called(void **state)
{
    (void)state;
    write_file("both.h",
               "#include \"mark.h\"\n"
               "namespace ns { template <typename T> static INLINE void f(T) { MARK(1); } }\n");
    write_file("a.cpp", "#include \"both.h\"\n"
                        "namespace { struct Local { static INLINE void g() { MARK(2); } }; }\n"
                        "void (*volatile kept)();\n"
                        "extern \"C\" INLINE void __internal() { MARK(3); }\n"
                        "extern \"C\" void known() __attribute__((alias(\"__internal\")));\n"
                        "int main() { ns::f(1ul); Local::g(); kept = Local::g; __internal(); }\n");
    write_file("b.cpp", "#include \"sub/../both.h\"\n"
                        "void (*elsewhere)(unsigned long) = ns::f;\n");
    shell("mkdir -p sub && g++ -O2 -g a.cpp b.cpp -o both");
    assert_one_function("both", 1, "ns::f<unsigned long>");
    assert_one_function("both", 2, "(anonymous namespace)::Local::g");
    assert_one_function("both", 3, "known");
}

static void lambdas_are_named_after_the_function_around_them(void **state)
{
    (void)state;
    write_file("lambda.cpp", "#include \"mark.h\"\n"
                             "namespace ns { NOINLINE void run(int) {\n"
                             "    []() __attribute__((always_inline)) { MARK(1); }();\n"
                             "    []() NOINLINE { MARK(2); }();\n"
                             "}}\n"
                             "int main(int n, char **) { ns::run(n); }\n");
    shell("g++ -O2 -g lambda.cpp -o lambda");
    assert_string_equal(describe_mark("lambda", 1),
                        "ns::run lambda.cpp:3 > ns::run::{lambda}::operator() lambda.cpp:3");
    assert_string_equal(describe_mark("lambda", 2),
                        "ns::run::{lambda()#2}::operator() lambda.cpp:4");
}

static void a_cold_part_belongs_to_its_function(void **state)
{
    (void)state;
    write_file("cold.c", "#include \"mark.h\"\n"
                         "__attribute__((cold)) void warn(void);\n"
                         "void check(int n) { MARK(1); if (!n) { warn(); MARK(1); } }\n");
    shell("gcc -O2 -g -shared cold.c -o cold && nm cold | grep -q check.cold && "
          "strip -g cold -o plain");
    assert_one_function("cold", 1, "check");
    assert_one_function("plain", 1, "check");
}

static void a_function_knows_where_it_is_defined(void **state)
{
    (void)state;
    write_mesh();
    shell("mkdir -p out && cd out && g++ -O2 -g -fdebug-prefix-map=$(dirname $PWD)=/src "
          "../mesh.cpp -o mesh");
    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t location = profile_intern_location(profile, add_module(profile, "out/mesh"),
                                                address_of_mark("out/mesh", 2, 0));
    symbols_resolve(profile, NULL);
    assert_string_equal(profile_string(profile, function_at(profile, location)->file),
                        "/src/mix.h");
    assert_int_equal(function_at(profile, location)->line, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_toolchain_gives_the_same_frames),
        cmocka_unit_test(sections_may_be_compressed_with_zstd),
        cmocka_unit_test(units_that_the_index_leaves_out_are_found),
        cmocka_unit_test(the_file_that_dwz_shares_is_used_if_it_matches),
        cmocka_unit_test(the_shared_file_may_hold_only_strings),
        cmocka_unit_test(a_lost_dwo_file_costs_only_the_inlined_calls),
        cmocka_unit_test(a_package_of_dwo_files_costs_at_most_the_inlined_calls),
        cmocka_unit_test(a_lack_of_descriptors_is_not_called_damage),
        cmocka_unit_test(a_dwo_file_in_a_chroot_is_read_only_if_it_is_regular),
        cmocka_unit_test(discarded_code_does_not_shadow_live_code),
        cmocka_unit_test(a_discarded_function_may_start_inside_live_code),
        cmocka_unit_test(a_function_is_one_row_whether_inlined_or_called),
        cmocka_unit_test(lambdas_are_named_after_the_function_around_them),
        cmocka_unit_test(a_cold_part_belongs_to_its_function),
        cmocka_unit_test(a_function_knows_where_it_is_defined),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
