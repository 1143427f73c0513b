// A recording from its start to its end: when the engine is drained, and the profile written.
#include "record/recorder.h"

#include <sys/utsname.h>

#include "base/boot_id.h"
#include "base/clock.h"
#include "base/proc.h"
#include "record/intake.h"
#include "symbols/symbols.h"

// With the longest time between polls, a crash costs under a second.
enum { FLUSH_INTERVAL_NS = 750 * NS_PER_MS };

static void describe_run(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    struct utsname system = { 0 };
    uname(&system);
    SCOPED_FREE char *release = alloc_format("%s %s", system.sysname, system.release);
    char boot_id[BOOT_ID_SIZE];

    profile->meta = (struct profile_meta){
        .engine = profile_intern_string(profile, recorder->engine->type->name),
        .command = profile_intern_string(profile, recorder->options.command),
        .arch = profile_intern_string(profile, ARCH_NAME),
        .system = profile_intern_string(profile, release),
        .boot_id = profile_intern_string(profile, boot_id_read(boot_id)),
        .mode = recorder->options.engine.is_wall ? PROFILE_MODE_WALL : PROFILE_MODE_CPU,
        .period_ns = recorder->options.engine.period_ns,
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
        .host = profile_intern_string(profile, recorder->options.host ?: ""),
        .service = profile_intern_string(profile, recorder->options.service ?: ""),
    };
}

static struct cairn_error *flush(struct recorder *recorder)
{
    recorder->flush_ns = clock_now_ns();
    recorder->profile->meta.duration_ns = tasks_profile_time(&recorder->tasks, recorder->flush_ns);
    if (recorder->writer)
        return profile_writer_flush(recorder->writer, recorder->profile);
    if (!recorder->options.host)
        profile_clear_events(recorder->profile);
    return NULL;
}

struct cairn_error *recorder_create(struct engine *engine, const struct recorder_options *options,
                                    struct recorder **out)
{
    SCOPED(recorder) struct recorder *recorder = alloc_zeroed(1, sizeof(*recorder));
    recorder->engine = recorder->resumer.engine = engine;
    recorder->options = *options;
    recorder->profile = profile_create();
    recorder->tasks = (struct tasks){ .profile = recorder->profile, .start_ns = clock_now_ns() };
    recorder->jits = (struct jit_shared){ .profile = recorder->profile,
                                          .modules = &recorder->modules,
                                          .added_flag = options->added_flag };
    recorder->cut_ns = recorder->poll_ns = recorder->tasks.start_ns;
    recorder->tasks.wants_containers = recorder->modules.is_frugal = options->host;
    describe_run(recorder);

    struct cairn_error *err;
    if ((options->output_fd >= 0 &&
         (err = profile_writer_create(options->output_fd, &recorder->writer))) ||
        (err = flush(recorder)))
        return err;
    *out = TAKE(recorder);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    resumer_deinit(&recorder->resumer);
    vec_deinit(&recorder->scripts.frames);
    tasks_deinit(&recorder->tasks);
    jit_shared_deinit(&recorder->jits);
    module_set_deinit(&recorder->modules);
    totals_deinit(&recorder->totals);
    profile_writer_release(&recorder->writer);
    profile_destroy(recorder->profile);
    free(recorder);
}

void recorder_skip_set_up(struct recorder *recorder)
{
    if (recorder->profile->threads.count)
        return;
    recorder->cut_ns = recorder->poll_ns = recorder->tasks.start_ns = clock_now_ns();
    recorder->profile->meta.start_unix_ns = clock_read_ns(CLOCK_REALTIME);
}

struct cairn_error *recorder_poll(struct recorder *recorder)
{
    uint64_t now = recorder->poll_ns = clock_now_ns();
    recorder->engine->type->drain(recorder->engine, &(struct event_sink){ intake_event, recorder });
    intake_tend_processes(recorder);
    intake_keep_waited(recorder);
    if (now - recorder->flush_ns < (recorder->options.host ? exit_grace_ns : FLUSH_INTERVAL_NS))
        return NULL;
    intake_tidy_tasks(recorder, exit_grace_ns);
    return flush(recorder);
}

bool recorder_can_wait(const struct recorder *recorder)
{
    const struct engine_options *options = &recorder->options.engine;
    if (!recorder->engine->type->cache || options->scope || options->is_wall)
        return false;
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks)
        if (!(*task)->end_ns && !process_is_plain((const struct process *)*task))
            return false;
    return true;
}

const struct profile *recorder_resolve(struct recorder *recorder, struct symbols_cache *cache)
{
    symbols_resolve(recorder->profile,
                    &(struct symbols_source){ module_set_lend_file, &recorder->modules, cache });
    return recorder->profile;
}

void recorder_mark_command_ended(struct recorder *recorder)
{
    recorder->has_command_ended = true;
}

/** Not every exit is reported, and an orphan may stay a zombie for long. */
static bool is_running(const struct task *task)
{
    return !task->end_ns && proc_live_thread((pid_t)task->id);
}

static void note_survivors(struct recorder *recorder)
{
    size_t count = 0;
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks)
        count += is_running(*task);
    if (count)
        profile_add_note(recorder->profile,
                         "%zu of the command's processes %s still running when it ended. To "
                         "record the rest, have the command wait for %s.",
                         count, count == 1 ? "was" : "were", count == 1 ? "it" : "them");
}

void recorder_stop(struct recorder *recorder)
{
    uint64_t now = recorder->poll_ns = clock_now_ns();
    recorder->engine->type->stop(recorder->engine, &(struct event_sink){ intake_event, recorder });
    tasks_cut_waits(&recorder->tasks, now);
    intake_keep_waited(recorder);
    if (recorder->has_command_ended)
        note_survivors(recorder);
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks) {
        struct process *process = (struct process *)*task;
        SCOPED(jit) struct jit *finished = TAKE(process->jit);
    }
}

struct cairn_error *recorder_finish(struct recorder *recorder)
{
    recorder_stop(recorder);
    struct cairn_error *err = flush(recorder); // Symbols can take a while; the samples are safe.
    recorder_resolve(recorder, NULL);
    period_mark_foreign_sources(recorder->profile);
    return err || !recorder->writer ? err
                                    : profile_writer_finish(recorder->writer, recorder->profile);
}

const struct recorder_counts *recorder_counts(const struct recorder *recorder)
{
    return &recorder->counts;
}

struct profile *recorder_totals(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    totals_put_in(&recorder->totals, profile);
    profile->losses.count = 0;
    if (recorder->counts.lost)
        vec_push(&profile->losses, (struct profile_loss){ .weight = recorder->counts.lost });
    return profile;
}
