// Reads collapsed stacks: "root;caller;leaf COUNT" on each line.
#include <iconv.h>

#include "base/key_set.h"
#include "base/text.h"
#include "import/formats.h"
#include "profile/frames.h"
#include "record/stacks.h"

#define KERNEL_MARK "_[k]"
#define DIGITS "0123456789"

enum { MAX_QUOTED_SIZE = 40 };

/** Beyond this, a reader of JSON would lose digits. */
static const uint64_t max_total = 1ULL << 52;

struct reader {
    struct profile *profile;
    uint32_t user_module, kernel_module;
    struct key_set processes;    // pid and name
    struct key_set threads;      // tid, and a row of the next set
    struct key_set thread_names; // process and name
    uint64_t total;
    size_t line_count, two_count_lines; // of those with a stack
    VEC(char) line;
    VEC(char *) names;
};

static void reader_deinit(struct reader *reader)
{
    key_set_deinit(&reader->processes);
    key_set_deinit(&reader->threads);
    key_set_deinit(&reader->thread_names);
    vec_deinit(&reader->line);
    vec_deinit(&reader->names);
}

/** Cuts the count off the end of @p line, which is trimmed. */
static struct cairn_error *take_count(char *line, uint64_t *count)
{
    char *word = line + strlen(line);
    while (word > line && word[-1] != ' ' && word[-1] != '\t')
        word--;
    const char *rest = word + strspn(word, DIGITS);
    if (rest > word && *rest == '.') // Some tools print whole numbers as "12.0".
        rest += 1 + strspn(rest + 1, "0");
    if (text_ends_with(word, ":"))
        return error_create("it ends in ':', as the output of `perf script` does: import the "
                            "perf.data file itself");
    if (rest == word || *rest) {
        size_t excess = strlen(word) - MIN(strlen(word), MAX_QUOTED_SIZE);
        return error_create("it ends in '%s%s', not in a whole number of samples as "
                            "'main;parse 12' does",
                            excess ? "..." : "", word + excess);
    }
    *count = strtoull(word, NULL, 10);
    *word = '\0';
    return NULL;
}

/** Reads the id in "NAME (pid 12)", and gives the size of the name. */
static bool parse_task(const char *frame, const char *opening, uint32_t *id, size_t *name_size)
{
    const char *at = strrchr(frame, '(');
    if (!at || !text_starts_with(at, opening))
        return false;
    const char *digits = at + strlen(opening);
    size_t digit_count = strspn(digits, DIGITS);
    if (!digit_count || digit_count > 9 || strcmp(digits + digit_count, ")"))
        return false;
    *id = strtoul(digits, NULL, 10);
    *name_size = at - frame - (at > frame && at[-1] == ' ');
    return true;
}

static uint32_t intern_thread(struct reader *reader, struct profile_process process,
                              struct profile_thread thread)
{
    struct profile *profile = reader->profile;
    thread.process = key_set_add(&reader->processes, key_pair(process.pid, process.name));
    if (thread.process == profile->processes.count)
        vec_push(&profile->processes, process);
    uint32_t name = key_set_add(&reader->thread_names, key_pair(thread.process, thread.name));
    uint32_t row = key_set_add(&reader->threads, key_pair(thread.tid, name));
    if (row == profile->threads.count)
        vec_push(&profile->threads, thread);
    return row;
}

/** Finds the line's thread, and steps @p first over the frames that `export --threads` adds. */
static uint32_t take_thread(struct reader *reader, size_t *first)
{
    struct profile *profile = reader->profile;
    char **names = reader->names.items;
    struct profile_process process = { 0 };
    struct profile_thread thread = { 0 };
    size_t process_size, thread_size;
    if (reader->names.count > 2 && parse_task(names[0], "(pid ", &process.pid, &process_size) &&
        parse_task(names[1], "(tid ", &thread.tid, &thread_size)) {
        process.name = profile_intern_bytes(profile, names[0], process_size);
        thread.name = profile_intern_bytes(profile, names[1], thread_size);
        *first = 2;
    } else {
        process.pid = 0;
        process.name = thread.name = profile_intern_string(profile, "(unknown)");
    }
    return intern_thread(reader, process, thread);
}

static bool is_kernel_frame(const char *name)
{
    return text_ends_with(name, KERNEL_MARK) && strcmp(name, KERNEL_MARK);
}

/** Finds how the line's stack ends, and steps @p first over a root that says so. */
static enum walk_end take_end(const struct reader *reader, size_t *first)
{
    static const enum walk_end ends[] = { WALK_MARKED_TRUNCATED, WALK_MARKED_BROKEN };
    const char *root = reader->names.items[*first];
    for (size_t i = 0; i < ARRAY_SIZE(ends) && *first + 1 < reader->names.count; i++) {
        if (!strcmp(root,
                    shown_function(reader->profile, shown_root(reader->profile, ends[i])).name)) {
            ++*first;
            return ends[i];
        }
    }
    return is_kernel_frame(root) ? WALK_KERNEL_ONLY : WALK_COMPLETE;
}

/** The file does not say how its frames were found, so none of them has a trust. */
static uint32_t intern_stack(struct reader *reader, size_t first)
{
    struct profile_stack node = { .parent = PROFILE_NONE, .end = take_end(reader, &first) };
    for (size_t i = first; i < reader->names.count; i++) {
        char *name = reader->names.items[i];
        bool is_kernel = is_kernel_frame(name);
        if (is_kernel)
            name[strlen(name) - strlen(KERNEL_MARK)] = '\0';
        node.location = stacks_locate_name(
            reader->profile, is_kernel ? reader->kernel_module : reader->user_module, name);
        node.parent = profile_intern_stack(reader->profile, node);
    }
    return node.parent;
}

