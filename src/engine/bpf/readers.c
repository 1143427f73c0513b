// libbpf loads an object only once, so each reader comes from a copy of its own.
#include "engine/bpf/readers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

extern const char bpf_readers_start[], bpf_readers_end[];

#define NAME_READER(kind, name) [kind] = #name,
static const char *const names[RUNTIME_KIND_COUNT] = { FOR_EACH_RUNTIME_READER(NAME_READER) };

static void object_release(struct bpf_object **object)
{
    int cause = errno;
    bpf_object__close(*object);
    errno = cause;
}

static bool share_maps(struct bpf_object *object, const struct program *program)
{
    struct bpf_map *map;
    bpf_object__for_each_map(map, object)
    {
        const char *name = bpf_map__name(map);
        if (!bpf_map__is_internal(map) &&
            bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(program->object, name)))
            return false;
    }
    return !bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
                                       &program->config, sizeof(program->config));
}

/** Adds a reader to the map @p table, for callers of @p type. False sets errno. */
static bool load(const struct program *program, uint32_t kind, enum bpf_prog_type type,
                 const char *table)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "cairn");
    SCOPED(object)
    struct bpf_object *object =
        bpf_object__open_mem(bpf_readers_start, bpf_readers_end - bpf_readers_start, &options);
    if (!object)
        return false;
    SCOPED_FREE char *name = alloc_format("read_%s", names[kind]);
    struct bpf_program *reader = bpf_object__find_program_by_name(object, name), *part;
    bpf_object__for_each_program (part, object)
        bpf_program__set_autoload(part, part == reader);
    bpf_program__set_type(reader, type);
    return share_maps(object, program) && !bpf_object__load(object) &&
           !bpf_map_update_elem(bpf_object__find_map_fd_by_name(program->object, table), &kind,
                                &(int){ bpf_program__fd(reader) }, BPF_ANY);
}

bool readers_load(struct readers *readers, const struct program *program, enum runtime_kind kind)
{
    if (kind != RUNTIME_LABELS && !readers->is_tried[kind] &&
        (!load(program, kind, BPF_PROG_TYPE_PERF_EVENT, "timer_readers") ||
         (program->wall_type && !load(program, kind, program->wall_type, "wall_readers"))))
        readers->refusals[kind] = errno;
    readers->is_tried[kind] = true;
    return !readers->refusals[kind];
}

void readers_report(const struct readers *readers, const struct event_sink *sink)
{
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        if (!readers->refusals[kind])
            continue;
        SCOPED_FREE char *text =
            alloc_format("Script frames are missing: the kernel refuses the reader for %s (%s). "
                         "CAIRN_BPF_LOG=1 shows why, and --engine signal does without the kernel.",
                         names[kind], strerror(readers->refusals[kind]));
        event_deliver(sink, &(struct event){ .type = EVENT_NOTE, .text = text });
    }
}
