// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The reader's steps that describe a site: its names, its file and its line. They run while the
// frame is on the stack, which is the only time at which all that is sure to exist.
#pragma once

#include "runtime/ruby/lines.h"
#include "runtime/ruby/state.h"

static ALWAYS_INLINE enum ruby_phase ruby_begin_class(struct ruby_state *state, uint64_t klass)
{
    state->klass = klass;
    state->is_singleton = false;
    state->links_left = RUBY_MAX_LINKS;
    return klass ? RUBY_FIND_CLASS : RUBY_IDENTIFY;
}

static ALWAYS_INLINE enum ruby_phase ruby_describe_cfunc(struct ruby_state *state,
                                                         const struct ruby_config *config,
                                                         struct capture_env *env)
{
    struct ruby_site site = { .function = state->method.code };
    if (!capture_emit(env, RUBY_ITEM_SITE, 0, &site, sizeof(site)) ||
        !ruby_emit_string(env, config, RUBY_ITEM_LABEL,
                          ruby_string_of_id(env, config, state->method.id)))
        return RUBY_GIVE_UP;
    return RUBY_EMIT_CLASS;
}

/** Returns the address of the body, or 0. */
static ALWAYS_INLINE uint64_t ruby_read_body(struct capture_env *env, uint64_t value,
                                             struct ruby_body *out)
{
    struct ruby_object iseq;
    if (!ruby_read_object(env, value, &iseq) || (iseq.flags & RUBY_IMEMO_MASK) != RUBY_IMEMO_ISEQ ||
        !capture_read(env, iseq.body, out, sizeof(*out)))
        return 0;
    return iseq.body;
}

static ALWAYS_INLINE enum ruby_phase ruby_describe_iseq(struct ruby_state *state,
                                                        const struct ruby_config *config,
                                                        struct capture_env *env)
{
    struct ruby_body body;
    uint64_t body_addr = ruby_read_body(env, state->iseq, &body);
    if (!body_addr)
        return RUBY_GIVE_UP;
    state->path = body.pathobj;
    state->links_left = RUBY_MAX_LINKS;

    struct ruby_site site = {
        .function = ruby_read_word(env, body.iseq_encoded), // An instruction is its code's address.
        .first_line = body.first_lineno >> config->layout.first_line_shift,
        .line = ruby_line_at(env, &body, body_addr + config->layout.body_lines, state->pc),
    };
    return capture_emit(env, RUBY_ITEM_SITE, 0, &site, sizeof(site)) ? RUBY_FIND_LABELS
                                                                     : RUBY_GIVE_UP;
}

static ALWAYS_INLINE enum ruby_phase ruby_find_labels(struct ruby_state *state,
                                                      const struct ruby_config *config,
                                                      struct capture_env *env)
{
    struct ruby_body body;
    uint64_t body_addr = ruby_read_body(env, state->iseq, &body);
    if (!body_addr || !state->links_left--)
        return RUBY_GIVE_UP;
    state->label = body.label;
    state->base_label = body.base_label;
    if (!config->layout.merges_rescue_frames || body.type < RUBY_ISEQ_RESCUE ||
        body.type > RUBY_ISEQ_EVAL)
        return RUBY_EMIT_LABELS;
    state->iseq = ruby_read_word(env, body_addr + config->layout.body_parent);
    return state->iseq ? RUBY_FIND_LABELS : RUBY_EMIT_LABELS;
}

static ALWAYS_INLINE enum ruby_phase ruby_emit_labels(struct ruby_state *state,
                                                      const struct ruby_config *config,
                                                      struct capture_env *env)
{
    if (!ruby_emit_string(env, config, RUBY_ITEM_LABEL, state->label) ||
        (state->base_label != state->label &&
         !ruby_emit_string(env, config, RUBY_ITEM_BASE_LABEL, state->base_label)))
        return RUBY_GIVE_UP;
    return RUBY_EMIT_PATH;
}

static ALWAYS_INLINE enum ruby_phase
ruby_emit_path(struct ruby_state *state, const struct ruby_config *config, struct capture_env *env)
{
    // It is one string, or an array of the path as it was given and the real one, which may be nil.
    enum { GIVEN_PATH, REAL_PATH };
    uint64_t path = ruby_array_at(env, state->path, REAL_PATH);
    if (!ruby_is_object(path))
        path = ruby_array_at(env, state->path, GIVEN_PATH) ?: state->path;
    if (!ruby_emit_string(env, config, RUBY_ITEM_PATH, path))
        return RUBY_GIVE_UP;
    return state->has_method ? RUBY_EMIT_CLASS : RUBY_EMIT_FRAME;
}

