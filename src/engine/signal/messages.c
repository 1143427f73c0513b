// Decodes the messages that common/session.h lists.
#include "engine/signal/messages.h"

#include "buffer/ring.h"

enum { MAX_WEIGHT = 1 << 24 };

void messages_deinit(struct messages *messages)
{
    images_deinit(&messages->images);
    vec_deinit(&messages->frames);
    vec_deinit(&messages->joined);
}

size_t messages_max_size(const struct engine_options *options)
{
    return options->max_depth * sizeof(struct walk_frame) + capture_capacity(options->max_depth) +
           SESSION_MAX_COPY_SIZE + RING_MAX_RECORD_SIZE + PATH_MAX;
}

static void deliver_stackless(struct event *event, uint64_t weight, const char *label,
                              const struct event_sink *sink)
{
    event->type = EVENT_SAMPLE;
    event->sample =
        (struct event_sample){ .weight = weight, .end = WALK_KERNEL_ONLY, .kernel_label = label };
    if (weight && weight <= MAX_WEIGHT)
        event_deliver(sink, event);
}

static void on_process(struct messages *messages, struct event *event, struct cursor *payload,
                       const struct event_sink *sink)
{
    uint32_t parent_pid = cursor_uleb(payload);
    uint64_t unsampled_ns = cursor_uleb(payload);
    const char *name = decode_text(payload);
    if (payload->failed)
        return;
    if (parent_pid) {
        event->type = EVENT_FORK;
        event->parent_pid = parent_pid;
        event_deliver(sink, event);
    }
    event->type = parent_pid ? EVENT_NAME : EVENT_EXEC;
    event->text = name;
    event_deliver(sink, event);

    if (!parent_pid)
        unsampled_ns =
            images_arrive(&messages->images, event->pid, event->time_ns, unsampled_ns, name, sink);
    messages->startup_ns += unsampled_ns;
    deliver_stackless(event, messages->startup_ns / messages->options.period_ns,
                      "(process start-up)", sink);
    messages->startup_ns %= messages->options.period_ns;
}

static void note_shortfall(struct messages *messages, const struct event *event, int64_t ns)
{
    messages->shortfall_ns += (uint64_t)ns;
    if (ns)
        messages->last_shortfall = *event;
}

void messages_finish(struct messages *messages, const struct event_sink *sink)
{
    // Only the sum means anything: a tick that hits a short thread counts for more than its life.
    if ((int64_t)messages->shortfall_ns > 0)
        deliver_stackless(&messages->last_shortfall,
                          messages->shortfall_ns / messages->options.period_ns, "(between ticks)",
                          sink);
    images_finish(&messages->images, sink);
}

static void on_map(struct event *event, struct cursor *payload, const struct event_sink *sink)
{
    struct event_map *map = &event->map;
    event->type = EVENT_MAP;
    *map = (struct event_map){ .start = cursor_uleb(payload) };
    map->end = cursor_uleb(payload);
    map->file_offset = cursor_uleb(payload);
    map->cookie = cursor_uleb(payload);
    map->path = decode_text(payload);
    struct cursor id = decode_bytes(payload);
    map->build_id = build_id_from_bytes(id.at, cursor_left(&id));
    if (!payload->failed)
        event_deliver(sink, event);
}

static void on_sample(struct messages *messages, struct event *event, struct cursor *payload,
                      const struct event_sink *sink)
{
    uint64_t weight = cursor_uleb(payload);
    uint64_t end = cursor_uleb(payload);
    struct stack_copy copy = { .addr = cursor_uleb(payload) };
    bool is_copy_short = cursor_uleb(payload);
    uint64_t configs_serial = cursor_uleb(payload);
    bool is_capture_cut = cursor_uleb(payload);
    struct cursor frames = decode_bytes(payload);
    struct cursor state = decode_bytes(payload);
    struct cursor stack = decode_bytes(payload);
    struct cursor items = decode_bytes(payload);

    struct walk walk;
    size_t count = cursor_left(&frames) / sizeof(struct walk_frame);
    if (payload->failed || !weight || weight > MAX_WEIGHT || count > messages->options.max_depth ||
        (end == WALK_SUSPENDED ? cursor_left(&state) != sizeof(walk)
                               : !end || end >= WALK_END_COUNT))
        return;

    // Bytes in a record are not aligned.
    vec_resize(&messages->frames, count);
    memcpy(messages->frames.items, frames.at, count * sizeof(struct walk_frame));
    memcpy(&walk, state.at, MIN(cursor_left(&state), sizeof(walk)));
    copy.bytes = stack.at;
    copy.size = cursor_left(&stack);

    event->type = EVENT_SAMPLE;
    event->sample = (struct event_sample){
        .weight = weight,
        .end = end,
        .frames = messages->frames.items,
        .frame_count = count,
        .items = items.at,
        .items_size = cursor_left(&items),
        .configs_serial = configs_serial,
        .is_capture_cut = is_capture_cut,
        .walk = &walk,
        .copies = &copy,
        .copy_count = 1,
        .is_copy_short = is_copy_short,
    };
    event_deliver(sink, event);
}

