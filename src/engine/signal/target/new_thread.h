// Samples each new thread from its first instruction.
#pragma once

#include <pthread.h>

typedef void (*any_function)(void);

struct start {
    any_function function;
    void *argument;
};

/** Keeps what a new thread is to run. NULL if the thread is not to be sampled. */
struct start_slot *new_thread_hand_over(any_function function, void *argument);

/** Frees the slot. */
struct start new_thread_take_over(struct start_slot *slot);

/** pthread_create() without our wrapper. */
int new_thread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *),
                      void *argument);
