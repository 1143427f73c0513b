// The sending thread: what it does with each answer, when it tries again, and what it logs.
#include "push/push.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "profile/reader.h"
#include "push/http.h"
#include "push/parts.h"
#include "push/spool.h"

enum { DEFAULT_SPOOL_BYTES = 256 * MIB, MAX_RETRY_AFTER_S = 3600, STATUS_TOO_LARGE = 413 };
enum { REQUESTS_BEFORE_GROWING = 32 };
#define FIRST_PAUSE_NS (NS_PER_S / 2)
#define LONGEST_PAUSE_NS (15 * NS_PER_S)
#define LONGEST_REFUSAL_PAUSE_NS (60 * NS_PER_S)
#define LAST_CHANCE_NS (3 * NS_PER_S / 2)

enum spool_state { SPOOL_WORKS, SPOOL_FULL, SPOOL_FAILS };

struct push {
    PRINTF_LIKE(1) void (*log)(const char *format, ...);
    struct settings settings;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; // for the following
    pthread_cond_t change;
    struct spool spool;
    enum spool_state spool_state; // as it was last logged

    // The thread's own, but for the deadline.
    struct http http;
    char *trouble; // as it was last logged, or NULL
    uint64_t request_bytes;
    unsigned fitting_requests; // since that has changed
    uint64_t refused_samples, unreadable;
    uint64_t pause_ns, random;
    uint64_t retry_ns;     // by our own backoff, which the last chance cuts short
    uint64_t forbidden_ns; // by the server's Retry-After
};

enum outcome { OUTCOME_DONE, OUTCOME_DONE_AND_PAUSE, OUTCOME_SPLIT, OUTCOME_RETRY };

/** @p trouble is NULL if all is well. */
static void set_state(struct push *push, const char *trouble, const char *consequence)
{
    if (!strcmp(trouble ?: "", push->trouble ?: ""))
        return;
    free(push->trouble);
    push->trouble = trouble ? alloc_string(trouble) : NULL;
    if (trouble)
        push->log("cannot send to %s: %s; %s", push->settings.shown_url, trouble, consequence);
    else if (push->refused_samples)
        push->log("sending to %s works again; %" PRIu64 " samples were not accepted so far",
                  push->settings.shown_url, push->refused_samples);
    else
        push->log("sending to %s works again", push->settings.shown_url);
}

static void back_off(struct push *push, uint64_t longest_ns)
{
    push->pause_ns = MIN(MAX(2 * push->pause_ns, FIRST_PAUSE_NS), longest_ns);
    push->retry_ns =
        clock_now_ns() + push->pause_ns / 2 + random_below(&push->random, push->pause_ns);
}

static enum outcome retry_later(struct push *push, const char *trouble, uint64_t retry_after_s)
{
    set_state(push, trouble, "profiles wait in the spool");
    back_off(push, LONGEST_PAUSE_NS);
    push->forbidden_ns = clock_now_ns() + MIN(retry_after_s, MAX_RETRY_AFTER_S) * NS_PER_S;
    return OUTCOME_RETRY;
}

static bool is_retryable(long status)
{
    return status == 408 || status == 429 || (status >= 502 && status <= 504);
}

static const char *advice_for(long status)
{
    if (status == 401 || status == 403)
        return " (check the credentials)";
    if (status == 404 || status == 405 || (status >= 300 && status < 400))
        return " (check the URL and --protocol)";
    return "";
}

/** Whether a refusal is about the sender or the server, and so awaits the next request too. */
static bool would_refuse_all(long status)
{
    return *advice_for(status) || status >= 500;
}

/** A limit that the server has taught may not last, and tiny requests would fill the spool. */
static void adapt_size(struct push *push, const struct request *request, bool is_too_large)
{
    if (!is_too_large && ++push->fitting_requests < REQUESTS_BEFORE_GROWING)
        return;
    push->fitting_requests = 0;
    push->request_bytes = is_too_large ? request->unpacked_size / 2
                                       : MIN(2 * push->request_bytes, push->settings.request_bytes);
}

