// One short recording, which has to hold a complete stack.
#include "cli/doctor/trial.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/session/session.h"
#include "profile/quality.h"

enum { RATE_HZ = 1000, TARGET_CPU_NS = 60 * NS_PER_MS, SPINS = 100000, PATIENCE_S = 10 };

void trial_be_sampled(void)
{
    while (clock_thread_cpu_ns() < TARGET_CPU_NS)
        for (volatile int spins = 0; spins < SPINS; spins++)
            continue;
}

static void judge(struct trial *trial, const struct profile *profile)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    SCOPED_DEINIT(quality) struct quality quality = quality_of(profile, &weights);
    if (!quality.stacks[STACK_COMPLETE])
        trial->problem = alloc_string(quality.samples ? "it starts, but completes no stack"
                                                      : "it starts, but takes no samples");
    VEC_FOR_EACH (note, &profile->notes)
        vec_push(&trial->limits, alloc_string(profile_string(profile, *note)));
}

/** @p gate holds an attached target back until it is released. */
static struct cairn_error *record(struct trial *trial, const struct session_request *request,
                                  struct launch *gate)
{
    SCOPED_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    SCOPED_DEINIT(session) struct session session = { 0 };
    struct cairn_error *err;
    if ((err = session_init(&session, request)) || (err = session_prepare(&session)) ||
        (err = session_create_recorder(&session,
                                       (struct recorder_options){ .output_fd = null_fd })) ||
        (err = session_start(&session)) || (gate->pid && (err = launch_release(gate))))
        return err;
    while (!session_is_over(&session))
        if ((err = session_poll(&session, -1)))
            return err;
    if ((err = session_finish(&session)))
        return err;
    if (session.watch.interruptions)
        exit(SESSION_EXIT_FAILURE);
    judge(trial, recorder_totals(session.recorder));
    return NULL;
}

static struct cairn_error *try_engine(struct trial *trial, const char *engine, enum trial_kind kind)
{
    SCOPED_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_from_errno("it needs /proc, and cannot read /proc/self/exe");
    char *command[] = { program, "doctor", TRIAL_TARGET_OPTION, NULL };
    SCOPED_DEINIT(session_request)
    struct session_request request = session_request_default(RATE_HZ);
    request.engine = engine;
    request.duration_ns = PATIENCE_S * NS_PER_S;

    SCOPED_DEINIT(launch) struct launch gate = { 0 };
    struct cairn_error *err = NULL;
    if (kind == TRIAL_LAUNCH)
        request.command = command;
    else if (!(err = launch_prepare(&gate, program, command, environ, NULL)))
        vec_push(&request.pids, gate.pid);
    if (!err)
        err = record(trial, &request, &gate);
    launch_has_ended(&gate);
    return err;
}

struct trial trial_run(const char *engine, enum trial_kind kind)
{
    struct trial trial = { 0 };
    SCOPED(error) struct cairn_error *err = try_engine(&trial, engine, kind);
    SCOPED_FREE char *preface = alloc_format(ENGINE_REFUSAL, engine);
    const char *message = err ? error_message(err) : NULL;
    if (message)
        trial.problem =
            alloc_string(message + (text_starts_with(message, preface) ? strlen(preface) : 0));
    return trial;
}

void trial_deinit(struct trial *trial)
{
    free(trial->problem);
    VEC_FOR_EACH (limit, &trial->limits)
        free(*limit);
    vec_deinit(&trial->limits);
}
