// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the frames of V8 at the instant of a sample.
//
// They are on the native stack, in chains of frame pointers from an exit frame up to an entry
// frame, which leads to the next exit frame. The reader follows these and steps over all C++, so it
// does not depend on the native walk, which may be finished much later. It tells that walk that the
// chains can be trusted, and the decoder matches the two by stack address.
#pragma once

#include "runtime/tls_reader.h"
#include "runtime/v8/reader_code.h"

enum { V8_MAX_FRAMELESS_SIZE = 4 * KIB }; // of a built-in that another one calls

static ALWAYS_INLINE bool v8_is_in_builtin(struct v8_reader reader, uint64_t pc)
{
    return MIN(pc - reader.state->builtins_start, pc - reader.config->builtins_start) <
           reader.config->builtins_size;
}

static ALWAYS_INLINE bool v8_is_in_text(struct v8_reader reader, uint64_t pc)
{
    return pc - reader.config->text_start < reader.config->text_size;
}

/** C and C++ may keep anything in the register, so nothing is read through it before this test. */
static ALWAYS_INLINE bool v8_may_be_frame(struct v8_reader reader, uint64_t fp)
{
    uint64_t sp = reader.capture->registers[ARCH_REG_SP];
    return fp % ARCH_WORD_SIZE == 0 && fp - sp <= reader.state->entry_sp - sp;
}

/** Finds the innermost frame. False if the thread is not inside a script. */
static ALWAYS_INLINE bool v8_begin(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    struct capture *capture = reader.capture;
    const struct v8_layout *layout = &reader.config->layout;
    uint64_t isolate, pc = capture->registers[ARCH_REG_PC], sp = capture->registers[ARCH_REG_SP];
    if (!v8_read_word(reader,
                      tls_address(&reader.config->isolate, capture->thread_pointer, reader.env),
                      &isolate) ||
        !isolate)
        return false;

    // The collector's threads borrow an isolate. A thread's control block is on top of its stack.
    uint64_t top = isolate + reader.config->context, exit_fp, fast_call_fp, marker;
    if (!v8_read_word(reader, top + layout->entry_sp, &state->entry_sp) || state->entry_sp <= sp ||
        capture->thread_pointer - sp < state->entry_sp - sp ||
        !capture_read(reader.env, top + layout->thread_id, &state->thread_id,
                      sizeof(state->thread_id)) ||
        !v8_read_word(reader, top + layout->exit_fp, &exit_fp) ||
        !v8_read_word(reader, isolate + layout->fast_call_fp, &fast_call_fp) ||
        !v8_read_word(reader, isolate + layout->builtin_entries, &state->builtins_start))
        return false;
    if (state->builtins_start - reader.config->builtins_start >= reader.config->builtins_size)
        capture_emit(reader.env, V8_ITEM_BUILTIN_COPY, 0, &state->builtins_start,
                     sizeof(state->builtins_start));

    // Regular expressions are called like C functions.
    uint64_t fp = capture->registers[ARCH_REG_FP];
    if (v8_is_in_builtin(reader, pc) || !(exit_fp | fast_call_fp) ||
        (!exit_fp && v8_may_be_frame(reader, fp) &&
         v8_read_word(reader, fp + V8_FP_MARKER, &marker) &&
         marker == layout->regexp_frame * 2ULL)) {
        state->next_fp = fp;
        state->next_pc = pc;
        v8_push(state, V8_TASK_LEAF, V8_ITEM_FRAME, pc, 0, 0);
    } else if (exit_fp) {
        state->next_fp = exit_fp;
    } else {
        state->next_fp = fast_call_fp;
        v8_read_word(reader, isolate + layout->fast_call_pc, &state->next_pc);
    }
    if (!v8_may_be_frame(reader, state->next_fp))
        return false;
    capture->hints.chain_fp = state->next_fp;
    return true;
}

