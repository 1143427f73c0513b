// Backtraces as values. A trace holds its stack as it is serialized, so that loses nothing.
#include "lib/trace.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "lib/api.h"
#include "lib/stack.h"

enum { BYTES_PER_FRAME = 16, BYTES_FOR_MODULES_AND_LABELS = 64 * KIB };

_Static_assert((int)CAIRN_TRUST_SCAN == TRUST_SCAN && (int)CAIRN_TRACE_BROKEN == STACK_BROKEN,
               "the header's values are the walker's");

struct cursor trace_body(const struct cairn_trace *trace)
{
    static const uint8_t empty[] = { WALK_COMPLETE };
    return trace ? cursor_over(trace->body, trace->size) : cursor_over(empty, sizeof(empty));
}

static struct cairn_trace *create_with(uint32_t max_depth, struct cursor body)
{
    KEEP_ERRNO_IN_SCOPE();
    max_depth = max_depth ? MIN(max_depth, WALK_MAX_DEPTH) : WALK_DEFAULT_DEPTH;
    size_t size = cursor_left(&body);
    size_t capacity = MAX(size, max_depth * BYTES_PER_FRAME + BYTES_FOR_MODULES_AND_LABELS);
    struct cairn_trace *trace = malloc(sizeof(*trace) + capacity);
    if (!trace)
        return NULL;
    *trace = (struct cairn_trace){ .max_depth = max_depth, .size = size, .capacity = capacity };
    memcpy(trace->body, body.at, size);
    return trace;
}

struct cairn_trace *cairn_trace_create(uint32_t max_depth)
{
    return create_with(max_depth, trace_body(NULL));
}

struct cairn_trace *cairn_trace_copy(const struct cairn_trace *trace)
{
    struct cairn_trace *copy = create_with(trace ? trace->max_depth : 0, trace_body(trace));
    if (copy && trace) {
        copy->tid = trace->tid;
        copy->time_ns = trace->time_ns;
    }
    return copy;
}

void cairn_trace_destroy(struct cairn_trace *trace)
{
    free(trace);
}

NOINLINE void cairn_trace_capture(struct cairn_trace *trace, uint32_t skip, const void *context)
{
    if (!trace)
        return;
    KEEP_ERRNO_IN_SCOPE();
    struct encoder body = encoder_over(trace->body, trace->capacity);
    SCOPED(scratch) struct scratch *scratch = scratch_claim();
    if (scratch) {
        SCRATCH_BEGIN_WALK(scratch, skip, trace->max_depth, context);
        stack_capture(scratch, &body);
    } else {
        encode_byte(&body, WALK_BUFFER_FULL);
    }
    trace->size = encoder_size(&body);
    trace->tid = cairn_thread_id();
    trace->time_ns = clock_now_ns();
}

size_t cairn_trace_depth(const struct cairn_trace *trace)
{
    struct trace_reader reader = trace_read_body(trace_body(trace));
    for (struct trace_item item; trace_read_item(&reader, &item);) {
    }
    return reader.frame_count;
}

enum cairn_trace_status cairn_trace_get_status(const struct cairn_trace *trace)
{
    enum stack_status status = walk_end_status(trace_read_body(trace_body(trace)).end);
    return status == STACK_KERNEL_ONLY ? CAIRN_TRACE_BROKEN : (enum cairn_trace_status)status;
}

static void describe_native(struct scratch *scratch, const struct trace_native *native,
                            struct cairn_frame *frame)
{
    frame->trust = native->trust;
    frame->offset = native->address - native->is_return;
    if (!native->module)
        return;
    const struct trace_module *module = &scratch->modules[native->module - 1];
    uint64_t start;
    frame->name = file_symbols_find(&scratch->symbols, module, frame->offset, &start) ?: "";
    frame->module = module->path;
    frame->build_id = build_id_to_hex(&module->build_id, scratch->text[0]);
}

void cairn_trace_each(const struct cairn_trace *trace,
                      bool (*visit)(const struct cairn_frame *frame, void *user), void *user)
{
    KEEP_ERRNO_IN_SCOPE();
    SCOPED(scratch) struct scratch *scratch = visit ? scratch_claim() : NULL;
    struct trace_reader reader = trace_read_body(trace_body(trace));
    for (struct trace_item item; scratch && trace_read_item(&reader, &item);) {
        if (item.type == TRACE_MODULE) {
            scratch->modules[reader.module_count - 1] = item.module;
            continue;
        }
        struct cairn_frame frame = {
            .name = "", .category = "", .file = "", .module = "", .build_id = ""
        };
        if (item.type == TRACE_NATIVE) {
            describe_native(scratch, &item.native, &frame);
        } else {
            frame.name = item.label.name;
            frame.flags = item.label.flags;
            frame.category = item.label.category;
            frame.file = item.label.file;
            frame.line = item.label.line;
        }
        if (!visit(&frame, user))
            return;
    }
}

size_t cairn_trace_serialize(const struct cairn_trace *trace, void *bytes, size_t capacity)
{
    return trace_wrap(trace_body(trace), bytes, bytes ? capacity : 0);
}

struct cairn_error *cairn_trace_deserialize(const void *bytes, size_t size,
                                            struct cairn_trace **trace)
{
    static const char *const problems[] = {
        [TRACE_FOREIGN] = "these bytes are not a serialized backtrace",
        [TRACE_NEWER] = "this backtrace was serialized by a newer libcairn",
        [TRACE_DAMAGED] = "this serialized backtrace is damaged or cut off",
    };
    if (!trace)
        return api_error("cannot make a trace", NULL, EINVAL);
    struct cursor body;
    enum trace_check check = trace_unwrap(bytes, bytes ? size : 0, &body);
    if (check != TRACE_INTACT)
        return api_error(problems[check], NULL, 0);
    struct cairn_trace *made = create_with(0, body);
    if (!made)
        return api_error("cannot make a trace", NULL, ENOMEM);
    *trace = made;
    return NULL;
}
