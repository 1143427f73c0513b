// Controls the flight recorder, from code and through the environment.
#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "library.h"

static const double seconds = 0.12;

DEFINE_LEAF(before)
DEFINE_LEAF(during)
DEFINE_LEAF(paused)
DEFINE_LEAF(resumed)
DEFINE_LEAF(after)
DEFINE_LEAF(in_thread)

static pthread_barrier_t go;

static void *run_named(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&go);
    in_thread(2 * seconds);
    cairn_mark(name, NULL);
    return NULL;
}

/** With an argument, it starts the recorder with that filter, between its two threads. */
MODE(threads)
{
    pthread_barrier_init(&go, NULL, 3);
    pthread_t early = start_thread(run_named, "early");
    if (arguments[0])
        START(.threads = *arguments[0] ? arguments[0] : NULL, .output = "test.cairn");
    pthread_t late = start_thread(run_named, "late");
    pthread_barrier_wait(&go);
    during(seconds);
    join_thread(early);
    join_thread(late);
}

MODE(life_cycle)
{
    bool has_recorder = cairn_is_recording();
    before(0.02);
    START(.period_ns = 500000);
    require_error(cairn_start(NULL), "already started");
    during(seconds);
    cairn_pause();
    REQUIRE(cairn_is_recording() == has_recorder);
    cairn_mark("while paused", NULL);
    paused(0.05);
    cairn_resume();
    cairn_mark("while recording", NULL);
    resumed(seconds);
    cairn_stop();
    cairn_resume();
    REQUIRE(cairn_is_recording() == has_recorder);
    after(0.05);
    require_ok(cairn_save("run-%n.cairn"));

    for (int size = 0; size < 2; size++) { // in the same buffer, and in another
        START(.buffer_bytes = size << 20);
        after(seconds);
        require_ok(cairn_save("run-%n.cairn"));
        cairn_stop();
    }
}

static void on_own_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

MODE(save_signal)
{
    START(.save_signal = SIGUSR2, .output = "100%%-%n.cairn");
    REQUIRE(!chdir("/"));
    during(seconds);
    errno = EDOM;
    raise(SIGUSR2);
    REQUIRE(errno == EDOM);
    after(seconds);

    catch_signal(SIGUSR2, on_own_signal, 0);
    cairn_stop();
    raise(SIGUSR2); // The stop has left the program's handler in place.
}

/** Raises the signals in its arguments between its three phases; 0 is none. */
MODE(phases)
{
    before(seconds);
    raise(atoi(arguments[0]));
    during(seconds);
    raise(atoi(arguments[1]));
    after(seconds);
    NO_TAIL_CALL();
}

MODE(outlasts_a_second)
{
    during(0.05);
    sleep(1);
    after(0.05);
    cairn_mark("too late", NULL);
}

static void work(void)
{
    during(seconds);
    NO_TAIL_CALL();
}

MODE(deep)
{
    descend(atoi(arguments[0]), work);
    printf("%lu\n", get_stats().truncated_stacks);
}

static void count_to_ten_million(void)
{
    spin(10000000);
}

MODE(deep_fixed_work)
{
    descend(atoi(arguments[0]), count_to_ten_million);
}

static void mark_with_stack(void)
{
    MARK(.name = "step", .flags = CAIRN_MARKER_CAPTURE);
    NO_TAIL_CALL();
}

static _Atomic int writers_left = 8;

static void *write_markers(void *count)
{
    CAIRN_LABEL("writer");
    FOR_CPU_SECONDS (seconds) {
        descend(1 + ++*(long *)count % 40, mark_with_stack);
        spin(20000);
    }
    writers_left--;
    return NULL;
}

MODE(storm)
{
    START(.period_ns = 100000, .buffer_bytes = 256 * 1024);
    pthread_t writers[8];
    long counts[COUNT_OF(writers)] = { 0 }, markers = 0;
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        writers[i] = start_thread(write_markers, &counts[i]);
    for (int saves = 0; saves < 10 || (writers_left && saves < 20); saves++) {
        require_ok(cairn_save("storm-%n.cairn"));
        usleep(20000);
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        join_thread(writers[i]);
        markers += counts[i];
    }
    cairn_stop();
    require_ok(cairn_save("last.cairn"));
    struct cairn_stats stats = get_stats();
    printf("%ld %lu %lu %lu %lu\n", markers, stats.written, stats.kept, stats.recycled,
           stats.dropped);
}

static atomic_bool is_over;

static void *keep_marking(void *unused)
{
    while (!is_over) {
        mark_with_stack();
        cairn_error_destroy(cairn_save("/dev/null"));
    }
    return unused;
}

MODE(restarts_under_writers)
{
    pthread_t writers[] = { start_thread(keep_marking, NULL), start_thread(keep_marking, NULL) };
    for (int round = 0; round < 60; round++) {
        START(.period_ns = 50000, .buffer_bytes = (1 + round / 2 % 3) << 16);
        burn(0.001);
        cairn_stop();
    }
    is_over = true;
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        join_thread(writers[i]);
    START();
    during(seconds);
    require_ok(cairn_save("test.cairn"));
}

static void *save_with_cancel_pending(void *is_saved)
{
    pthread_cancel(pthread_self());
    *(bool *)is_saved = !cairn_save("test.cairn");
    pthread_testcancel();
    return NULL;
}

MODE(cancelled)
{
    START();
    bool is_saved = false;
    REQUIRE(join_thread(start_thread(save_with_cancel_pending, &is_saved)) == PTHREAD_CANCELED);
    REQUIRE(is_saved);
}

MODE(blocks_all_signals)
{
    uint64_t all = UINT64_MAX, earlier;
    REQUIRE(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &earlier, sizeof(all)));
    paused(seconds);
    REQUIRE(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &earlier, NULL, sizeof(all)));
    after(seconds);
}

static void *outlive_main(void *unused)
{
    in_thread(2 * seconds);
    return unused;
}

MODE(main_leaves_first)
{
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}
