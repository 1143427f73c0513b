// The environment of the runtimes' readers inside the profiled process.
#include "engine/signal/target/local_capture.h"

#include <string.h>

#include "engine/signal/target/channel.h"
#include "engine/signal/target/local_walk.h"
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

static bool is_readable(struct capture_env *env, uint64_t addr, uint32_t size)
{
    if (addr + size < addr)
        return false;
    for (uint64_t page = addr / ARCH_PAGE_SIZE; size && page <= (addr + size - 1) / ARCH_PAGE_SIZE;
         page++) {
        uint64_t *known = &env->readable_pages[page % LOCAL_CAPTURE_PAGES];
        if (!page || (*known != page && !local_walk_is_readable(page * ARCH_PAGE_SIZE)))
            return false;
        *known = page;
    }
    return true;
}

static bool capture_read(struct capture_env *env, uint64_t addr, void *out, uint32_t size)
{
    if (!is_readable(env, addr, size))
        return false;
    memcpy(out, (const void *)addr, size);
    return true;
}

static bool capture_emit(struct capture_env *env, uint8_t tag, uint32_t value, const void *bytes,
                         uint32_t size)
{
    struct capture_item item = { env->runtime, tag, size, value };
    size_t end = env->size + sizeof(item) + ALIGN_UP(size, CAPTURE_ALIGNMENT);
    env->is_cut |= end > capture_capacity(env->max_depth);
    if (env->is_cut || size > CAPTURE_MAX_ITEM_SIZE)
        return false;
    memcpy(env->items + env->size, &item, sizeof(item));
    if (size)
        memcpy(env->items + env->size + sizeof(item), bytes, size);
    env->size = end;
    return true;
}

static bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t size)
{
    return size <= CAPTURE_MAX_ITEM_SIZE && is_readable(env, addr, size) &&
           capture_emit(env, tag, value, (const void *)addr, size);
}

static bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t max_size)
{
    uint32_t size = 0;
    for (bool has_ended = false; !has_ended && size < max_size;) {
        uint32_t span = MIN(max_size - size, ARCH_PAGE_SIZE - (addr + size) % ARCH_PAGE_SIZE);
        if (!is_readable(env, addr + size, span))
            return false;
        size_t length = strnlen((const char *)addr + size, span);
        has_ended = length < span;
        size += length + has_ended;
    }
    size_t start = env->size + sizeof(struct capture_item);
    if (!size || !capture_emit(env, tag, value, (const void *)addr, size))
        return false;
    env->items[start + size - 1] = '\0';
    return true;
}

static bool capture_is_new(struct capture_env *env, uint64_t key)
{
    return capture_sent_add(&env->sent, capture_sent_key(env->config, env->epoch, key));
}

static void capture_forget(struct capture_env *env, uint64_t key)
{
    capture_sent_remove(&env->sent, capture_sent_key(env->config, env->epoch, key));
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
    env->capture.depth = 0;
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
    env->capture.generated_frame_words = 0;

#define RUN_READER(kind, name)                                                                     \
    if (begin_runtime(env, taught, kind))                                                          \
        for (uint32_t left = capture_max_steps(env->max_depth);                                    \
             !env->is_cut && name##_capture_step(&env->capture, env->config, env);)                \
            env->is_cut |= --left == 0 || env->capture.depth > env->max_depth;
    FOR_EACH_RUNTIME_READER(RUN_READER)

    if (env->is_cut) // A reader may not have got to take back its keys.
        env->epoch++;
}

void local_capture_run(struct capture_env *env)
{
    run_readers(env, current_configs());
}

void local_capture_run_own(struct capture_env *env)
{
    run_readers(env, &own_configs);
}
