// Turns captured V8 frames into named ones, in the places of their native frames.
#include "runtime/v8/v8.h"

#include "base/text.h"
#include "runtime/place.h"
#include "runtime/v8/builtin_copy.h"
#include "runtime/v8/catalog.h"
#include "runtime/v8/detect.h"

enum { MAX_INLINING_DEPTH = 64 };

static const char regexp_name[] = "(regular expression)";

struct decoder {
    struct v8_catalog catalog;

    // The current sample.
    struct v8_builtin_copy copy;
    VEC(struct walk_frame) mended;
    const struct runtime_process *process;
    const struct runtime_sample *sample;
    struct runtime_stack *stack;
    size_t position; // of the latest frame's native one
};

static void *decoder_create(const void *facts, const struct runtime_config *config)
{
    (void)facts;
    struct decoder *decoder = alloc_zeroed(1, sizeof(*decoder));
    memcpy(&decoder->catalog.config, config->words, sizeof(decoder->catalog.config));
    return decoder;
}

static void decoder_destroy(void *state)
{
    struct decoder *decoder = state;
    v8_catalog_deinit(&decoder->catalog);
    vec_deinit(&decoder->mended);
    free(decoder);
}

/** Finds the built-ins, also for decode(), and moves the frames in a copy of them to V8's file. */
static void mend(void *state, const struct runtime_process *process, struct runtime_sample *sample)
{
    static const struct v8_landmarks none;
    struct decoder *decoder = state;
    struct v8_catalog *catalog = &decoder->catalog;
    struct runtime_file file;
    uint64_t bias;
    bool has_file = process->file_at(process->context, catalog->config.text_start, &file, &bias);
    catalog->landmarks = has_file ? v8_landmarks_of(&file) : &none;

    decoder->copy = v8_builtin_copy_of(sample->items, &catalog->config, catalog->landmarks);
    if (!decoder->copy.size)
        return;
    vec_resize(&decoder->mended, sample->native_count);
    for (size_t i = 0; i < sample->native_count; i++) {
        decoder->mended.items[i] = sample->native[i];
        decoder->mended.items[i].pc =
            v8_builtin_copy_original(&decoder->copy, sample->native[i].pc);
    }
    sample->native = decoder->mended.items;
}

static void add_label(struct decoder *decoder, size_t position, const char *name)
{
    vec_push(&decoder->stack->frames,
             (struct runtime_frame){
                 .position = position, .flags = RUNTIME_FRAME_SCRIPT_RELEVANT, .name = name });
}

/** @p source is a position in the function's script. A built-in without a name is V8's own. */
static void add_function(struct decoder *decoder, size_t position, uint64_t key, int32_t source,
                         enum tier tier)
{
    const struct v8_function *function = v8_catalog_function(&decoder->catalog, key);
    if (function && !function->script_key) {
        if (*function->name)
            add_label(decoder, position, function->name);
        return;
    }
    struct runtime_frame frame = { .position = position,
                                   .flags = RUNTIME_FRAME_SCRIPT,
                                   .name = "(unreadable JavaScript frame)",
                                   .tier = tier };
    if (function) {
        frame.name = function->name;
        frame.file = decoder->catalog.scripts.items[function->script].path;
        frame.first_line = function->first_line;
        frame.line = v8_catalog_line(&decoder->catalog, function, source) ?: frame.first_line;
    }
    vec_push(&decoder->stack->frames, frame);
}

/** Tiers differ in their native frames, which would split a function if they were shown. */
static void replace_native_frame(struct decoder *decoder)
{
    struct runtime_frame *last = &decoder->stack->frames.items[decoder->stack->frames.count - 1];
    last->is_native = last->position == decoder->position;
}

/** Adds the function that owns @p code, after those inlined into it at @p addr. */
static void add_code(struct decoder *decoder, const struct v8_code *code, uint64_t addr)
{
    size_t count = decoder->stack->frames.count;
    struct v8_position at = v8_positions_find(&code->positions, (int64_t)(addr - code->start));
    for (int depth = 0; at.inlining >= 0; depth++) {
        if ((size_t)at.inlining >= code->inlinings.count || depth == MAX_INLINING_DEPTH) {
            decoder->stack->frames.count = count;
            at = V8_NO_POSITION;
            break;
        }
        const struct v8_inlining *inlining = &code->inlinings.items[at.inlining];
        add_function(decoder, decoder->position, inlining->function, at.source, code->tier);
        at = v8_position_of(inlining->call_position);
    }
    add_function(decoder, decoder->position, code->function, at.source, code->tier);
    if (decoder->stack->frames.count > count)
        replace_native_frame(decoder);
}

