// From run-time addresses and captured labels to a stack that stands on its own.
#include "lib/stack.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "engine/signal/target/machine.h"
#include "lib/api.h"
#include "lib/line.h"
#include "runtime/items.h"
#include "runtime/labels/items.h"
#include "runtime/place.h"

struct stack_writer {
    struct scratch *scratch;
    struct encoder *body;
    bool is_full;
    size_t module_count;
    size_t written; // of the native frames
};

struct trace_module stack_describe_module(struct scratch *scratch, const struct loaded_code *code)
{
    struct trace_module module = { code->path, code->build_id, code->base_addr, 0, 0 };
    char *path = scratch->text[0];
    long size = *code->path == '/' || *code->path == '['
                    ? 0
                    : MACHINE_SYSCALL(SYS_getcwd, path, SCRATCH_PATH_SIZE);
    if (size > 0) {
        struct line line = { path, size - 1, SCRATCH_PATH_SIZE, false };
        line_add(&line, "/");
        line_add(&line, code->path);
        module.path = path;
    }

    struct stat status;
    if (!module.build_id.size && !stat(module.path, &status)) {
        module.file_size = status.st_size;
        module.mtime_ns = clock_ns_of(status.st_mtim);
    }
    return module;
}

static void write_item(struct stack_writer *writer, const struct trace_item *item)
{
    writer->is_full = writer->is_full || !trace_write_item(writer->body, item);
}

/** The number of the module at @p addr, which is written if it is new; or 0. */
static uint32_t module_at(struct stack_writer *writer, uint64_t addr)
{
    struct loaded_code *codes = writer->scratch->codes;
    for (size_t i = writer->module_count; i-- > 0;)
        if (addr - codes[i].start < codes[i].end - codes[i].start)
            return i + 1;

    struct loaded_code *code = &codes[writer->module_count];
    if (writer->module_count == TRACE_MAX_MODULES || loaded_find(addr, code) != LOADED_CODE)
        return 0;
    write_item(writer, &(struct trace_item){
                           TRACE_MODULE, .module = stack_describe_module(writer->scratch, code) });
    return ++writer->module_count;
}

static void write_native_up_to(struct stack_writer *writer, size_t position)
{
    for (; writer->written < position && !writer->is_full; writer->written++) {
        const struct walk_frame *frame = &writer->scratch->frames[writer->written];
        uint32_t module = module_at(writer, walk_frame_address(frame));
        uint64_t bias = module ? writer->scratch->codes[module - 1].bias : 0;
        write_item(writer, &(struct trace_item){ TRACE_NATIVE,
                                                 .native = { module, (uint64_t)frame->pc - bias,
                                                             frame->trust, frame->is_return } });
    }
}

/** Reads the strings that follow a label among the items. */
static void read_texts(struct scratch *scratch, struct cursor items, struct trace_label *label)
{
    struct line name = line_over(scratch->text[1], SCRATCH_PATH_SIZE);
    label->name = name.text;
    struct cursor bytes;
    for (struct capture_item item; runtime_next_item(&items, RUNTIME_LABELS, &item, &bytes) &&
                                   item.tag != LABEL_ITEM_LABEL;) {
        const char *text = cursor_string(&bytes);
        if (item.size == LABEL_TEXT_SIZE)
            api_counts.strings_cut++;
        if (item.tag == LABEL_ITEM_CATEGORY) {
            label->category = text;
        } else if (item.tag == LABEL_ITEM_FILE) {
            label->file = text;
        } else if (*text) {
            line_add(&name, item.tag == LABEL_ITEM_DETAIL ? " " : "");
            line_add(&name, text);
        }
    }
}

/** A walk's outcome. Its frames are in the scratch. */
struct native_stack {
    enum walk_end end;
    size_t count;
    uint64_t end_sp; // see place_below()
};

static struct native_stack walk_native(struct scratch *scratch)
{
    // One frame too many shows where the last one ends, and so which labels it holds.
    struct walk *walk = &scratch->local.walk;
    uint32_t max_depth = walk->max_depth++;
    enum walk_end end = local_walk_run(&scratch->local);
    if (walk->depth > max_depth)
        return (struct native_stack){ WALK_DEPTH_LIMIT, max_depth, scratch->frames[max_depth].sp };
    return (struct native_stack){ end, walk->depth, end == WALK_COMPLETE ? UINT64_MAX : 0 };
}

static void write_frames(struct stack_writer *writer, const struct native_stack *native)
{
    struct scratch *scratch = writer->scratch;
    struct cursor items = cursor_over(scratch->items, scratch->capture.size), bytes;
    for (struct capture_item item; runtime_next_item(&items, RUNTIME_LABELS, &item, &bytes);) {
        if (item.tag != LABEL_ITEM_LABEL)
            continue;
        struct label label;
        memcpy(&label, bytes.at, sizeof(label));
        write_native_up_to(writer, place_below(scratch->frames, native->count, native->end_sp,
                                               writer->written, label.stack_addr));
        struct trace_item out = {
            TRACE_LABEL, .label = { .flags = label.flags & (LABEL_SCRIPT | LABEL_SCRIPT_RELEVANT),
                                    .line = label.line }
        };
        read_texts(scratch, items, &out.label);
        write_item(writer, &out);
    }
    write_native_up_to(writer, native->count);
}

void stack_capture(struct scratch *scratch, struct encoder *body)
{
    // Where the walk began with a frame of our own, the caller's is the one from the registers.
    bool begins_at_caller =
        scratch->local.walk.regs.known != WALK_ALL_REGISTERS && scratch->local.walk.skip == 1;
    struct native_stack native = walk_native(scratch);
    if (begins_at_caller)
        scratch->frames[0].trust = TRUST_CTX;

    scratch->capture.items = scratch->items;
    scratch->capture.max_depth = WALK_DEFAULT_DEPTH;
    local_capture_run_own(&scratch->capture);

    uint8_t *end_byte = body->at;
    encode_byte(body, native.end);
    struct stack_writer writer = { .scratch = scratch, .body = body };
    write_frames(&writer, &native);
    if (writer.is_full || scratch->capture.is_cut)
        *end_byte = WALK_BUFFER_FULL;
}
