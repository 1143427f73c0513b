// libbpf loads an object only once, so each part comes from a copy of its own.
#include "engine/bpf/parts.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/thread.h"

extern const char bpf_parts_start[], bpf_parts_end[];

enum { MISSES_WORTH_A_LOAD = 4 };

#define NAME_READER(kind, name) [kind] = #name,
static const char *const names[BPF_PART_COUNT] = { [BPF_PART_WALKER] = "walker",
                                                   FOR_EACH_RUNTIME_READER(NAME_READER) };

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

/** Adds a part to the map @p table, for callers of @p type. False sets errno. */
static bool load(const struct program *program, uint32_t part, enum bpf_prog_type type,
                 const char *table)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "cairn");
    SCOPED(object)
    struct bpf_object *object =
        bpf_object__open_mem(bpf_parts_start, bpf_parts_end - bpf_parts_start, &options);
    if (!object)
        return false;
    SCOPED_FREE char *name = alloc_format("part_%s", names[part]);
    struct bpf_program *wanted = bpf_object__find_program_by_name(object, name), *each;
    bpf_object__for_each_program (each, object)
        bpf_program__set_autoload(each, each == wanted);
    bpf_program__set_type(wanted, type);
    return share_maps(object, program) && !bpf_object__load(object) &&
           !bpf_map_update_elem(bpf_object__find_map_fd_by_name(program->object, table), &part,
                                &(int){ bpf_program__fd(wanted) }, BPF_ANY);
}

static void load_for_all_callers(struct parts *parts, unsigned part)
{
    const struct program *program = parts->program;
    if (!load(program, part, BPF_PROG_TYPE_PERF_EVENT, "timer_parts") ||
        (program->wall_type && !load(program, part, program->wall_type, "wall_parts")))
        parts->refusals[part] = errno;
}

bool parts_load(struct parts *parts, unsigned part)
{
    if (part != RUNTIME_LABELS && !parts->is_tried[part])
        load_for_all_callers(parts, part);
    parts->is_tried[part] = true;
    return !parts->refusals[part];
}

static void *load_walker(void *parts)
{
    load_for_all_callers(parts, BPF_PART_WALKER);
    return NULL;
}

void parts_miss_walker(struct parts *parts)
{
    if (parts->is_tried[BPF_PART_WALKER] || ++parts->walker_misses < MISSES_WORTH_A_LOAD)
        return;
    parts->has_loader = thread_start(&parts->loader, load_walker, parts);
    if (!parts->has_loader)
        load_walker(parts);
    parts->is_tried[BPF_PART_WALKER] = true;
}

void parts_deinit(struct parts *parts)
{
    if (parts->has_loader)
        pthread_join(parts->loader, NULL);
}

void parts_report(const struct parts *parts, const struct event_sink *sink)
{
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        if (!parts->refusals[kind])
            continue;
        SCOPED_FREE char *text =
            alloc_format("Script frames are missing: the kernel refuses the reader for %s (%s). "
                         "CAIRN_BPF_LOG=1 shows why, and --engine signal does without the kernel.",
                         names[kind], strerror(parts->refusals[kind]));
        event_deliver_note(sink, text);
    }
}
