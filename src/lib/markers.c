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
    if (UNLIKELY(!encode_text(fields, text, max_size)))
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

static NOINLINE void put_typed_fields(struct encoder *fields, const struct cairn_marker *marker)
{
    const struct cairn_schema *schema = marker->schema;
    put_text(fields, schema->name, NAME_SIZE);
    uint8_t *count = fields->at;
    encode_byte(fields, 0);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct cairn_field *field = &schema->fields[i];
        struct encoder attempt = { fields->start, fields->at, fields->end - TAIL_SIZE, false };
        bool is_valid = *count < MARKER_MAX_FIELDS && field->key &&
                        (unsigned)field->format < MARKER_FORMAT_COUNT;
        if (is_valid)
            put_field(&attempt, field, marker->values[i]);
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

static ALWAYS_INLINE void add_marker(const struct cairn_marker *marker, struct marker_stack stack)
{
    struct self *self = self_get();
    if (!self)
        return;
    uint64_t now = clock_now_ns(), time_ns = marker->time_ns ?: now, end_ns = marker->end_ns ?: now;

    uint8_t bytes[MAX_FIELDS_SIZE];
    struct encoder fields = emit_fields_in(bytes, sizeof(bytes));
    encode_uleb(&fields, time_ns);
    encode_uleb(&fields, marker->thread > 0 ? marker->thread : self->tid);
    encode_uleb(&fields, marker->phase);
    encode_uleb(&fields,
                marker->phase == CAIRN_INTERVAL && end_ns > time_ns ? end_ns - time_ns : 0);
    put_text(&fields, marker->name ?: "(unnamed)", NAME_SIZE);
    put_text(&fields, marker->category, KEY_SIZE);
    put_text(&fields, marker->text, TEXT_SIZE);
    if (marker->schema && marker->schema->fields && marker->values) {
        put_typed_fields(&fields, marker);
    } else {
        put_text(&fields, NULL, NAME_SIZE);
        encode_uleb(&fields, 0);
    }
    bool has_frames = cursor_left(&stack.body);
    encode_uleb(&fields, has_frames ? stack.tid ?: self->tid : 0);
    encode_uleb(&fields, has_frames ? stack.time_ns ?: now : 0);
    emit_record(self, ALL_SINKS,
                &(struct live_record){ RECORD_LIVE_MARKER, now, &fields, true, stack.body });
}

/** LEB128 allows padding, which takes no loop: always 9 bytes, for a number below 2^63. */
static ALWAYS_INLINE uint8_t *put_padded(uint8_t *at, uint64_t number)
{
    uint64_t word = (number & 0xfffffff) | (number << 4 & 0x0fffffff00000000);
    word = (word & 0x00003fff00003fff) | (word << 2 & 0x3fff00003fff0000);
    word = (word & 0x007f007f007f007f) | (word << 1 & 0x7f007f007f007f00) | 0x8080808080808080;
    memcpy(at, &word, sizeof(word));
    at[sizeof(word)] = number >> 56 & 0x7f;
    return at + sizeof(word) + 1;
}

static ALWAYS_INLINE uint8_t *put_short_text(uint8_t *at, const char *text, size_t size)
{
    *at++ = size;
    __asm__("" : "+r"(size)); // Knowing its range, gcc would choose a slow `rep movs`.
    return (uint8_t *)memcpy(at, text, size) + size;
}

/**
 * The same record as add_marker() makes, for the common case: only the flight recorder listens,
 * and it fits one block, so that nothing needs a bounds check. False for any other.
 */
static ALWAYS_INLINE bool add_short(const struct cairn_marker *marker)
{
    static const uint8_t no_text[] = { 1, 0 }, no_fields_nor_stack[] = { 1, 0, 0, 0, 0, 0 };
    enum { OTHER_BYTES = 2 + 3 * 9 + 1 + 2 + sizeof(no_text) + sizeof(no_fields_nor_stack) };
    struct self *self = self_current;
    if (!self || !marker->name || emit_sinks != EMIT_TO_FLIGHT)
        return false;
    uint64_t words[RING_SHORT_WORDS];
    size_t name_size = strlen(marker->name) + 1,
           text_size = marker->text ? strlen(marker->text) + 1 : 1;
    if (OTHER_BYTES + name_size + text_size > sizeof(words))
        return false;
    uint64_t now = clock_now_ns(), time_ns = marker->time_ns ?: now;
    if (!flight_selects(self, now))
        return true;

    uint8_t *start = (uint8_t *)words;
    uint8_t *at = put_padded(put_padded(start + 2, time_ns), self->tid);
    *at++ = marker->phase;
    if (time_ns < now)
        at = put_padded(at, now - time_ns);
    else
        *at++ = 0;
    at = put_short_text(at, marker->name, name_size);
    at = mempcpy(at, no_text, sizeof(no_text));
    at = put_short_text(at, marker->text ?: "", text_size);
    at = mempcpy(at, no_fields_nor_stack, sizeof(no_fields_nor_stack));
    start[0] = RECORD_LIVE_MARKER;
    start[1] = at - start - 2;
    return ring_write_short(flight.ring, words, at - start);
}

static NOINLINE void add_long(const struct cairn_marker *marker)
{
    add_marker(marker, (struct marker_stack){ 0 });
}

static NOINLINE void add_plain(enum cairn_phase phase, const char *name, const char *text,
                               uint64_t time_ns)
{
    if (!add_short(&(struct cairn_marker){
            .name = name, .text = text, .phase = phase, .time_ns = time_ns }))
        add_long(&(struct cairn_marker){
            .name = name, .text = text, .phase = phase, .time_ns = time_ns });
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
