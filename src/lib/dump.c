// Dump mode: the walker's sink prints each frame instead of storing it.
#include <string.h>

#include "base/io.h"
#include "base/scope.h"
#include "lib/api.h"
#include "lib/line.h"
#include "lib/quiet_write.h"
#include "lib/stack.h"

enum { PC_COLUMN = 6, ADDRESS_DIGITS = 12, TRUST_WIDTH = 5, MAX_LINE_SIZE = 2048 };

/** Lies in scratch->bytes, where the sink finds it. */
struct dump {
    int fd;
    bool begins_at_caller;
    char text[MAX_LINE_SIZE];
};

static void add_hex(struct line *line, const char *prefix, uint64_t number, unsigned digits)
{
    line_add(line, prefix);
    line_add_number(line, number, 16, digits);
}

static void add_place(struct scratch *scratch, struct line *line, struct walk_frame frame)
{
    struct loaded_code *code = &scratch->codes[0];
    if (loaded_find(walk_frame_address(&frame), code) != LOADED_CODE) {
        line_add(line, "[anonymous]");
        return;
    }
    struct trace_module module = stack_describe_module(scratch, code);
    uint64_t elf_pc = (uint64_t)frame.pc - code->bias, start;
    const char *name =
        file_symbols_find(&scratch->symbols, &module, elf_pc - frame.is_return, &start);
    if (name) {
        line_add_printable(line, name);
        add_hex(line, "+0x", elf_pc - start, 1);
        line_add(line, " (");
    }
    line_add_printable(line, name ? basename(module.path) : module.path);
    add_hex(line, "+0x", elf_pc, 1);
    line_add(line, name ? ")" : "");
}

static void print_line(const struct dump *dump, const struct line *line)
{
    line->text[line->size] = '\n';
    io_write_all(dump->fd, line->text, line->size + 1);
}

static void print_frame(struct local_walk *local, uint32_t index, struct walk_frame frame)
{
    struct scratch *scratch = (struct scratch *)((char *)local - offsetof(struct scratch, local));
    struct dump *dump = (struct dump *)scratch->bytes;
    struct line line = line_over(dump->text, sizeof(dump->text));
    line_add(&line, "#");
    line_add_number(&line, index, 10, 1);
    line_move_to(&line, PC_COLUMN);
    add_hex(&line, " pc 0x", frame.pc, ADDRESS_DIGITS);
    add_hex(&line, "  sp 0x", frame.sp, ADDRESS_DIGITS);
    line_add(&line, "  ");
    size_t column = line.size + TRUST_WIDTH;
    line_add(&line, trust_name(index == 0 && dump->begins_at_caller ? TRUST_CTX : frame.trust));
    line_move_to(&line, column);
    add_place(scratch, &line, frame);
    print_line(dump, &line);
}

NOINLINE void cairn_dump(int fd, const void *context)
{
    KEEP_ERRNO_IN_SCOPE();
    QUIET_WRITES_IN_SCOPE();
    SCOPED(scratch) struct scratch *scratch = scratch_claim();
    if (!scratch)
        return;
    struct dump *dump = (struct dump *)scratch->bytes;
    dump->fd = fd;
    dump->begins_at_caller = !context;
    SCRATCH_BEGIN_WALK(scratch, 0, WALK_UNLIMITED, context);
    scratch->local.on_frame = print_frame;
    enum walk_end end = local_walk_run(&scratch->local);
    if (end == WALK_COMPLETE)
        return;

    struct line line = line_over(dump->text, sizeof(dump->text));
    line_add(&line, walk_end_status(end) == STACK_BROKEN ? "(broken) " : "(truncated) ");
    line_add(&line, walk_end_reason(end));
    print_line(dump, &line);
}