/**
 * The frame pointer says whose frame it is, and the pc whose code runs. They differ where a frame
 * is being set up or taken down, and the code is then called by the frame.
 */
static void add_function_frame(struct decoder *decoder, const struct v8_frame *frame)
{
    const struct v8_code *code = v8_catalog_code_at(&decoder->catalog, frame->site);
    bool is_interrupted = frame->site == V8_LEAF_SITE;
    bool is_its_code = code && code->function == frame->function;
    bool has_code = is_its_code || (code && is_interrupted);
    if (has_code)
        add_code(decoder, code, frame->pc - !is_interrupted);
    if (is_its_code || (is_interrupted && !frame->function))
        return;

    const struct v8_function *function = v8_catalog_function(&decoder->catalog, frame->function);
    bool is_own = frame->site && !has_code && (!function || function->script_key);
    add_function(decoder, decoder->position + !is_own, frame->function, -1, TIER_UNKNOWN);
    if (is_own)
        replace_native_frame(decoder);
}

static void add_interpreted_frame(struct decoder *decoder, const struct v8_frame *frame)
{
    const struct v8_function *function = v8_catalog_function(&decoder->catalog, frame->function);
    if (function && !function->script_key)
        return;
    struct v8_position at =
        function ? v8_positions_find(&function->positions, (int64_t)(frame->site - 1))
                 : V8_NO_POSITION;
    add_function(decoder, decoder->position, frame->function, at.source, TIER_INTERPRETED);
    replace_native_frame(decoder);
}

/** In Node 20, optimized code calls a binding without leaving a trace of its function. */
static bool is_binding_call(const struct decoder *decoder)
{
    if (decoder->position == decoder->sample->native_count)
        return false;
    uint64_t addr = walk_frame_address(&decoder->sample->native[decoder->position]), bias;
    struct runtime_file file;
    return decoder->process->file_at(decoder->process->context, addr, &file, &bias) &&
           text_starts_with(v8_builtin_at(decoder->catalog.landmarks, addr - bias), "CallApi");
}

static void add_native_call(struct decoder *decoder, const struct v8_frame *frame)
{
    const struct v8_function *function = v8_catalog_function(&decoder->catalog, frame->function);
    if (function && *function->name)
        add_label(decoder, decoder->position + 1, function->name);
    else if (!function || function->builtin < 0)
        add_label(decoder, decoder->position + 1, "(binding)");
}

static void add_regexp_frame(struct decoder *decoder)
{
    add_label(decoder, decoder->position, regexp_name);
    replace_native_frame(decoder);
}

/** One label stands for a run of WebAssembly's frames, at the outermost. */
static void add_wasm_frame(struct decoder *decoder)
{
    static const char name[] = "(WebAssembly)";
    size_t count = decoder->stack->frames.count;
    if (count && decoder->stack->frames.items[count - 1].name == name)
        decoder->stack->frames.count--;
    add_label(decoder, decoder->position + 1, name);
}

/**
 * Whether the walk agrees that a frame record is at @p stack_addr, or cannot tell. A reader that
 * began in C or C++ may have taken a pointer to anything on the stack for the frame pointer.
 */
static bool is_confirmed(const struct runtime_sample *sample, size_t position, uint64_t stack_addr)
{
    const struct walk_frame *native = &sample->native[position];
    if (stack_addr <= native->sp) // Code without a frame is known by its stack pointer.
        return stack_addr == native->sp;
    return position + 1 == sample->native_count || native[1].trust == TRUST_SCAN ||
           native[1].sp == stack_addr + 2 * ARCH_WORD_SIZE;
}

/** Finds the native frame of @p frame. False if that is C or C++, or if there is no such frame. */
static bool place(struct decoder *decoder, const struct v8_frame *frame)
{
    const struct runtime_sample *sample = decoder->sample;
    const struct walk_frame *native = sample->native;
    size_t count = sample->native_count;
    uint64_t end_sp = sample->is_complete ? UINT64_MAX : 0;
    size_t position = place_below(native, count, end_sp, decoder->position, frame->stack_addr);
    if (position == count && decoder->position < count && native[count - 1].pc == frame->pc &&
        !decoder->stack->frames.count)
        position--;
    if (position < count && (!is_confirmed(sample, position, frame->stack_addr) ||
                             decoder->process->function_start(
                                 decoder->process->context, walk_frame_address(&native[position]))))
        return false;
    decoder->position = position;
    return true;
}

