// The recorder's side of the bpf engine: merges the program's samples with the side band.
#include "engine/bpf/engine.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "engine/bpf/attach.h"
#include "engine/bpf/parts.h"
#include "engine/bpf/program.h"
#include "engine/bpf/sideband.h"
#include "engine/bpf/tables.h"
#include "engine/bpf/timers.h"
#include "engine/bpf/wall.h"
#include "engine/signal/host.h"

/** The pages that a processor has sent ahead of its next sample. */
struct page_list {
    VEC(struct bpf_stack_page) pages;
};

struct bpf_engine {
    struct engine base;
    struct program program;
    struct parts parts;
    struct tables tables;
    struct timers timers;
    struct bpf_waits waits;
    struct sideband sideband;
    struct attachment attachment; // It has no scope when we launch.
    struct ring_buffer *ring;
    struct host host; // for programs that use libcairn; we can do without

    const struct event_sink *sink; // during a drain
    uint64_t drain_end_ns;
    VEC(struct page_list) page_lists;
    VEC(struct stack_copy) copies;
    uint64_t reported_losses;
    bool has_too_many_runtimes;
};

static struct bpf_engine *from_base(struct engine *engine)
{
    return (struct bpf_engine *)engine;
}

static void deliver_sample(struct bpf_engine *engine, const struct bpf_sample *sample)
{
    // Earlier pages belong to a sample that found no room.
    struct page_list *list = &engine->page_lists.items[sample->cpu];
    engine->copies.count = 0;
    for (size_t i = list->pages.count - sample->page_count; i < list->pages.count; i++) {
        const struct bpf_stack_page *page = &list->pages.items[i];
        vec_push(&engine->copies, (struct stack_copy){ page->addr, ARCH_PAGE_SIZE, page->bytes });
    }
    list->pages.count = 0;
    if (sample->lacks_walker)
        parts_miss_walker(&engine->parts);

    const uint64_t *kernel_frames = (const uint64_t *)(sample + 1);
    const uint8_t *items = (const uint8_t *)(kernel_frames + sample->kernel_count);
    const struct walk_frame *frames = (const void *)(items + sample->items_size);
    struct event event = {
        .type = EVENT_SAMPLE,
        .time_ns = sample->time_ns,
        .pid = sample->pid,
        .tid = sample->tid,
        .sample = {
            .weight = sample->weight,
            .end = sample->end,
            .kernel_frames = kernel_frames,
            .kernel_count = sample->kernel_count,
            .items = items,
            .items_size = sample->items_size,
            .configs_serial = sample->configs_serial,
            .is_capture_cut = sample->is_capture_cut,
            .frames = frames,
            .frame_count = sample->frame_count,
            .walk = (const struct walk *)(frames + sample->frame_count),
            .copies = engine->copies.items,
            .copy_count = engine->copies.count,
            .is_copy_short = sample->is_copy_short,
            .image = sample->image,
            .generation = sample->generation,
        },
    };
    sideband_deliver(&engine->sideband, sample->time_ns, engine->sink);
    if (sample->wait_start_ns)
        bpf_waits_deliver(&engine->waits, &event, sample->wait_start_ns, engine->sink);
    else
        event_deliver(engine->sink, &event);
}

static int take_record(void *context, void *record, size_t size)
{
    (void)size;
    struct bpf_engine *engine = context;
    const struct bpf_stack_page *page = record;
    if (page->type == BPF_RECORD_STACK_PAGE) {
        vec_push(&engine->page_lists.items[page->cpu].pages, *page);
        return 0;
    }
    const struct bpf_sample *sample = record;
    deliver_sample(engine, sample);
    return sample->time_ns > engine->drain_end_ns ? -1 : 0; // Or a busy ring would keep us here.
}

static void drain_until(struct bpf_engine *engine, uint64_t end_ns, const struct event_sink *sink)
{
    struct epoll_event ready[64]; // Collecting the wake-ups is what clears them.
    epoll_wait(engine->base.wake_fd, ready, ARRAY_SIZE(ready), 0);

    if (engine->attachment.scope)
        sink = attachment_begin_drain(&engine->attachment, sink);
    uint64_t now = clock_now_ns();
    engine->sink = sink;
    engine->drain_end_ns = end_ns;
    ring_buffer__consume(engine->ring);
    sideband_deliver(&engine->sideband, now, sink);
    bpf_waits_look(&engine->waits, sink);

    uint64_t losses = __atomic_load_n(&engine->tables.shared->lost_samples, __ATOMIC_RELAXED);
    event_deliver_losses(sink, losses, &engine->reported_losses);
}

static void start(struct bpf_engine *engine)
{
    timers_start(&engine->timers);
    bpf_waits_start(&engine->waits);
}

static void drain(struct engine *base, const struct event_sink *sink)
{
    // A process's messages make sense only after its fork or exec, which the kernel reports.
    struct bpf_engine *engine = from_base(base);
    uint64_t position = engine->host.session ? host_position(&engine->host) : 0;
    bool awaits_start = engine->attachment.scope && !engine->attachment.announced_ns;
    bpf_waits_list(&engine->waits);
    drain_until(engine, clock_now_ns(), sink);
    if (engine->attachment.scope)
        attachment_end_drain(&engine->attachment);
    if (awaits_start) // Now no sample is older than what /proc has told.
        start(engine);
    if (engine->host.session)
        host_drain(&engine->host, position, sink);
    timers_dither(&engine->timers);
}