static void on_exec(struct messages *messages, const struct event *event, struct cursor *payload,
                    const struct event_sink *sink)
{
    uint32_t pid = cursor_uleb(payload);
    uint64_t cpu_ns = cursor_uleb(payload);
    enum obstacle obstacle = cursor_uleb(payload) % OBSTACLE_COUNT;
    const char *path = decode_text(payload);
    if (!payload->failed)
        images_expect(&messages->images, pid, event->time_ns, cpu_ns, obstacle, path, sink);
}

static void on_live(struct messages *messages, struct event *event, struct cursor *payload,
                    const struct event_sink *sink)
{
    uint64_t type = cursor_uleb(payload);
    struct cursor fields = decode_bytes(payload), stack = decode_bytes(payload);
    if (payload->failed)
        return;
    size_t size = cursor_left(&fields) + cursor_left(&stack);
    uint8_t *joined = vec_reserve(&messages->joined, size);
    memcpy(mempcpy(joined, fields.at, cursor_left(&fields)), stack.at, cursor_left(&stack));
    event->type = EVENT_LIVE;
    event->live = (struct event_live){ type, cursor_over(joined, size) };
    event_deliver(sink, event);
}

void messages_deliver(struct messages *messages, uint64_t type, struct cursor payload,
                      const struct event_sink *sink)
{
    struct event event = { .time_ns = cursor_uleb(&payload) };
    event.pid = cursor_uleb(&payload);
    event.tid = cursor_uleb(&payload);
    if (payload.failed)
        return;

    switch (type) {
    case MESSAGE_PROCESS:
        on_process(messages, &event, &payload, sink);
        break;
    case MESSAGE_THREAD:
    case MESSAGE_EXIT:
        event.type = type == MESSAGE_THREAD ? EVENT_THREAD : EVENT_EXIT;
        event_deliver(sink, &event);
        break;
    case MESSAGE_NAME:
        event.type = EVENT_NAME;
        event.text = decode_text(&payload);
        event_deliver(sink, &event);
        break;
    case MESSAGE_MAP:
        on_map(&event, &payload, sink);
        break;
    case MESSAGE_FILE_DROPPED:
        event.type = EVENT_FILE;
        event.file = (struct event_file){ -1, decode_text(&payload) };
        event_deliver(sink, &event);
        break;
    case MESSAGE_SAMPLE:
        on_sample(messages, &event, &payload, sink);
        break;
    case MESSAGE_SYSTEM_TIME:
        deliver_stackless(&event, cursor_uleb(&payload), "(system time)", sink);
        note_shortfall(messages, &event, (int64_t)cursor_uleb(&payload));
        break;
    case MESSAGE_EXEC:
        on_exec(messages, &event, &payload, sink);
        break;
    case MESSAGE_EXEC_FAILED:
        images_cancel(&messages->images, cursor_uleb(&payload));
        break;
    case MESSAGE_LABELS:
        event.type = EVENT_LABELS;
        event.tls_offset = (int64_t)cursor_uleb(&payload);
        event_deliver(sink, &event);
        break;
    case MESSAGE_NAMESPACE:
        event.type = EVENT_NAMESPACE;
        event.namespace_inode = cursor_uleb(&payload);
        event_deliver(sink, &event);
        break;
    case MESSAGE_LIVE:
        on_live(messages, &event, &payload, sink);
        break;
    case MESSAGE_OBSTACLE: {
        enum obstacle obstacle = cursor_uleb(&payload) % OBSTACLE_COUNT;
        const char *name = decode_text(&payload);
        images_note(&messages->images, obstacle == OBSTACLE_COARSE_TIMER ? "The program" : name,
                    obstacle, sink);
        break;
    }
    default:
        break;
    }
}
