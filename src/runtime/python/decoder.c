// Names the captured frames, places them, and adds those of built-in functions.
#include "runtime/python/decoder.h"

#include "runtime/place.h"
#include "runtime/python/codes.h"
#include "runtime/python/items.h"
#include "runtime/python/natives.h"
#include "runtime/python/sources.h"
#include "runtime/python/threads.h"

struct decoder {
    const struct python_layout *layout;
    struct python_codes codes;
    struct python_natives natives;
    struct python_sources sources;

    // Of the current sample.
    VEC(struct runtime_frame) frames;   // the program's own
    VEC(struct python_native) meanings; // of the native frames
    bool is_whole;                      // the reader has reached the outermost frame
    uint64_t outermost_frame;           // its address, if it is where `threading` starts a thread
};

static const struct runtime_frame unreadable_frame = {
    .flags = RUNTIME_FRAME_SCRIPT,
    .name = "(unreadable Python frame)",
};

void *python_decoder_create(const void *facts, const struct runtime_config *config)
{
    struct decoder *decoder = alloc_zeroed(1, sizeof(*decoder));
    decoder->natives.facts = facts;
    decoder->natives.bias = ((const struct python_config *)config->words)->bias;
    decoder->layout = &decoder->natives.facts->layout;
    return decoder;
}

void python_decoder_destroy(void *state)
{
    struct decoder *decoder = state;
    python_codes_deinit(&decoder->codes);
    python_natives_deinit(&decoder->natives);
    python_sources_deinit(&decoder->sources);
    vec_deinit(&decoder->frames);
    vec_deinit(&decoder->meanings);
    free(decoder);
}

/** Until then, each frame has its own call of the evaluator, and code has no qualified name. */
static bool is_before_3_11(const struct decoder *decoder)
{
    return decoder->layout->position != PYTHON_POSITION_POINTER;
}

/** From 3.13 on, a frame of the interpreter's own lies between a caller and an `__init__`. */
static bool is_trampoline(const struct python_code *code)
{
    return !code->first_line && !strcmp(code->name, "__init__") && !strcmp(code->file, "__init__");
}

static void add_frame(struct decoder *decoder, const struct runtime_process *process, uint64_t key,
                      int32_t offset)
{
    struct python_code *code = python_codes_find(&decoder->codes, key);
    if (!code) {
        vec_push(&decoder->frames, unreadable_frame);
        return;
    }
    if (is_trampoline(code))
        return;
    if (is_before_3_11(decoder) && !code->is_qualified) {
        python_sources_qualify(&decoder->sources, process, code->file, code->first_line,
                               &code->name);
        code->is_qualified = true;
    }
    struct runtime_frame frame = {
        .flags = RUNTIME_FRAME_SCRIPT,
        .name = code->name,
        .file = code->file,
        .first_line = code->first_line,
        .line = python_code_line(code, decoder->layout->position, offset),
    };
    vec_push(&decoder->frames, frame);
}

/**
 * Frames go above the evaluator that runs them, as a built-in function's goes above its C function.
 * Below it, they would seem to be called by whatever the compiler has inlined there.
 */
static void place_above(struct decoder *decoder, size_t first, size_t evaluator)
{
    for (size_t i = first; i < decoder->frames.count; i++)
        decoder->frames.items[i].position = MIN(evaluator + 1, decoder->meanings.count);
}

/** The index of the first call of the evaluator from @p least on, or the number of frames. */
static size_t next_evaluator(const struct decoder *decoder, size_t least)
{
    while (least < decoder->meanings.count && !decoder->meanings.items[least].is_evaluator)
        least++;
    return MIN(least, decoder->meanings.count);
}

static bool is_thread_start(const struct runtime_frame *frame)
{
    return !strcmp(frame->name, "Thread._bootstrap") || !strcmp(frame->name, "_bootstrap");
}