/** Works out whether the frame pointer is that of the interrupted code, or of its caller. */
static ALWAYS_INLINE bool v8_do_leaf(struct v8_reader reader, uint64_t pc)
{
    struct v8_state *state = reader.state;
    struct capture *capture = reader.capture;
    uint64_t sp = capture->registers[ARCH_REG_SP], top, before, target;
    bool is_builtin = v8_is_in_builtin(reader, pc);
    state->is_leaf = true;
    if ((!is_builtin && v8_is_in_text(reader, pc)) ||
        !capture_read(reader.env, pc - V8_CODE_WORDS_BEFORE * sizeof(uint64_t), state->words,
                      V8_CODE_WORDS * sizeof(uint64_t)))
        return true;
    capture->hints.leaf_return_slot = state->next_fp + ARCH_WORD_SIZE;

    int words = v8_words_above_return(state->words, is_builtin);
    uint64_t slot = sp + (words > 0 ? ARCH_WORD_SIZE : 0);
    if ((words < 0 && !is_builtin) || !v8_read_word(reader, slot, &top))
        return true;
    if (words >= 0) {
        capture->hints.leaf_return_slot = slot;
        state->next_pc = top;
        if (!is_builtin) {
            v8_begin_frame(state, sp, pc);
            v8_push(state, V8_TASK_LOCATE, V8_ITEM_FRAME, 0, 0, 0);
        }
        return true;
    }

    // Most bytecode handlers and many stubs never have a frame. But one that does may not have
    // written to its top yet, so that a stale address lies there.
    capture->is_contended = !v8_is_in_builtin(reader, top);
    if (v8_read_word(reader, top - sizeof(before), &before) && v8_follows_call(before)) {
        state->leaf_return = top;
        state->is_return_strong = arch_follows_direct_call(before, top, &target) &&
                                  pc - target < V8_MAX_FRAMELESS_SIZE &&
                                  v8_is_in_builtin(reader, top);
    }
    return true;
}

/** The chain goes on at the exit through which the entry's caller was reached. */
static ALWAYS_INLINE void v8_pass_entry(struct v8_reader reader, uint64_t fp)
{
    struct v8_state *state = reader.state;
    struct {
        uint64_t fast_call_pc, fast_call_fp, exit_fp;
    } saved;
    _Static_assert(V8_FP_SAVED_FAST_CALL + 16 == V8_FP_SAVED_EXIT, "they are neighbours");
    state->frame_kind = V8_FRAME_ENTRY;
    // An entry that is being set up or left is passed by its frame pointer, like C++.
    if (reader.capture->registers[ARCH_REG_SP] > fp + V8_FP_SAVED_FAST_CALL ||
        !capture_read(reader.env, fp + V8_FP_SAVED_FAST_CALL, &saved, sizeof(saved)))
        return;
    bool is_fast = !saved.exit_fp && reader.config->layout.saves_fast_call;
    state->next_fp = is_fast ? saved.fast_call_fp : saved.exit_fp;
    state->next_pc = is_fast ? saved.fast_call_pc : 0;
}

static ALWAYS_INLINE void v8_read_typed_frame(struct v8_reader reader, uint64_t fp, uint64_t type)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    uint64_t target;
    if (type == V8_FRAME_TYPE_ENTRY || type == V8_FRAME_TYPE_CONSTRUCT_ENTRY) {
        v8_pass_entry(reader, fp);
    } else if (type &&
               (type == layout->builtin_exit_frame || type == layout->callback_exit_frame)) {
        state->frame_kind = V8_FRAME_NATIVE_CALL;
        uint64_t offset =
            type == layout->builtin_exit_frame ? V8_FP_BUILTIN_TARGET : layout->callback_target;
        if (v8_read_word(reader, fp + offset, &target))
            v8_push_function(reader, target);
    } else {
        state->frame_kind = type == V8_FRAME_TYPE_EXIT     ? V8_FRAME_EXIT
                            : type == V8_FRAME_TYPE_WASM   ? V8_FRAME_WASM
                            : type == layout->regexp_frame ? V8_FRAME_REGEXP
                                                           : V8_FRAME_OTHER;
    }
}

