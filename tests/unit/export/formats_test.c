// The exporters, on profiles whose output is known exactly.
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/text.h"
#include "export/export.h"
#include "profile/filter.h"
#include "profile/fixtures.h"

static char *export_text(const struct profile *profile, const char *format,
                         struct export_options options)
{
    int fd = memfd_create("export", 0);
    assert_ok(export_profile(profile, export_format_named(format), &options, fd));
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);

    gzFile file = gzdopen(fd, "r");
    assert_int_equal(gzdirect(file), !options.is_compressed);
    struct bytes text = { 0 };
    for (int byte; (byte = gzgetc(file)) >= 0;)
        vec_push(&text, byte ? byte : '\1'); // pprof is binary.
    vec_push(&text, 0);
    assert_int_equal(gzclose(file), Z_OK);
    return (char *)text.items;
}

static char *export_plain(const struct profile *profile, const char *format)
{
    return export_text(profile, format, (struct export_options){ 0 });
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected %s in %s", part, text);
}

static void collapsed_lines_are_merged_and_marked(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main sort+less", WALK_COMPLETE, 2);
    fixture_add_sample(profile, "main read read:k", WALK_COMPLETE, 1);
    fixture_add_sample(profile, "main:scan sort less:lib", WALK_COMPLETE, 3);
    fixture_add_sample(profile, "sort", WALK_DEPTH_LIMIT, 4);
    fixture_add_sample(profile, "sort", WALK_COPY_LIMIT, 4);
    fixture_add_sample(profile, "sort", WALK_NO_CALLER, 6);
    fixture_add_sample(profile, "do_exit:k", WALK_KERNEL_ONLY, 7);

    SCOPED_FREE char *text = export_plain(profile, "collapsed");
    assert_string_equal(text, "main;sort;less 5\n"
                              "main;read;read_[k] 1\n"
                              "(truncated);sort 8\n"
                              "(broken);sort 6\n"
                              "do_exit_[k] 7\n");
}

static void collapsed_names_cannot_break_a_line(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_thread(profile, 5, "a;b", 6, "\033[2J\xff");
    fixture_add_sample(profile, "x;y\nz", WALK_COMPLETE, 1);
    fixture_add_thread(profile, 5, "a;b", 7, "other");
    fixture_add_sample(profile, "x;y\nz", WALK_COMPLETE, 2);

    SCOPED_FREE char *merged = export_plain(profile, "collapsed");
    assert_string_equal(merged, "x:y\\x0az 3\n");
    SCOPED_FREE char *apart =
        export_text(profile, "collapsed", (struct export_options){ .adds_threads = true });
    assert_string_equal(apart, "a:b (pid 5);\\x1b[2J\\xff (tid 6);x:y\\x0az 1\n"
                               "a:b (pid 5);other (tid 7);x:y\\x0az 2\n");
}

static void firefox_frames_carry_trust_and_share_their_function(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main work", WALK_COMPLETE, 1);
    fixture_add_sample(profile, "main:scan work", WALK_COMPLETE, 3);
    fixture_add_sample(profile, "work+part", WALK_DEPTH_LIMIT, 1);

    // The frames: main and work by CFI, the same by scan, the root, and work with its inlined part.
    SCOPED_FREE char *text = export_plain(profile, "firefox");
    assert_holds(text, "\"frameTable\":{\"length\":7,\"func\":[0,1,0,1,2,1,3]");
    assert_holds(text, "\"subcategory\":[2,2,4,4,0,1,1]");
    assert_holds(text, "\"inlineDepth\":[0,0,0,0,0,0,1]");
    assert_holds(text, "\"prefixOffset\":[0,1,0,1,0,1,1]");
    assert_holds(text, "\"relevantForJS\":[false,false,true,false]");
    assert_holds(text, "\"stringArray\":[\"main\",\"work\",\"(truncated)\",\"part\",\"app\"]");
    assert_holds(text, "\"stack\":[1,3,6],\"weight\":[1,3,1],\"threadCPUDelta\":[1000,3000,1000]");
}

static void firefox_samples_are_sorted_and_ids_are_unique(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_thread(profile, 5, "sh", 5, "sh");
    fixture_add_sample(profile, "main", WALK_COMPLETE, 1);
    fixture_add_sample(profile, "main", WALK_COMPLETE, 2);
    profile->samples.items[0].time_ns = 2500 * NS_PER_US;
    fixture_add_thread(profile, 5, "ls", 5, "ls");
    fixture_add_sample(profile, "read:k", WALK_KERNEL_ONLY, 1);
    vec_push(&profile->losses, (struct profile_loss){ NS_PER_MS, 9 });

    SCOPED_FREE char *text = export_plain(profile, "firefox");
    assert_holds(text, "\"weight\":[2,1]");
    assert_holds(text, "\"timeDeltas\":[2,0.5]");
    assert_holds(text, "\"pid\":\"5\"");
    assert_holds(text, "\"pid\":\"5.1\"");
    assert_holds(text, "\"data\":[{\"type\":\"cairn-loss\",\"count\":9}]");
    assert_holds(text, ",0],\"inlineDepth\""); // the kernel's address, rebased
}