/** Nothing that the server says is logged, because it might repeat a credential. */
static enum outcome send_request(struct push *push, const struct request *request, size_t count,
                                 uint64_t weight)
{
    struct http_answer answer;
    SCOPED(error) struct cairn_error *err = http_post(&push->http, request, &answer);
    if (err)
        return retry_later(push, error_message(err), 0);
    SCOPED_FREE char *refusal =
        alloc_format("it answers with status %ld%s", answer.status, advice_for(answer.status));
    if (is_retryable(answer.status))
        return retry_later(push, refusal, answer.retry_after_s);

    // This request may not be sent again, but the rest of the spool need not follow it at once.
    if (would_refuse_all(answer.status)) {
        set_state(push, refusal, "those are dropped, and the rest wait in the spool");
        push->refused_samples += weight;
        back_off(push, LONGEST_REFUSAL_PAUSE_NS);
        return OUTCOME_DONE_AND_PAUSE;
    }

    push->pause_ns = 0;
    bool must_split = answer.status == STATUS_TOO_LARGE && count > 1;
    adapt_size(push, request, must_split);
    if (must_split)
        return OUTCOME_SPLIT;
    const struct protocol *protocol = push->settings.protocol;
    const char *fault =
        answer.status / 100 != 2 ? refusal : protocol->find_fault(answer.body, answer.body_size);
    set_state(push, fault, "the protocol forbids sending those again");
    push->refused_samples += fault ? weight : 0;
    return OUTCOME_DONE;
}

static bool is_past_deadline(const struct push *push)
{
    uint64_t deadline_ns = push->http.deadline_ns;
    return deadline_ns && clock_now_ns() > deadline_ns;
}

/** Returns whether it is finished with the entry. */
static bool send_parts(struct push *push, struct spool_entry entry, const struct profile *profile)
{
    while (entry.done < profile->samples.count && !is_past_deadline(push)) {
        SCOPED_DEINIT(request) struct request request = { 0 };
        size_t count;
        SCOPED(error)
        struct cairn_error *err = parts_encode(profile, &push->settings, push->request_bytes,
                                               entry.done, &count, &request);
        uint64_t weight = 0;
        for (size_t i = 0; i < count; i++)
            weight += profile->samples.items[entry.done + i].weight;
        enum outcome outcome = err ? retry_later(push, error_message(err), 0)
                                   : send_request(push, &request, count, weight);
        if (outcome == OUTCOME_RETRY)
            return false;
        entry.done += outcome == OUTCOME_SPLIT ? 0 : count;
        pthread_mutex_lock(&push->lock);
        spool_mark_done(&push->spool, entry.id, entry.done);
        pthread_mutex_unlock(&push->lock);
        if (outcome == OUTCOME_DONE_AND_PAUSE)
            break;
    }
    return entry.done >= profile->samples.count;
}

/** Takes over @p fd. */
static bool send_entry(struct push *push, struct spool_entry entry, int fd)
{
    SCOPED(profile) struct profile *profile = NULL;
    struct profile_damage damage;
    if (fd >= 0)
        error_destroy(profile_read(fd, &damage, &profile));
    fd_release(&fd);
    if (!profile || damage.is_damaged || damage.is_cut_off || !profile_is_resolved(profile)) {
        if (!push->unreadable++)
            push->log("dropping a missing or damaged profile from the spool");
        return true;
    }
    parts_arrange(profile);
    return send_parts(push, entry, profile);
}

/** The lock is held, but not while it sends. */
static void send_oldest(struct push *push)
{
    struct spool_entry entry = push->spool.entries.items[0];
    int fd = spool_open(&push->spool, &entry);
    if (fd < 0 && errno != ENOENT && errno != EACCES) {
        retry_later(push, strerror(errno), 0);
        return;
    }
    pthread_mutex_unlock(&push->lock);
    bool is_finished = send_entry(push, entry, fd);
    pthread_mutex_lock(&push->lock);
    if (is_finished)
        spool_remove(&push->spool, entry.id);
}

