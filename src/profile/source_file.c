// Reading a source file, and refusing what is not one.
#include "profile/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "base/whole_file.h"

static bool is_newer(const struct stat *status, const struct profile_meta *meta)
{
    uint64_t end_s = (meta->start_unix_ns + meta->duration_ns) / NS_PER_S;
    return meta->start_unix_ns && status->st_mtime > (time_t)end_s;
}

/** Whether everyone may follow @p path to @p file, and read that. No link can mislead the walk. */
static bool is_public(const char *path, const struct stat *file)
{
    SCOPED_FREE char *target = realpath(path, NULL);
    SCOPED_FD int fd = open("/", O_PATH | O_CLOEXEC);
    struct stat status;
    for (char *rest = target ? target + 1 : NULL; rest;) {
        SCOPED_FD int folder = fd_take(&fd);
        if (fstat(folder, &status) || !(status.st_mode & S_IXOTH))
            return false;
        fd = openat(folder, strsep(&rest, "/"), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return !fstat(fd, &status) && stat_is_same_file(&status, file) && status.st_mode & S_IROTH;
}

static bool has_ending(const char *path, const char *const *endings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return false;
}

static bool names_interpreter(const char *text, const char *name)
{
    return text_starts_with(text, "#!") && memmem(text, strcspn(text, "\r\n"), name, strlen(name));
}

static bool is_javascript(const char *path, const char *text)
{
    static const char *const endings[] = { ".js", ".mjs", ".cjs", ".jsx",
                                           ".ts", ".mts", ".cts", ".tsx" };
    return has_ending(path, endings, ARRAY_SIZE(endings)) || names_interpreter(text, "node");
}

/** It does not in Ruby, Go and Rust. */
static bool does_lone_return_end_line(const char *path, const char *text)
{
    static const char *const endings[] = { ".py", ".pyx", ".pxd", ".dart", ".java", ".c",  ".h",
                                           ".cc", ".cpp", ".cxx", ".hh",   ".hpp",  ".hxx" };
    return has_ending(path, endings, ARRAY_SIZE(endings)) || names_interpreter(text, "python") ||
           is_javascript(path, text);
}

/** Ends each line that the language counts with LF or CRLF, so that any reader counts the same. */
static void unify_line_ends(const char *path, char *text)
{
    char lone_return = does_lone_return_end_line(path, text) ? '\n' : ' ';
    bool has_separators = is_javascript(path, text);
    char *out = text;
    for (const char *at = text; *at; at++) {
        if (*at == '\r' && at[1] != '\n') {
            *out++ = lone_return;
        } else if (has_separators &&
                   (text_starts_with(at, "\u2028") || text_starts_with(at, "\u2029"))) {
            *out++ = '\n';
            at += strlen("\u2028") - 1;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}

static struct cairn_error *read_text(struct source_file *source, const struct profile *profile,
                                     const char *path)
{
    VEC_FOR_EACH (foreign, &profile->foreign_sources)
        if (!strcmp(profile_string(profile, *foreign), path))
            return error_create("%s was another file in the container or chroot that ran", path);

    // Merely opening a device can have an effect, so look first.
    struct stat status;
    if (stat(path, &status))
        return error_from_errno("cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_create("%s is not a regular file", path);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status))
        return error_from_errno("cannot read %s", path);

    // The files of /proc claim to be empty, so nothing of them is read.
    size_t size;
    SCOPED_FREE char *text = whole_file_read(fd, SOURCE_MAX_SIZE, &size);
    if (!text && errno == EFBIG)
        return error_create("%s is larger than %llu MiB", path, SOURCE_MAX_SIZE / MIB);
    if (!text)
        return error_from_errno("cannot read %s", path);
    if (!size || strlen(text) != size)
        return error_create("%s holds no text", path);

    unify_line_ends(path, text);
    for (size_t i = 0; text[i]; i++)
        if (!i || text[i - 1] == '\n')
            vec_push(&source->line_starts, i);
    source->text = TAKE(text);
    source->is_newer = is_newer(&status, &profile->meta);
    source->is_public = is_public(path, &status);
    return NULL;
}

/** Keys, histories and settings do not. A link counts as what it leads to. */
static bool looks_like_source(const char *path, const char *text)
{
    static const char *const endings[] = {
        ".c",     ".h",   ".cc",  ".cpp", ".cxx", ".c++", ".C",    ".hh",      ".hpp",      ".hxx",
        ".h++",   ".tcc", ".ipp", ".inl", ".inc", ".def", ".S",    ".s",       ".asm",      ".y",
        ".l",     ".rs",  ".go",  ".zig", ".d",   ".nim", ".cr",   ".swift",   ".m",        ".mm",
        ".f",     ".F",   ".f90", ".F90", ".adb", ".ads", ".pas",  ".ml",      ".hs",       ".cu",
        ".py",    ".pyx", ".pxd", ".rb",  ".erb", ".ru",  ".rake", ".gemspec", "/Rakefile", ".js",
        ".mjs",   ".cjs", ".jsx", ".ts",  ".mts", ".cts", ".tsx",  ".dart",    ".java",     ".kt",
        ".scala", ".lua", ".jl",  ".cs",
    };
    SCOPED_FREE char *target = realpath(path, NULL);
    if (target && has_ending(target, endings, ARRAY_SIZE(endings)))
        return true;
    return text_starts_with(text, "#!") || (target && strstr(target, "/include/c++/"));
}

static const char *reason_to_withhold(const struct source_file *source, const char *path,
                                      enum source_policy policy)
{
    if (policy == SOURCES_SAFE && source->is_newer)
        return "was changed after the recording";
    // A program can name any file as its source, and root may have recorded another user's.
    if (policy == SOURCES_SAFE && !source->is_public && geteuid() == 0)
        return "or a folder above it is not open to everyone";
    return looks_like_source(path, source->text) ? NULL : "does not look like a source file";
}

struct cairn_error *source_file_init(struct source_file *source, const struct profile *profile,
                                     const char *path, enum source_policy policy)
{
    *source = (struct source_file){ 0 };
    if (policy == SOURCES_NONE)
        return error_create("Cairn shows no files for this recording without --sources");
    struct cairn_error *err = read_text(source, profile, path);
    const char *reason =
        err || policy == SOURCES_ALL ? NULL : reason_to_withhold(source, path, policy);
    if (!reason)
        return err;
    source_file_deinit(source);
    *source = (struct source_file){ .is_withheld = true };
    return error_create("%s %s; to see it anyway, add --sources", path, reason);
}

void source_file_deinit(struct source_file *source)
{
    free(TAKE(source->text));
    vec_deinit(&source->line_starts);
}

char *source_file_line(const struct source_file *source, uint32_t line)
{
    if (!line || line > source->line_starts.count)
        return NULL;
    const char *start = source->text + source->line_starts.items[line - 1];
    size_t size = strcspn(start, "\n");
    size -= size && start[size - 1] == '\r';
    return alloc_format("%.*s", (int)size, start);
}