static void read_items(struct decoder *decoder, const struct runtime_process *process,
                       const struct runtime_sample *sample)
{
    size_t placed = 0, evaluator = 0;
    struct cursor items = sample->items, bytes;
    for (struct capture_item item; runtime_next_item(&items, RUNTIME_PYTHON, &item, &bytes);) {
        if (item.tag == PYTHON_ITEM_FRAME) {
            add_frame(decoder, process, cursor_u64(&bytes), (int32_t)item.value);
        } else if (item.tag == PYTHON_ITEM_UNREADABLE) {
            vec_push(&decoder->frames, unreadable_frame);
        } else if (item.tag == PYTHON_ITEM_ENTRY) {
            if (item.value) {
                decoder->frames.count = placed;
                vec_push(&decoder->frames, unreadable_frame);
            }
            evaluator = place_below(sample->native, sample->native_count, sample->end_sp, evaluator,
                                    cursor_u64(&bytes));
            place_above(decoder, placed, evaluator);
            placed = decoder->frames.count;
        } else if (item.tag == PYTHON_ITEM_END) {
            size_t count = decoder->frames.count;
            decoder->is_whole = count;
            if (count && is_thread_start(&decoder->frames.items[count - 1]))
                decoder->outermost_frame = cursor_u64(&bytes);
        } else {
            python_codes_learn(&decoder->codes, &item, bytes);
        }
    }

    // The reader was cut off, or lost its way, before it came to these frames' entry.
    size_t next = next_evaluator(decoder, placed ? evaluator + 1 : evaluator);
    place_above(decoder, placed,
                next < sample->native_count || !sample->is_complete ? next : evaluator);
}

/** Gives each frame the next call of the evaluator, for versions that leave no address to go by. */
static void place_by_order(struct decoder *decoder, bool is_complete)
{
    size_t count = decoder->meanings.count, calls = 0, next = next_evaluator(decoder, 0);
    VEC_FOR_EACH (meaning, &decoder->meanings)
        calls += meaning->is_evaluator;
    // The innermost call may not have linked its frame yet, or may have unlinked it.
    if (is_complete && calls == decoder->frames.count + 1 && next <= 1)
        next++;

    size_t position = 0;
    VEC_FOR_EACH (frame, &decoder->frames) {
        next = next_evaluator(decoder, next);
        if (next < count)
            position = ++next;
        else if (!is_complete)
            position = count;
        frame->position = position;
    }
}

/** How many native frames it takes to run all of the program's frames. */
static size_t count_natives_in_use(const struct decoder *decoder)
{
    if (!is_before_3_11(decoder))
        return decoder->frames.items[decoder->frames.count - 1].position;
    size_t count = 0;
    for (size_t i = 0; i < decoder->frames.count; i++)
        count = next_evaluator(decoder, count) + 1;
    return count;
}

/**
 * A greenlet runs on its thread's stack, below whatever is left there of the code that started it
 * or has run since. Those frames can be walked, but they are not its callers.
 */
static void cut_at_greenlet(struct decoder *decoder, struct runtime_stack *stack)
{
    size_t root = count_natives_in_use(decoder);
    while (root < decoder->meanings.count && !decoder->meanings.items[root].is_in_greenlet)
        root++;
    if (root >= decoder->meanings.count)
        return;
    decoder->meanings.items[root].name = NULL; // It may be the starter's call of switch().
    stack->own_native_count = decoder->meanings.count = root + 1;
}

static void merge(const struct decoder *decoder, struct runtime_stack *stack)
{
    size_t next = 0;
    for (size_t i = 0; i <= decoder->meanings.count; i++) {
        const struct python_native *callee = i ? &decoder->meanings.items[i - 1] : NULL;
        if (callee && callee->name) {
            struct runtime_frame frame = {
                .position = i,
                .flags = RUNTIME_FRAME_SCRIPT_RELEVANT,
                .name = callee->name,
                .category = callee->category,
            };
            vec_push(&stack->frames, frame);
        }
        while (next < decoder->frames.count && decoder->frames.items[next].position <= i)
            vec_push(&stack->frames, decoder->frames.items[next++]);
    }
}

void python_decode(void *state, const struct runtime_process *process,
                   const struct runtime_sample *sample, struct runtime_stack *stack)
{
    struct decoder *decoder = state;
    vec_resize(&decoder->meanings, sample->native_count);
    for (size_t i = 0; i < sample->native_count; i++) {
        const struct walk_frame *caller =
            i + 1 < sample->native_count ? &sample->native[i + 1] : NULL;
        decoder->meanings.items[i] =
            python_natives_find(&decoder->natives, process, &sample->native[i], caller);
    }

    decoder->frames.count = decoder->outermost_frame = 0;
    decoder->is_whole = false;
    read_items(decoder, process, sample);
    if (decoder->is_whole)
        cut_at_greenlet(decoder, stack);
    // Each initialization makes a new key for the threads' states.
    stack->is_missed = !decoder->frames.count && next_evaluator(decoder, 0) < sample->native_count;
    if (is_before_3_11(decoder))
        place_by_order(decoder, sample->is_complete || stack->own_native_count);
    merge(decoder, stack);
}

struct runtime_thread python_find_named_thread(void *state, const struct runtime_process *process)
{
    const struct decoder *decoder = state;
    if (!decoder->outermost_frame)
        return (struct runtime_thread){ 0 };
    return python_thread_at(decoder->natives.facts, process, decoder->outermost_frame);
}
