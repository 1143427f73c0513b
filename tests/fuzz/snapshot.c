// An environment for the readers, and seeds from real interpreters that are stopped by ptrace.
#include "snapshot.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "fuzz.h"
#include "record/runtimes.h"
#include "unit.h"

struct capture_env {
    const struct runtime_process *process;
    enum runtime_kind kind;
    struct key_set sent;
    struct snapshot_items *items;
};

#include "runtime/readers.h"

static bool capture_read(struct capture_env *env, uint64_t addr, void *out, uint32_t size)
{
    return env->process->read(env->process->context, addr, out, size);
}

static inline const void *capture_view(struct capture_env *env, enum capture_course course,
                                       uint64_t addr, void *spare, uint32_t size)
{
    (void)course;
    return capture_read(env, addr, spare, size) ? spare : NULL;
}

static bool capture_emit(struct capture_env *env, uint8_t tag, uint32_t value, const void *bytes,
                         uint32_t size)
{
    struct capture_item item = { env->kind, tag, size, value };
    size_t start = env->items->bytes.count;
    if (start > capture_capacity(SNAPSHOT_DEPTH))
        return false;
    vec_resize(&env->items->bytes, start + sizeof(item) + ALIGN_UP(size, CAPTURE_ALIGNMENT));
    memcpy(mempcpy(env->items->bytes.items + start, &item, sizeof(item)), bytes, size);
    return true;
}

static bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t size)
{
    uint8_t bytes[CAPTURE_MAX_ITEM_SIZE];
    return size <= sizeof(bytes) && capture_read(env, addr, bytes, size) &&
           capture_emit(env, tag, value, bytes, size);
}

static bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t max_size)
{
    char text[CAPTURE_MAX_ITEM_SIZE];
    assert(max_size && max_size <= sizeof(text));
    return capture_read(env, addr, text, max_size) &&
           (text[max_size - 1] = '\0', capture_emit(env, tag, value, text, strlen(text) + 1));
}

static bool capture_is_new(struct capture_env *env, uint64_t key)
{
    size_t count = env->sent.keys.count;
    return key_set_add(&env->sent, key) == count;
}

static void capture_forget(struct capture_env *env, uint64_t key)
{
    (void)key;
    key_set_deinit(&env->sent);
    env->sent = (struct key_set){ 0 };
}

void snapshot_capture(enum runtime_kind kind, const struct runtime_config *config,
                      const struct snapshot_thread *thread, const struct runtime_process *process,
                      struct snapshot_items *out)
{
    struct capture_env env = { process, kind, .items = out };
    struct capture capture = { thread->thread_pointer, .max_depth = SNAPSHOT_DEPTH };
    memcpy(capture.registers, thread->registers, sizeof(capture.registers));
    bool has_more = true;
    for (uint32_t left = capture_max_steps(SNAPSHOT_DEPTH); left && has_more; left--) {
#define STEP(own_kind, name)                                                                       \
    if (kind == (own_kind))                                                                        \
        has_more = name##_capture_step(&capture, config, &env);
        FOR_EACH_RUNTIME_READER(STEP)
    }
    key_set_deinit(&env.sent);
}

struct witness {
    const struct runtime_process *process;
    VEC(struct cursor) parts;
};

/** Each read becomes a part, unless one has it already: the address, and the bytes. */
static bool read_and_keep(void *context, uint64_t addr, void *out, size_t size)
{
    struct witness *witness = context;
    if (!witness->process->read(witness->process->context, addr, out, size))
        return false;
    uint8_t *copy = fuzz_alloc(sizeof(addr) + size);
    memcpy(mempcpy(copy, &addr, sizeof(addr)), out, size);
    VEC_FOR_EACH (part, &witness->parts)
        if (cursor_left(part) >= sizeof(addr) + size &&
            !memcmp(part->at, copy, sizeof(addr) + size))
            return true;
    vec_push(&witness->parts, cursor_over(copy, sizeof(addr) + size));
    return true;
}

void snapshot_add_seed(enum runtime_kind kind, const struct runtime_config *config,
                       const struct snapshot_thread *thread, const struct runtime_process *process)
{
    struct snapshot_setup setup = { kind, .config = *config };
    setup.hash = snapshot_setup_hash(&setup);
    struct witness witness = { .process = process };
    vec_push(&witness.parts, cursor_over(&setup, sizeof(setup)));
    vec_push(&witness.parts, cursor_over(thread, sizeof(*thread)));
    vec_push(&witness.parts, cursor_over(NULL, 0));
    size_t count = witness.parts.count;

    struct snapshot_items items = { 0 };
    snapshot_capture(kind, config, thread,
                     &(struct runtime_process){ &witness, .read = read_and_keep }, &items);
    if (items.bytes.count) {
        fuzz_add_seed(witness.parts.items, witness.parts.count);
        witness.parts.items[count - 1] = cursor_over(items.bytes.items, items.bytes.count);
        fuzz_add_seed(witness.parts.items, count);
    }
    vec_deinit(&items.bytes);
    vec_deinit(&witness.parts);
}

/** The native frames are made up: they only divide the stack. */
static struct snapshot_thread stopped_thread(pid_t pid)
{
    struct user_regs_struct r;
    assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &r), 0);
    struct snapshot_thread thread = {
        r.fs_base,
        { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
          r.r13, r.r14, r.r15, r.rip },
        .native_count = SNAPSHOT_NATIVE_FRAMES,
    };
    // V8's decoder drops frames that disagree with the walk, so this goes by frame pointers if any.
    for (uint64_t i = 0, sp = r.rsp, fp = r.rbp; i < SNAPSHOT_NATIVE_FRAMES; i++) {
        thread.native[i] = walk_frame_make(r.rip + i % 2, sp, TRUST_CFI, false);
        sp = fp - sp < 64 * KIB ? fp + 2 * sizeof(fp) : sp + (2 * i + 1) * 128;
        fp = ptrace(PTRACE_PEEKDATA, pid, fp, NULL);
    }
    return thread;
}

static void add_process(enum runtime_kind kind, pid_t pid)
{
    SCOPED_DEINIT(module_set) struct module_set modules = { 0 };
    SCOPED_DEINIT(space) struct space space;
    space_init(&space, NULL);
    space_rescan(&space, &modules, pid);
    SCOPED_DEINIT(runtimes) struct runtimes runtimes = { 0 };
    runtimes_detect(&runtimes, &space);
    SCOPED(profile) struct profile *notes = profile_create();
    struct lent_process lent = { pid, &space };
    assert_true(runtimes_configure(&runtimes, &lent, notes));

    struct runtime_process process = lend_process(&lent);
    struct snapshot_thread thread = stopped_thread(pid);
    snapshot_add_seed(kind, &runtimes.configs->of[kind], &thread, &process);
}

void snapshot_add_program(enum runtime_kind kind, const char *program, const char *script)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(program, program, script, NULL);
        _exit(1);
    }
    for (int status; waitpid(pid, &status, 0) == pid;) {
        assert_true(WIFSTOPPED(status));
        if (WSTOPSIG(status) == SIGWINCH)
            break;
        ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
        ptrace(PTRACE_CONT, pid, NULL, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    }
    add_process(kind, pid);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}
