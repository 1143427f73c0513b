// Finds libcairn in a process, and turns captured labels into frames.
#include "runtime/labels/labels.h"

#include "runtime/labels/items.h"
#include "runtime/labels/stack.h"
#include "runtime/place.h"

_Static_assert((int)LABEL_SCRIPT == RUNTIME_FRAME_SCRIPT &&
                   (int)LABEL_SCRIPT_RELEVANT == RUNTIME_FRAME_SCRIPT_RELEVANT,
               "flags are copied as they are");

struct decoder {
    VEC(char *) joined_names; // of the last sample
};

/** The facts are the address of the section. */
static void *detect(const struct runtime_file *file)
{
    uint64_t addr;
    struct cursor section = file->section(file->context, LABELS_SECTION, &addr);
    if (cursor_left(&section) != sizeof(struct labels_config))
        return NULL;
    return memcpy(alloc_zeroed(1, sizeof(addr)), &addr, sizeof(addr));
}

static enum runtime_readiness configure(const void *facts, const struct runtime_process *process,
                                        uint64_t bias, struct runtime_config *config,
                                        char **warning)
{
    (void)warning;
    struct labels_config labels;
    if (!process->read(process->context, bias + *(const uint64_t *)facts, &labels,
                       sizeof(labels)) ||
        !labels.tls_offset)
        return RUNTIME_NOT_YET;
    memcpy(config->words, &labels, sizeof(labels));
    return RUNTIME_READY;
}

static void forget_names(struct decoder *decoder)
{
    VEC_FOR_EACH (name, &decoder->joined_names)
        free(*name);
    decoder->joined_names.count = 0;
}

static void *decoder_create(const void *facts, const struct runtime_config *config)
{
    (void)facts, (void)config;
    return alloc_zeroed(1, sizeof(struct decoder));
}

static void decoder_destroy(void *state)
{
    struct decoder *decoder = state;
    forget_names(decoder);
    vec_deinit(&decoder->joined_names);
    free(decoder);
}

static void begin_frame(struct cursor bytes, const struct runtime_sample *sample,
                        struct runtime_stack *stack)
{
    struct label label = { 0 };
    memcpy(&label, bytes.at, MIN(cursor_left(&bytes), sizeof(label)));
    size_t least = stack->frames.count ? stack->frames.items[stack->frames.count - 1].position : 0;
    struct runtime_frame frame = {
        .position = place_below(sample->native, sample->native_count, sample->end_sp, least,
                                label.stack_addr),
        .flags = label.flags & (LABEL_SCRIPT | LABEL_SCRIPT_RELEVANT),
        .name = "(unreadable label)",
        .line = label.line,
    };
    vec_push(&stack->frames, frame);
}

static void add_text(struct decoder *decoder, enum label_item tag, const char *text,
                     struct runtime_frame *frame)
{
    if (tag == LABEL_ITEM_NAME) {
        frame->name = text;
    } else if (tag == LABEL_ITEM_CATEGORY) {
        frame->category = text;
    } else if (tag == LABEL_ITEM_FILE) {
        frame->file = text;
    } else if (tag == LABEL_ITEM_DETAIL && *text) {
        char *joined = alloc_format("%s %s", frame->name, text);
        vec_push(&decoder->joined_names, joined);
        frame->name = joined;
    }
}

static void decode(void *decoder, const struct runtime_process *process,
                   const struct runtime_sample *sample, struct runtime_stack *stack)
{
    (void)process;
    forget_names(decoder);
    struct cursor items = sample->items, bytes;
    for (struct capture_item item; runtime_next_item(&items, RUNTIME_LABELS, &item, &bytes);) {
        if (item.tag == LABEL_ITEM_LABEL)
            begin_frame(bytes, sample, stack);
        else if (item.tag == LABEL_ITEM_TAG)
            stack->tag = cursor_string(&bytes);
        else if (stack->frames.count)
            add_text(decoder, item.tag, cursor_string(&bytes),
                     &stack->frames.items[stack->frames.count - 1]);
    }
}

const struct runtime_type labels_runtime = {
    .detect = detect,
    .configure = configure,
    .decoder_create = decoder_create,
    .decoder_destroy = decoder_destroy,
    .decode = decode,
};
