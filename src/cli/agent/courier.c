// A short queue of periods, and the thread that empties it.
#include "cli/agent/courier.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/own_code.h"
#include "base/thread.h"
#include "cli/cli.h"
#include "symbols/cache.h"

enum {
    MAX_WAITING = 12,           // or those of max_waiting_ns, if they are more
    INTERVALS_PER_LIFETIME = 6, // of names
    MAX_UNPACKED_SIZE = 12 * MIB,
    MIN_KEPT_SIZE = 4 * MIB, // Unpacking this much again takes about 10 ms.
    MAX_SAID_NOTES = 1024,
};

static const uint64_t max_waiting_ns = 30 * NS_PER_S;

struct courier {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t change;
    size_t max_waiting;
    VEC(struct period *) waiting; // under the lock, like the next
    bool is_ending, is_done;
    bool is_behind; // the submitter's

    // The thread's own.
    struct archive *archive;
    struct push *push;
    struct symbols_cache *names;
    struct key_set said_notes;
    uint64_t lost_count;    // of samples, since the last profile that lost none
    uint64_t unsaved_count; // since the last profile that was saved
};

static struct period *take_oldest(struct courier *courier)
{
    struct period **items = courier->waiting.items, *oldest = items[0];
    for (size_t i = 1; i < courier->waiting.count; i++)
        items[i - 1] = items[i];
    courier->waiting.count--;
    return oldest;
}

/** NULL at the end. */
static struct period *await_period(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    while (!courier->waiting.count && !courier->is_ending)
        pthread_cond_wait(&courier->change, &courier->lock);
    struct period *period = courier->waiting.count ? take_oldest(courier) : NULL;
    courier->is_done = !period;
    pthread_cond_broadcast(&courier->change);
    pthread_mutex_unlock(&courier->lock);
    return period;
}

/** A store has no place for notes, so the log gets each once. */
static void say_notes(struct courier *courier, const struct profile *profile)
{
    VEC_FOR_EACH (note, &profile->notes) {
        const char *text = profile_string(profile, *note);
        if (courier->said_notes.keys.count == MAX_SAID_NOTES)
            key_set_deinit(&courier->said_notes);
        size_t count = courier->said_notes.keys.count;
        if (key_set_add(&courier->said_notes, hash_bytes(0, text, strlen(text))) == count)
            cli_say("%s", text);
    }
}

/** Nor has it a place for losses. */
static void say_losses(struct courier *courier, const struct profile *profile)
{
    uint64_t lost = profile_lost_weight(profile);
    if (lost && !courier->lost_count)
        cli_warn("samples are being lost; if that goes on, a lower -r may help");
    if (!lost && courier->lost_count)
        cli_say("no more samples are lost; in all it was %" PRIu64, courier->lost_count);
    courier->lost_count = lost ? courier->lost_count + lost : 0;
}

static void save(struct courier *courier, struct profile *profile)
{
    SCOPED(error) struct cairn_error *err = archive_add(courier->archive, profile);
    if (err && !courier->unsaved_count)
        cli_warn("%s; profiles are not saved until that is mended", error_message(err));
    if (!err && courier->unsaved_count)
        cli_say("saving profiles again; %" PRIu64 " were not saved", courier->unsaved_count);
    courier->unsaved_count = err ? courier->unsaved_count + 1 : 0;
}

static void *deliver_all(void *context)
{
    struct courier *courier = context;
    for (struct period *period; (period = await_period(courier));) {
        struct profile *profile = period->profile;
        own_code_rest(); // before the step that takes the most memory
        period_resolve(period, courier->names);
        say_notes(courier, profile);
        say_losses(courier, profile);
        if (courier->push)
            push_submit(courier->push, profile);
        if (courier->archive && (profile->samples.count || profile->losses.count))
            save(courier, profile);
        period_destroy(period);
        malloc_trim(0);
    }
    return NULL;
}

static void destroy(struct courier *courier)
{
    symbols_cache_destroy(courier->names);
    key_set_deinit(&courier->said_notes);
    vec_deinit(&courier->waiting);
    free(courier);
}

struct cairn_error *courier_create(struct archive *archive, struct push *push, uint64_t interval_ns,
                                   struct courier **out)
{
    struct courier *courier = alloc_zeroed(1, sizeof(*courier));
    *courier = (struct courier){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .change = PTHREAD_COND_INITIALIZER,
        .max_waiting = MAX(max_waiting_ns / interval_ns, MAX_WAITING),
        .archive = archive,
        .push = push,
        .names = symbols_cache_create((struct symbols_limits){ INTERVALS_PER_LIFETIME * interval_ns,
                                                               MAX_UNPACKED_SIZE, MIN_KEPT_SIZE }),
    };
    if (!thread_start(&courier->thread, deliver_all, courier)) {
        struct cairn_error *err = error_from_errno("cannot start a thread");
        destroy(courier);
        return err;
    }
    *out = courier;
    return NULL;
}

void courier_submit(struct courier *courier, struct period *period)
{
    pthread_mutex_lock(&courier->lock);
    bool was_idle = !courier->waiting.count;
    SCOPED(period)
    struct period *dropped =
        courier->waiting.count == courier->max_waiting ? take_oldest(courier) : NULL;
    vec_push(&courier->waiting, period);
    pthread_cond_broadcast(&courier->change);
    pthread_mutex_unlock(&courier->lock);

    if (dropped && !courier->is_behind)
        cli_warn("dropping profiles: reading symbols or writing to the disk takes too long");
    courier->is_behind = dropped || (courier->is_behind && !was_idle);
}

bool courier_finish(struct courier *courier, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&courier->lock);
    courier->is_ending = true;
    pthread_cond_broadcast(&courier->change);
    while (!courier->is_done &&
           !pthread_cond_clockwait(&courier->change, &courier->lock, CLOCK_MONOTONIC, &deadline)) {
    }
    bool is_done = courier->is_done;
    pthread_mutex_unlock(&courier->lock);
    if (!is_done)
        return false;
    pthread_join(courier->thread, NULL);
    destroy(courier);
    return true;
}
