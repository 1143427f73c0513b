// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Copies a thread's labels, innermost first, with their strings.
#pragma once

#include <stddef.h>

#include "runtime/capture_env.h"
#include "runtime/labels/items.h"
#include "runtime/labels/stack.h"

struct labels_state {
    uint64_t labels; // the address of the array; 0 before the first step
    uint64_t left;
};

static ALWAYS_INLINE bool labels_begin(struct labels_state *state, uint64_t slot,
                                       struct capture_env *env)
{
    uint64_t stack;
    struct {
        uint64_t magic, depth, tag;
    } header;
    _Static_assert(sizeof(header) == offsetof(struct label_stack, labels), "the same fields");
    if (!capture_read(env, slot, &stack, sizeof(stack)) || !stack ||
        !capture_read(env, stack, &header, sizeof(header)) || header.magic != LABEL_STACK_MAGIC)
        return false;

    if (header.tag)
        capture_emit_string(env, LABEL_ITEM_TAG, 0, header.tag, LABEL_TAG_SIZE);
    state->labels = stack + sizeof(header);
    state->left = MIN(header.depth, LABEL_STACK_CAPACITY);
    return state->left;
}

static ALWAYS_INLINE bool labels_capture_step(struct capture *capture,
                                              const struct runtime_config *config,
                                              struct capture_env *env)
{
    struct labels_state *state = (struct labels_state *)capture->state;
    if (!state->labels) {
        const struct labels_config *own = (const struct labels_config *)config->words;
        return labels_begin(state, capture->thread_pointer + own->tls_offset, env);
    }

    struct label label;
    state->left--;
    if (!capture_read(env, state->labels + state->left * sizeof(label), &label, sizeof(label)) ||
        !label.name)
        return state->left;
    if (!capture_emit(env, LABEL_ITEM_LABEL, 0, &label, sizeof(label)))
        return false;
    capture_emit_string(env, LABEL_ITEM_NAME, 0, label.name, LABEL_TEXT_SIZE);
    if (label.detail)
        capture_emit_string(env, LABEL_ITEM_DETAIL, 0, label.detail, LABEL_TEXT_SIZE);
    if (label.category)
        capture_emit_string(env, LABEL_ITEM_CATEGORY, 0, label.category, LABEL_TEXT_SIZE);
    if (label.file)
        capture_emit_string(env, LABEL_ITEM_FILE, 0, label.file, LABEL_TEXT_SIZE);
    return state->left;
}
