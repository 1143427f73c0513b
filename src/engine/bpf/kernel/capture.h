// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The environment of the runtimes' readers in the kernel.
#pragma once

#include "engine/bpf/kernel/env.h"
#include "engine/bpf/kernel/view.h"
#include "runtime/readers.h"

struct capture_env {
    struct bpf_workspace *workspace;
    const struct runtime_config *config;
    uint8_t runtime;
};

static ALWAYS_INLINE bool read_target(uint64_t addr, void *out, uint32_t size)
{
    return !bpf_probe_read_user(out, size, (const void *)addr);
}

static ALWAYS_INLINE bool capture_read(struct capture_env *env, uint64_t addr, void *out,
                                       uint32_t size)
{
    (void)env;
    return read_target(addr, out, size);
}

static ALWAYS_INLINE const void *capture_view(struct capture_env *env, enum capture_course course,
                                              uint64_t addr, void *spare, uint32_t size)
{
    (void)spare;
    return view_record(env->workspace, course, addr, size);
}

/** Room for an item of any size, or NULL. The frames come after the items. */
static ALWAYS_INLINE struct capture_item *next_item(struct bpf_workspace *workspace)
{
    if (workspace->sample.items_size + sizeof(struct capture_item) + CAPTURE_MAX_ITEM_SIZE >
        capture_capacity(config.max_depth)) {
        workspace->sample.is_capture_cut = true;
        return NULL;
    }
    return body_at(workspace, workspace->frames_offset,
                   sizeof(struct capture_item) + CAPTURE_MAX_ITEM_SIZE);
}

static ALWAYS_INLINE bool add_item(struct bpf_workspace *workspace, struct capture_item *place,
                                   struct capture_item item)
{
    *place = item;
    uint32_t size = sizeof(item) + ALIGN_UP((uint32_t)item.size, CAPTURE_ALIGNMENT);
    workspace->sample.items_size += size;
    workspace->frames_offset += size;
    return true;
}

/** Global, so that the verifier checks it once however often readers call it. */
NOINLINE int emit_from_target(uint32_t runtime_and_tag, uint32_t value, uint64_t addr,
                              uint64_t size, int is_string)
{
    struct bpf_workspace *workspace = get_workspace();
    struct capture_item *place = workspace ? next_item(workspace) : NULL;
    if (!place || size > CAPTURE_MAX_ITEM_SIZE)
        return false;
    long result = is_string ? bpf_probe_read_user_str(place + 1, size, (const void *)addr)
                            : bpf_probe_read_user(place + 1, size, (const void *)addr);
    return result >= 0 &&
           add_item(workspace, place,
                    (struct capture_item){ runtime_and_tag >> 8, runtime_and_tag,
                                           is_string ? (uint64_t)result : size, value });
}

static ALWAYS_INLINE bool capture_emit(struct capture_env *env, uint8_t tag, uint32_t value,
                                       const void *bytes, uint32_t size)
{
    struct capture_item *place = next_item(env->workspace);
    if (!place)
        return false;
    __builtin_memcpy(__builtin_assume_aligned(place + 1, CAPTURE_ALIGNMENT), bytes, size);
    return add_item(env->workspace, place, (struct capture_item){ env->runtime, tag, size, value });
}

static ALWAYS_INLINE bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value,
                                              uint64_t addr, uint32_t size)
{
    return emit_from_target(env->runtime << 8 | tag, value, addr, size, false);
}

static ALWAYS_INLINE bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value,
                                              uint64_t addr, uint32_t max_size)
{
    return emit_from_target(env->runtime << 8 | tag, value, addr, max_size, true);
}

// Each processor remembers for itself, so what it has sent is ahead in the ring of what relies on
// it.
static ALWAYS_INLINE uint64_t sent_key(const struct capture_env *env, uint64_t key)
{
    const struct bpf_workspace *workspace = env->workspace;
    return capture_sent_key(env->config,
                            (uint64_t)workspace->sample.image << 32 ^ workspace->sent_epoch, key);
}

static ALWAYS_INLINE bool capture_is_new(struct capture_env *env, uint64_t key)
{
    return capture_sent_add(&env->workspace->sent, sent_key(env, key));
}

static ALWAYS_INLINE void capture_forget(struct capture_env *env, uint64_t key)
{
    capture_sent_remove(&env->workspace->sent, sent_key(env, key));
}

static ALWAYS_INLINE const struct runtime_configs *configs_of(const struct bpf_workspace *workspace)
{
    return bpf_map_lookup_elem(&runtimes, &(uint32_t){ workspace->sample.pid });
}

/** Global, because this takes 100 instructions, which the verifier would check for each reader. */
NOINLINE int reset_capture(void)
{
    struct bpf_workspace *workspace = get_workspace();
    if (!workspace)
        return 0;
    workspace->capture.depth = 0;
    drop_views(workspace);
    __builtin_memset(workspace->capture.state, 0, sizeof(workspace->capture.state));
    return 0;
}

// Each reader runs in a global function, which the verifier checks once and from a known state.
#define DEFINE_CAPTURE(kind, name)                                                                 \
    static long name##_take_step(uint64_t index, struct capture_env *env)                          \
    {                                                                                              \
        struct bpf_sample *sample = &env->workspace->sample;                                       \
        if (index == capture_max_steps(config.max_depth) ||                                        \
            env->workspace->capture.depth > config.max_depth)                                      \
            sample->is_capture_cut = true;                                                         \
        return sample->is_capture_cut ||                                                           \
               !name##_capture_step(&env->workspace->capture, env->config, env);                   \
    }                                                                                              \
                                                                                                   \
    NOINLINE int name##_run_capture(void)                                                          \
    {                                                                                              \
        struct bpf_workspace *workspace = get_workspace();                                         \
        const struct runtime_configs *configs = workspace ? configs_of(workspace) : NULL;          \
        if (!configs || !configs->of[kind].serial)                                                 \
            return 0;                                                                              \
        struct capture_env env = { workspace, &configs->of[kind], kind };                          \
        reset_capture();                                                                           \
        bpf_loop(capture_max_steps(config.max_depth) + 1, name##_take_step, &env, 0);              \
        return 0;                                                                                  \
    }
