// The wrappers for threads that only the shared library has; see also new_thread.c.
#include <pthread.h>
#include <threads.h>

#include "engine/signal/target/demand.h"
#include "engine/signal/target/new_thread.h"
#include "engine/signal/target/process.h"
#include "engine/signal/target/sampler.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(pthread_cancel)
DEFINE_REAL(thrd_create)

// It ends in a tail call, so that it does not show in stacks.
static int run_c11_thread(void *slot)
{
    struct start start = new_thread_take_over(slot);
    process_adopt_thread();
    return ((thrd_start_t)start.function)(start.argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct start_slot *slot = new_thread_hand_over((any_function)function, argument);
    if (!slot)
        return real_thrd_create()(thread, function, argument);
    int result = real_thrd_create()(thread, run_c11_thread, slot);
    if (result != thrd_success)
        new_thread_take_over(slot);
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
