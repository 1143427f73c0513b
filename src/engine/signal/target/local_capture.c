// The environment of the runtimes' readers inside the profiled process.
#include "engine/signal/target/local_capture.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "engine/paged_capture.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/local_walk.h"
#include "engine/signal/target/machine.h"
#include "runtime/readers.h"

static struct runtime_configs own_configs;

// What the recorder has taught. It teaches a process only a few times, so by the time that a copy
// is reused, no thread is reading it.
static struct runtime_configs copies[4];
static _Atomic(const struct runtime_configs *) taught_configs = &copies[0];

void local_capture_configure(enum runtime_kind kind, const struct runtime_config *config)
{
    memcpy(own_configs.of[kind].words, config->words, sizeof(config->words));
    // Release: a sample on another thread goes by the words once it sees a serial.
    __atomic_store_n(&own_configs.of[kind].serial, 1, __ATOMIC_RELEASE);
}

/** A forked child goes on with its parent's configurations. */
static const struct runtime_configs *current_configs(void)
{
    static _Atomic uint32_t updater; // a pid, so that a forked child does not inherit the claim
    const struct runtime_configs *current = taught_configs;
    const struct session_lesson *lesson = session_lesson(channel.session, channel.pid);
    uint32_t sequence = lesson->sequence;
    if (sequence % 2 || lesson->pid != channel.pid || lesson->start_ns != channel.start_ns ||
        lesson->configs.serial <= current->serial ||
        atomic_exchange(&updater, channel.pid) == channel.pid)
        return current;

    struct runtime_configs *next = &copies[(taught_configs - copies + 1) % ARRAY_SIZE(copies)];
    *next = lesson->configs;
    atomic_thread_fence(memory_order_acquire); // The copy is made before the sequence is checked.
    if (lesson->sequence == sequence)
        taught_configs = next;
    updater = 0;
    return taught_configs;
}

/** Has the kernel copy a page, which cannot fault whatever other threads do to it meanwhile. */
static const uint8_t *copy_page(struct capture_env *env, uint64_t page)
{
    for (size_t i = 0; i < LOCAL_CAPTURE_COPIES; i++)
        if (env->copied_pages[i] == page)
            return env->copies[i];

    size_t slot = env->copy_count++ % LOCAL_CAPTURE_COPIES;
    struct iovec local = { env->copies[slot], ARCH_PAGE_SIZE },
                 remote = { (void *)page, ARCH_PAGE_SIZE };
    long result = MACHINE_SYSCALL(SYS_process_vm_readv, gettid(), &local, 1, &remote, 1, 0);
    env->copied_pages[slot] = result == ARCH_PAGE_SIZE ? page : 0;
    if (result < 0 && result != -EFAULT)
        channel.session->is_vm_read_forbidden = true;
    return result == ARCH_PAGE_SIZE ? env->copies[slot] : NULL;
}

static inline const uint8_t *view_of(struct capture_env *env, uint64_t addr)
{
    uint64_t page = ALIGN_DOWN(addr, ARCH_PAGE_SIZE);
    if (!page)
        return NULL;
    if (UNLIKELY(env->capture.is_contended) && channel.session &&
        !channel.session->is_vm_read_forbidden) {
        const uint8_t *copy = copy_page(env, page);
        return copy ? copy + (addr - page) : NULL;
    }
    uint64_t *known = &env->readable_pages[page / ARCH_PAGE_SIZE % LOCAL_CAPTURE_PAGES];
    if (*known != page && !local_walk_is_readable(page))
        return NULL;
    *known = page;
    return (const uint8_t *)addr;
}

/** Returns whether the process has this runtime. */
static bool begin_runtime(struct capture_env *env, const struct runtime_configs *taught,
                          enum runtime_kind kind)
{
    // The recorder teaches labels if they are those of another copy of the library.
    env->config = taught->of[kind].serial ? &taught->of[kind] : &own_configs.of[kind];
    env->runtime = kind;
    if (!env->config->serial)
        return false;
    env->capture.depth = env->capture.is_contended = 0;
    memset(env->copied_pages, 0, sizeof(env->copied_pages));
    memset(env->capture.state, 0, sizeof(env->capture.state));
    memset(env->readable_pages, 0, sizeof(env->readable_pages));
    return true;
}

static void run_readers(struct capture_env *env, const struct runtime_configs *taught)
{
    env->size = 0;
    env->is_cut = false;
    env->configs_serial = taught->serial;
    env->capture.thread_pointer = (uint64_t)__builtin_thread_pointer();
    env->capture.max_depth = env->max_depth;
    env->capture.hints = (struct walk_hints){ 0 };

#define RUN_READER(kind, name)                                                                     \
    if (begin_runtime(env, taught, kind))                                                          \
        PAGED_CAPTURE_RUN(name, env);
    FOR_EACH_RUNTIME_READER(RUN_READER)

    if (env->is_cut) // A reader may not have got to take back its keys.
        env->epoch++;
}

void local_capture_run(struct capture_env *env, struct walk *walk)
{
    memcpy(env->capture.registers, walk->regs.values, sizeof(env->capture.registers));
    run_readers(env, current_configs());
    walk->hints = env->capture.hints;
}

void local_capture_run_own(struct capture_env *env)
{
    run_readers(env, &own_configs);
}
