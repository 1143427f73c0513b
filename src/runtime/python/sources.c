// Reads each source file once. The target chooses the paths, so they may lead anywhere.
#include "runtime/python/sources.h"

#include "base/text.h"
#include "base/whole_file.h"

enum { MAX_SOURCE_SIZE = 8 * MIB };

static struct python_outline outline_of(const struct runtime_process *process, const char *path)
{
    if (path[0] != '/' || !text_ends_with(path, ".py"))
        return (struct python_outline){ 0 };
    SCOPED_FD int fd = process->open_file(process->context, path);
    size_t size;
    SCOPED_FREE char *source = whole_file_read(fd, MAX_SOURCE_SIZE, &size);
    return source ? python_outline_parse(source) : (struct python_outline){ 0 };
}

void python_sources_deinit(struct python_sources *sources)
{
    VEC_FOR_EACH (outline, &sources->outlines)
        python_outline_deinit(outline);
    vec_deinit(&sources->outlines);
    key_set_deinit(&sources->paths);
}

void python_sources_qualify(struct python_sources *sources, const struct runtime_process *process,
                            const char *path, uint32_t first_line, char **name)
{
    uint32_t row = key_set_add(&sources->paths, hash_bytes(0, path, strlen(path)));
    if (row == sources->outlines.count)
        vec_push(&sources->outlines, outline_of(process, path));
    const char *qualified = python_outline_find(&sources->outlines.items[row], first_line, *name);
    if (qualified) {
        free(*name);
        *name = alloc_string(qualified);
    }
}
