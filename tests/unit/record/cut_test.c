// What a recording in periods holds does not depend on how many periods it has had.
#include "record/recorder_state.h"

#include <dirent.h>
#include <malloc.h>

#include "symbols/cache.h"
#include "symbols/workshop.h"

enum { PROCESSES_PER_PERIOD = 60, WARM_PERIODS = 12, LATER_PERIODS = 24, LOAD_ADDR = 0x400000 };

/** An engine that reports short processes, each of which runs a program under a new name. */
struct churn {
    struct engine engine;
    const char *program;
    struct build_id build_id;
    uint32_t count;
};

static void run_process(struct churn *churn, const struct event_sink *sink)
{
    uint32_t pid = EVENT_FIRST_FOREIGN_PID + ++churn->count;
    SCOPED_FREE char *folder = getcwd(NULL, 0);
    SCOPED_FREE char *path = alloc_format("%s/%s-%u", folder, churn->program, pid);
    assert_int_equal(link(churn->program, path), 0);

    struct walk_frame frame = { .pc = LOAD_ADDR + 0x1000 + churn->count % 256 };
    const struct event events[] = {
        { EVENT_EXEC, 1, pid, pid, .text = basename(path) },
        { EVENT_MAP, 1, pid, pid,
          .map = { LOAD_ADDR + 0x1000, LOAD_ADDR + 0x2000, 0x1000, path,
                   .build_id = churn->build_id } },
        { EVENT_SAMPLE, 1, pid, pid,
          .sample = { .weight = 1, .end = WALK_COMPLETE, .frames = &frame, .frame_count = 1 } },
        { EVENT_EXIT, 1, pid, .tid = EVENT_ALL_THREADS },
    };
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        event_deliver(sink, &events[i]);
}

static void drain(struct engine *engine, const struct event_sink *sink)
{
    for (int i = 0; i < PROCESSES_PER_PERIOD; i++)
        run_process((struct churn *)engine, sink);
}

struct holdings {
    size_t processes, modules, aliases, strings, files, heap_size;
};

static size_t count_open_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (folder && readdir(folder))
        count++;
    assert_true(folder && !closedir(folder));
    return count;
}

static struct holdings run_periods(struct recorder *recorder, struct symbols_cache *names,
                                   int count)
{
    for (int i = 0; i < count; i++) {
        assert_ok(recorder_poll(recorder));
        SCOPED(period) struct period *period = recorder_cut(recorder, NULL, 0);
        period_resolve(period, names);
        assert_int_equal(period->profile->samples.count, PROCESSES_PER_PERIOD);
        assert_int_equal(period->profile->modules.items[0].kind, MODULE_ELF);
    }
    struct mallinfo2 heap = mallinfo2();
    return (struct holdings){ recorder->tasks.processes.tasks.count,
                              recorder->modules.modules.count,
                              recorder->modules.aliases.count,
                              recorder->profile->strings.count,
                              count_open_files(),
                              heap.uordblks + heap.hblkhd };
}

/** Returns how many more files it holds open in the end. */
static size_t assert_steady(const char *program, const char *size)
{
    write_file("main.c", "int main(void) {}\n");
    shell("gcc -Wl,--build-id main.c -o %s && truncate -s '>%s' %s", program, size, program);
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open(program, &file));
    static const struct engine_type type = { .name = "churn", .drain = drain };
    struct churn churn = { { .type = &type }, program, file->build_id, 0 };

    size_t files_before = count_open_files();
    struct recorder_options options = {
        .engine.period_ns = NS_PER_MS, .command = "", .output_fd = -1, .host = "host"
    };
    SCOPED(recorder) struct recorder *recorder = NULL;
    assert_ok(recorder_create(&churn.engine, &options, &recorder));
    SCOPED(symbols_cache)
    struct symbols_cache *names = symbols_cache_create((struct symbols_limits){ 0, MIB, MIB });

    struct holdings warm = run_periods(recorder, names, WARM_PERIODS);
    struct holdings later = run_periods(recorder, names, LATER_PERIODS);
    assert_int_equal(later.processes, warm.processes);
    assert_int_equal(later.modules, warm.modules);
    assert_int_equal(later.aliases, warm.aliases);
    assert_int_equal(later.strings, warm.strings);
    assert_int_equal(later.files, warm.files);
    // This is less than the smallest block for each process. malloc() counts its caches as used.
    assert_in_range(later.heap_size, 0,
                    warm.heap_size + (size_t)24 * PROCESSES_PER_PERIOD * LATER_PERIODS);
    return later.files - files_before;
}

static void private_copies_go_after_one_idle_period(void **state)
{
    (void)state;
    assert_in_range(assert_steady("small", "0"), 0, PROCESSES_PER_PERIOD);
}

static void few_idle_files_stay_open(void **state)
{
    (void)state;
    assert_in_range(assert_steady("large", "3M"), 128, 128 + PROCESSES_PER_PERIOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(private_copies_go_after_one_idle_period),
        cmocka_unit_test(few_idle_files_stay_open),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
