// Recordings that earlier writers made. Never make these files again: add others beside them.
#include <fcntl.h>

#include "profile/reader.h"
#include "unit.h"

#define TEXT(id) profile_string(profile, id)

static void print_stack(FILE *out, const struct profile *profile, uint32_t stack)
{
    for (; stack != PROFILE_NONE; stack = profile->stacks.items[stack].parent) {
        const struct profile_stack *node = &profile->stacks.items[stack];
        const struct profile_location *location = &profile->locations.items[node->location];
        assert_int_equal(location->call_count, 1);
        const struct profile_call *call = &profile->calls.items[location->first_call];
        const struct profile_function *function = &profile->functions.items[call->function];
        const char *place = location->module == PROFILE_NONE
                                ? TEXT(call->file)
                                : TEXT(profile->modules.items[location->module].path);
        fprintf(out, " %s %s:%u flags %u tier %d trust %d\n", TEXT(function->name), place,
                call->line, function->flags, call->tier, node->trust);
    }
}

static void assert_content(const char *path, const char *expected)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct profile_damage damage;
    SCOPED(profile) struct profile *profile = NULL;
    assert_ok(profile_read(fd, &damage, &profile));
    assert_false(damage.is_cut_off || damage.is_damaged || damage.has_trailing_data);

    SCOPED_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    const struct profile_meta *meta = &profile->meta;
    fprintf(out, "%s, %s, every %lu ns for %lu ns, host '%s', service '%s'\n", TEXT(meta->engine),
            profile_mode_name(meta->mode), meta->period_ns, meta->duration_ns, TEXT(meta->host),
            TEXT(meta->service));
    VEC_FOR_EACH (source, &profile->foreign_sources)
        fprintf(out, "foreign %s\n", TEXT(*source));
    VEC_FOR_EACH (sample, &profile->samples) {
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
        const struct profile_process *process = &profile->processes.items[thread->process];
        fprintf(out, "%u %s at %lu, %s %u in '%s', %s %u, tag '%s', end %d\n", sample->weight,
                sample->is_waiting ? "waiting" : "running", sample->time_ns, TEXT(process->name),
                process->pid, TEXT(process->container), TEXT(thread->name), thread->tid,
                TEXT(sample->tag), profile->stacks.items[sample->stack].end);
        print_stack(out, profile, sample->stack);
    }
    fclose(out);
    assert_string_equal(text, expected);
}

static void wall_mode_tiers_and_labels_of_version_1(void **state)
{
    (void)state;
    assert_content(
        TESTS_FOLDER "/compatibility/0.1/agent.cairn",
        "bpf, wall, every 10000000 ns for 2000000000 ns, host 'web-7', service 'shop'\n"
        "foreign /app/a.js\n"
        "2 running at 10000000, node 41 in '0123456789abcdef', main 41, tag 'checkout', end 1\n"
        " next /app/a.js:42 flags 1 tier 4 trust 1\n"
        " parse /app/a.js:32 flags 1 tier 3 trust 3\n"
        " route /app/a.js:22 flags 1 tier 2 trust 3\n"
        " serve /app/a.js:12 flags 1 tier 1 trust 3\n"
        " start /usr/bin/app:0 flags 0 tier 0 trust 2\n"
        "150 waiting at 30000000, cron 42 in '', timer 43, tag '', end 1\n"
        " start /usr/bin/app:0 flags 0 tier 0 trust 2\n");
}

static void imported_stacks_of_version_1(void **state)
{
    (void)state;
    assert_content(TESTS_FOLDER "/compatibility/0.1/imported.cairn",
                   "collapsed, wall, every 10000000 ns for 90000000 ns, host '', service ''\n"
                   "5 running at 0, app 7 in '', worker 8, tag '', end 1\n"
                   " read [kernel]:0 flags 0 tier 0 trust 0\n"
                   " main [imported]:0 flags 0 tier 0 trust 0\n"
                   "3 running at 50000000, app 7 in '', worker 8, tag '', end 18\n"
                   " walk [imported]:0 flags 0 tier 0 trust 0\n"
                   "1 waiting at 80000000, app 7 in '', worker 8, tag '', end 19\n"
                   " stub [imported]:0 flags 0 tier 0 trust 0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wall_mode_tiers_and_labels_of_version_1),
        cmocka_unit_test(imported_stacks_of_version_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