static void firefox_libraries_have_breakpad_ids(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main", WALK_COMPLETE, 1);
    profile->modules.items[0].build_id = build_id_from_bytes("\0\1\2\3\4\5\6\7\10\xab", 10);

    SCOPED_FREE char *text = export_plain(profile, "firefox");
    assert_holds(text, "\"codeId\":\"000102030405060708ab\"");
    assert_holds(text, "\"breakpadId\":\"030201000504070608AB0000000000000\"");
}

static void a_filtered_export_names_nothing_else(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main shown", WALK_COMPLETE, 1);
    fixture_add_thread(profile, 2, "secret", 2, "secret");
    fixture_add_sample(profile, "main secret", WALK_COMPLETE, 1);
    filter_apply(&(struct filter){ .to_ns = 2 * NS_PER_MS }, profile);

    for (size_t i = 0; export_format_at(i); i++) {
        SCOPED_FREE char *text = export_plain(profile, export_format_at(i)->name);
        assert_holds(text, "shown");
        assert_null(strstr(text, "secret"));
    }
}

static void random_profiles_are_text_with_and_without_gzip(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 10; round++) {
        SCOPED(profile) struct profile *profile = profile_create();
        uint64_t seed = round;
        for (uint64_t i = 0; i < round; i++)
            fixture_grow(profile, &seed, 300);
        fixture_resolve_all(profile, &seed);

        for (size_t i = 0; export_format_at(i); i++) {
            const char *format = export_format_at(i)->name;
            SCOPED_FREE char *text = export_plain(profile, format);
            SCOPED_FREE char *unpacked =
                export_text(profile, format, (struct export_options){ .is_compressed = true });
            assert_string_equal(unpacked, text);
            if (!strcmp(format, "pprof"))
                continue;
            for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
                SCOPED_FREE char *printable = text_printable(line);
                assert_string_equal(printable, line);
            }
        }
    }
}

static void the_deepest_stack_is_written_whole(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_recursion(profile, "f", WALK_MAX_DEPTH);
    SCOPED_FREE char *collapsed = export_plain(profile, "collapsed");
    assert_int_equal(strlen(collapsed), WALK_MAX_DEPTH * strlen("f;") + strlen("1\n"));
    SCOPED_FREE char *firefox = export_plain(profile, "firefox");
    assert_holds(firefox, "\"stackTable\":{\"length\":65536,");
}

static void the_file_name_picks_format_and_compression(void **state)
{
    (void)state;
    const struct export_format *firefox = export_format_named("firefox");
    const struct export_format *collapsed = export_format_named("collapsed");
    assert_ptr_equal(export_format_for_path("a.json.gz"), firefox);
    assert_ptr_equal(export_format_for_path("a.json"), firefox);
    assert_ptr_equal(export_format_for_path("a.json/b.folded"), collapsed);
    assert_ptr_equal(export_format_for_path("a.stackprof.json"), export_format_named("stackprof"));
    assert_null(export_format_for_path("a.cairn"));
    assert_null(export_format_for_path(".gz"));

    assert_true(export_path_is_compressed(firefox, "-"));
    assert_false(export_path_is_compressed(firefox, "a.json"));
    assert_false(export_path_is_compressed(collapsed, "-"));
    assert_true(export_path_is_compressed(collapsed, "a.folded.gz"));
}

static void a_full_disk_is_reported(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main", WALK_COMPLETE, 1);
    SCOPED_FD int fd = open("/dev/full", O_WRONLY);
    for (size_t i = 0; export_format_at(i); i++) {
        const struct export_format *format = export_format_at(i);
        struct export_options options = { .is_compressed = format->is_usually_compressed };
        assert_error(export_profile(profile, format, &options, fd), "No space left");
    }
}

static void memory_gets_the_same_bytes_as_a_file(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main sort+less", WALK_COMPLETE, 2);
    const struct export_format *format = export_format_named("pprof");
    struct export_options options = { .is_compressed = true };
    SCOPED_FD int fd = memfd_create("export", 0);
    assert_ok(export_profile(profile, format, &options, fd));
    SCOPED_DEINIT(export_bytes) struct export_bytes memory = { 0 };
    assert_ok(export_to_memory(profile, format, &options, &memory));

    uint8_t file[1024];
    assert_int_equal(pread(fd, file, sizeof(file), 0), memory.bytes.count);
    assert_memory_equal(file, memory.bytes.items, memory.bytes.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collapsed_lines_are_merged_and_marked),
        cmocka_unit_test(collapsed_names_cannot_break_a_line),
        cmocka_unit_test(firefox_frames_carry_trust_and_share_their_function),
        cmocka_unit_test(firefox_samples_are_sorted_and_ids_are_unique),
        cmocka_unit_test(firefox_libraries_have_breakpad_ids),
        cmocka_unit_test(a_filtered_export_names_nothing_else),
        cmocka_unit_test(random_profiles_are_text_with_and_without_gzip),
        cmocka_unit_test(the_deepest_stack_is_written_whole),
        cmocka_unit_test(the_file_name_picks_format_and_compression),
        cmocka_unit_test(a_full_disk_is_reported),
        cmocka_unit_test(memory_gets_the_same_bytes_as_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
