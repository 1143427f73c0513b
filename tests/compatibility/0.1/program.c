// Uses all of the cairn.h beside it, which is that of release 0.1. Valid as C11 and as C++17.
// Later libraries have to run it, and to read the files that it wrote then. Change none of them.
#include <stdio.h>
#include <string.h>

#include "cairn.h"

static int failures;

static void check(struct cairn_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", cairn_error_message(error));
        failures++;
    }
    cairn_error_destroy(error);
}

static bool print_label(const struct cairn_frame *frame, void *user)
{
    if (frame->trust == CAIRN_TRUST_NONE)
        fprintf((FILE *)user, "%s,%s,%s:%d\n", frame->name, frame->category, frame->file,
                (int)frame->line);
    return true;
}

static struct cairn_trace *capture(void)
{
    const char *detail = "now";
    CAIRN_LABEL("outer");
    CAIRN_LABEL_WITH("eval", detail, "Script", CAIRN_LABEL_SCRIPT_RELEVANT);
    size_t depth = cairn_script_push("handler", "app.lua", 1, NULL);
    cairn_label_set_line(12);
    struct cairn_trace *trace = cairn_trace_create(0);
    cairn_trace_capture(trace, 0, NULL);
    cairn_label_push("popped", NULL);
    cairn_label_pop();
    cairn_label_pop_to(depth);
    return trace;
}

static void add_markers(const struct cairn_trace *trace)
{
    static const struct cairn_field field = { "size", "Size", CAIRN_FIELD_BYTES };
    static const struct cairn_schema schema = { "Read", &field, 1 };
    static const union cairn_value value = { 4096 };
    struct cairn_marker marker = {
        sizeof(marker), "read", "Disk", "text", CAIRN_INTERVAL, cairn_thread_id(), 0, 0,
        &schema,        &value, trace,  0
    };
    cairn_marker_add(&marker);
    cairn_mark("instant", cairn_tag_get());
    cairn_mark_since("since", cairn_now(), NULL);
    cairn_mark_start("pair", NULL);
    cairn_mark_end("pair");

    static struct cairn_counter counter = { "memory", "Memory", "bytes", 0 };
    cairn_counter_set(&counter, 5);
    cairn_counter_add(&counter, 2);
}

static void serialize(const struct cairn_trace *trace)
{
    static char bytes[1 << 16];
    size_t size = cairn_trace_serialize(trace, bytes, sizeof(bytes));
    struct cairn_trace *read = NULL;
    check(cairn_trace_deserialize(bytes, size, &read));
    struct cairn_trace *copy = cairn_trace_copy(read);
    cairn_trace_each(copy, print_label, stdout);
    failures += cairn_trace_depth(copy) != cairn_trace_depth(trace) ||
                cairn_trace_get_status(copy) != CAIRN_TRACE_COMPLETE;
    cairn_trace_destroy(read);
    cairn_trace_destroy(copy);

    FILE *file = size ? fopen("backtrace.bin", "wb") : NULL;
    if (file) {
        fwrite(bytes, size, 1, file);
        fclose(file);
    }
}

int main(void)
{
    struct cairn_start_opts opts = { sizeof(opts), 500000, 1 << 20, 100, 0, NULL, "saved.cairn" };
    check(cairn_start(&opts));
    check(cairn_crash_handler_install(2));
    cairn_thread_set_name("first");
    cairn_tag_set("tag");
    cairn_pause();
    cairn_resume();

    struct cairn_trace *trace = capture();
    add_markers(trace);
    serialize(trace);
    cairn_trace_destroy(trace);

    struct cairn_stats stats;
    memset(&stats, 0, sizeof(stats));
    stats.size = sizeof(stats);
    void *addresses[8];
    // Until there are some samples too.
    for (; cairn_is_recording() && stats.kept < 12; cairn_get_stats(&stats))
        failures += cairn_backtrace(addresses, 8) < 2;
    cairn_dump(-1, NULL);
    cairn_stop();
    check(cairn_save(NULL));
    return failures || cairn_label_depth();
}
