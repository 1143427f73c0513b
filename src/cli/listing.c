// Turns the nodes of a stack into frames, and prints them.
#include "cli/listing.h"

#include <inttypes.h>

#include "cli/cli.h"
#include "profile/frames.h"
#include "profile/quality.h"

/** One source-level frame. */
struct frame {
    uint32_t index; // an inlined call has that of the frame which holds it
    bool is_inlined;
    struct shown_function function;
    const char *file;
    uint32_t line;
    const struct profile_location *location;
    enum trust trust;
};

struct frames {
    struct frame *items;
    size_t count, capacity;
};

static struct frames frames_of(const struct listing *listing)
{
    const struct profile *profile = listing->profile;
    struct frames frames = { 0 };
    uint32_t index = 0;
    for (uint32_t id = listing->stack; id != PROFILE_NONE; id = profile->stacks.items[id].parent) {
        const struct profile_location *location = stack_location(profile, id);
        for (uint32_t depth = location->call_count; depth--;) {
            const struct profile_call *call = &profile->calls.items[location->first_call + depth];
            struct frame frame = {
                .index = index,
                .is_inlined = depth > 0,
                .function = shown_function(profile, call->function),
                .file = profile_string(profile, call->file),
                .line = call->line,
                .location = location,
                .trust = profile->stacks.items[id].trust,
            };
            if (!listing->is_script_view || (frame.function.flags & SCRIPT_VIEW_FLAGS))
                vec_push(&frames, frame);
        }
        index++;
    }
    return frames;
}

static void print_frame(struct terminal *terminal, const struct frame *frame)
{
    terminal_print(terminal, STYLE_DIM, "#%-3u ", frame->index);
    terminal_print(terminal, STYLE_BOLD, "%s", frame->function.name);
    if (*frame->file)
        terminal_print(terminal, STYLE_PLAIN, "  %s", frame->file);
    if (*frame->file && frame->line)
        terminal_print(terminal, STYLE_PLAIN, ":%u", frame->line);
    if (frame->location->module == PROFILE_NONE)
        terminal_print(terminal, STYLE_DIM, "  [%s]", shown_function_kind(&frame->function));
    else
        terminal_print(terminal, STYLE_DIM, "  %s+0x%" PRIx64 "  [%s%s]",
                       frame->function.module_name, frame->location->address,
                       trust_name(frame->trust), frame->is_inlined ? ", inlined" : "");
    terminal_end_line(terminal);
}

void listing_print(struct terminal *terminal, const struct listing *listing)
{
    SCOPED_VEC struct frames frames = frames_of(listing);
    VEC_FOR_EACH (frame, &frames)
        print_frame(terminal, frame);

    uint32_t root = shown_root(listing->profile, listing->end);
    if (root != PROFILE_NONE) {
        terminal_print(terminal, STYLE_ALERT, "%s %s", shown_function(listing->profile, root).name,
                       walk_end_reason(listing->end));
        terminal_end_line(terminal);
    }
}

static void write_frame(struct json *json, const struct profile *profile, const struct frame *frame)
{
    json_begin_object(json, NULL);
    json_uint(json, "index", frame->index);
    json_string(json, "name", frame->function.name);
    json_string(json, "kind", shown_function_kind(&frame->function));
    json_bool(json, "inlined", frame->is_inlined);
    json_string_unless_empty(json, "file", frame->file);
    json_uint_if(json, "line", frame->line, frame->line);

    if (frame->location->module == PROFILE_NONE) {
        json_string_unless_empty(json, "category", frame->function.category);
    } else {
        const struct build_id *id = &profile->modules.items[frame->location->module].build_id;
        char hex[BUILD_ID_HEX_SIZE];
        json_string(json, "module", frame->function.module_name);
        json_string(json, "build_id", id->size ? build_id_to_hex(id, hex) : NULL);
        json_uint(json, "offset", frame->location->address);
        json_string(json, "trust", trust_name(frame->trust));
    }
    json_end_object(json);
}

void listing_write(struct json *json, const struct listing *listing)
{
    json_string(json, "status", stack_status_name(walk_end_status(listing->end)));
    json_string(json, "end", walk_end_name(listing->end));
    json_begin_array(json, "frames");
    SCOPED_VEC struct frames frames = frames_of(listing);
    VEC_FOR_EACH (frame, &frames)
        write_frame(json, listing->profile, frame);
    json_end_array(json);
}

void listing_warn_of_notes(const struct profile *profile)
{
    fflush(stdout);
    VEC_FOR_EACH (note, &profile->notes)
        cli_warn("%s", profile_string(profile, *note));
}
