// Reads the executable mappings from /proc/self/maps.
#include "engine/signal/target/generated.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "engine/signal/target/loaded.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/private_fds.h"

enum {
    MAX_RANGES = 256,
    SHORTEST_PAUSE_NS = 10 * NS_PER_MS,
    PAUSE_PER_WORK = 200, // so that looking takes at most half a percent of one thread's time
};

// A reader that meets a range half rewritten errs about one frame, which is marked as guessed.
static struct {
    _Atomic uint64_t start, end;
} ranges[MAX_RANGES];
static _Atomic size_t range_count;

bool generated_contains(uint64_t addr)
{
    for (size_t i = 0, count = range_count; i < count; i++)
        if (addr >= ranges[i].start && addr < ranges[i].end)
            return true;
    return false;
}

/** A line is "START-END rwxp OFFSET DEVICE INODE PATH". */
enum field { FIELD_START, FIELD_END, FIELD_PERMISSIONS, FIELD_INODE = 5, FIELD_PATH };

struct parser {
    enum field field;
    uint64_t bounds[2];
    bool is_executable, has_file;
    size_t count;
};

static void end_line(struct parser *parser)
{
    size_t count = parser->count;
    // A runtime may map code from a file by itself, as Dart does with its snapshots.
    if (parser->is_executable && count < MAX_RANGES &&
        (!parser->has_file || !loaded_covers(parser->bounds[FIELD_START]))) {
        ranges[count].start = parser->bounds[FIELD_START];
        ranges[count++].end = parser->bounds[FIELD_END];
    }
    *parser = (struct parser){ .count = count };
}

static void parse(struct parser *parser, char byte)
{
    if (byte == '\n')
        end_line(parser);
    else if (parser->field < FIELD_PATH && byte == (parser->field == FIELD_START ? '-' : ' '))
        parser->field++;
    else if (parser->field <= FIELD_END)
        parser->bounds[parser->field] =
            parser->bounds[parser->field] << 4 | (byte <= '9' ? byte - '0' : byte - 'a' + 10);
    else if (parser->field == FIELD_PERMISSIONS)
        parser->is_executable |= byte == 'x';
    else if (parser->field == FIELD_INODE)
        parser->has_file |= byte != '0';
}

static void read_maps(void *unused)
{
    (void)unused;
    static char text[4096];
    long fd = MACHINE_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct parser parser = { 0 };
    for (long size, offset = 0;
         (size = MACHINE_SYSCALL(SYS_pread64, fd, text, sizeof(text), offset)) > 0; offset += size)
        for (long i = 0; i < size; i++)
            parse(&parser, text[i]);
    MACHINE_SYSCALL(SYS_close, fd);
    range_count = parser.count;
}

void generated_refresh(void)
{
    // Moving the time ahead is also what keeps other threads out meanwhile.
    static _Atomic uint64_t next_look_ns;
    uint64_t now = clock_now_ns(), due_ns = next_look_ns;
    if (now < due_ns || !atomic_compare_exchange_strong(&next_look_ns, &due_ns, now + NS_PER_S))
        return;
    private_fds_run(read_maps, NULL);
    uint64_t pause_ns = (clock_now_ns() - now) * PAUSE_PER_WORK;
    next_look_ns = now + MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), NS_PER_S);
}
