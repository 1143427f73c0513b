// The table of formats, and the stream that they write to.
#include "export/export.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/io.h"
#include "base/text.h"
#include "export/formats.h"

#define GZIP_EXTENSION ".gz"

enum {
    BUFFER_SIZE = 64 * KIB,
    GZIP_LEVEL = 3, // the default takes several times as long on columns of numbers
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8,
};

static const struct export_format formats[] = {
    { "html", ".html", .write = html_write },
    { "firefox", ".json", .is_usually_compressed = true, .is_for_viewer = true,
      .write = firefox_write },
    { "collapsed", ".folded", .write = collapsed_write },
    { "pprof", ".pb", .is_usually_compressed = true, .write = pprof_write },
    { "speedscope", ".speedscope.json", .write = speedscope_write },
    { "stackprof", ".stackprof.json", .write = stackprof_write },
};

const struct export_format *export_format_at(size_t index)
{
    return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

const struct export_format *export_format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (!strcmp(name, formats[i].name))
            return &formats[i];
    return NULL;
}

const struct export_format *export_format_for_path(const char *path)
{
    SCOPED_FREE char *stem = alloc_string(path);
    if (text_ends_with(stem, GZIP_EXTENSION))
        stem[strlen(stem) - strlen(GZIP_EXTENSION)] = '\0';
    const struct export_format *best = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (text_ends_with(stem, formats[i].extension) &&
            (!best || strlen(formats[i].extension) > strlen(best->extension)))
            best = &formats[i];
    return best;
}

bool export_path_is_compressed(const struct export_format *format, const char *path)
{
    return text_ends_with(path, GZIP_EXTENSION) ||
           (format->is_usually_compressed && !text_ends_with(path, format->extension));
}

struct sink {
    int fd;
    struct export_bytes *memory; // takes the place of the descriptor, unless it is NULL
    int failure;                 // the errno of the write that failed; nothing is written after it
    bool is_compressed;
    z_stream gzip;
};

static void sink_put(struct sink *sink, const void *bytes, size_t size)
{
    if (sink->memory)
        vec_append(&sink->memory->bytes, bytes, size);
    else if (!sink->failure && !io_write_all(sink->fd, bytes, size))
        sink->failure = errno;
}

static void sink_deflate(struct sink *sink, const void *bytes, size_t size, int flush)
{
    uint8_t buffer[BUFFER_SIZE];
    sink->gzip.next_in = bytes;
    sink->gzip.avail_in = size;
    do {
        sink->gzip.next_out = buffer;
        sink->gzip.avail_out = sizeof(buffer);
        deflate(&sink->gzip, flush);
        sink_put(sink, buffer, sizeof(buffer) - sink->gzip.avail_out);
    } while (!sink->gzip.avail_out);
}

static ssize_t sink_write(void *cookie, const char *bytes, size_t size)
{
    struct sink *sink = cookie;
    if (sink->is_compressed && !sink->failure)
        sink_deflate(sink, bytes, size, Z_NO_FLUSH);
    else
        sink_put(sink, bytes, size);
    return sink->failure ? 0 : size;
}

static void sink_deinit(struct sink *sink)
{
    deflateEnd(&sink->gzip);
}

static struct cairn_error *export_into(const struct profile *profile,
                                       const struct export_format *format,
                                       const struct export_options *options, int fd,
                                       struct export_bytes *memory)
{
    SCOPED_DEINIT(sink)
    struct sink sink = { .fd = fd, .memory = memory, .is_compressed = options->is_compressed };
    if (sink.is_compressed && deflateInit2(&sink.gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
                                           GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return error_create("out of memory");
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){ .write = sink_write });
    if (!out)
        return error_create("out of memory");

    format->write(out, profile, options);
    fclose(out);
    if (sink.is_compressed)
        sink_deflate(&sink, NULL, 0, Z_FINISH);
    return sink.failure ? error_create("%s", strerror(sink.failure)) : NULL;
}

struct cairn_error *export_profile(const struct profile *profile,
                                   const struct export_format *format,
                                   const struct export_options *options, int fd)
{
    return export_into(profile, format, options, fd, NULL);
}

struct cairn_error *export_to_memory(const struct profile *profile,
                                     const struct export_format *format,
                                     const struct export_options *options, struct export_bytes *out)
{
    return export_into(profile, format, options, -1, out);
}
