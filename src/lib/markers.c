// Markers and counters.
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "lib/emit.h"
#include "lib/flight.h"
#include "lib/stack.h"
#include "lib/trace.h"
#include "profile/live_format.h"

// Sizes of strings, with their final zero.
enum { NAME_SIZE = 128, TEXT_SIZE = 512, KEY_SIZE = 64 };
enum { MAX_FIELDS_SIZE = 2048, TAIL_SIZE = 4 * RECORD_MAX_NUMBER_SIZE };
enum { ALL_SINKS = EMIT_TO_FLIGHT | EMIT_TO_RECORDER };

_Static_assert((int)CAIRN_END == MARKER_END && (int)CAIRN_FIELD_TEXT == MARKER_TEXT,
               "the header's values are the file's");

static ALWAYS_INLINE void put_text(struct encoder *fields, const char *text, size_t max_size)
{
    if (UNLIKELY(!encode_text(fields, text, max_size)) && !fields->failed)
        api_counts.strings_cut++;
}

static void put_field(struct encoder *fields, const struct cairn_field *field,
                      union cairn_value value)
{
    encode_uleb(fields, field->format);
    put_text(fields, field->key, KEY_SIZE);
    put_text(fields, field->label ?: field->key, KEY_SIZE);
    if (field->format == CAIRN_FIELD_TEXT)
        put_text(fields, value.text, TEXT_SIZE);
    else if (field->format == CAIRN_FIELD_DECIMAL || field->format == CAIRN_FIELD_PERCENTAGE)
        encode_raw(fields, &value.real, sizeof(value.real));
    else
        encode_sleb(fields, value.integer);
}

static NOINLINE void put_typed_fields(struct encoder *fields, const struct cairn_schema *schema,
                                      const union cairn_value *values)
{
    put_text(fields, schema->name, NAME_SIZE);
    uint8_t *count = fields->at;
    encode_byte(fields, 0);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct cairn_field *field = &schema->fields[i];
        struct encoder attempt = { fields->start, fields->at, fields->end - TAIL_SIZE, false };
        bool is_valid = *count < MARKER_MAX_FIELDS && field->key &&
                        (unsigned)field->format < MARKER_FORMAT_COUNT;
        if (is_valid)
            put_field(&attempt, field, values[i]);
        if (is_valid && !attempt.failed) {
            fields->at = attempt.at;
            ++*count;
        } else {
            api_counts.fields_dropped++;
        }
    }
}

struct marker_stack {
    struct cursor body;
    pid_t tid; // with the time, 0 for the marker's own
    uint64_t time_ns;
};

/** LEB128 allows padding, which takes no loop: always 9 bytes, for a number below 2^63. */
static ALWAYS_INLINE void put_time(struct encoder *fields, uint64_t number)
{
    if (UNLIKELY(number >> 63)) {
        encode_uleb(fields, number);
        return;
    }
    uint64_t word = (number & 0xfffffff) | (number << 4 & 0x0fffffff00000000);
    word = (word & 0x00003fff00003fff) | (word << 2 & 0x3fff00003fff0000);
    word = (word & 0x007f007f007f007f) | (word << 1 & 0x7f007f007f007f00) | 0x8080808080808080;
    encode_raw(fields, &word, sizeof(word));
    encode_byte(fields, number >> 56);
}

/** Writes all fields but the stack's body. Where it is inlined, what a caller lacks folds away. */
static ALWAYS_INLINE void put_marker(struct encoder *fields, const struct self *self,
                                     const struct cairn_marker *marker, struct marker_stack stack,
                                     uint64_t now)
{
    uint64_t time_ns = marker->time_ns ?: now, end_ns = marker->end_ns ?: now;
    put_time(fields, time_ns);
    encode_uleb(fields, marker->thread > 0 ? marker->thread : self->tid);
    encode_byte(fields, marker->phase);
    encode_uleb(fields, marker->phase == CAIRN_INTERVAL && end_ns > time_ns ? end_ns - time_ns : 0);
    put_text(fields, marker->name ?: "(unnamed)", NAME_SIZE);
    put_text(fields, marker->category, KEY_SIZE);
    put_text(fields, marker->text, TEXT_SIZE);
    if (marker->schema && marker->schema->fields && marker->values) {
        put_typed_fields(fields, marker->schema, marker->values);
    } else {
        put_text(fields, NULL, NAME_SIZE);
        encode_uleb(fields, 0);
    }
    bool has_frames = cursor_left(&stack.body);
    encode_uleb(fields, has_frames ? stack.tid ?: self->tid : 0);
    encode_uleb(fields, has_frames ? stack.time_ns ?: now : 0);
}

static NOINLINE void add_marker(const struct cairn_marker *marker, struct marker_stack stack)
{
    struct self *self = self_get();
    if (!self)
        return;
    uint64_t now = clock_now_ns();
    uint8_t bytes[MAX_FIELDS_SIZE];
    struct encoder fields = emit_fields_in(bytes, sizeof(bytes));
    put_marker(&fields, self, marker, stack, now);
    emit_record(self, ALL_SINKS,
                &(struct live_record){ RECORD_LIVE_MARKER, now, &fields, true, stack.body });
}