/** The lines have no times, so they follow each other. */
static void add_samples(struct reader *reader, uint64_t count)
{
    struct profile *profile = reader->profile;
    size_t first = 0;
    struct profile_sample sample = { .thread = take_thread(reader, &first) };
    size_t last = reader->names.count - 1;
    if (last > first && !strcmp(reader->names.items[last], WAITING_FRAME_NAME)) {
        reader->names.count--;
        sample.is_waiting = true;
        profile->meta.mode = PROFILE_MODE_WALL;
    }
    sample.stack = intern_stack(reader, first);
    for (; count; count -= sample.weight) {
        sample.time_ns = reader->total * profile->meta.period_ns;
        sample.weight = MIN(count, UINT32_MAX);
        vec_push(&profile->samples, sample);
        reader->total += sample.weight;
    }
}

static bool ends_in_number(const char *name)
{
    const char *blank = strrchr(name, ' ');
    return blank && !blank[1 + strspn(blank + 1, DIGITS)];
}

static struct cairn_error *read_line(struct reader *reader, char *line)
{
    line = text_trim(line + text_byte_order_mark(line)); // Joined files have it on any line.
    if (!*line || !strcmp(line, "#") || text_starts_with(line, "# ")) // not Ruby's "#<..."
        return NULL;

    uint64_t count = 0;
    struct cairn_error *err = take_count(line, &count);
    if (err)
        return err;
    reader->names.count = 0;
    for (char *name; (name = strsep(&line, ";"));)
        if (*(name = text_trim(name)))
            vec_push(&reader->names, name);

    if (!reader->names.count)
        return error_create("it has a count, but no stack");
    if (reader->names.count > WALK_MAX_DEPTH)
        return error_create("its stack has more than %d frames", WALK_MAX_DEPTH);
    if (count > MIN(max_total, INT64_MAX / reader->profile->meta.period_ns) - reader->total)
        return error_create("the counts up to here are too many; if they are nanoseconds, add "
                            "--rate 1000000000");
    reader->line_count++;
    reader->two_count_lines += ends_in_number(reader->names.items[reader->names.count - 1]);
    if (count)
        add_samples(reader, count);
    return NULL;
}

/** Copies the next line, which may end in LF, CRLF or CR. False if it holds a zero byte. */
static bool take_line(struct reader *reader, struct cursor *text)
{
    size_t size = 0;
    while (size < cursor_left(text) && text->at[size] != '\n' && text->at[size] != '\r')
        size++;
    vec_resize(&reader->line, size + 1);
    memcpy(reader->line.items, cursor_take(text, size), size);
    reader->line.items[size] = '\0';
    cursor_take(text, import_starts_with(*text, "\r\n") ? 2 : 1);
    return strlen(reader->line.items) == size;
}

/** Makes @p text point to a copy in UTF-8, which the caller frees. NULL if it is not valid. */
static char *convert_utf16(struct cursor *text)
{
    size_t left = cursor_left(text), room = 2 * left;
    SCOPED_FREE char *copy = alloc_zeroed(room, 1);
    char *from = (char *)text->at, *to = copy;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return NULL;
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    if (left)
        return NULL;
    *text = cursor_over(copy, to - copy);
    return TAKE(copy);
}

static uint32_t add_module(struct profile *profile, enum module_kind kind, const char *path)
{
    struct profile_module module = { .kind = kind, .path = profile_intern_string(profile, path) };
    return profile_intern_module(profile, &module);
}

struct cairn_error *collapsed_read(struct cursor bytes, const struct import_options *options,
                                   struct profile *profile)
{
    SCOPED_FREE char *converted = NULL;
    if (import_is_utf16(bytes) && !(converted = convert_utf16(&bytes)))
        return error_create("it begins like UTF-16, but does not go on so");
    if (options->event)
        return error_create("collapsed stacks have no events: leave out --event");

    profile->meta.engine = profile_intern_string(profile, PROFILE_COLLAPSED_ENGINE);
    profile_add_note(profile, "Collapsed stacks do not say when samples were taken or how frames "
                              "were found. Those that are not marked count as complete.");
    import_assume_period(profile, options);
    SCOPED_DEINIT(reader)
    struct reader reader = {
        .profile = profile,
        .user_module = add_module(profile, MODULE_ANONYMOUS, "[imported]"),
        .kernel_module = add_module(profile, MODULE_KERNEL, "[kernel]"),
    };
    for (size_t number = 1; cursor_left(&bytes); number++) {
        struct cairn_error *err = take_line(&reader, &bytes) ? read_line(&reader, reader.line.items)
                                                             : error_create("it is not text");
        if (err)
            return error_wrap(err, "line %zu is not a collapsed stack", number);
    }
    if (!reader.total)
        return error_create("it holds no samples");
    if (reader.two_count_lines == reader.line_count)
        profile_add_note(profile,
                         "Every line ends in two numbers, and the first was taken for a part of "
                         "the name. If they are the counts of two profiles, as from difffolded.pl, "
                         "import each profile and use `cairn diff`.");
    profile->meta.duration_ns = reader.total * profile->meta.period_ns;
    return NULL;
}
