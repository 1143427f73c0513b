// The functions of runtime/capture_env.h, for environments that see memory a page at a time and
// collect items in a buffer. Async-signal-safe. The including file defines view_of(), and before
// this header a `struct capture_env` with the members that are used here.
#pragma once

#include <string.h>

#include "runtime/capture_env.h"
#include "walk/arch.h"

/** Where the bytes from @p addr to the end of its page can be read until the next call, or NULL. */
static inline const uint8_t *view_of(struct capture_env *env, uint64_t addr);

static uint32_t size_in_page(uint64_t addr, uint32_t size)
{
    return MIN(size, ARCH_PAGE_SIZE - addr % ARCH_PAGE_SIZE);
}

static NOINLINE bool read_across_pages(struct capture_env *env, uint64_t addr, uint8_t *out,
                                       uint32_t size)
{
    for (uint32_t step; size; addr += step, out += step, size -= step) {
        const uint8_t *view = view_of(env, addr);
        if (!view)
            return false;
        step = size_in_page(addr, size);
        memcpy(out, view, step);
    }
    return true;
}

static bool capture_read(struct capture_env *env, uint64_t addr, void *out, uint32_t size)
{
    if (UNLIKELY(size_in_page(addr, size) != size))
        return read_across_pages(env, addr, out, size);
    const uint8_t *view = view_of(env, addr);
    if (view)
        memcpy(out, view, size);
    return view;
}

static const void *capture_view(struct capture_env *env, enum capture_course course, uint64_t addr,
                                void *spare, uint32_t size)
{
    (void)course;
    if (UNLIKELY(size_in_page(addr, size) != size))
        return read_across_pages(env, addr, spare, size) ? spare : NULL;
    return view_of(env, addr);
}

/** Where the bytes of the next item go, or NULL if there is no room for @p size. */
static uint8_t *next_bytes(struct capture_env *env, uint32_t size)
{
    if (size > CAPTURE_MAX_ITEM_SIZE)
        return NULL;
    size_t start = env->size + sizeof(struct capture_item);
    env->is_cut |= start + ALIGN_UP(size, CAPTURE_ALIGNMENT) > capture_capacity(env->max_depth);
    return env->is_cut ? NULL : env->items + start;
}

static bool add_item(struct capture_env *env, uint8_t tag, uint32_t value, uint32_t size)
{
    struct capture_item item = { env->runtime, tag, size, value };
    memcpy(env->items + env->size, &item, sizeof(item));
    env->size += sizeof(item) + ALIGN_UP(size, CAPTURE_ALIGNMENT);
    return true;
}

static bool capture_emit(struct capture_env *env, uint8_t tag, uint32_t value, const void *bytes,
                         uint32_t size)
{
    uint8_t *out = next_bytes(env, size);
    if (out && size)
        memcpy(out, bytes, size);
    return out && add_item(env, tag, value, size);
}

static bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t size)
{
    uint8_t *out = next_bytes(env, size);
    return out && read_across_pages(env, addr, out, size) && add_item(env, tag, value, size);
}

static bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t max_size)
{
    uint8_t *out = max_size ? next_bytes(env, max_size) : NULL;
    if (!out)
        return false;
    uint32_t size = 0;
    for (bool has_ended = false; !has_ended && size < max_size;) {
        const uint8_t *view = view_of(env, addr + size);
        if (!view)
            return false;
        uint32_t span = size_in_page(addr + size, max_size - size);
        size_t length = strnlen((const char *)view, span);
        has_ended = length < span;
        memcpy(out + size, view, length);
        size += length + has_ended;
    }
    out[size - 1] = '\0';
    return add_item(env, tag, value, size);
}

static bool capture_is_new(struct capture_env *env, uint64_t key)
{
    return capture_sent_add(&env->sent, capture_sent_key(env->config, env->epoch, key));
}

static void capture_forget(struct capture_env *env, uint64_t key)
{
    capture_sent_remove(&env->sent, capture_sent_key(env->config, env->epoch, key));
}

/** Runs the reader NAME_capture_step() to its end, or to a limit. */
#define PAGED_CAPTURE_RUN(name, env)                                                               \
    for (uint32_t left = capture_max_steps((env)->max_depth);                                      \
         !(env)->is_cut && name##_capture_step(&(env)->capture, (env)->config, env);)              \
    (env)->is_cut |= --left == 0 || (env)->capture.depth > (env)->max_depth
