// Relies on the stacks, descriptors and libraries that a profiler inside the process could disturb.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "modes.h"

enum { PAGE = 4096 };

DEFINE_LEAF(leaf)

static stack_t alt_stack;

static void work_on_alt_stack(int number)
{
    stack_t now;
    REQUIRE(!sigaltstack(NULL, &now) && now.ss_flags == SS_ONSTACK);
    REQUIRE((size_t)((char *)&number - (char *)alt_stack.ss_sp) < alt_stack.ss_size);
    leaf(0.05);
    NO_TAIL_CALL();
}

static void require_alt_stack(stack_t expected)
{
    stack_t now;
    REQUIRE(!sigaltstack(NULL, &now));
    REQUIRE(now.ss_sp == expected.ss_sp && now.ss_size == expected.ss_size);
    REQUIRE(now.ss_flags == expected.ss_flags);
}

static void set_guarded_alt_stack(size_t size)
{
    char *area =
        mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(area != MAP_FAILED && !mprotect(area, PAGE, PROT_NONE));
    alt_stack = (stack_t){ .ss_sp = area + PAGE, .ss_size = size };
    REQUIRE(!sigaltstack(&alt_stack, NULL));
}

/** usage: alternate_stack BYTES_BEYOND_THE_LEAST */
MODE(alternate_stack)
{
    const stack_t none = { .ss_flags = SS_DISABLE };
    require_alt_stack(none);
    struct sigaction action = { .sa_handler = work_on_alt_stack, .sa_flags = SA_ONSTACK };
    REQUIRE(!sigaction(SIGUSR1, &action, NULL));

    set_guarded_alt_stack(sysconf(_SC_MINSIGSTKSZ) + atol(arguments[0]));
    leaf(0.1);
    REQUIRE(!raise(SIGUSR1));
    require_alt_stack(alt_stack);
    REQUIRE(!sigaction(SIGUSR1, NULL, &action) && sigisemptyset(&action.sa_mask));

    REQUIRE(!sigaltstack(&none, NULL) && !munmap(alt_stack.ss_sp, alt_stack.ss_size));
    leaf(0.1);
    require_alt_stack(none);
}

static sigjmp_buf recovery;
static bool unblocks_in_handler;

static void jump_out(int number)
{
    sigset_t own;
    REQUIRE(!sigemptyset(&own) && !sigaddset(&own, number));
    if (unblocks_in_handler)
        REQUIRE(!pthread_sigmask(SIG_UNBLOCK, &own, NULL));
    siglongjmp(recovery, 1);
}

/** usage: jump_from_alternate_stack before|after, which says when the signal is unblocked */
MODE(jump_from_alternate_stack)
{
    unblocks_in_handler = !strcmp(arguments[0], "before");
    struct sigaction action = { .sa_handler = jump_out, .sa_flags = SA_ONSTACK };
    sigset_t own;
    REQUIRE(!sigaction(SIGUSR1, &action, NULL) && !sigemptyset(&own) && !sigaddset(&own, SIGUSR1));
    set_guarded_alt_stack(sysconf(_SC_MINSIGSTKSZ) + 2 * (size_t)PAGE);
    for (volatile int i = 0; i < 2; i++) {
        if (!sigsetjmp(recovery, 0))
            REQUIRE(!raise(SIGUSR1) && !"the handler has jumped");
        if (!unblocks_in_handler)
            REQUIRE(!sigprocmask(SIG_UNBLOCK, &own, NULL));
        leaf(0.1);
        require_alt_stack(alt_stack);
    }
}

/** The kernel accepts this size, although a signal's frame may not fit in it. */
MODE(unusable_alternate_stack)
{
    set_guarded_alt_stack(2048);
    leaf(0.2);
    require_alt_stack(alt_stack);
}

static void use_much_stack(int number)
{
    volatile char buffer[256 << 10];
    for (size_t i = sizeof(buffer); i > 0; i -= PAGE)
        buffer[i - 1] = (char)number;
    leaf(0.1);
    NO_TAIL_CALL();
}

/** A handler that asks for an alternate stack, where there is none, runs on the thread's own. */
MODE(absent_alternate_stack)
{
    struct sigaction action = { .sa_handler = use_much_stack, .sa_flags = SA_ONSTACK };
    REQUIRE(!sigaction(SIGUSR1, &action, NULL) && !raise(SIGUSR1));
    REQUIRE(!sigaction(SIGUSR1, NULL, &action) && (action.sa_flags & SA_ONSTACK));
}

static void *fill_small_stack(void *unused)
{
    pthread_attr_t attributes;
    char *bottom;
    size_t size;
    REQUIRE(!pthread_getattr_np(pthread_self(), &attributes));
    REQUIRE(!pthread_attr_getstack(&attributes, (void **)&bottom, &size));
    volatile char filling[(char *)__builtin_frame_address(0) - bottom - 512];
    filling[0] = 1;
    leaf(0.2);
    REQUIRE(filling[0]);
    return unused;
}

MODE(smallest_thread)
{
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE(!pthread_attr_init(&attributes));
    REQUIRE(!pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    REQUIRE(!pthread_create(&thread, &attributes, fill_small_stack, NULL));
    join_thread(thread);
}

static atomic_bool is_done;

static void *work_briefly(void *unused)
{
    leaf(0.0005);
    return unused;
}

static void *start_threads(void *unused)
{
    for (int i = 0; i < 400; i++)
        join_thread(start_thread(work_briefly, NULL));
    is_done = 1;
    return unused;
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1;
}

MODE(lowest_descriptor)
{
    REQUIRE(count_descriptors() == 3);
    pthread_t starter = start_thread(start_threads, NULL);
    while (!is_done) {
        REQUIRE(dup(STDIN_FILENO) == 3 && count_descriptors() == 4);
        closefrom(3);
    }
    join_thread(starter);
}

MODE(no_free_descriptor)
{
    REQUIRE(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 8, 8 }));
    while (dup(STDIN_FILENO) >= 0) {
    }
    leaf(0.45);
    start_threads(NULL);
}

static void *keep_errno(void *unused)
{
    REQUIRE(errno == 0);
    for (int value = 1; value < 100; value++) {
        errno = value;
        leaf(0.002);
        REQUIRE(errno == value);
    }
    return unused;
}

MODE(error_number)
{
    keep_errno(NULL);
    join_thread(start_thread(keep_errno, NULL));
    REQUIRE(!dlerror());
}

/** Prints the file that provides a symbol, after opening any libraries that follow its name. */
MODE(provider)
{
    for (char **name = arguments + 1; *name; name++)
        REQUIRE(dlopen(*name, RTLD_NOW | RTLD_GLOBAL));
    void (*run)(double) = dlsym(RTLD_DEFAULT, arguments[0]);
    Dl_info info;
    REQUIRE(run && dladdr(run, &info));
    puts(info.dli_fname);
    run(0.1);
    NO_TAIL_CALL();
}
