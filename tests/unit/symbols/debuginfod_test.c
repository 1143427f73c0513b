// Downloads, from a folder that is laid out like a server and from a socket that never answers.
#include "workshop.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include "symbols/debug_file.h"

/** Builds "app", stripped, and its full version "app.full". Each @p tag gives another build id. */
static void build(int tag)
{
    write_file("app.c", "#include \"mark.h\"\n"
                        "static int work(void) { MARK(1); return TAG; }\n"
                        "int main(void) { return work(); }\n");
    shell("gcc -g -DTAG=%d -Wl,--build-id=0x%016x app.c -o app.full && strip app.full -o app", tag,
          tag);
}

static void publish(const char *path, int tag, const char *artifact)
{
    shell("install -D %s server/buildid/%016x/%s", path, tag, artifact);
}

static int use_folder_as_server(void **state)
{
    (void)state;
    SCOPED_FREE char *folder = get_current_dir_name();
    SCOPED_FREE char *url = alloc_format("file://%s/server", folder);
    SCOPED_FREE char *cache = alloc_format("%s/cache", folder);
    return setenv("DEBUGINFOD_URLS", url, true) || setenv("DEBUGINFOD_CACHE_PATH", cache, true);
}

static void a_debug_file_is_downloaded_only_with_leave(void **state)
{
    (void)state;
    build(1);
    publish("app.full", 1, "debuginfo");
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("app", &file));
    assert_null(debug_file_find(file, "app", false));
    assert_string_equal(describe_mark("app", 1), "work app.c:2");

    unsetenv("DEBUGINFOD_URLS");
    assert_null(debug_file_find(file, "app", true));
}

static void a_download_with_another_build_id_is_refused(void **state)
{
    (void)state;
    build(2);
    publish("app.full", 3, "debuginfo");
    build(3);
    assert_string_equal(describe_mark("app", 1), unnamed("app", address_of("app.full", "work")));
}

static void a_module_that_is_gone_is_downloaded(void **state)
{
    (void)state;
    static const char *const artifacts[] = { "debuginfo", "executable" };
    for (int i = 0; i < (int)ARRAY_SIZE(artifacts); i++) {
        build(4 + i);
        publish("app.full", 4 + i, artifacts[i]);
        SCOPED(profile) struct profile *profile = profile_create();
        profile_intern_location(profile, add_module(profile, "app"), address_of_mark("app", 1, 0));
        shell("rm app");
        symbols_resolve(profile, NULL);
        assert_string_equal(describe(profile, 0), "work app.c:2");
        assert_int_equal(profile->notes.count, 0);
    }
}

static void a_silent_server_is_given_up(void **state)
{
    (void)state;
    SCOPED_FD int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    assert_false(bind(server, &address, size) || listen(server, 8) ||
                 getsockname(server, &address, &size));
    SCOPED_FREE char *url = alloc_format("http://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("DEBUGINFOD_URLS", url, true);
    setenv("no_proxy", "*", true);

    build(6);
    SCOPED(profile) struct profile *profile = profile_create();
    profile_intern_location(profile, add_module(profile, "app"), address_of_mark("app", 1, 0));
    symbols_resolve(profile, NULL);
    assert_string_equal(describe(profile, 0), unnamed("app", address_of("app.full", "work")));
    assert_note(profile, "took too long");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_debug_file_is_downloaded_only_with_leave, use_folder_as_server),
        cmocka_unit_test_setup(a_download_with_another_build_id_is_refused, use_folder_as_server),
        cmocka_unit_test_setup(a_module_that_is_gone_is_downloaded, use_folder_as_server),
        // This one is last, because it pauses all downloads.
        cmocka_unit_test_setup(a_silent_server_is_given_up, use_folder_as_server),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
