// Sizes the maps, loads the program through libbpf, and attaches it to the scheduler's tracepoints.
#include "engine/bpf/program.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/seccomp.h"
#include "base/text.h"
#include "engine/bpf/kernel_types.h"
#include "engine/bpf/privilege.h"

extern const char bpf_sampler_start[], bpf_sampler_end[];

enum { KERNEL_MINOR_BITS = 20, MAX_WIDE_TARGETS = 32768 };
enum { SPARSE_RING_SIZE = 2 * MIB, SPARSE_RING_SIZE_PER_CPU = 128 * KIB };

static int print_if_asked(enum libbpf_print_level level, const char *format, va_list args)
{
    return level <= LIBBPF_INFO && getenv("CAIRN_BPF_LOG") ? vfprintf(stderr, format, args) : 0;
}

static struct bpf_map *map_named(const struct program *program, const char *name)
{
    return bpf_object__find_map_by_name(program->object, name);
}

static enum bpf_scope scope_of(const struct engine_scope *scope)
{
    static const enum bpf_scope scopes[] = { [SCOPE_PIDS] = BPF_SCOPE_PIDS,
                                             [SCOPE_CGROUP] = BPF_SCOPE_CGROUP,
                                             [SCOPE_ALL] = BPF_SCOPE_ALL };
    return scope ? scopes[scope->kind] : BPF_SCOPE_LAUNCH;
}

/** Before Linux 6.1, a timer's program may use only maps that are allocated in advance. */
static bool may_allocate_on_demand(void)
{
    struct utsname system;
    return !uname(&system) && strverscmp(system.release, "6.1") >= 0;
}

/** Returns whether all went well. */
static bool configure_scope(struct program *program, enum bpf_scope scope)
{
    struct bpf_map *targets = map_named(program, "targets");
    struct bpf_map *runtimes = map_named(program, "runtimes");
    bool is_wide = scope == BPF_SCOPE_CGROUP || scope == BPF_SCOPE_ALL;
    uint32_t count = is_wide ? MAX_WIDE_TARGETS : bpf_map__max_entries(targets);
    if (may_allocate_on_demand() && (bpf_map__set_map_flags(runtimes, BPF_F_NO_PREALLOC) ||
                                     bpf_map__set_max_entries(runtimes, count)))
        return false;
    // A wide scope takes a process in at its next sample, should there be no memory at its fork.
    if (is_wide && may_allocate_on_demand() && bpf_map__set_map_flags(targets, BPF_F_NO_PREALLOC))
        return false;
    return !bpf_map__set_max_entries(targets, count) &&
           !bpf_map__set_max_entries(map_named(program, "named"),
                                     scope == BPF_SCOPE_PIDS ? count : 1) &&
           !bpf_program__set_autoload(
               bpf_object__find_program_by_name(program->object, "on_cgroup_move"),
               scope == BPF_SCOPE_CGROUP);
}

/** Returns whether all went well. */
static bool configure_mode(struct program *program, bool is_wall)
{
    bool has_tracepoint =
        is_wall && libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
    const char *spare = has_tracepoint ? "wall_on_finish" : "wall_on_return";
    if (is_wall)
        program->wall_type = has_tracepoint ? BPF_PROG_TYPE_RAW_TRACEPOINT : BPF_PROG_TYPE_KPROBE;
    struct bpf_program *part;
    bpf_object__for_each_program (part, program->object) {
        const char *name = bpf_program__name(part);
        if (text_starts_with(name, "wall_"))
            bpf_program__set_autoload(part, is_wall && strcmp(name, spare));
    }
    return !bpf_map__set_autocreate(map_named(program, "waiters"), is_wall) &&
           !bpf_map__set_autocreate(map_named(program, "sleepers"), is_wall);
}

static size_t ring_size(const struct engine_options *options)
{
    size_t sample_size = bpf_body_size(options->max_depth);
    if (!engine_is_sparse(options))
        return engine_buffer_size(16 * sample_size);
    size_t size = SPARSE_RING_SIZE;
    while (size <
           MAX(4 * sample_size, (size_t)sysconf(_SC_NPROCESSORS_ONLN) * SPARSE_RING_SIZE_PER_CPU))
        size *= 2;
    return size;
}