static void stop(struct engine *base, const struct event_sink *sink)
{
    struct bpf_engine *engine = from_base(base);
    timers_deinit(&engine->timers);
    bpf_waits_stop(&engine->waits);
    drain_until(engine, UINT64_MAX, sink);
    if (engine->host.session)
        host_stop(&engine->host, sink);
    parts_report(&engine->parts, sink);
    if (engine->tables.shared->lost_processes)
        event_deliver_note(
            sink, "Some processes were not followed, because too many were alive at once.");
    if (engine->has_too_many_runtimes)
        event_deliver_note(sink, "Some processes have no script frames or labels, because "
                                 "too many were alive at once.");
}

static char **environment(struct engine *base, const char *path)
{
    (void)path;
    return host_environment(&from_base(base)->host);
}

static struct cairn_error *follow(struct engine *base, pid_t pid, const char *path)
{
    (void)path;
    struct bpf_engine *engine = from_base(base);
    struct cairn_error *err =
        sideband_follow(&engine->sideband, pid, engine->program.cpu_count, base->wake_fd);
    if (err)
        return err;
    engine->tables.shared->launch_pid = pid;
    start(engine);
    return NULL;
}

static struct cairn_error *attach(struct engine *base, const struct engine_scope *scope)
{
    struct bpf_engine *engine = from_base(base);
    return attachment_init(&engine->attachment, &engine->program, &engine->sideband, scope,
                           base->wake_fd);
}

static struct cairn_error *open_ring(struct bpf_engine *engine)
{
    engine->ring = ring_buffer__new(engine->program.ring_fd, take_record, engine, NULL);
    if (!engine->ring)
        return error_from_errno("cannot map its ring buffer");
    engine->base.wake_fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    if (engine->base.wake_fd < 0 ||
        epoll_ctl(engine->base.wake_fd, EPOLL_CTL_ADD, engine->program.ring_fd, &wanted))
        return error_from_errno("cannot wait for its ring buffer");
    return NULL;
}

static struct cairn_error *create(const struct engine_options *options, struct engine **out)
{
    struct bpf_engine *engine = alloc_zeroed(1, sizeof(*engine));
    SCOPED(engine) struct engine *base = &engine->base;
    *base = (struct engine){ .type = &bpf_engine_type, .wake_fd = -1 };

    struct program *program = &engine->program;
    struct cairn_error *err;
    if ((err = program_init(program, options)) || (err = open_ring(engine)) ||
        (err = timers_init(&engine->timers, program->cpu_count, program->timer_program_fd,
                           options->period_ns)))
        return err;
    engine->parts.program = program;
    if (options->scope) // Its stacks may be deep from the first sample on.
        parts_load(&engine->parts, BPF_PART_WALKER);
    else
        host_offer(&engine->host, options, base->wake_fd);
    if (options->is_wall)
        bpf_waits_init(&engine->waits, program, options->max_depth);
    engine->tables.shared = program->tables;
    vec_resize(&engine->page_lists, program->cpu_count);
    *out = TAKE(base);
    return NULL;
}

static void destroy(struct engine *base)
{
    struct bpf_engine *engine = from_base(base);
    timers_deinit(&engine->timers);
    attachment_deinit(&engine->attachment);
    bpf_waits_deinit(&engine->waits);
    sideband_deinit(&engine->sideband);
    host_deinit(&engine->host);
    ring_buffer__free(engine->ring);
    tables_deinit(&engine->tables);
    parts_deinit(&engine->parts);
    program_deinit(&engine->program);
    fd_release(&base->wake_fd);
    VEC_FOR_EACH (list, &engine->page_lists)
        vec_deinit(&list->pages);
    vec_deinit(&engine->page_lists);
    vec_deinit(&engine->copies);
    free(engine);
}

static void teach_ranges(struct engine *base, uint32_t image, uint32_t generation,
                         const struct code_range *ranges, size_t count)
{
    tables_set_ranges(&from_base(base)->tables, image, generation, ranges, count);
}

static bool knows_page(struct engine *base, uint32_t module, uint64_t page_addr)
{
    return tables_have_page(&from_base(base)->tables, module, page_addr);
}

static void teach_page(struct engine *base, uint32_t module, uint64_t page_addr,
                       const struct rule_row *rows, size_t count)
{
    tables_add_page(&from_base(base)->tables, module, page_addr, rows, count);
}

static bool prepare_runtime(struct engine *base, enum runtime_kind kind)
{
    return parts_load(&from_base(base)->parts, kind);
}

static void teach_runtimes(struct engine *base, uint32_t pid, uint64_t start_ns,
                           const struct runtime_configs *configs)
{
    (void)start_ns;
    int fd = from_base(base)->program.runtimes_fd;
    if (!configs)
        bpf_map_delete_elem(fd, &pid);
    else if (bpf_map_update_elem(fd, &pid, configs, BPF_ANY) && errno == E2BIG)
        from_base(base)->has_too_many_runtimes = true;
}

static const struct engine_cache cache = { BPF_MAX_RANGES, teach_ranges, knows_page, teach_page };

const struct engine_type bpf_engine_type = {
    .name = "bpf",
    .create = create,
    .destroy = destroy,
    .environment = environment,
    .follow = follow,
    .attach = attach,
    .drain = drain,
    .stop = stop,
    .prepare_runtime = prepare_runtime,
    .teach_runtimes = teach_runtimes,
    .cache = &cache,
    .reports_generated_code = true,
};
