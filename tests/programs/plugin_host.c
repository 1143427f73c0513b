// Loads two versions of plugin.c in turn, in ways that make their files hard to get hold of.
// usage: plugin_host MODE ROUNDS LIBRARY_A LIBRARY_B
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "modes.h"

#define COPY "./copy.so"

static const double total_seconds = 0.4;

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    return library;
}

static void run_and_unload(void *library, double seconds)
{
    void (*run)(double) = dlsym(library, "plugin_run");
    REQUIRE(run);
    run(seconds);
    REQUIRE(!dlclose(library));
}

FRAME static void use_a(void *library, double seconds)
{
    run_and_unload(library, seconds);
    NO_TAIL_CALL();
}

FRAME static void use_b(void *library, double seconds)
{
    run_and_unload(library, seconds);
    NO_TAIL_CALL();
}

static void alternate(void *(*load_version)(const char *path))
{
    int rounds = atoi(arguments[0]);
    for (int i = 0; i < rounds; i++) {
        use_a(load_version(arguments[1]), total_seconds / 2 / rounds);
        use_b(load_version(arguments[2]), total_seconds / 2 / rounds);
    }
}

static void copy_into(int fd, const char *path)
{
    int source = open(path, O_RDONLY);
    REQUIRE(fd >= 0 && source >= 0 && sendfile(fd, source, NULL, 1 << 30) > 0);
    close(source);
}

static void *load_overwritten(const char *path)
{
    int fd = open(COPY, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    copy_into(fd, path);
    close(fd);
    return load(COPY);
}

static void *load_deleted(const char *path)
{
    void *library = load_overwritten(path);
    REQUIRE(!unlink(COPY));
    return library;
}

static void *load_from_memory(const char *path)
{
    int fd = memfd_create("plugin", 0);
    copy_into(fd, path);
    char name[32];
    snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
    void *library = load(name);
    close(fd);
    return library;
}

MODE(replaced)
{
    alternate(load);
}

MODE(overwritten)
{
    alternate(load_overwritten);
}

MODE(deleted)
{
    alternate(load_deleted);
}

MODE(from_memory)
{
    alternate(load_from_memory);
}

MODE(program_deleted)
{
    REQUIRE(!unlink(program_path));
    alternate(load);
}

static atomic_bool is_done;

DEFINE_LEAF(locked_work)

static int work_in_listing(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    locked_work(0.001);
    return 1;
}

FRAME static void *hold_loader_lock(void *unused)
{
    while (!is_done) {
        dl_iterate_phdr(work_in_listing, NULL);
        usleep(1000);
    }
    return unused;
}

/** Samples hit a thread that holds the loader's lock, and one that keeps waiting for it. */
MODE(contended)
{
    pthread_t holder = start_thread(hold_loader_lock, NULL);
    alternate(load);
    is_done = 1;
    join_thread(holder);
}

/** Generated code takes the very place of a function of a library that has gone. */
MODE(succeeded_by_generated)
{
    static const unsigned char countdown[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
    void *library = load(arguments[1]);
    char *place = dlsym(library, "plugin_run");
    use_a(library, 0.05);

    enum { PAGE = 4096 };
    void *page = place - (size_t)place % PAGE;
    REQUIRE(mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
    memcpy(place, countdown, sizeof(countdown));
    FOR_CPU_SECONDS (0.2)
        ((void (*)(long))place)(1000000);
}
