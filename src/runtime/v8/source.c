// Tries the sample, Node's own file, the process and the script's file, in this order.
#include "runtime/v8/source.h"

#include "base/whole_file.h"

enum { MAX_SOURCE_SIZE = 128 * MIB, MAX_UTF8_PER_UNIT = 3 };

static size_t size_of(const struct v8_source_clues *clues)
{
    return (size_t)clues->place.length * clues->place.character_size;
}

static bool fits(const struct v8_characters *source, const struct v8_source_clues *clues)
{
    struct v8_characters start = v8_characters_of(clues->start, clues->place.character_size);
    size_t count = start.units.count;
    bool is_same = source->units.count == clues->place.length && count <= source->units.count &&
                   (!count || !memcmp(start.units.items, source->units.items,
                                      count * sizeof(*start.units.items)));
    v8_characters_deinit(&start);
    return is_same;
}

static struct v8_characters from_sample(const struct runtime_process *process,
                                        const struct v8_config *config,
                                        const struct v8_source_clues *clues)
{
    (void)process, (void)config;
    return v8_characters_of(clues->start, clues->place.character_size);
}

/** Node's own modules are constants in its file. */
static struct v8_characters from_node(const struct runtime_process *process,
                                      const struct v8_config *config,
                                      const struct v8_source_clues *clues)
{
    struct runtime_file file;
    uint64_t bias;
    if (!process->file_at(process->context, config->text_start, &file, &bias))
        return (struct v8_characters){ 0 };
    struct cursor bytes = file.bytes_at(file.context, clues->place.addr - bias);
    return v8_characters_of(cursor_slice(&bytes, size_of(clues)), clues->place.character_size);
}

/** If the string has moved away, what has taken its place begins otherwise. */
static struct v8_characters from_process(const struct runtime_process *process,
                                         const struct v8_config *config,
                                         const struct v8_source_clues *clues)
{
    (void)config;
    SCOPED_FREE uint8_t *bytes = alloc_zeroed(size_of(clues) + 1, 1);
    if (!process->read(process->context, clues->place.addr, bytes, size_of(clues)))
        return (struct v8_characters){ 0 };
    return v8_characters_of(cursor_over(bytes, size_of(clues)), clues->place.character_size);
}

/** The target chooses the path, so it may lead anywhere. The text must begin as the sample says. */
static struct v8_characters from_file(const struct runtime_process *process,
                                      const struct v8_config *config,
                                      const struct v8_source_clues *clues)
{
    (void)config;
    if (clues->path[0] != '/' || cursor_left(&clues->start) < 2)
        return (struct v8_characters){ 0 };
    SCOPED_FD int fd = process->open_file(process->context, clues->path);
    size_t size;
    SCOPED_FREE void *bytes =
        whole_file_read(fd, (clues->place.length + 1ULL) * MAX_UTF8_PER_UNIT, &size);
    if (!bytes)
        return (struct v8_characters){ 0 };
    bool has_mark = clues->start.at[0] == 0xff && clues->start.at[1] == 0xfe;
    return v8_characters_of_utf8(cursor_over(bytes, size), !has_mark);
}

struct v8_outline v8_source_outline(const struct runtime_process *process,
                                    const struct v8_config *config,
                                    const struct v8_source_clues *clues)
{
    static __typeof__(from_sample) *const ways[] = { from_sample, from_node, from_process,
                                                     from_file };
    struct v8_outline outline = { 0 };
    if (!size_of(clues) || size_of(clues) > MAX_SOURCE_SIZE)
        return outline;
    for (size_t i = 0; i < ARRAY_SIZE(ways) && !outline.line_starts.count; i++) {
        struct v8_characters source = ways[i](process, config, clues);
        if (fits(&source, clues))
            outline = v8_outline_parse(&source);
        v8_characters_deinit(&source);
    }
    return outline;
}
