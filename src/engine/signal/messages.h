// Turns the messages of targets into events. They come from memory that any target can write, so
// they are checked like any other input.
#pragma once

#include "base/cursor.h"
#include "engine/engine.h"
#include "engine/signal/images.h"

/** All zeros but the options is the initial state. */
struct messages {
    struct engine_options options;
    struct images images;
    VEC(struct walk_frame) frames;
    VEC(uint8_t) joined;
    uint64_t shortfall_ns; // may be negative
    struct event last_shortfall;
    uint64_t startup_ns; // less than a period, left over from earlier processes
};

void messages_deinit(struct messages *messages);

/** The size that no well-formed message exceeds. */
size_t messages_max_size(const struct engine_options *options);

/** Ignores a malformed message. */
void messages_deliver(struct messages *messages, uint64_t type, struct cursor payload,
                      const struct event_sink *sink);

/** Delivers what can be said only at the end. */
void messages_finish(struct messages *messages, const struct event_sink *sink);
