// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the Ruby frames of a thread, innermost first.
#pragma once

#include "runtime/ruby/describe.h"
#include "runtime/tls_reader.h"

/** Whether this thread is the last to have taken its Ractor's lock, which it may have given up. */
static ALWAYS_INLINE bool ruby_holds_lock(uint64_t context_addr, const struct ruby_context *context,
                                          const struct ruby_config *config, struct capture_env *env)
{
    uint64_t ractor = ruby_read_word(env, context->thread_ptr + RUBY_THREAD_RACTOR);
    return ruby_read_word(env, ractor + config->ractor_running) == context_addr;
}

static ALWAYS_INLINE enum ruby_phase ruby_begin(struct ruby_state *state, uint64_t thread_pointer,
                                                const struct ruby_config *config,
                                                struct capture_env *env)
{
    uint64_t context_addr = ruby_read_word(env, tls_address(&config->context, thread_pointer, env));
    struct ruby_context context;
    uint8_t gc_flags;
    if (!context_addr || !capture_read(env, context_addr, &context, sizeof(context)) ||
        !capture_read(env, config->gc_flags, &gc_flags, sizeof(gc_flags)))
        return RUBY_END;

    // A thread that is starting or ending has no stack.
    state->stack = context.vm_stack;
    state->cfp = context.cfp;
    state->tag = context.tag;
    state->cfp_end = context.vm_stack + context.vm_stack_size * sizeof(uint64_t);
    if (!context.vm_stack || context.vm_stack % sizeof(uint64_t) ||
        context.cfp < context.vm_stack || context.cfp > state->cfp_end ||
        (state->cfp_end - context.cfp) % config->layout.frame_size)
        return RUBY_END;

    // This counts the collections that have finished marking. What is in use after one of them
    // survives until the next has. Moving frees nothing that is in use, so it need not count yet.
    state->epoch = ruby_read_word(env, config->gc_count) - (gc_flags & RUBY_GC_MARKING_OR_MOVING);

    // The collector's flags are the whole process's, but each Ractor has a lock. A Ractor counts as
    // blocking while none of its threads holds that.
    bool holds_lock = ruby_holds_lock(context_addr, &context, config, env);
    uint64_t ractor_counts = ruby_read_word(env, config->ractor_counts);
    bool has_other_ractors = (uint32_t)ractor_counts > 1;
    state->is_contended = !holds_lock || ractor_counts > 1;
    if (!(gc_flags & RUBY_GC_RUNNING))
        return RUBY_READ_FRAME;
    if (holds_lock)
        capture_emit(env, RUBY_ITEM_GC, has_other_ractors, &gc_flags, 0);
    if ((holds_lock && !has_other_ractors) || !(gc_flags & RUBY_GC_WILL_COMPACT))
        return RUBY_READ_FRAME;

    // Another thread may be about to move objects and to protect their pages, so touch none of
    // them.
    state->cfp = state->cfp_end;
    return RUBY_GIVE_UP;
}

/** An environment lies on the stack above its caller's, unless a Proc has moved it to the heap. */
static ALWAYS_INLINE bool ruby_read_environment(struct ruby_state *state, uint64_t ep,
                                                struct capture_env *env)
{
    struct ruby_environment *out = &state->environment;
    uint64_t addr = ep - offsetof(struct ruby_environment, flags);
    if (addr % sizeof(addr))
        return false;
    if (addr - state->stack < state->cfp_end - state->stack) {
        const struct ruby_environment *seen =
            capture_view(env, CAPTURE_DOWNWARD, addr, out, sizeof(*out));
        if (!seen)
            return false;
        *out = *seen;
    } else if (!capture_read(env, addr, out, sizeof(*out))) {
        return false;
    }
    return out->flags & RUBY_ENV_IS_FLAGS;
}

