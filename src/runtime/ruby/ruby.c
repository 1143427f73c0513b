// Turns captured Ruby frames into named ones.
#include "runtime/ruby/ruby.h"

#include "base/text.h"
#include "runtime/ruby/collector.h"
#include "runtime/ruby/config.h"
#include "runtime/ruby/configure.h"
#include "runtime/ruby/detect.h"
#include "runtime/ruby/merge.h"
#include "runtime/ruby/sites.h"

struct decoder {
    bool merges_rescue_frames;
    struct ruby_sites sites;
    struct ruby_merger merger;
    struct ruby_collector collector;

    // The current sample, innermost first.
    VEC(struct ruby_frame) frames;
    VEC(struct ruby_call) calls;
    bool is_collecting, has_other_ractors, has_root;
    uint64_t stack_addr;
};

static void *decoder_create(const void *facts, const struct runtime_config *config)
{
    struct ruby_config own;
    memcpy(&own, config->words, sizeof(own));
    struct decoder *decoder = alloc_zeroed(1, sizeof(*decoder));
    decoder->merges_rescue_frames = own.layout.merges_rescue_frames;
    decoder->merger.vm_exec = own.vm_exec;
    decoder->collector.flags_offset = ((const struct ruby_facts *)facts)->objspace_flags;
    return decoder;
}

static void decoder_destroy(void *state)
{
    struct decoder *decoder = state;
    ruby_sites_deinit(&decoder->sites);
    ruby_merger_deinit(&decoder->merger);
    ruby_collector_deinit(&decoder->collector);
    vec_deinit(&decoder->frames);
    vec_deinit(&decoder->calls);
    free(decoder);
}

static void add_frame(struct decoder *decoder, struct cursor bytes,
                      struct ruby_description *description)
{
    struct ruby_frame frame = { .flags = RUBY_FRAME_UNREADABLE };
    if (cursor_left(&bytes) == sizeof(frame))
        memcpy(&frame, bytes.at, sizeof(frame));
    ruby_sites_learn(&decoder->sites, &frame, description);
    if (frame.flags & RUBY_FRAME_DESCRIBED)
        *description = (struct ruby_description){ 0 };
    vec_push(&decoder->frames, frame);
}

/** Failed if the file does not have it. */
static struct cursor read_literal(const struct decoder *decoder,
                                  const struct runtime_process *process, struct cursor item)
{
    struct ruby_literal literal;
    literal.addr = cursor_u64(&item);
    literal.length = cursor_u64(&item);
    struct runtime_file file;
    uint64_t bias;
    if (!process->file_at(process->context, decoder->merger.vm_exec, &file, &bias))
        return (struct cursor){ .failed = true };
    struct cursor bytes = file.bytes_at(file.context, literal.addr - bias);
    return cursor_slice(&bytes, literal.length);
}

static void read_items(struct decoder *decoder, const struct runtime_process *process,
                       struct cursor items)
{
    decoder->frames.count = 0;
    decoder->is_collecting = decoder->has_root = false;
    struct ruby_description description = { 0 };
    struct cursor bytes;
    for (struct capture_item item; runtime_next_item(&items, RUNTIME_RUBY, &item, &bytes);) {
        if (item.tag == RUBY_ITEM_FRAME) {
            add_frame(decoder, bytes, &description);
        } else if (item.tag == RUBY_ITEM_GC) {
            decoder->is_collecting = true;
            decoder->has_other_ractors = item.value;
        } else if (item.tag == RUBY_ITEM_ROOT) {
            decoder->has_root = true;
            decoder->stack_addr = cursor_u64(&bytes);
        } else if (item.tag == RUBY_ITEM_SITE && item.size == sizeof(description.site)) {
            memcpy(&description.site, bytes.at, sizeof(description.site));
        } else if (item.tag < RUBY_ITEM_COUNT) {
            description.texts[item.tag] =
                item.value & RUBY_TEXT_IS_LITERAL ? read_literal(decoder, process, bytes) : bytes;
            description.encodings[item.tag] = item.value & ~RUBY_TEXT_IS_LITERAL;
        }
    }
}

static struct runtime_frame shown_frame(const struct ruby_known_site *known)
{
    if (!known)
        return (struct runtime_frame){ .name = "(unreadable Ruby frame)",
                                       .flags = RUNTIME_FRAME_SCRIPT };

