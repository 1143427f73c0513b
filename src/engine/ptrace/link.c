// A message is a struct event, followed by what its pointers point to.
#include "engine/ptrace/link.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "engine/still_stack.h"

enum { QUEUE_SIZE = 64 * MIB, QUEUE_OFFSET = ARCH_PAGE_SIZE };

struct sample_head {
    struct event event;
    struct walk walk;
    struct stack_copy copies[STILL_STACK_MAX_COPIES];
};

static size_t shared_size(void)
{
    return QUEUE_OFFSET + queue_memory_size(QUEUE_SIZE / QUEUE_BLOCK_SIZE);
}

struct cairn_error *link_init(struct link *link, uint32_t max_depth, int *tracer_fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
        return error_from_errno("cannot make a socket pair");
    link->fd = ends[0];
    *tracer_fd = ends[1];
    uint8_t *memory = mmap(NULL, shared_size(), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return error_from_errno("cannot create shared memory");
    link->shared = (struct link_shared *)memory;
    link->queue = (struct queue){ (void *)(memory + QUEUE_OFFSET), QUEUE_SIZE / QUEUE_BLOCK_SIZE };
    vec_reserve(&link->bytes,
                sizeof(struct sample_head) + capture_capacity(max_depth) + STILL_STACK_MAX_SIZE);
    return NULL;
}

void link_deinit(struct link *link)
{
    fd_release(&link->fd);
    if (link->shared)
        munmap(TAKE(link->shared), shared_size());
    vec_deinit(&link->bytes);
}

/** Where an event without a stack keeps its string, if it has one. */
static const char **text_of(struct event *event)
{
    switch (event->type) {
    case EVENT_EXEC:
    case EVENT_NAME:
    case EVENT_NOTE:
        return &event->text;
    case EVENT_MAP:
        return &event->map.path;
    case EVENT_SAMPLE:
    case EVENT_WAIT:
        return event->sample.kernel_label ? &event->sample.kernel_label : NULL;
    default:
        return NULL;
    }
}

static void mend_pointers(struct event *event)
{
    const char **text = text_of(event);
    if (text) {
        *text = (const char *)(event + 1);
    } else if (event->type == EVENT_SAMPLE || event->type == EVENT_WAIT) {
        struct sample_head *head = (struct sample_head *)event;
        event->sample.walk = &head->walk;
        event->sample.copies = head->copies;
        event->sample.items = (const uint8_t *)(head + 1);
        const uint8_t *bytes = event->sample.items + event->sample.items_size;
        for (size_t i = 0; i < event->sample.copy_count; bytes += head->copies[i++].size)
            head->copies[i].bytes = bytes;
    }
}

void link_drain(struct link *link, const struct event_sink *sink)
{
    size_t size;
    for (uint64_t head = link->queue.memory->head;
         link->queue.memory->tail < head &&
         queue_read(&link->queue, link->bytes.items, link->bytes.capacity, &size) ==
             QUEUE_RECORD;) {
        struct event *event = (struct event *)link->bytes.items;
        mend_pointers(event);
        event_deliver(sink, event);
    }
    queue_rewind(&link->queue);
}

void link_send(struct link *link, const struct event *event)
{
    struct event copy = *event;
    const char **field = text_of(&copy), *text = field ? *field : "";
    size_t text_size = strlen(text) + 1, size = sizeof(copy) + text_size;
    vec_append(&link->bytes, &size, sizeof(size));
    vec_append(&link->bytes, &copy, sizeof(copy));
    vec_append(&link->bytes, text, text_size);
    link->wants_wake |=
        event->type == EVENT_MAP; // Files have to be opened before they are deleted.
}

static bool send_kept(struct link *link)
{
    size_t done = 0;
    for (size_t size; done < link->bytes.count; done += sizeof(size) + size) {
        memcpy(&size, link->bytes.items + done, sizeof(size));
        struct record_part part = { link->bytes.items + done + sizeof(size), size };
        if (!queue_write(&link->queue, &part, 1))
            break;
    }
    link->bytes.count -= done;
    if (done)
        memmove(link->bytes.items, link->bytes.items + done, link->bytes.count);
    return !link->bytes.count;
}

bool link_send_sample(struct link *link, const struct event *event)
{
    const struct event_sample *sample = &event->sample;
    struct sample_head head = { .event = *event };
    if (sample->walk)
        head.walk = *sample->walk;
    struct record_part parts[2 + STILL_STACK_MAX_COPIES] = {
        { &head, sizeof(head) },
        { sample->items, sample->items_size },
    };
    for (size_t i = 0; i < sample->copy_count; i++) {
        head.copies[i] = sample->copies[i];
        parts[2 + i] = (struct record_part){ sample->copies[i].bytes, sample->copies[i].size };
    }
    return send_kept(link) && queue_write(&link->queue, parts, 2 + sample->copy_count);
}

bool link_flush(struct link *link)
{
    bool is_all_sent = send_kept(link);
    if (link->wants_wake || queue_is_half_full(&link->queue))
        send(link->fd, "", 1, MSG_NOSIGNAL);
    link->wants_wake = false;
    return is_all_sent;
}