static ALWAYS_INLINE enum ruby_phase
ruby_read_frame(struct ruby_state *state, const struct ruby_config *config, struct capture_env *env)
{
    state->frame = (struct ruby_frame){ .epoch = state->epoch };
    if (state->cfp + config->layout.frame_size >= state->cfp_end) { // The outermost is a dummy.
        capture_emit(env, RUBY_ITEM_ROOT, 0, &state->tag, sizeof(state->tag));
        return RUBY_END;
    }
    struct ruby_control_frame spare;
    const struct ruby_control_frame *control =
        capture_view(env, CAPTURE_UPWARD, state->cfp, &spare, sizeof(spare));
    if (!control) {
        state->cfp = state->cfp_end;
        return RUBY_GIVE_UP;
    }
    state->cfp += config->layout.frame_size;
    state->pc = control->pc;
    state->iseq = control->iseq;
    state->ep = control->ep;
    if (!ruby_read_environment(state, state->ep, env))
        return RUBY_GIVE_UP;

    state->magic = state->environment.flags & RUBY_MAGIC_MASK;
    state->frame.flags = state->environment.flags & RUBY_ENV_FINISH ? RUBY_FRAME_FINISH : 0;
    state->links_left = RUBY_MAX_LINKS;
    switch (state->magic) {
    case RUBY_MAGIC_IFUNC: // a block that is written in C
    case RUBY_MAGIC_DUMMY:
        return RUBY_READ_FRAME;
    case RUBY_MAGIC_TOP: // Without a pc, it stands for the set-up of a C extension.
        return state->pc ? RUBY_RECOGNIZE : RUBY_READ_FRAME;
    case RUBY_MAGIC_CFUNC:
        state->pc = state->iseq = 0; // Compiled code leaves junk there.
        state->frame.flags = RUBY_FRAME_CFUNC;
        return RUBY_RECOGNIZE;
    case RUBY_MAGIC_RESCUE:
        state->frame.flags |= RUBY_FRAME_RESCUE;
        return RUBY_RECOGNIZE;
    case RUBY_MAGIC_METHOD:
    case RUBY_MAGIC_BLOCK:
    case RUBY_MAGIC_CLASS:
    case RUBY_MAGIC_EVAL:
        return RUBY_RECOGNIZE;
    default:
        state->frame.flags = 0;
        return RUBY_GIVE_UP;
    }
}

static ALWAYS_INLINE bool ruby_read_outer_environment(struct ruby_state *state,
                                                      struct capture_env *env)
{
    const uint64_t tag_mask = 3;
    return ruby_read_environment(state, state->environment.previous & ~tag_mask, env);
}

/**
 * Folds one environment into the frame's alias. This follows no pointer into the heap of objects,
 * whose pages are scattered, and so it is all that most frames of most samples cost.
 */
static ALWAYS_INLINE enum ruby_phase ruby_recognize(struct ruby_state *state,
                                                    struct capture_env *env)
{
    struct ruby_frame *frame = &state->frame;
    frame->alias = hash_combine(frame->alias, state->environment.me_or_cref);
    if (!(state->environment.flags & RUBY_ENV_LOCAL))
        return state->links_left-- && ruby_read_outer_environment(state, env) ? RUBY_RECOGNIZE
                                                                              : RUBY_GIVE_UP;

    frame->alias = hash_combine(hash_combine(frame->alias + frame->epoch, state->iseq), state->pc);
    if (!capture_is_new(env, frame->alias))
        return RUBY_EMIT_FRAME;
    frame->flags |= RUBY_FRAME_HAS_KEY;
    state->has_method = state->is_in_eval = false;
    state->links_left = RUBY_MAX_LINKS;
    return ruby_read_environment(state, state->ep, env) ? RUBY_FIND_METHOD : RUBY_GIVE_UP;
}

