// Starting, stopping and pausing the flight recorder, and taking its samples.
#include "lib/flight.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scope.h"
#include "engine/signal/target/demand.h"
#include "lib/crash.h"
#include "lib/emit.h"
#include "lib/line.h"
#include "lib/stack.h"

static const uint64_t default_buffer = 16 * MIB;

struct flight flight;

static atomic_bool is_locked;
static int save_signal;
static struct sigaction earlier_save_action;

bool flight_lock(void)
{
    while (atomic_exchange(&is_locked, true))
        sched_yield();
    return true;
}

void flight_unlock(const bool *has_control)
{
    (void)has_control;
    is_locked = false;
}

uint32_t flight_max_depth(void)
{
    return flight.is_started ? flight.max_depth : WALK_DEFAULT_DEPTH;
}

static bool matches_filter(const char *name)
{
    for (const char *word = flight.filter; *word; word += *word == ',') {
        size_t size = strcspn(word, ",");
        for (const char *at = name; size && *at; at++)
            if (!strncmp(at, word, size))
                return true;
        word += size;
    }
    return !flight.filter[0];
}

bool flight_decide_on(struct self *self, uint64_t now_ns)
{
    if (flight.deadline_ns && now_ns >= flight.deadline_ns)
        return false;
    self_refresh_name(self, now_ns);
    if (self->filter_epoch != flight.epoch) {
        self->is_selected = matches_filter(self->name);
        self->filter_epoch = flight.epoch;
    }
    if (self->is_selected)
        self->recorded_epoch = flight.epoch;
    return self->is_selected;
}

static void take_sample(const void *context, uint32_t weight)
{
    uint64_t now = clock_now_ns();
    struct self *self = emit_sinks & EMIT_TO_FLIGHT ? self_get() : NULL;
    SCOPED(scratch)
    struct scratch *scratch = self && flight_decide_on(self, now) ? scratch_claim() : NULL;
    if (!scratch)
        return;

    uint8_t bytes[LABEL_TAG_SIZE + 6 * RECORD_MAX_NUMBER_SIZE];
    struct encoder fields = emit_fields_in(bytes, sizeof(bytes));
    encode_uleb(&fields, now);
    encode_uleb(&fields, self->tid);
    encode_uleb(&fields, weight);
    encode_text(&fields, cairn_tag_get(), LABEL_TAG_SIZE);

    struct encoder body = encoder_over(scratch->bytes, RING_MAX_RECORD_SIZE);
    scratch_begin_walk(scratch, 0, flight.max_depth, context);
    stack_capture(scratch, &body);
    emit_record(self, EMIT_TO_FLIGHT,
                &(struct live_record){ RECORD_LIVE_SAMPLE, now, &fields, true,
                                       cursor_over(body.start, encoder_size(&body)) });
}

bool flight_can_use_signal(int number)
{
    // A handler that returns from a fault would meet it again, for ever.
    return number != SIGKILL && number != SIGSTOP && !crash_is_fatal_signal(number) &&
           !sigaction(number, NULL, &(struct sigaction){ 0 });
}

static struct cairn_error *check_options(struct cairn_start_opts *opts)
{
    opts->period_ns = opts->period_ns ?: NS_PER_MS;
    opts->buffer_bytes = opts->buffer_bytes ?: default_buffer;
    opts->max_depth = opts->max_depth ?: WALK_DEFAULT_DEPTH;
    const char *problem =
        opts->period_ns < NS_PER_S / FLIGHT_HIGHEST_RATE || opts->period_ns > NS_PER_S
            ? "the period must be from 50 us to 1 s"
        : opts->buffer_bytes < FLIGHT_LEAST_BUFFER || opts->buffer_bytes > FLIGHT_LARGEST_BUFFER
            ? "the buffer must have from 64 KiB to 16 GiB"
        : opts->max_depth > WALK_MAX_DEPTH ? "the depth must be at most 65536"
        : opts->threads && strlen(opts->threads) >= FLIGHT_FILTER_SIZE
            ? "the thread filter is too long"
        : opts->save_signal && !(opts->output && *opts->output)
            ? "a signal to save on needs an output"
        : opts->save_signal && !flight_can_use_signal(opts->save_signal)
            ? "the signal to save on cannot be caught, or means a crash"
            : NULL;
    return problem ? api_error("cannot start:", problem, 0) : NULL;
}

/** The program may change its folder before the file is saved. */
static bool set_output(const char *output)
{
    struct line path = line_over(flight.output, sizeof(flight.output));
    char folder[PATH_MAX / 2];
    if (output && *output && *output != '/' &&
        MACHINE_SYSCALL(SYS_getcwd, folder, sizeof(folder)) > 0) {
        for (const char *at = folder; *at; at++)
            line_add(&path, *at == '%' ? "%%" : (char[]){ *at, '\0' });
        line_add(&path, "/");
    }
    line_add(&path, output ?: "");
    return !path.is_cut;
}