/** A slot of the frame that has been loaded. What lies below the stack pointer is stale. */
static ALWAYS_INLINE uint64_t v8_slot(struct v8_reader reader, uint64_t fp, int offset)
{
    int64_t is_stale = (int64_t)(fp + offset - reader.capture->registers[ARCH_REG_SP]) >> 63;
    __asm__("" : "+r"(is_stale)); // No branch for the eBPF verifier to follow.
    return v8_field(reader.state, offset - V8_FP_BYTECODE_OFFSET) & ~is_stale;
}

/** False at the end of the stack. */
static ALWAYS_INLINE bool v8_do_frame(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    uint64_t fp = state->next_fp, pc = state->next_pc;
    if (fp < state->frame.stack_addr + !state->is_leaf || fp > state->entry_sp ||
        reader.capture->depth >= reader.capture->max_depth ||
        !capture_read(reader.env, fp + V8_FP_BYTECODE_OFFSET, state->words,
                      2 * ARCH_WORD_SIZE - V8_FP_BYTECODE_OFFSET))
        return false;
    v8_begin_frame(state, fp, pc);
    state->next_fp = v8_slot(reader, fp, 0);
    state->next_pc = v8_slot(reader, fp, ARCH_WORD_SIZE);
    state->bytecode = v8_slot(reader, fp, V8_FP_BYTECODE);
    state->bytecode_offset = v8_slot(reader, fp, V8_FP_BYTECODE_OFFSET);
    uint64_t marker = v8_slot(reader, fp, V8_FP_MARKER);

    v8_push(state, V8_TASK_LOCATE, V8_ITEM_FRAME, 0, 0, 0);
    if (v8_is_object(marker))
        v8_push_function(reader, v8_slot(reader, fp, V8_FP_FUNCTION));
    else if (marker)
        v8_read_typed_frame(reader, fp, marker / 2);
    return true;
}

/** Finds out where in its function a frame is, once that is known. */
static ALWAYS_INLINE bool v8_do_locate(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    struct v8_frame *frame = &state->frame;
    if (state->leaf_return && (state->is_script || state->is_return_strong)) {
        reader.capture->hints.leaf_return_slot = reader.capture->registers[ARCH_REG_SP];
        frame->pc = state->leaf_return;
    }
    state->leaf_return = 0;
    if (state->frame_kind != V8_FRAME_FUNCTION)
        return true;

    if (v8_is_in_builtin(reader, frame->pc) || v8_is_in_text(reader, frame->pc)) {
        if (state->is_script)
            v8_push_bytecode(reader, V8_ITEM_FRAME, state->bytecode);
        else if (!frame->function)
            state->frame_kind = V8_FRAME_OTHER;
        return true;
    }

    // The memory of code is reused, also for the same function, so its bytes are part of the key.
    uint64_t code[2];
    bool is_interrupted = state->is_leaf && frame->pc == reader.capture->registers[ARCH_REG_PC];
    if (is_interrupted) {
        frame->site = V8_LEAF_SITE;
    } else if (state->is_script &&
               capture_read(reader.env, frame->pc - sizeof(code[0]), code, sizeof(code))) {
        frame->site = v8_key(frame->function + frame->pc, code[0] * HASH_MULTIPLIER + code[1]);
        if (!capture_is_new(reader.env, frame->site))
            return true;
    } else {
        return true;
    }
    v8_push_scan(reader, ALIGN_DOWN(frame->pc - !is_interrupted, V8_CODE_ALIGNMENT));
    return true;
}