/** Goes on with what a class holds: a singleton's object, or the name of any other. */
static ALWAYS_INLINE enum ruby_phase ruby_follow_class(struct ruby_state *state, uint64_t value)
{
    state->klass = value;
    if (!ruby_is_object(value))
        return RUBY_IDENTIFY; // It is anonymous.
    return state->wants_attached ? RUBY_FIND_CLASS : RUBY_DIGEST_CLASS;
}

static ALWAYS_INLINE enum ruby_phase
ruby_find_class(struct ruby_state *state, const struct ruby_config *config, struct capture_env *env)
{
    struct ruby_object klass;
    uint64_t type = ruby_read_object(env, state->klass, &klass);
    if (!type || type == RUBY_T_MOVED || !state->links_left--)
        return RUBY_GIVE_UP;
    if (type == RUBY_T_ICLASS) { // It stands for a module among the ancestors of a class.
        state->klass = klass.klass;
        return RUBY_FIND_CLASS;
    }

    // A method of one object has no class to name, unless that object is an ordinary class.
    state->wants_attached = type == RUBY_T_CLASS && klass.flags & config->layout.singleton_flag;
    if (type != RUBY_T_CLASS && type != RUBY_T_MODULE)
        return state->is_singleton ? RUBY_IDENTIFY : RUBY_GIVE_UP;
    if (state->wants_attached && state->is_singleton)
        return RUBY_IDENTIFY;
    state->is_singleton |= state->wants_attached;

    if (config->layout.class_storage != RUBY_CLASS_FIELDS)
        return ruby_variables_begin(&state->variables, &klass, config, env) ? RUBY_SEARCH_VARIABLES
                                                                            : RUBY_GIVE_UP;
    uint64_t value;
    uint64_t offset =
        state->wants_attached ? config->layout.class_attached : config->layout.class_path;
    if (!capture_read(env, state->klass + offset, &value, sizeof(value)))
        return RUBY_GIVE_UP;
    return ruby_follow_class(state, value);
}

static ALWAYS_INLINE enum ruby_phase ruby_search_variables(struct ruby_state *state,
                                                           const struct ruby_config *config,
                                                           struct capture_env *env)
{
    struct ruby_table_entry variable;
    if (!state->links_left-- || !ruby_variables_next(&state->variables, config, env, &variable))
        return RUBY_GIVE_UP;
    if (!variable.key)
        return ruby_follow_class(state, 0);
    uint64_t wanted = state->wants_attached ? config->class_attached_id : config->class_path_id;
    return variable.key == wanted ? ruby_follow_class(state, variable.record)
                                  : RUBY_SEARCH_VARIABLES;
}

/** Goes by the end of a long name. */
static ALWAYS_INLINE enum ruby_phase ruby_digest_class(struct ruby_state *state,
                                                       const struct ruby_config *config,
                                                       struct capture_env *env)
{
    struct ruby_text text;
    if (!ruby_find_text(env, config, state->klass, &text))
        return RUBY_GIVE_UP;
    __builtin_memset(state->name_words, 0, sizeof(state->name_words));
    uint64_t size = MIN(text.length, sizeof(state->name_words) - 1);
    __asm__("" : "+r"(size)); // The remainder below gives the eBPF verifier its bound.
    if (text.is_literal)
        state->name_words[0] = text.bytes;
    else if (!capture_read(env, text.bytes + text.length - size, state->name_words,
                           size % sizeof(state->name_words)))
        return RUBY_GIVE_UP;

    uint64_t digest = text.length;
#pragma GCC unroll 16
    for (unsigned i = 0; i < RUBY_DIGEST_WORDS; i++)
        digest = (digest ^ digest >> 32 ^ state->name_words[i]) * HASH_MULTIPLIER;
    state->method.class_name = state->klass;
    state->method.class_digest = digest;
    return RUBY_IDENTIFY;
}

static ALWAYS_INLINE enum ruby_phase
ruby_emit_class(struct ruby_state *state, const struct ruby_config *config, struct capture_env *env)
{
    uint64_t name = state->method.class_name;
    uint8_t tag = state->is_singleton ? RUBY_ITEM_SINGLETON_CLASS : RUBY_ITEM_CLASS;
    return !name || ruby_emit_string(env, config, tag, name) ? RUBY_EMIT_FRAME : RUBY_GIVE_UP;
}
