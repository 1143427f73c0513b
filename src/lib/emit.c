// Fits a record into the ring, and passes it on to a recorder.
#include "lib/emit.h"

#include "base/clock.h"
#include "engine/signal/target/channel.h"
#include "lib/flight.h"
#include "walk/frame.h"

_Atomic unsigned emit_sinks;

/** The size of the longest start of a stack's body that ends between records and fits. */
static size_t cut_stack(struct cursor stack, size_t room)
{
    const uint8_t *start = stack.at, *end = start + 1;
    cursor_u8(&stack);
    struct cursor payload;
    for (uint64_t type;
         decode_record(&stack, &type, &payload) && (size_t)(stack.at - start) <= room;)
        end = stack.at;
    return end - start;
}

static struct encoder with_margin(const struct encoder *fields)
{
    return (struct encoder){ fields->start, fields->at, fields->end + EMIT_MARGIN, false };
}

static void write_to_ring(struct ring *ring, const struct live_record *record)
{
    // The header and the stack's size are not known yet. Both are at most this long.
    enum { SIZES = 1 + 2 * 3 };
    size_t fields_size = encoder_size(record->fields), stack_size = cursor_left(&record->stack);
    struct ring_slot slot;
    if (!ring_reserve(ring, SIZES + fields_size + !!stack_size, SIZES + fields_size + stack_size,
                      &slot))
        return;

    struct encoder fields = with_margin(record->fields);
    struct record_part stack = { record->stack.at, stack_size };
    if (UNLIKELY(SIZES + fields_size + stack_size > slot.capacity)) {
        api_counts.truncated_stacks++;
        size_t kept = cut_stack(record->stack, slot.capacity - SIZES - fields_size);
        encode_uleb(&fields, kept);
        encode_byte(&fields, WALK_BUFFER_FULL);
        stack = (struct record_part){ record->stack.at + 1, kept - 1 };
    } else if (record->has_stack) {
        encode_uleb(&fields, stack_size);
    }

    uint8_t *start =
        encode_header_before(fields.start, record->type, encoder_size(&fields) + stack.size);
    const struct record_part parts[] = { { start, fields.at - start }, stack };
    ring_commit(ring, &slot, parts, 1 + !!stack.size);
}

static NOINLINE void send_to_recorder(const struct self *self, const struct live_record *record)
{
    if (!channel_is_heard()) {
        emit_sinks &= ~EMIT_TO_RECORDER;
        return;
    }
    struct encoder fields = with_margin(record->fields);
    if (record->has_stack)
        encode_uleb(&fields, cursor_left(&record->stack));
    struct message message = {
        .type = MESSAGE_LIVE,
        .tid = self->tid,
        .time_ns = record->now_ns,
        .number_count = 1,
        .numbers = { record->type },
        .string_count = 2,
        .strings = { { fields.start, encoder_size(&fields) },
                     { record->stack.at, cursor_left(&record->stack) } },
    };
    // Half of the queue is kept for samples.
    if (queue_is_half_full(&channel.queue) || !channel_send(&message))
        channel.session->lost_records++;
}

void emit_record(struct self *self, unsigned sinks, const struct live_record *record)
{
    sinks &= atomic_load_explicit(&emit_sinks, memory_order_acquire);
    if ((sinks & EMIT_TO_FLIGHT) && flight_selects(self, record->now_ns))
        write_to_ring(flight.ring, record);
    if (sinks & EMIT_TO_RECORDER)
        send_to_recorder(self, record);
}

void emit_encode_thread(struct encoder *fields, const struct self *self, uint64_t now_ns,
                        bool has_ended)
{
    encode_uleb(fields, now_ns);
    encode_uleb(fields, self->tid);
    encode_uleb(fields, has_ended);
    encode_text(fields, self->name, SELF_NAME_SIZE);
}

static void emit_thread(struct self *self, bool has_ended)
{
    uint8_t bytes[SELF_NAME_SIZE + 5 * RECORD_MAX_NUMBER_SIZE];
    struct encoder fields = emit_fields_in(bytes, sizeof(bytes));
    struct live_record record = { .type = RECORD_LIVE_THREAD,
                                  .now_ns = clock_now_ns(),
                                  .fields = &fields };
    emit_encode_thread(&fields, self, record.now_ns, has_ended);
    if (has_ended)
        write_to_ring(flight.ring, &record);
    else
        emit_record(self, EMIT_TO_RECORDER, &record);
}

void emit_chosen_name(struct self *self)
{
    emit_thread(self, false);
}

void emit_thread_end(struct self *self)
{
    // Also while paused or stopped, or its earlier records would lose their name.
    if (flight.ring && self->recorded_epoch == flight.epoch)
        emit_thread(self, true);
}
