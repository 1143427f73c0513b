// Samples each new thread from its first instruction.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#include "base/macros.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/process.h"
#include "engine/signal/target/sampler.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(pthread_create)
DEFINE_REAL(pthread_cancel)
DEFINE_REAL(thrd_create)

typedef void (*any_function)(void);

struct start {
    any_function function;
    void *argument;
};

// A thread's first free() would make the allocator set up an arena for it, so avoid the heap.
static struct start_slot {
    struct start start;
    atomic_bool is_taken;
} slots[256];

static struct start_slot *hand_over(any_function function, void *argument)
{
    process_start(); // Another library's constructor may start a thread before ours has run.
    if (!demand_wants_threads())
        return NULL;

    struct start_slot *slot = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(slots) && !slot; i++)
        if (!slots[i].is_taken && !atomic_exchange(&slots[i].is_taken, true))
            slot = &slots[i];
    slot = slot ?: calloc(1, sizeof(*slot));
    if (slot)
        slot->start = (struct start){ function, argument };
    return slot;
}

static struct start take_over(struct start_slot *slot)
{
    struct start start = slot->start;
    if (!atomic_exchange(&slot->is_taken, false))
        free(slot);
    return start;
}

// These end in a tail call, so that they do not show in stacks.
static void *run_posix_thread(void *slot)
{
    struct start start = take_over(slot);
    process_adopt_thread();
    return ((void *(*)(void *))start.function)(start.argument);
}

static int run_c11_thread(void *slot)
{
    struct start start = take_over(slot);
    process_adopt_thread();
    return ((thrd_start_t)start.function)(start.argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *),
                           void *argument)
{
    struct start_slot *slot = hand_over((any_function)function, argument);
    if (!slot)
        return real_pthread_create()(thread, attr, function, argument);
    int result = real_pthread_create()(thread, attr, run_posix_thread, slot);
    if (result)
        take_over(slot);
    return result;
}

WRAPPER int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct start_slot *slot = hand_over((any_function)function, argument);
    if (!slot)
        return real_thrd_create()(thread, function, argument);
    int result = real_thrd_create()(thread, run_c11_thread, slot);
    if (result != thrd_success)
        take_over(slot);
    return result;
}

/** The first call installs the C library's own handler for the signal that we share. */
WRAPPER int pthread_cancel(pthread_t thread)
{
    int result = real_pthread_cancel()(thread);
    if (demand_wants_threads())
        sampler_install();
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