    // Ruby has some of its own methods in Ruby, and more with each version.
    bool is_built_in = !known->file || text_starts_with(known->file, "<internal:");
    return (struct runtime_frame){
        .flags = is_built_in ? RUNTIME_FRAME_SCRIPT_RELEVANT : RUNTIME_FRAME_SCRIPT,
        .name = known->name,
        .file = known->file,
        .first_line = MAX(known->site.first_line, 0),
        .line = MAX(known->site.line, 0),
    };
}

/** A rescue clause leaves only its line, in the frame that it belongs to. */
static void merge_rescue_frames(const struct decoder *decoder, struct runtime_stack *stack)
{
    struct runtime_frame *frames = stack->frames.items;
    size_t kept = 0, count = stack->frames.count;
    for (size_t i = 0; i < count; i++) {
        if (decoder->frames.items[i].flags & RUBY_FRAME_RESCUE && i + 1 < count)
            frames[i + 1].line = frames[i].line;
        else
            frames[kept++] = frames[i];
    }
    stack->frames.count = kept;
}

static void add_collection(struct decoder *decoder, const struct runtime_process *process,
                           const struct runtime_sample *sample, struct runtime_stack *stack)
{
    size_t count = stack->frames.count;
    size_t limit = count ? stack->frames.items[0].position : sample->native_count;
    size_t position = ruby_collector_place(&decoder->collector, process, sample, limit);
    if (!position && decoder->has_other_ractors)
        return;
    if (!position && limit) // This keeps a method that is written in C next to its function.
        position = limit - 1;

    vec_resize(&stack->frames, count + 1);
    memmove(stack->frames.items + 1, stack->frames.items, count * sizeof(*stack->frames.items));
    stack->frames.items[0] = (struct runtime_frame){
        .position = position,
        .flags = RUNTIME_FRAME_SCRIPT_RELEVANT,
        .name = "(garbage collection)",
        .category = "GC",
    };
}

/** Ruby switches to a fiber's frames a few instructions before it switches to its native stack. */
static bool is_of_another_fiber(const struct decoder *decoder, const struct runtime_sample *sample)
{
    if (!sample->is_complete || !decoder->has_root || !decoder->stack_addr)
        return false;
    const struct walk_frame *native = sample->native;
    for (size_t i = 0; i + 1 < sample->native_count; i++)
        if (native[i].sp <= decoder->stack_addr && decoder->stack_addr < native[i + 1].sp)
            return false;
    return true;
}

static void decode(void *state, const struct runtime_process *process,
                   const struct runtime_sample *sample, struct runtime_stack *stack)
{
    struct decoder *decoder = state;
    read_items(decoder, process, sample->items);

    if (decoder->frames.count && is_of_another_fiber(decoder, sample)) {
        decoder->frames.count = 1;
        decoder->frames.items[0] = (struct ruby_frame){ .flags = RUBY_FRAME_UNREADABLE };
    }

    decoder->calls.count = 0;
    VEC_FOR_EACH (frame, &decoder->frames) {
        const struct ruby_known_site *known = ruby_sites_find(&decoder->sites, frame);
        vec_push(&stack->frames, shown_frame(known));
        vec_push(&decoder->calls,
                 (struct ruby_call){ .flags = frame->flags,
                                     .function = known ? known->site.function : 0 });
    }
    ruby_merger_place(&decoder->merger, process, sample, decoder->calls.items, decoder->calls.count,
                      decoder->has_root);
    for (size_t i = 0; i < decoder->calls.count; i++) {
        stack->frames.items[i].position = decoder->calls.items[i].position;
        stack->frames.items[i].is_compiled = decoder->calls.items[i].is_compiled;
    }

    if (decoder->merges_rescue_frames)
        merge_rescue_frames(decoder, stack);
    if (decoder->is_collecting)
        add_collection(decoder, process, sample, stack);
}

const struct runtime_type ruby_runtime = {
    .hint = "ruby",
    .detect = ruby_detect,
    .configure = ruby_configure,
    .decoder_create = decoder_create,
    .decoder_destroy = decoder_destroy,
    .decode = decode,
};
