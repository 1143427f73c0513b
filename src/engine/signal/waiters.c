// Charges each stretch off the processor to a stack, or says that it has none.
#include "engine/signal/waiters.h"

enum {
    SHORTEST_CLASS_BITS = 14, // Each class has waits twice as long as the last: 16 µs to 134 ms.
    MAX_POOL_AGE_NS = 500 * NS_PER_MS,
    MAX_OVERLAP_NS = 20 * NS_PER_US, // of one switch
};

#define UNSEEN_LABEL "(unseen wait)"
#define PREEMPTED_LABEL "(preempted)"

void waiters_deinit(struct waiters *waiters)
{
    key_set_deinit(&waiters->tids);
    vec_deinit(&waiters->rows);
}

struct waiter *waiters_get(struct waiters *waiters, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    uint32_t row = key_set_add(&waiters->tids, tid);
    vec_resize(&waiters->rows, waiters->tids.keys.count);
    struct waiter *waiter = &waiters->rows.items[row];
    if (!waiter->tid || (waiter->state == WAITER_ENDED && waiter->since_ns < time_ns)) {
        // Random remainders give a thread that waits less than a period its fair chance.
        uint64_t random = hash_combine(time_ns, tid);
        *waiter = (struct waiter){ .pid = pid,
                                   .tid = tid,
                                   .since_ns = time_ns,
                                   .preempted_ns = random % waiters->period_ns,
                                   .unseen_rest_ns = (random >> 32) % waiters->period_ns };
    }
    return waiter;
}

/** Delivers the whole periods of @p ns with the stack of @p event, and leaves the rest. */
static void charge(const struct waiters *waiters, struct event event, const char *label,
                   uint64_t *ns, const struct event_sink *sink)
{
    event.sample.weight = MIN(*ns / waiters->period_ns, UINT32_MAX);
    event.sample.is_waiting = true;
    event.sample.kernel_label = label;
    *ns -= event.sample.weight * waiters->period_ns;
    if (event.sample.weight)
        event_deliver(sink, &event);
}

void waiters_settle(const struct waiters *waiters, struct waiter *waiter,
                    const struct event_sink *sink)
{
    for (size_t i = 0; i < WAITER_LENGTH_CLASSES; i++)
        waiter->unseen_rest_ns += waiter->unseen_ns[i];
    memset(waiter->unseen_ns, 0, sizeof(waiter->unseen_ns));
    waiter->pooled_at_ns = 0;
    if (!waiter->followed_ns) {
        waiter->unseen_rest_ns %= waiters->period_ns;
        waiter->preempted_ns %= waiters->period_ns;
    }
    struct event event = { EVENT_SAMPLE, waiter->since_ns, waiter->pid, waiter->tid,
                           .sample.end = WALK_KERNEL_ONLY };
    charge(waiters, event, UNSEEN_LABEL, &waiter->unseen_rest_ns, sink);
    charge(waiters, event, PREEMPTED_LABEL, &waiter->preempted_ns, sink);
}

static bool is_pool_old(const struct waiter *waiter, uint64_t time_ns)
{
    return waiter->pooled_at_ns && waiter->pooled_at_ns + MAX_POOL_AGE_NS < time_ns;
}

/** Where unseen waits of this length add up, or NULL if it is too long for another to stand in. */
static uint32_t *pool_for(struct waiter *waiter, uint64_t length_ns)
{
    unsigned class = 63 - __builtin_clzll(length_ns >> (SHORTEST_CLASS_BITS - 1) | 1);
    return class < WAITER_LENGTH_CLASSES ? &waiter->unseen_ns[class] : NULL;
}

/**
 * The scheduler counts a part of each switch as running time, which the reports put into the wait.
 * Returns what is left of a wait without that.
 */
static uint64_t without_overlap(const struct waiters *waiters, struct waiter *waiter,
                                uint64_t length_ns)
{
    int64_t certain_ns = MAX(waiter->overlap_ns - (int64_t)waiters->period_ns, 0);
    int64_t part_ns = MIN(certain_ns, (int64_t)MIN(length_ns, MAX_OVERLAP_NS));
    waiter->overlap_ns -= part_ns;
    return length_ns - part_ns;
}

void waiters_move(struct waiters *waiters, struct waiter *waiter, enum waiter_state state,
                  uint64_t time_ns, const struct event_sink *sink)
{
    if (is_pool_old(waiter, time_ns))
        waiters_settle(waiters, waiter, sink);

    uint64_t length_ns = time_ns - MIN(waiter->since_ns, time_ns);
    uint32_t *pool = pool_for(waiter, length_ns);
    if (waiter->state == WAITER_SEEN) {
        event_deliver(sink, &(struct event){ EVENT_WAKE, time_ns, waiter->pid, waiter->tid,
                                             .unseen_ns = pool ? *pool : 0 });
        if (pool)
            *pool = 0;
    } else if (waiter->state != WAITER_PREEMPTED && waiter->state != WAITER_BLOCKED) {
        waiter->overlap_ns -= (int64_t)length_ns;
    } else if ((length_ns = without_overlap(waiters, waiter, length_ns))) {
        if (waiter->state == WAITER_PREEMPTED)
            waiter->preempted_ns += length_ns;
        else if (pool)
            *pool += length_ns;
        else
            waiter->unseen_rest_ns += length_ns;
        waiter->pooled_at_ns = waiter->pooled_at_ns ?: time_ns;
    }
    waiter->state = state;
    waiter->since_ns = time_ns;
}

void waiters_take_sample(struct waiters *waiters, struct waiter *waiter, const struct event *sample,
                         const struct event_sink *sink)
{
    waiter->overlap_ns += (int64_t)(sample->sample.weight * waiters->period_ns);
    charge(waiters, *sample, PREEMPTED_LABEL, &waiter->preempted_ns, sink);
}

void waiters_sweep(struct waiters *waiters, uint64_t time_ns, const struct event_sink *sink)
{
    VEC_FOR_EACH (waiter, &waiters->rows) {
        if (waiter->state == WAITER_SEEN || waiter->state == WAITER_ENDED)
            waiter_announce_name(waiter, sink);
        if (waiter->state == WAITER_ENDED || is_pool_old(waiter, time_ns))
            waiters_settle(waiters, waiter, sink);
    }

    size_t count = waiters->rows.count;
    vec_keep_if(&waiters->rows, waiter, waiter->state != WAITER_ENDED);
    if (waiters->rows.count == count)
        return;
    key_set_deinit(&waiters->tids);
    VEC_FOR_EACH (waiter, &waiters->rows)
        key_set_add(&waiters->tids, waiter->tid);
}

void waiter_announce_name(struct waiter *waiter, const struct event_sink *sink)
{
    if (!waiter->new_name[0] || !waiter->followed_ns)
        return;
    event_deliver(sink, &(struct event){ EVENT_NAME, clock_now_ns(), waiter->pid, waiter->tid,
                                         .text = waiter->new_name });
    waiter->new_name[0] = '\0';
}