static void add_frame(struct decoder *decoder, enum v8_frame_kind kind,
                      const struct v8_frame *frame)
{
    if (!place(decoder, frame))
        return;
    if (kind == V8_FRAME_FUNCTION)
        add_function_frame(decoder, frame);
    else if (kind == V8_FRAME_INTERPRETED)
        add_interpreted_frame(decoder, frame);
    else if (kind == V8_FRAME_NATIVE_CALL || (kind == V8_FRAME_EXIT && is_binding_call(decoder)))
        add_native_call(decoder, frame);
    else if (kind == V8_FRAME_ENTRY)
        add_label(decoder, decoder->position, "(call from native code)");
    else if (kind == V8_FRAME_REGEXP)
        add_regexp_frame(decoder);
    else if (kind == V8_FRAME_WASM)
        add_wasm_frame(decoder);
}

/** How many native frames are inside the innermost frame of V8's. */
static size_t inner_native_count(const struct decoder *decoder)
{
    __auto_type frames = &decoder->stack->frames;
    return MIN(frames->count ? frames->items[0].position : SIZE_MAX, decoder->sample->native_count);
}

static uint64_t native_addr(const struct decoder *decoder, size_t position)
{
    return walk_frame_address(&decoder->sample->native[position]);
}

static struct runtime_frame *add_innermost_label(struct decoder *decoder, size_t position,
                                                 const char *name)
{
    __auto_type frames = &decoder->stack->frames;
    add_label(decoder, position, name);
    struct runtime_frame label = frames->items[frames->count - 1];
    memmove(frames->items + 1, frames->items, (frames->count - 1) * sizeof(label));
    frames->items[0] = label;
    return frames->items;
}

/** C++ runs the regular expression of a global `replace`, below the reader's first frame. */
static void add_inner_regexp(struct decoder *decoder)
{
    const struct v8_landmark *runner = &decoder->catalog.landmarks->regexp_runner;
    uint64_t start = runner->addr + decoder->catalog.config.bias, bias;
    struct runtime_file file;
    for (size_t caller = 1; caller < inner_native_count(decoder); caller++) {
        if (native_addr(decoder, caller) - start >= runner->size)
            continue;
        if (!decoder->process->file_at(decoder->process->context, native_addr(decoder, caller - 1),
                                       &file, &bias))
            add_innermost_label(decoder, caller - 1, regexp_name)->is_native = true;
        return;
    }
}

/** The label goes above the collector's outermost frame inside the innermost frame of V8's. */
static void add_collection(struct decoder *decoder)
{
    size_t position = inner_native_count(decoder);
    while (position &&
           !v8_is_collector(decoder->catalog.landmarks,
                            native_addr(decoder, position - 1) - decoder->catalog.config.bias))
        position--;
    if (position)
        add_innermost_label(decoder, position, "(garbage collection)")->category = "GC";
}

static void decode(void *state, const struct runtime_process *process,
                   const struct runtime_sample *sample, struct runtime_stack *stack)
{
    struct decoder *decoder = state;
    struct v8_catalog *catalog = &decoder->catalog;
    decoder->process = process;
    decoder->sample = sample;
    decoder->stack = stack;
    decoder->position = 0;

    v8_catalog_begin_sample(catalog);
    struct cursor items = sample->items, bytes;
    for (struct capture_item item; runtime_next_item(&items, RUNTIME_V8, &item, &bytes);) {
        v8_catalog_learn(catalog, process, &item, bytes);
        struct v8_frame frame;
        if (item.tag == V8_ITEM_FRAME && item.size == sizeof(frame)) {
            memcpy(&frame, bytes.at, sizeof(frame));
            frame.pc = v8_builtin_copy_original(&decoder->copy, frame.pc);
            add_frame(decoder, item.value, &frame);
        }
    }
    add_inner_regexp(decoder);
    add_collection(decoder);
}

const struct runtime_type v8_runtime = {
    .hint = "node",
    .detect = v8_detect,
    .configure = v8_configure,
    .decoder_create = decoder_create,
    .decoder_destroy = decoder_destroy,
    .mend = mend,
    .decode = decode,
};
