// Naming, converting and closing the output of `cairn record`.
#include "cli/record/destination.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "cli/cli.h"
#include "profile/chunk.h"
#include "profile/reader.h"

/** Whether the regular file at @p path, if there is one, is empty or a recording. */
static bool is_replaceable(const char *path)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    char magic[sizeof(FILE_MAGIC) - 1];
    ssize_t size = read(fd, magic, sizeof(magic));
    return size == 0 || (size == sizeof(magic) && !memcmp(magic, FILE_MAGIC, sizeof(magic)));
}

struct cairn_error *destination_init(struct destination *destination, const char *name)
{
    *destination = (struct destination){ name, NULL, export_format_for_path(name), -1, NULL };
    SCOPED(error) struct cairn_error *err = output_file_create(name, &destination->file);
    if (err && (error_errno(err) == EACCES || error_errno(err) == EROFS))
        return error_create("%s; choose another place with -o FILE", error_message(err));
    if (err)
        return TAKE(err);
    bool is_named_as_profile = destination->format || text_ends_with(name, ".cairn");
    if (!is_named_as_profile && destination->file->path && !is_replaceable(destination->file->path))
        return error_create("will not replace %s, which is not a recording; give -o another name",
                            name);
    if (text_ends_with(name, ".svg")) // as other profilers would write it
        cli_warn("%s will be a recording, not SVG; for a flame graph, end the name in .html", name);
    destination->fd = destination->format ? memfd_create("recording", MFD_CLOEXEC)
                                          : fcntl(destination->file->fd, F_DUPFD_CLOEXEC, 0);
    return destination->fd < 0 ? error_from_errno("cannot write %s", name) : NULL;
}

void destination_deinit(struct destination *destination)
{
    if (destination->file)
        fd_release(&destination->fd);
    output_file_release(&destination->file);
    free(destination->kept_path);
}

/** Gives the file its name, and the earlier one another. */
static struct cairn_error *publish(struct destination *destination)
{
    struct output_file *file = destination->file;
    SCOPED_FREE char *old_path = file->path ? alloc_format("%s.old", file->path) : NULL;
    SCOPED(error)
    struct cairn_error *err = old_path && rename(file->path, old_path) && errno != ENOENT
                                  ? error_from_errno("cannot keep the earlier one as %s", old_path)
                                  : output_file_commit(file);
    if (!err || !file->temp_path)
        return TAKE(err);
    destination->name = destination->kept_path = TAKE(file->temp_path);
    return error_create("%s; the recording is in %s instead", error_message(err),
                        destination->name);
}

void destination_begin(struct destination *destination)
{
    SCOPED(error) struct cairn_error *err = destination->format ? NULL : publish(destination);
    if (err)
        cli_warn("%s", error_message(err));
}

struct cairn_error *destination_finish(struct destination *destination)
{
    if (!destination->format)
        return close(fd_take(&destination->fd)) ? error_create("%s", strerror(errno)) : NULL;

    SCOPED(profile) struct profile *profile = NULL;
    struct export_options options = {
        .is_compressed = export_path_is_compressed(destination->format, destination->name),
        .sources = SOURCES_SAFE,
    };
    lseek(destination->fd, 0, SEEK_SET);
    return profile_read(destination->fd, &(struct profile_damage){ 0 }, &profile)
               ?: export_profile(profile, destination->format, &options, destination->file->fd)
               ?: publish(destination);
}

/** @p path as it has to be typed, to reach a command as the name of a file. */
static char *as_argument(const char *path)
{
    bool is_plain = true;
    for (const char *at = path; *at; at++)
        is_plain &= (unsigned char)*at > 0x7f || isalnum(*at) || strchr("%+,-./:@_", *at);
    const char *folder = *path == '-' ? "./" : "";
    if (is_plain)
        return alloc_format("%s%s", folder, path);

    SCOPED_FREE char *copy = alloc_string(path);
    SCOPED_FREE char *escaped = NULL;
    for (char *rest = copy; rest;)
        text_join(&escaped, "'\\''", "%s", strsep(&rest, "'"));
    return alloc_format("'%s%s'", folder, escaped);
}

void destination_announce(const struct destination *destination, const char *report_options)
{
    const char *name = destination->name;
    bool is_default = !strcmp(name, CLI_DEFAULT_FILE);
    SCOPED_FREE char *argument = as_argument(name);
    if (destination->format)
        cli_say("saved %s in the %s format", name, destination->format->name);
    else if (!destination->file->path) // A device or a pipe cannot be read back.
        cli_say("wrote the recording to %s", name);
    else if (!report_options)
        cli_say("saved %s", name);
    else
        cli_say("saved %s; next, try: cairn report %s%s%s", name, report_options,
                is_default ? "" : " ", is_default ? "" : argument);
}
