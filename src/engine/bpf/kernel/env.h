// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The walker's environment in the kernel.
#pragma once

#include "engine/bpf/kernel/kernel.h"
#include "engine/bpf/kernel/lookup.h"
#include "walk/walker.h"

struct walk_env {
    struct bpf_workspace *workspace;
};

static ALWAYS_INLINE bool env_is_partial(struct walk_env *env)
{
    (void)env;
    return true;
}

static ALWAYS_INLINE bool env_read_code(struct walk_env *env, uint64_t addr, uint64_t *bytes)
{
    (void)env;
    return !bpf_probe_read_user(bytes, sizeof(*bytes), (const void *)addr);
}

/** A call of the helper costs as much as copying a kilobyte, so take the rest of the page. */
NOINLINE int move_window(uint64_t addr)
{
    struct bpf_workspace *workspace = get_workspace();
    if (!workspace)
        return false;
    uint64_t size = BPF_WINDOW_SIZE - addr % BPF_WINDOW_SIZE;
    if (size < ARCH_WORD_SIZE || addr < workspace->window_addr)
        size = ARCH_WORD_SIZE; // A word across pages, or a register that was saved further down.
    OPAQUE(size);
    bool is_read = size <= BPF_WINDOW_SIZE &&
                   !bpf_probe_read_user(workspace->window, size, (const void *)addr);
    workspace->window_addr = addr;
    workspace->window_size = is_read ? size - (ARCH_WORD_SIZE - 1) : 0;
    return is_read;
}

static ALWAYS_INLINE bool env_read(struct walk_env *env, uint64_t addr, uint64_t *word)
{
    struct bpf_workspace *workspace = env->workspace;
    if (UNLIKELY(addr - workspace->window_addr >= workspace->window_size) && !move_window(addr))
        return false;
    uint64_t offset = addr - READ_ONCE(workspace->window_addr);
    const uint64_t *place = (const uint64_t *)&workspace->window[offset % BPF_WINDOW_SIZE];
    OPAQUE(place); // The compiler would read a word that may be unaligned a byte at a time.
    *word = *place;
    return true;
}

static ALWAYS_INLINE void env_find_rule(struct walk_env *env, uint64_t addr, struct walk_rule *rule)
{
    find_rule(env->workspace, addr, rule);
}

static ALWAYS_INLINE enum walk_end env_apply_cfi(struct walk_env *env, uint64_t addr,
                                                 const struct walk_regs *regs,
                                                 struct walk_regs *caller)
{
    (void)env, (void)addr, (void)regs, (void)caller;
    return WALK_SUSPENDED;
}

/** Room for @p size bytes at @p offset in the sample's body, or NULL. */
static ALWAYS_INLINE void *body_at(struct bpf_workspace *workspace, uint64_t offset, size_t size)
{
    OPAQUE(offset);
    return offset <= bpf_body_size(config.max_depth) - size ? workspace->body + offset : NULL;
}

static ALWAYS_INLINE bool env_emit(struct walk_env *env, uint32_t index, struct walk_frame frame)
{
    struct walk_frame *place = body_at(
        env->workspace, env->workspace->frames_offset + index * sizeof(frame), sizeof(frame));
    if (place)
        *place = frame;
    return place;
}

/** Defines run_walk(), which repeats @p step. It is global, so the verifier checks it only once. */
#define DEFINE_WALK(step)                                                                          \
    static long take_step(uint64_t index, struct walk_env *env)                                    \
    {                                                                                              \
        (void)index;                                                                               \
        struct bpf_workspace *workspace = env->workspace;                                          \
        workspace->sample.end = step(&workspace->walk, env);                                       \
        return workspace->sample.end != WALK_CONTINUE;                                             \
    }                                                                                              \
                                                                                                   \
    NOINLINE int run_walk(void)                                                                    \
    {                                                                                              \
        struct walk_env env = { get_workspace() };                                                 \
        if (env.workspace)                                                                         \
            bpf_loop(config.max_depth + 1, take_step, &env, 0);                                    \
        return 0;                                                                                  \
    }