static struct cairn_error *configure(struct program *program, const struct engine_options *options)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace))
        return error_from_errno("it needs /proc, and cannot read /proc/self/ns/pid");
    struct bpf_config config = {
        .max_depth = options->max_depth,
        .period_ns = options->period_ns,
        .ring_size = ring_size(options),
        .pid_namespace_device =
            major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev),
        .pid_namespace_inode = namespace.st_ino,
        .scope = scope_of(options->scope),
    };

    program->config = config;
    program->cpu_count = libbpf_num_possible_cpus();
    struct bpf_map *workspaces = map_named(program, "workspaces");
    if (program->cpu_count < 0 || !configure_scope(program, config.scope) ||
        !configure_mode(program, options->is_wall) ||
        bpf_map__set_initial_value(map_named(program, ".rodata"), &config, sizeof(config)) ||
        bpf_map__set_max_entries(map_named(program, "ring"), config.ring_size) ||
        bpf_map__set_max_entries(workspaces, program->cpu_count) ||
        bpf_map__set_value_size(workspaces,
                                sizeof(struct bpf_workspace) + bpf_body_size(config.max_depth)))
        return error_from_errno("cannot set up its maps");
    return NULL;
}

static struct cairn_error *explain_load_failure(void)
{
    if (errno == EPERM)
        return privilege_explain_refusal();
    int cause = errno;
    if (access(KERNEL_BTF, R_OK))
        return error_create("this kernel has no " KERNEL_BTF "; it needs CONFIG_DEBUG_INFO_BTF");
    return error_create("the kernel refuses the program (%s); it needs Linux 5.17 or later, and "
                        "CAIRN_BPF_LOG=1 shows the kernel's reasons",
                        strerror(cause));
}

/** GCC renames the function when it changes its parameters. */
static struct bpf_link *attach_after_switch(struct bpf_program *part)
{
    return bpf_program__attach_kprobe(part, false, "finish_task_switch.isra.0")
               ?: bpf_program__attach_kprobe(part, false, "finish_task_switch");
}

static struct cairn_error *attach_tracepoints(struct program *program)
{
    struct bpf_program *part;
    bpf_object__for_each_program (part, program->object) {
        if (!bpf_program__autoload(part))
            continue;
        if (bpf_program__type(part) == BPF_PROG_TYPE_PERF_EVENT) {
            program->timer_program_fd = bpf_program__fd(part);
            continue;
        }
        bool is_probe = bpf_program__type(part) == BPF_PROG_TYPE_KPROBE;
        struct bpf_link *link = is_probe ? attach_after_switch(part) : bpf_program__attach(part);
        if (!link && is_probe)
            return error_from_errno("wall mode needs Linux 6.16 or CONFIG_KPROBE_EVENTS, and it "
                                    "cannot attach to finish_task_switch");
        if (!link)
            return error_from_errno("cannot attach to %s", bpf_program__section_name(part));
        vec_push(&program->links, link);
        if (!strcmp(bpf_program__name(part), "wall_list"))
            program->list_fd = bpf_link__fd(link);
    }
    return NULL;
}

static struct bpf_object *open_object(const char *types_path)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "cairn",
                .btf_custom_path = types_path);
    return bpf_object__open_mem(bpf_sampler_start, bpf_sampler_end - bpf_sampler_start, &options);
}

/** After -1, libbpf reads the kernel's types itself. */
static int open_kernel_types(void)
{
    struct bpf_object *object = open_object(NULL);
    int fd = object ? kernel_types_open(bpf_object__btf(object)) : -1;
    bpf_object__close(object);
    return fd;
}

struct cairn_error *program_init(struct program *program, const struct engine_options *options)
{
    *program = (struct program){ 0 };
    if (seccomp_is_fatal(SYS_bpf) || seccomp_is_fatal(SYS_perf_event_open))
        return error_create("a seccomp filter forbids bpf() or perf_event_open()");
    if (!privilege_may_suffice())
        return privilege_explain_refusal();
    libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
    libbpf_set_print(print_if_asked);

    SCOPED_FD int types_fd = open_kernel_types();
    SCOPED_FREE char *types_path = types_fd < 0 ? NULL : alloc_format("/proc/self/fd/%d", types_fd);
    program->object = open_object(types_path);
    if (!program->object)
        return error_from_errno("cannot open its program");
    struct cairn_error *err = configure(program, options);
    if (err)
        return err;
    if (bpf_object__load(program->object))
        return explain_load_failure();

    void *tables = mmap(NULL, sizeof(*program->tables), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(map_named(program, "tables")), 0);
    if (tables == MAP_FAILED)
        return error_from_errno("cannot map its tables");
    program->tables = tables;
    program->runtimes_fd = bpf_map__fd(map_named(program, "runtimes"));
    program->ring_fd = bpf_map__fd(map_named(program, "ring"));
    program->named_fd = bpf_map__fd(map_named(program, "named"));
    return attach_tracepoints(program);
}

void program_deinit(struct program *program)
{
    VEC_FOR_EACH (link, &program->links)
        bpf_link__destroy(*link);
    vec_deinit(&program->links);
    if (program->tables)
        munmap(program->tables, sizeof(*program->tables));
    bpf_object__close(program->object);
}
