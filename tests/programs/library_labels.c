// Labels, tags, markers and counters, for any of the ways to record them.
#include <setjmp.h>

#include "library.h"

static const double seconds = 0.12;

DEFINE_LEAF(leaf)
DEFINE_LEAF(unlabelled_leaf)
DEFINE_LEAF(child_leaf)
DEFINE_LEAF(handler_leaf)
DEFINE_LEAF(after_jump)
DEFINE_LEAF(first_leaf)
DEFINE_LEAF(second_leaf)

FRAME static void inner(void)
{
    cairn_label_push("first", NULL);
    cairn_label_push("second", "detail");
    leaf(seconds);
    cairn_label_pop();
    cairn_label_pop();
}

FRAME static void outer(void)
{
    CAIRN_LABEL("scoped");
    descend(1, inner);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    CAIRN_LABEL("in handler");
    handler_leaf(seconds);
}

FRAME static void interrupted(void)
{
    static char stack[128 * 1024];
    CAIRN_LABEL("before signal");
    REQUIRE(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
    catch_signal(SIGUSR1, on_signal, SA_ONSTACK);
    raise(SIGUSR1);
}

static jmp_buf target;

FRAME static void jump(void)
{
    CAIRN_LABEL("abandoned");
    longjmp(target, 1);
}

FRAME static void jumping(void)
{
    CAIRN_LABEL("kept");
    size_t depth = cairn_label_depth();
    if (!setjmp(target))
        jump();
    cairn_label_pop_to(depth);
    after_jump(seconds);
}

static void *changing(void *unused)
{
    cairn_thread_set_name("a thread with a very long name");
    char detail[] = "one";
    CAIRN_LABEL_WITH("step", detail, NULL, 0);
    cairn_tag_set("red");
    first_leaf(seconds);
    memcpy(detail, "two", sizeof(detail));
    cairn_tag_set("blue");
    cairn_tag_set(cairn_tag_get());
    second_leaf(seconds);
    return unused;
}

MODE(placement)
{
    outer();
    interrupted();
    jumping();
    join_thread(start_thread(changing, NULL));
    unlabelled_leaf(seconds);
    REQUIRE(cairn_label_depth() == 0 && !*cairn_tag_get());
}

MODE(nested)
{
    CAIRN_LABEL("of the caller");
    inner();
}

FRAME static void run_child(void)
{
    CAIRN_LABEL("in child");
    child_leaf(seconds);
}

MODE(forking)
{
    CAIRN_LABEL("before fork");
    in_child(run_child);
}

FRAME static void binding(void)
{
    CAIRN_LABEL_WITH("binding", NULL, "Bindings", CAIRN_LABEL_SCRIPT_RELEVANT);
    CAIRN_LABEL("not relevant");
    leaf(seconds);
}

FRAME static void hook(const void *anchor)
{
    cairn_script_push("on_click", "app.js", 7, anchor);
    NO_TAIL_CALL();
}

MODE(script)
{
    CAIRN_LABEL_WITH("entry", NULL, NULL, CAIRN_LABEL_SCRIPT_RELEVANT);
    char anchor = 0;
    hook(&anchor);
    descend(1, binding);
}

FRAME static void capture_earlier(struct cairn_trace *trace)
{
    CAIRN_LABEL("queueing");
    cairn_trace_capture(trace, 0, NULL);
}

FRAME static void mark_here(void)
{
    MARK(.name = "with stack", .flags = CAIRN_MARKER_CAPTURE);
    NO_TAIL_CALL();
}

static int32_t main_thread;

static void *mark_elsewhere(void *trace)
{
    cairn_thread_set_name("worker");
    MARK(.name = "on main", .thread = main_thread, .trace = trace);
    cairn_mark("on worker", NULL);
    return NULL;
}

static void mark_with_fields(uint64_t start_ns)
{
    static const struct cairn_field fields[] = {
        { "count", NULL, CAIRN_FIELD_INTEGER },    { "size", "Size", CAIRN_FIELD_BYTES },
        { "wait", NULL, CAIRN_FIELD_NANOSECONDS }, { "ratio", NULL, CAIRN_FIELD_DECIMAL },
        { "share", NULL, CAIRN_FIELD_PERCENTAGE }, { "url", NULL, CAIRN_FIELD_TEXT },
    };
    const union cairn_value values[] = { { -3 },          { 4096 },         { 1500 },
                                         { .real = 2.5 }, { .real = 0.25 }, { .text = "/a" } };
    MARK(.name = "typed", .category = "Network", .phase = CAIRN_INTERVAL, .time_ns = start_ns,
         .end_ns = start_ns + 7000, .values = values,
         .schema = &(struct cairn_schema){ "Fetch", fields, COUNT_OF(fields) });
}

MODE(markers)
{
    REQUIRE(cairn_is_recording());
    uint64_t start_ns = cairn_now();
    cairn_mark("instant", "some text");
    cairn_mark_start("pair", NULL);
    descend(1, mark_here);
    leaf(0.02);
    cairn_mark_end("pair");
    cairn_mark_since("since", start_ns, NULL);
    mark_with_fields(start_ns);

    struct cairn_trace *trace = cairn_trace_create(0);
    capture_earlier(trace);
    main_thread = cairn_thread_id();
    join_thread(start_thread(mark_elsewhere, trace));
    cairn_trace_destroy(trace);

    static struct cairn_counter memory = { .name = "memory", .unit = "bytes" };
    cairn_counter_set(&memory, 10);
    cairn_counter_add(&memory, 90);
    cairn_counter_add(&memory, -70);
}