static void *run_sender(void *context)
{
    struct push *push = context;
    pthread_mutex_lock(&push->lock);
    for (bool has_had_last_chance = false; !is_past_deadline(push);) {
        bool is_ending = push->http.deadline_ns;
        if (is_ending && !has_had_last_chance)
            push->retry_ns = 0;
        has_had_last_chance = is_ending;
        uint64_t due_ns = MAX(push->retry_ns, push->forbidden_ns);
        struct timespec due = clock_timespec(due_ns);
        if (push->spool.entries.count && clock_now_ns() >= due_ns)
            send_oldest(push);
        else if (is_ending && (!push->spool.entries.count || due_ns > push->http.deadline_ns))
            break;
        else if (push->spool.entries.count)
            pthread_cond_clockwait(&push->change, &push->lock, CLOCK_MONOTONIC, &due);
        else
            pthread_cond_wait(&push->change, &push->lock);
    }
    pthread_mutex_unlock(&push->lock);
    return NULL;
}

struct cairn_error *push_create(const struct push_options *options, struct push **out)
{
    SCOPED(push) struct push *push = alloc_zeroed(1, sizeof(*push));
    *push = (struct push){ .log = options->log,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .change = PTHREAD_COND_INITIALIZER,
                           .http.settings = &push->settings,
                           .random = hash_combine(clock_now_ns(), getpid()) };
    struct cairn_error *err;
    if ((err = settings_init(&push->settings, options)) ||
        (err = spool_init(&push->spool, options->spool_path, push->settings.shown_url,
                          options->spool_bytes ?: DEFAULT_SPOOL_BYTES)))
        return err;
    push->request_bytes = push->settings.request_bytes;
    push->log("sending to %s, through the spool %s", push->settings.shown_url,
              push->spool.shelf.path);

    if (!(push->has_thread = thread_start(&push->thread, run_sender, push)))
        return error_from_errno("cannot start a thread");
    *out = TAKE(push);
    return NULL;
}

/** The lock is held. @p err is that of the latest profile, which has made it drop @p dropped. */
static void log_spool_state(struct push *push, const struct cairn_error *err, uint64_t dropped)
{
    const struct spool *spool = &push->spool;
    // A spool that has only room for the next profile is still full.
    bool is_full = dropped || (push->spool_state == SPOOL_FULL && spool->entries.count > 1);
    enum spool_state state = err ? SPOOL_FAILS : is_full ? SPOOL_FULL : SPOOL_WORKS;
    if (state == push->spool_state)
        return;
    push->spool_state = state;
    if (err)
        push->log("%s; only the latest profile waits for the server, in memory",
                  error_message(err));
    else if (is_full)
        push->log("the spool is full: dropping the oldest profiles");
    else
        push->log("the spool has room again; %" PRIu64 " profiles were dropped so far",
                  spool->dropped);
}

void push_submit(struct push *push, const struct profile *profile)
{
    if (!profile->samples.count)
        return;
    pthread_mutex_lock(&push->lock);
    uint64_t dropped_before = push->spool.dropped;
    SCOPED(error) struct cairn_error *err = spool_add(&push->spool, profile);
    log_spool_state(push, err, push->spool.dropped - dropped_before);
    pthread_cond_signal(&push->change);
    pthread_mutex_unlock(&push->lock);
}

static void finish(struct push *push)
{
    pthread_mutex_lock(&push->lock);
    push->http.deadline_ns = clock_now_ns() + LAST_CHANCE_NS;
    pthread_cond_signal(&push->change);
    pthread_mutex_unlock(&push->lock);
    pthread_join(push->thread, NULL);

    spool_drop_held(&push->spool);
    if (push->spool.entries.count)
        push->log("%zu %s in %s for the next start", push->spool.entries.count,
                  push->spool.entries.count == 1 ? "profile waits" : "profiles wait",
                  push->spool.shelf.path);
    uint64_t dropped = push->spool.dropped + push->unreadable;
    if (dropped)
        push->log("%" PRIu64 " %s dropped from the spool", dropped,
                  dropped == 1 ? "profile was" : "profiles were");
    if (push->refused_samples)
        push->log("%" PRIu64 " samples were in requests that the server did not accept whole",
                  push->refused_samples);
}

void push_destroy(struct push *push)
{
    if (push->has_thread)
        finish(push);
    http_deinit(&push->http);
    spool_deinit(&push->spool);
    settings_deinit(&push->settings);
    free(push->trouble);
    free(push);
}