static ALWAYS_INLINE enum ruby_phase
ruby_read_method(struct ruby_state *state, const struct ruby_object *entry, struct capture_env *env)
{
    struct ruby_definition definition;
    if (!capture_read(env, entry->def, &definition, sizeof(definition)))
        return RUBY_GIVE_UP;
    // The label of a block that define_method was given does not name that method.
    bool is_qualified = (definition.type & RUBY_METHOD_TYPE_MASK) != RUBY_METHOD_FROM_BLOCK;
    state->method = (struct ruby_method){
        .entry = state->environment.me_or_cref,
        .klass = entry->defined_class,
        .type = definition.type & RUBY_METHOD_TYPE_MASK,
        .code = definition.code,
        .id = definition.original_id,
        .serial = definition.method_serial,
    };
    state->has_method = true;
    return ruby_begin_class(state, is_qualified ? entry->defined_class : 0);
}

/** Looks for the method in one environment. That of a block leads to the one around it. */
static ALWAYS_INLINE enum ruby_phase ruby_find_method(struct ruby_state *state,
                                                      struct capture_env *env)
{
    struct ruby_environment *environment = &state->environment;
    if (!state->links_left--)
        return RUBY_GIVE_UP;
    state->is_in_eval |= (environment->flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_EVAL;

    if (environment->me_or_cref) {
        state->has_method = environment->me_or_cref == state->method.entry;
        if (state->has_method)
            return RUBY_IDENTIFY;
        struct ruby_object object;
        if (!ruby_read_object(env, environment->me_or_cref, &object))
            return RUBY_GIVE_UP;
        switch (object.flags & RUBY_IMEMO_MASK) {
        case RUBY_IMEMO_METHOD_ENTRY:
            return ruby_read_method(state, &object, env);
        case RUBY_IMEMO_SVAR: // $~ and $_ have taken the slot, and keep what was there.
            environment->me_or_cref = object.me_or_cref;
            return RUBY_FIND_METHOD;
        case RUBY_IMEMO_CREF:
            break;
        default:
            return RUBY_GIVE_UP;
        }
    }
    if (environment->flags & RUBY_ENV_LOCAL)
        return RUBY_IDENTIFY;
    return ruby_read_outer_environment(state, env) ? RUBY_FIND_METHOD : RUBY_GIVE_UP;
}

/** A frame that is half written has the parts of two calls. */
static ALWAYS_INLINE bool ruby_is_consistent(const struct ruby_state *state)
{
    if (state->magic == RUBY_MAGIC_CFUNC)
        return state->has_method && state->method.type != RUBY_METHOD_ISEQ;
    if (state->magic == RUBY_MAGIC_METHOD)
        return state->has_method && state->method.code == state->iseq;
    return true;
}

static ALWAYS_INLINE uint64_t ruby_sent_key(const struct ruby_frame *frame)
{
    return frame->flags & RUBY_FRAME_LASTING ? frame->key : frame->key + frame->epoch;
}

/**
 * Addresses are reused, but a method's serial number is not, and its code lives as long as it does.
 * Classes can share a method, though, so the key takes in the contents of the class's name.
 * Code that belongs to no method is known by its address, which holds for one epoch.
 */
static ALWAYS_INLINE enum ruby_phase ruby_identify(struct ruby_state *state,
                                                   struct capture_env *env)
{
    if (!ruby_is_consistent(state))
        return RUBY_GIVE_UP;
    uint64_t key = hash_combine(hash_combine(state->magic, state->iseq), state->pc);
    if (state->has_method)
        key = hash_combine(hash_combine(key, state->method.serial),
                           state->method.klass + state->method.class_digest);
    state->frame.key = key;
    if (state->has_method && !state->is_in_eval)
        state->frame.flags |= RUBY_FRAME_LASTING;
    if (!capture_is_new(env, ruby_sent_key(&state->frame)))
        return RUBY_EMIT_FRAME;
    state->frame.flags |= RUBY_FRAME_DESCRIBED;
    return state->magic == RUBY_MAGIC_CFUNC ? RUBY_DESCRIBE_CFUNC : RUBY_DESCRIBE_ISEQ;
}

static ALWAYS_INLINE enum ruby_phase ruby_give_up(struct ruby_state *state, struct capture_env *env)
{
    if (state->frame.flags & RUBY_FRAME_HAS_KEY)
        capture_forget(env, state->frame.alias);
    if (state->frame.flags & RUBY_FRAME_DESCRIBED)
        capture_forget(env, ruby_sent_key(&state->frame));
    state->method.entry = 0; // Its class may not have been found.
    state->frame.flags |= RUBY_FRAME_UNREADABLE;
    return RUBY_EMIT_FRAME;
}

static ALWAYS_INLINE enum ruby_phase ruby_emit_frame(struct ruby_state *state,
                                                     struct capture_env *env)
{
    state->frame_count++;
    return capture_emit(env, RUBY_ITEM_FRAME, 0, &state->frame, sizeof(state->frame))
               ? RUBY_READ_FRAME
               : RUBY_END;
}

static ALWAYS_INLINE enum ruby_phase ruby_rare_step(struct ruby_state *state,
                                                    uint64_t thread_pointer,
                                                    const struct ruby_config *config,
                                                    struct capture_env *env)
{
    switch (state->phase) {
    case RUBY_BEGIN:
        return ruby_begin(state, thread_pointer, config, env);
    case RUBY_FIND_METHOD:
        return ruby_find_method(state, env);
    case RUBY_IDENTIFY:
        return ruby_identify(state, env);
    case RUBY_DESCRIBE_CFUNC:
        return ruby_describe_cfunc(state, config, env);
    case RUBY_DESCRIBE_ISEQ:
        return ruby_describe_iseq(state, config, env);
    case RUBY_FIND_LABELS:
        return ruby_find_labels(state, config, env);
    case RUBY_EMIT_LABELS:
        return ruby_emit_labels(state, config, env);
    case RUBY_EMIT_PATH:
        return ruby_emit_path(state, config, env);
    case RUBY_FIND_CLASS:
        return ruby_find_class(state, config, env);
    case RUBY_SEARCH_VARIABLES:
        return ruby_search_variables(state, config, env);
    case RUBY_DIGEST_CLASS:
        return ruby_digest_class(state, config, env);
    case RUBY_EMIT_CLASS:
        return ruby_emit_class(state, config, env);
    case RUBY_GIVE_UP:
        return ruby_give_up(state, env);
    default:
        return RUBY_END;
    }
}

/** A frame that has been seen before takes one step. */
static ALWAYS_INLINE enum ruby_phase ruby_step(struct ruby_state *state, uint64_t thread_pointer,
                                               const struct ruby_config *config,
                                               struct capture_env *env)
{
    enum ruby_phase phase = state->phase;
    if (phase < RUBY_READ_FRAME || phase > RUBY_EMIT_FRAME)
        return ruby_rare_step(state, thread_pointer, config, env);
    if (phase == RUBY_READ_FRAME)
        phase = ruby_read_frame(state, config, env);
    if (phase == RUBY_RECOGNIZE)
        phase = ruby_recognize(state, env);
    return phase == RUBY_EMIT_FRAME ? ruby_emit_frame(state, env) : phase;
}

static ALWAYS_INLINE bool ruby_capture_step(struct capture *capture,
                                            const struct runtime_config *config,
                                            struct capture_env *env)
{
    struct ruby_state *state = (struct ruby_state *)capture->state;
    capture->hints.generated_frame_words = RUBY_YJIT_FRAME_WORDS;
    capture->hints.generated_stub_words = RUBY_YJIT_STUB_WORDS;
    state->phase =
        ruby_step(state, capture->thread_pointer, (const struct ruby_config *)config->words, env);
    capture->depth = state->frame_count;
    capture->is_contended = state->is_contended;
    return state->phase != RUBY_END;
}
