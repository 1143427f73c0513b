// The recorder's table of processes.
#include "record/tasks.h"

#include <sys/wait.h>

#include "unit.h"

static void only_a_process_that_is_gone_is_forgotten(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);

    SCOPED(profile) struct profile *profile = profile_create();
    struct tasks tasks = { .profile = profile };
    const uint32_t pids[] = { getpid(), EVENT_FIRST_FOREIGN_PID + 1, child };
    for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
        struct event exec = { EVENT_EXEC, 1, pids[i], pids[i], .text = "program" };
        tasks_update(&tasks, &exec);
    }

    tasks_end_vanished(&tasks, 2);
    tasks_forget_ended(&tasks, 2);
    assert_int_equal(tasks.processes.tasks.count, 3);
    tasks_forget_ended(&tasks, 3);
    assert_int_equal(tasks.processes.tasks.count, 2);
    assert_int_equal(tasks.processes.tasks.items[0]->id, pids[0]);
    assert_int_equal(tasks.processes.tasks.items[1]->id, pids[1]);
    tasks_deinit(&tasks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_process_that_is_gone_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