static ALWAYS_INLINE bool v8_do_emit_frame(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    state->is_in_code = false;
    state->is_leaf = state->is_leaf && state->frame.stack_addr != reader.capture->hints.chain_fp;
    if (state->frame_kind == V8_FRAME_OTHER)
        return true;
    reader.capture->depth++;
    state->spent += sizeof(struct capture_item) + sizeof(state->frame);
    return capture_emit(reader.env, V8_ITEM_FRAME, state->frame_kind, &state->frame,
                        sizeof(state->frame));
}

static ALWAYS_INLINE void v8_take_back(struct v8_reader reader, uint32_t heading)
{
    capture_forget(reader.env, reader.state->keys[heading % V8_HEADING_COUNT]);
    capture_emit(reader.env, V8_ITEM_FAILED, heading, &heading, 0);
}

/** What a task towards @p item has left undone is tried again in a later sample. */
static ALWAYS_INLINE void v8_fail(struct v8_reader reader, uint8_t item)
{
    if (item < V8_PART_END)
        v8_take_back(reader, item < V8_HEADING_COUNT ? item : v8_heading_of(item));
    if (reader.state->is_in_code)
        v8_take_back(reader, V8_ITEM_CODE);
    if (reader.state->is_in_code || item == V8_ITEM_SITE)
        capture_forget(reader.env, reader.state->frame.site);
}

static ALWAYS_INLINE bool v8_do(struct v8_reader reader, const struct v8_task *task)
{
    switch (task->kind) {
    case V8_TASK_LEAF:
        return v8_do_leaf(reader, task->object);
    case V8_TASK_LOCATE:
        return v8_do_locate(reader);
    case V8_TASK_EMIT_FRAME:
        return v8_do_emit_frame(reader);
    case V8_TASK_IDENTIFY:
        return v8_do_identify(reader, task);
    case V8_TASK_BYTES:
        return v8_do_bytes(reader, task);
    case V8_TASK_SCAN:
        return v8_do_scan(reader, task);
    case V8_TASK_INLINING:
        return v8_do_inlining(reader, task);
    default:
        return false;
    }
}

static ALWAYS_INLINE bool v8_do_loaded(struct v8_reader reader, const struct v8_task *task)
{
    switch (task->kind) {
    case V8_TASK_FUNCTION:
        return v8_do_function(reader, task);
    case V8_TASK_SHARED:
        return v8_do_shared(reader, task);
    case V8_TASK_SCRIPT:
        return v8_do_script(reader);
    case V8_TASK_SCOPE:
        return v8_do_scope(reader, task);
    case V8_TASK_STRING:
        return v8_do_string(reader, task);
    case V8_TASK_ARRAY:
        return v8_do_array(reader, task);
    case V8_TASK_BYTECODE:
        return v8_do_bytecode(reader, task);
    case V8_TASK_STREAM:
        return v8_do_stream(reader, task);
    case V8_TASK_CODE:
        return v8_do_code(reader);
    case V8_TASK_DEOPT:
        return v8_do_deopt(reader);
    case V8_TASK_INLININGS:
        return v8_do_inlinings(reader, task);
    default:
        return false;
    }
}

static ALWAYS_INLINE bool v8_capture_step(struct capture *capture,
                                          const struct runtime_config *config,
                                          struct capture_env *env)
{
    struct v8_state *state = (struct v8_state *)capture->state;
    struct v8_reader reader = { state, capture, (const struct v8_config *)config->words, env };
    if (!state->entry_sp)
        return v8_begin(reader);
    if (!state->task_count)
        return v8_do_frame(reader);

    state->task = state->tasks[--state->task_count % V8_MAX_TASKS];
    bool is_done;
    if (state->task.kind < V8_TASK_FIRST_LOADING) {
        is_done = v8_do(reader, &state->task);
    } else {
        // The scan has come across something that may only look like a pointer.
        capture->is_contended = state->task.kind == V8_TASK_STREAM;
        state->type = v8_load(reader, &state->task);
        is_done = v8_do_loaded(reader, &state->task);
    }
    capture->is_contended = false;
    if (!is_done)
        v8_fail(reader, state->task.item);
    return true;
}