/** The common case: only the flight recorder listens, and it fits a block. False for any other. */
static ALWAYS_INLINE bool add_short(const struct cairn_marker *marker)
{
    enum { HEADER_SIZE = 2 };
    struct self *self = self_current;
    if (!self || emit_sinks != EMIT_TO_FLIGHT)
        return false;
    uint64_t now = clock_now_ns(), words[RING_SHORT_WORDS];
    if (!flight_selects(self, now))
        return true;

    uint8_t *start = (uint8_t *)words;
    struct encoder fields = encoder_over(start + HEADER_SIZE, sizeof(words) - HEADER_SIZE);
    put_marker(&fields, self, marker, (struct marker_stack){ 0 }, now);
    encode_byte(&fields, 0); // the size of its stack
    start[0] = RECORD_LIVE_MARKER;
    start[1] = encoder_size(&fields);
    return !fields.failed &&
           ring_write_short(flight.ring, words, HEADER_SIZE + encoder_size(&fields));
}

static NOINLINE void add_plain(enum cairn_phase phase, const char *name, const char *text,
                               uint64_t time_ns)
{
    // Two literals, so that the first never has to be in memory.
    if (!add_short(&(struct cairn_marker){
            .name = name, .text = text, .phase = phase, .time_ns = time_ns }))
        add_marker(
            &(struct cairn_marker){
                .name = name, .text = text, .phase = phase, .time_ns = time_ns },
            (struct marker_stack){ 0 });
}

void cairn_mark(const char *name, const char *text)
{
    if (emit_is_wanted())
        add_plain(CAIRN_INSTANT, name, text, 0);
}

void cairn_mark_since(const char *name, uint64_t start_ns, const char *text)
{
    if (emit_is_wanted())
        add_plain(CAIRN_INTERVAL, name, text, start_ns);
}

void cairn_mark_start(const char *name, const char *text)
{
    if (emit_is_wanted())
        add_plain(CAIRN_START, name, text, 0);
}

void cairn_mark_end(const char *name)
{
    if (emit_is_wanted())
        add_plain(CAIRN_END, name, NULL, 0);
}

static NOINLINE void add_full(const struct cairn_marker *marker)
{
    struct cairn_marker copy;
    if (marker->size != sizeof(copy) && !api_copy_options(&copy, sizeof(copy), marker))
        return;
    marker = marker->size == sizeof(copy) ? marker : &copy;
    if (marker->phase >= MARKER_PHASE_COUNT)
        return;

    const struct cairn_trace *trace = marker->trace;
    struct marker_stack stack = { 0 };
    if (trace)
        stack = (struct marker_stack){ trace_body(trace), trace->tid, trace->time_ns };
    if (trace || !(marker->flags & CAIRN_MARKER_CAPTURE)) {
        add_marker(marker, stack);
        return;
    }

    KEEP_ERRNO_IN_SCOPE();
    SCOPED(scratch) struct scratch *scratch = scratch_claim();
    if (scratch) {
        struct encoder body = encoder_over(scratch->bytes, RING_MAX_RECORD_SIZE - MAX_FIELDS_SIZE);
        SCRATCH_BEGIN_WALK(scratch, 0, flight_max_depth(), NULL);
        stack_capture(scratch, &body);
        stack.body = cursor_over(body.start, encoder_size(&body));
    }
    add_marker(marker, stack);
}

// It ends in a tail call, so that the caller of add_full() is the program.
void cairn_marker_add(const struct cairn_marker *marker)
{
    if (emit_is_wanted() && marker)
        add_full(marker);
}

static NOINLINE void add_reading(const struct cairn_counter *counter)
{
    struct self *self = self_get();
    if (!self)
        return;
    uint64_t now = clock_now_ns();
    uint8_t bytes[NAME_SIZE + 2 * KEY_SIZE + 8 * RECORD_MAX_NUMBER_SIZE];
    struct encoder fields = emit_fields_in(bytes, sizeof(bytes));
    encode_uleb(&fields, now);
    encode_uleb(&fields, self->tid);
    put_text(&fields, counter->name ?: "(unnamed)", NAME_SIZE);
    put_text(&fields, counter->category, KEY_SIZE);
    put_text(&fields, counter->unit, KEY_SIZE);
    // Read after the time, so that the last reading has the last value whichever thread made it.
    encode_sleb(&fields, __atomic_load_n(&counter->value, __ATOMIC_SEQ_CST));
    emit_record(self, ALL_SINKS,
                &(struct live_record){ .type = RECORD_LIVE_COUNTER, now, &fields });
}

void cairn_counter_set(struct cairn_counter *counter, int64_t value)
{
    if (!counter)
        return;
    __atomic_store_n(&counter->value, value, __ATOMIC_SEQ_CST);
    if (emit_is_wanted())
        add_reading(counter);
}

void cairn_counter_add(struct cairn_counter *counter, int64_t change)
{
    if (!counter)
        return;
    __atomic_add_fetch(&counter->value, change, __ATOMIC_SEQ_CST);
    if (emit_is_wanted())
        add_reading(counter);
}

uint64_t cairn_now(void)
{
    return clock_now_ns();
}

bool cairn_is_recording(void)
{
    return emit_is_wanted();
}
