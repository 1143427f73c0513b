// Calls libcairn at the wrong times, and beyond its limits.
#include <errno.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "library.h"

static struct cairn_trace *trace;

static bool stop_at_once(const struct cairn_frame *frame, void *count)
{
    (void)frame;
    ++*(int *)count;
    return false;
}

/** All that may be called anywhere, except what controls the recorder. */
static void call_everything(void)
{
    static struct cairn_counter counter = { .name = "calls" };
    errno = EDOM;
    CAIRN_LABEL(NULL);
    cairn_script_push(NULL, NULL, 0, NULL);
    cairn_label_set_line(3);
    cairn_thread_set_name(NULL);
    cairn_thread_set_name("caller");
    cairn_tag_set("tag");
    cairn_mark(NULL, NULL);
    cairn_mark_end("never started");
    cairn_mark_since("from the future", UINT64_MAX, NULL);
    cairn_marker_add(NULL);
    cairn_marker_add(&(struct cairn_marker){ 0 });
    MARK(.phase = 99);
    MARK(.flags = CAIRN_MARKER_CAPTURE, .thread = -5, .schema = &(struct cairn_schema){ 0 });
    cairn_counter_add(&counter, 1);
    cairn_counter_set(NULL, 1);
    cairn_get_stats(NULL);
    cairn_trace_capture(NULL, 0, NULL);
    cairn_trace_each(NULL, NULL, NULL);
    void *addresses[4];
    REQUIRE(cairn_backtrace(addresses, 4) == 4 && cairn_thread_id() == gettid());
    REQUIRE(errno == EDOM);
}

static void call_everything_and_capture(void)
{
    call_everything();
    cairn_trace_capture(trace, 0, NULL);
    int count = 0;
    cairn_trace_each(trace, stop_at_once, &count);
    REQUIRE(count == 1);
}

static void control_while_stopped(void)
{
    cairn_stop();
    cairn_pause();
    cairn_resume();
    REQUIRE(!cairn_is_recording());
    call_everything_and_capture();
}

static void run_child(void)
{
    control_while_stopped();
    require_error(cairn_save("child.cairn"), "not started in this process");
    START(.output = "child.cairn");
    cairn_mark("in child", NULL);
}

MODE(wrong_times)
{
    trace = cairn_trace_create(0);
    control_while_stopped();
    require_error(cairn_save("never.cairn"), "not started");
    START(.output = "test.cairn");
    call_everything_and_capture();
    in_child(run_child);
    in_child(call_everything);
    REQUIRE(access("test.cairn", F_OK));
    cairn_stop();
    uint64_t written = get_stats().written;
    control_while_stopped();
    REQUIRE(get_stats().written == written);
}

static volatile sig_atomic_t handled;

static void on_alarm(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    int saved_errno = errno;
    call_everything_and_capture();
    if (++handled % 25 == 0) {
        cairn_pause();
        cairn_resume();
        require_ok(cairn_save("test.cairn"));
    }
    errno = saved_errno;
}

MODE(handlers)
{
    trace = cairn_trace_create(0);
    START(.period_ns = 100000, .buffer_bytes = 1 << 16);
    catch_signal(SIGPROF, on_alarm, 0);
    REQUIRE(!setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL));
    while (handled < 100) {
        call_everything();
        void *volatile block = malloc(100000);
        free(block);
    }
    REQUIRE(!setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL));
    REQUIRE(cairn_label_depth() == 0);
}

static void require_refusal(struct cairn_start_opts opts, const char *part)
{
    opts.size = sizeof(opts);
    require_error(cairn_start(&opts), part);
    REQUIRE(!cairn_is_recording());
}

MODE(bad_options)
{
    static char long_text[5000];
    memset(long_text, 'x', sizeof(long_text) - 1);
    require_refusal((struct cairn_start_opts){ .period_ns = 1 }, "period");
    require_refusal((struct cairn_start_opts){ .period_ns = UINT64_MAX }, "period");
    require_refusal((struct cairn_start_opts){ .buffer_bytes = 100 }, "buffer");
    require_refusal((struct cairn_start_opts){ .max_depth = 65537 }, "depth");
    require_refusal((struct cairn_start_opts){ .threads = long_text }, "filter");
    require_refusal((struct cairn_start_opts){ .output = long_text }, "too long");
    require_refusal((struct cairn_start_opts){ .save_signal = SIGUSR1 }, "needs an output");
    const int signals[] = { SIGKILL, SIGSEGV, 32, -1, 1000 };
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        require_refusal((struct cairn_start_opts){ .save_signal = signals[i], .output = "a" },
                        "signal");
    require_error(cairn_start(&(struct cairn_start_opts){ 0 }), "wrong size");

    struct {
        struct cairn_start_opts known;
        uint64_t unknown;
    } newer = { { .size = sizeof(newer) }, 1 };
    require_error(cairn_start(&newer.known), "newer libcairn");
    newer.unknown = 0;
    require_ok(cairn_start(&newer.known));
    cairn_stop();
    require_ok(cairn_start(&(struct cairn_start_opts){
        .size = offsetof(struct cairn_start_opts, buffer_bytes), .buffer_bytes = 1 }));

    require_error(cairn_save(NULL), "neither a path");
    require_error(cairn_save(long_text), "cannot write");
    require_error(cairn_save("missing/file"), "missing/file: No such file");
    require_error(cairn_save("/dev/full"), "No space");
    require_ok(cairn_save("test.cairn"));
    REQUIRE(signal(SIGXFSZ, SIG_DFL) != SIG_ERR);
    REQUIRE(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 20, 20 }));
    require_error(cairn_save("test.cairn"), "too large");
}

MODE(limits)
{
    START(.output = "test.cairn", .period_ns = 1000000000);
    cairn_label_pop();
    for (int i = 0; i < CAIRN_MAX_LABELS + 10; i++)
        cairn_label_push("label", NULL);
    cairn_label_set_line(1);
    MARK(.name = "many labels", .flags = CAIRN_MARKER_CAPTURE);
    for (int i = 0; i < CAIRN_MAX_LABELS + 11; i++)
        cairn_label_pop();
    REQUIRE(get_stats().unbalanced_pops == 2 && get_stats().labels_not_shown == 10);

    static char text[3001];
    for (size_t i = 0; i + 1 < sizeof(text); i++)
        text[i] = "\u00e9"[i % 2];
    cairn_mark(text, text);
    cairn_tag_set(text);
    cairn_thread_set_name(text);
    REQUIRE(get_stats().strings_cut == 4 && strlen(cairn_tag_get()) == 62);
    cairn_label_push(text, NULL);
    MARK(.name = "long label", .flags = CAIRN_MARKER_CAPTURE);
    cairn_label_pop();
    REQUIRE(get_stats().strings_cut >= 5);

    char keys[20][2] = { 0 };
    struct cairn_field fields[COUNT_OF(keys)];
    union cairn_value values[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        keys[i][0] = (char)('a' + i);
        fields[i] = (struct cairn_field){ keys[i], NULL, CAIRN_FIELD_TEXT };
        values[i].text = "short";
    }
    struct cairn_schema schema = { "Many", fields, COUNT_OF(fields) };
    MARK(.name = "many fields", .schema = &schema, .values = values);
    REQUIRE(get_stats().fields_dropped == 4);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        values[i].text = text;
    MARK(.name = "long fields", .schema = &schema, .values = values);
    REQUIRE(get_stats().fields_dropped == 4 + 17);
}
