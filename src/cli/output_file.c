// Writing beside a file, and renaming over it.
#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/cli.h"

static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

/** For the handler. Once the file is renamed or removed, this names nothing. */
static char newest_temp_path[PATH_MAX];

static void remove_and_die(int number)
{
    unlink(newest_temp_path);
    signal(number, SIG_DFL);
    raise(number);
}

void output_file_remove_if_killed(void)
{
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        struct sigaction before;
        if (!sigaction(fatal_signals[i], NULL, &before) && before.sa_handler == SIG_DFL)
            signal(fatal_signals[i], remove_and_die);
    }
}

/** mkostemp(), without a moment at which the file exists and the handler does not know it. */
static int create_temp_file(char *template)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int fd = mkostemp(template, O_CLOEXEC);
    if (fd >= 0)
        snprintf(newest_temp_path, sizeof(newest_temp_path), "%s", template);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return fd;
}

bool path_is_open_as(const char *path, int fd)
{
    struct stat named, opened;
    return !stat(path, &named) && !fstat(fd, &opened) && S_ISREG(named.st_mode) &&
           stat_is_same_file(&named, &opened);
}

/** Opens a new file in the folder of @p path. -1 sets errno. */
static int open_beside(struct output_file *file, const char *path, bool exists)
{
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
        return -1;
    // A symbolic link stays, and its target is replaced.
    file->path = exists ? realpath(path, NULL) : alloc_string(path);
    if (!file->path)
        return -1;

    int folder_size = basename(file->path) - file->path;
    SCOPED_FREE char *temp_path = alloc_format("%.*s.cairn-XXXXXX", folder_size, file->path);
    int fd = create_temp_file(temp_path);
    if (fd < 0)
        return -1;
    fchmod(fd, S_IRUSR | S_IWUSR);               // The umask may have taken even these away.
    const struct passwd *user = cli_sudo_user(); // who will want to read it without sudo
    struct stat folder;
    SCOPED_FREE char *folder_path = alloc_format("%.*s.", folder_size, file->path);
    if (user && !stat(folder_path, &folder) &&
        (folder.st_uid == user->pw_uid || folder.st_mode & S_IWOTH))
        (void)!fchown(fd, user->pw_uid, user->pw_gid);
    file->temp_path = TAKE(temp_path);
    return fd;
}

static int open_output(struct output_file *file, const char *path)
{
    if (!strcmp(path, "-") || path_is_open_as(path, STDOUT_FILENO))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

    struct stat status;
    bool exists = !stat(path, &status);
    if (!exists && (errno != ENOENT || !*path))
        return -1;
    if (exists && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return open_beside(file, path, exists);
}

struct cairn_error *output_file_create(const char *path, struct output_file **out)
{
    SCOPED(output_file) struct output_file *file = alloc_zeroed(1, sizeof(*file));
    file->fd = open_output(file, path);
    if (file->fd < 0)
        return error_from_errno("cannot write %s", path);
    *out = TAKE(file);
    return NULL;
}

struct cairn_error *output_file_commit(struct output_file *file)
{
    if (close(fd_take(&file->fd)) || (file->temp_path && rename(file->temp_path, file->path)))
        return error_create("%s", strerror(errno));
    free(TAKE(file->temp_path));
    return NULL;
}

void output_file_destroy(struct output_file *file)
{
    fd_release(&file->fd);
    if (file->temp_path)
        unlink(file->temp_path);
    free(file->temp_path);
    free(file->path);
    free(file);
}
