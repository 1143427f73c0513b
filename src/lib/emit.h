// Sends the records of profile/live_format.h to the flight recorder and to `cairn record`.
// Async-signal-safe.
#pragma once

#include "buffer/record.h"
#include "lib/self.h"
#include "profile/format.h"

enum emit_sink { EMIT_TO_FLIGHT = 1 << 0, EMIT_TO_RECORDER = 1 << 1 };

/** Those that take records now. */
extern _Atomic unsigned emit_sinks;

static inline bool emit_is_wanted(void)
{
    return atomic_load_explicit(&emit_sinks, memory_order_relaxed);
}

struct live_record {
    enum record_type type;
    uint64_t now_ns;
    struct encoder *fields; // from emit_fields_in()
    bool has_stack;         // as its last field, which is not in `fields` yet
    struct cursor stack;
};

/** The room that a record needs around its fields: for its header, and the size of its stack. */
enum { EMIT_MARGIN = 8 };

static inline struct encoder emit_fields_in(uint8_t *memory, size_t size)
{
    return encoder_over(memory + EMIT_MARGIN, size - 2 * EMIT_MARGIN);
}

/** Sends a record of the calling thread to those of @p sinks that take it. */
void emit_record(struct self *self, unsigned sinks, const struct live_record *record);

/** Writes the fields of a RECORD_LIVE_THREAD. */
void emit_encode_thread(struct encoder *fields, const struct self *self, uint64_t now_ns,
                        bool has_ended);

void emit_chosen_name(struct self *self);

/** The flight recorder learns the names of living threads when it is saved. */
void emit_thread_end(struct self *self);