/** A writer of an earlier run may still be at work, so a ring is never unmapped. */
static bool prepare_ring(uint64_t size)
{
    uint64_t block_count = (size - sizeof(struct ring)) / RING_BLOCK_SIZE;
    struct ring *old = flight.ring;
    if (old && old->block_count == block_count) {
        ring_reset(old);
        return true;
    }
    struct ring *ring = machine_map(ring_size(block_count));
    if (!ring)
        return false;
    ring_init(ring, block_count);
    flight.ring = ring;
    if (old)
        MACHINE_SYSCALL(SYS_madvise, (char *)old + ARCH_PAGE_SIZE,
                        ring_size(old->block_count) - ARCH_PAGE_SIZE, MADV_DONTNEED);
    return true;
}

void flight_save_output(void)
{
    if (flight.output[0] && getpid() == flight.pid)
        cairn_error_destroy(cairn_save(NULL));
}

static void on_save_signal(int number)
{
    (void)number;
    if (!channel.is_abandoned)
        flight_save_output();
}

static void restore_save_signal(void)
{
    struct sigaction current; // The program may have taken the signal over meanwhile.
    if (save_signal && !sigaction(save_signal, NULL, &current) &&
        current.sa_handler == on_save_signal)
        sigaction(save_signal, &earlier_save_action, NULL);
    save_signal = 0;
}

struct cairn_error *cairn_start(const struct cairn_start_opts *opts)
{
    KEEP_ERRNO_IN_SCOPE();
    api_prepare();
    struct cairn_start_opts own = { 0 };
    if (opts && !api_copy_options(&own, sizeof(own), opts))
        return api_error("cannot start: the options have a wrong size, or need a newer libcairn",
                         NULL, 0);
    struct cairn_error *error = check_options(&own);
    if (error)
        return error;

    // Samples have to get through once control is given up.
    machine_set_mask(SIG_UNBLOCK, SIGNAL_BIT(SAMPLE_SIGNAL));
    FLIGHT_CONTROL_IN_SCOPE();
    if (flight.is_started)
        return api_error("cannot start: the flight recorder is already started", NULL, 0);
    struct sigaction action = { .sa_handler = on_save_signal, .sa_flags = SA_RESTART | SA_ONSTACK };
    if (own.save_signal && sigaction(own.save_signal, &action, &earlier_save_action))
        return api_error("cannot start: cannot catch the signal to save on", NULL, errno);
    save_signal = own.save_signal;

    int problem = !set_output(own.output)           ? ENAMETOOLONG
                  : !prepare_ring(own.buffer_bytes) ? ENOMEM
                  : !(flight.period_ns = sampler_in_charge()->listen(take_sample, own.period_ns))
                      ? EPERM
                      : 0;
    if (problem) {
        restore_save_signal();
        flight.output[0] = '\0';
        return api_error("cannot start", NULL, problem);
    }
    line_copy(flight.filter, sizeof(flight.filter), own.threads);
    flight.note[0] = '\0';
    flight.pid = getpid();
    flight.max_depth = own.max_depth;
    flight.start_ns = clock_now_ns();
    flight.start_unix_ns = clock_read_ns(CLOCK_REALTIME);
    flight.stop_ns = flight.deadline_ns = 0;
    demand.after_retreat = flight_save_output; // At exit it would be too late.
    flight.epoch++;
    flight.is_started = true;
    emit_sinks |= EMIT_TO_FLIGHT;
    return NULL;
}

void cairn_stop(void)
{
    KEEP_ERRNO_IN_SCOPE();
    FLIGHT_CONTROL_IN_SCOPE();
    if (!flight.is_started)
        return;
    flight.is_started = false;
    emit_sinks &= ~EMIT_TO_FLIGHT;
    flight.stop_ns = clock_now_ns();
    sampler_in_charge()->listen(NULL, 0);
    restore_save_signal();
}

void cairn_pause(void)
{
    emit_sinks &= ~EMIT_TO_FLIGHT;
}

void cairn_resume(void)
{
    if (!flight.is_started)
        return;
    emit_sinks |= EMIT_TO_FLIGHT;
    if (!flight.is_started) // Another thread has stopped it just now.
        cairn_pause();
}

void flight_toggle(void)
{
    (emit_sinks & EMIT_TO_FLIGHT ? cairn_pause : cairn_resume)();
}

void flight_after_fork(void)
{
    cairn_pause();
    is_locked = false;
    flight.is_started = false;
    flight.ring = NULL;
    flight.output[0] = '\0';
    // The handler of the signal to save on stays: it now does nothing, where the default may kill.
}

void cairn_get_stats(struct cairn_stats *stats)
{
    if (!stats || stats->size < sizeof(stats->size))
        return;
    const struct ring *ring = flight.ring;
    struct ring_counts counts = ring ? ring_count(ring) : (struct ring_counts){ 0 };
    struct cairn_stats own = {
        .size = stats->size,
        .written = counts.written,
        .kept = counts.kept,
        .recycled = counts.recycled,
        .dropped = counts.dropped,
        .truncated_stacks = api_counts.truncated_stacks,
        .unbalanced_pops = api_counts.unbalanced_pops,
        .labels_not_shown = api_counts.labels_not_shown,
        .strings_cut = api_counts.strings_cut,
        .fields_dropped = api_counts.fields_dropped,
    };
    memcpy(stats, &own, MIN(stats->size, sizeof(own)));
}
