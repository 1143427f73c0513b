// The wrapper of pthread_create(), which is the only one that the static library has too.
#include "engine/signal/target/new_thread.h"

#include <stdlib.h>
#include <threads.h>

#include "base/macros.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/process.h"
#include "engine/signal/target/wrap.h"

// A static program has no next pthread_create() to look up. There, glibc has it under this name
// too, provided that something draws it in, as thrd_create() does.
extern __typeof__(pthread_create) __pthread_create __attribute__((weak));
__attribute__((used)) static __typeof__(thrd_create) *const draws_it_in = thrd_create;

int new_thread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *),
                      void *argument)
{
    static _Atomic(__typeof__(pthread_create) *) real;
    if (!real)
        real = __pthread_create ?: (__typeof__(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create");
    return real(thread, attr, function, argument);
}

// A thread's first free() would make the allocator set up an arena for it, so avoid the heap.
static struct start_slot {
    struct start start;
    atomic_bool is_taken;
} slots[256];

struct start_slot *new_thread_hand_over(any_function function, void *argument)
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

struct start new_thread_take_over(struct start_slot *slot)
{
    struct start start = slot->start;
    if (!atomic_exchange(&slot->is_taken, false))
        free(slot);
    return start;
}

// It ends in a tail call, so that it does not show in stacks.
static void *run_thread(void *slot)
{
    struct start start = new_thread_take_over(slot);
    process_adopt_thread();
    return ((void *(*)(void *))start.function)(start.argument);
}

// Weak, to give way to a program or a sanitizer that defines its own.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's are reserved.
WRAPPER __attribute__((weak)) int pthread_create(pthread_t *thread, const pthread_attr_t *attr,
                                                 void *(*function)(void *), void *argument)
{
    struct start_slot *slot = new_thread_hand_over((any_function)function, argument);
    if (!slot)
        return new_thread_create(thread, attr, function, argument);
    int result = new_thread_create(thread, attr, run_thread, slot);
    if (result)
        new_thread_take_over(slot);
    return result;
}
