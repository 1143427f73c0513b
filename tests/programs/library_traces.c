// Backtraces as values.
#include <errno.h>

#include "library.h"

static struct cairn_trace *trace;
static uint32_t skip;
static unsigned char bytes[1 << 20];

static bool print_frame(const struct cairn_frame *frame, void *unused)
{
    (void)unused;
    printf("%s|%u|%u|%s|%s:%u|%s|%s|%lx\n", frame->name, frame->trust, frame->flags,
           frame->category, frame->file, (unsigned)frame->line, frame->module, frame->build_id,
           frame->offset);
    return true;
}

FRAME static void capture(void)
{
    errno = EDOM;
    cairn_trace_capture(trace, skip, NULL);
    REQUIRE(errno == EDOM);
}

FRAME static void interpret(void)
{
    CAIRN_LABEL_WITH("eval", "now", "Script", CAIRN_LABEL_SCRIPT_RELEVANT);
    cairn_script_push("handler", "app.lua", 3, NULL);
    cairn_label_set_line(12);
    descend(2, capture);
}

/** Arguments: the file, the frames to skip, and the most to keep. */
MODE(serialize)
{
    skip = atoi(arguments[1]);
    trace = cairn_trace_create(atoi(arguments[2]));
    interpret();
    size_t size = cairn_trace_serialize(trace, bytes, sizeof(bytes));
    FILE *file = fopen(arguments[0], "w");
    REQUIRE(file && fwrite(bytes, size, 1, file) == 1 && !fclose(file));
    printf("status %d\n", cairn_trace_get_status(trace));
    cairn_trace_each(trace, print_frame, NULL);
}

MODE(deserialize)
{
    FILE *file = fopen(arguments[0], "r");
    REQUIRE(file);
    require_ok(cairn_trace_deserialize(bytes, fread(bytes, 1, sizeof(bytes), file), &trace));
    fclose(file);
    printf("status %d\n", cairn_trace_get_status(trace));
    cairn_trace_each(trace, print_frame, NULL);
}

static void require_round_trip(const struct cairn_trace *original)
{
    static unsigned char again[sizeof(bytes)];
    size_t size = cairn_trace_serialize(original, NULL, 0);
    REQUIRE(size > 0);
    bytes[0] = 0;
    REQUIRE(cairn_trace_serialize(original, bytes, size - 1) == size && !bytes[0]);
    REQUIRE(cairn_trace_serialize(original, bytes, size) == size);

    struct cairn_trace *read, *untouched = NULL;
    require_ok(cairn_trace_deserialize(bytes, size, &read));
    struct cairn_trace *copy = cairn_trace_copy(read);
    cairn_trace_destroy(read);
    REQUIRE(cairn_trace_depth(copy) == cairn_trace_depth(original));
    REQUIRE(cairn_trace_get_status(copy) == cairn_trace_get_status(original));
    REQUIRE(cairn_trace_serialize(copy, again, size) == size && !memcmp(bytes, again, size));
    cairn_trace_destroy(copy);

    require_error(cairn_trace_deserialize(bytes, lrand48() % size, &untouched), "backtrace");
    bytes[lrand48() % size] ^= 1 << lrand48() % 8;
    require_error(cairn_trace_deserialize(bytes, size, &untouched), "backtrace");
    REQUIRE(!untouched);
}

MODE(round_trips)
{
    srand48(1);
    require_round_trip(NULL);
    require_error(cairn_trace_deserialize(NULL, 10, &trace), "not a serialized");
    require_error(cairn_trace_deserialize(bytes, 10, NULL), "Invalid argument");

    trace = cairn_trace_create(0);
    descend(1, capture);
    int fixed_frames = (int)cairn_trace_depth(trace) - 1;
    cairn_trace_destroy(trace);
    for (int round = 0; round < 300; round++) {
        int max_depth = 1 + lrand48() % 300, depth = 1 + lrand48() % 200, labels = lrand48() % 5;
        skip = lrand48() % 2 ? lrand48() % 100 : 0;
        trace = cairn_trace_create(max_depth);
        REQUIRE(cairn_trace_depth(trace) == 0);
        require_round_trip(trace);
        for (int i = 0; i < labels; i++)
            cairn_label_push("label", i % 2 ? "detail" : NULL);
        descend(depth, capture);
        cairn_label_pop_to(0);

        int left = fixed_frames + depth > (int)skip ? fixed_frames + depth - (int)skip : 0;
        REQUIRE((int)cairn_trace_depth(trace) == (left < max_depth ? left : max_depth) + labels);
        REQUIRE(cairn_trace_get_status(trace) ==
                (left > max_depth ? CAIRN_TRACE_TRUNCATED : CAIRN_TRACE_COMPLETE));
        require_round_trip(trace);
        cairn_trace_destroy(trace);
    }
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    cairn_trace_capture(trace, 0, context);
    cairn_dump(STDERR_FILENO, context);
}

FRAME static void interrupted(void)
{
    __asm__ volatile("int3; nop");
}

MODE(from_context)
{
    trace = cairn_trace_create(0);
    catch_signal(SIGTRAP, on_trap, 0);
    descend(1, interrupted);
    cairn_trace_each(trace, print_frame, NULL);
}

FRAME static void dump(void)
{
    cairn_dump(STDERR_FILENO, NULL);
    NO_TAIL_CALL();
}

MODE(dump_deep)
{
    descend(atoi(arguments[0]), dump);
    NO_TAIL_CALL();
}

MODE(dump_to_nowhere)
{
    int ends[2];
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR && !pipe(ends) && !close(ends[0]));
    errno = EDOM;
    cairn_dump(ends[1], NULL);
    cairn_dump(-1, NULL);
    REQUIRE(errno == EDOM);
}
