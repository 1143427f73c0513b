// Runs the runtimes' readers on the calling thread. Async-signal-safe: it cannot fault.
#pragma once

#include <stddef.h>

#include "runtime/capture.h"
#include "walk/walk.h"

enum { LOCAL_CAPTURE_PAGES = 256, LOCAL_CAPTURE_COPIES = 8 };

/** One thread's storage for its captures. */
struct capture_env {
    // The caller sets these.
    uint8_t *items; // room for capture_capacity()
    uint32_t max_depth;
    uint64_t epoch; // change it when what was sent has not arrived, or was sent to another decoder

    // The result.
    size_t size;
    bool is_cut;
    uint64_t configs_serial;

    const struct runtime_config *config;
    uint8_t runtime;
    struct capture capture;
    uint64_t readable_pages[LOCAL_CAPTURE_PAGES];
    uint64_t copied_pages[LOCAL_CAPTURE_COPIES];
    size_t copy_count;
    uint8_t copies[LOCAL_CAPTURE_COPIES][ARCH_PAGE_SIZE];
    struct capture_sent sent;
};

/** Comes before @p walk, which has its registers, and gives it the readers' hints. */
void local_capture_run(struct capture_env *env, struct walk *walk);

/** Runs only the readers that local_capture_configure() has set up. */
void local_capture_run_own(struct capture_env *env);

/** Sets the configuration of a runtime that knows its own. */
void local_capture_configure(enum runtime_kind kind, const struct runtime_config *config);
