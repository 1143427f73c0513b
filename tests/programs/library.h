// What the programs that test libcairn have in common.
#pragma once

#include <cairn.h>
#include <signal.h>

#include "modes.h"

#define START(...)                                                                                 \
    require_ok(cairn_start(                                                                        \
        &(struct cairn_start_opts){ .size = sizeof(struct cairn_start_opts), __VA_ARGS__ }))

#define MARK(...)                                                                                  \
    cairn_marker_add(&(struct cairn_marker){ .size = sizeof(struct cairn_marker), __VA_ARGS__ })

static inline void require_ok(struct cairn_error *error)
{
    if (error)
        fprintf(stderr, "%s\n", cairn_error_message(error));
    REQUIRE(!error);
}

static inline void require_error(struct cairn_error *error, const char *part)
{
    REQUIRE(error && strstr(cairn_error_message(error), part));
    cairn_error_destroy(error);
}

static inline struct cairn_stats get_stats(void)
{
    struct cairn_stats stats = { .size = sizeof(stats) };
    cairn_get_stats(&stats);
    return stats;
}

static inline void catch_signal(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };
    REQUIRE(!sigaction(number, &action, NULL));
}

/** Calls @p leaf below so many frames. */
FRAME __attribute__((unused)) static void descend(int depth, void (*leaf)(void))
{
    if (depth > 1)
        descend(depth - 1, leaf);
    else
        leaf();
    NO_TAIL_CALL();
}

static inline void in_child(void (*function)(void))
{
    pid_t child = fork();
    if (child == 0) {
        function();
        exit(EXIT_SUCCESS);
    }
    await_success(child);
}
