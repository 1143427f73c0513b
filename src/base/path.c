// Questions about paths.
#include "base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"

bool path_is_packaged(const char *path)
{
    static const char *const libraries[] = { "/lib/", "/lib32/", "/lib64/", "/libx32/" };
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
        if (text_starts_with(path, libraries[i]))
            return true;
    return text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/") &&
           !text_starts_with(path, "/usr/src/");
}

/** Returns 0 if the file can be run, or else why not. */
static int try_program(const char *folder, size_t folder_size, const char *name, char *out)
{
    if (folder_size + 1 + strlen(name) >= PATH_MAX)
        return ENAMETOOLONG;
    char *end = mempcpy(out, folder, folder_size);
    if (folder_size)
        *end++ = '/';
    memcpy(end, name, strlen(name) + 1);

    struct stat status;
    if (stat(out, &status) || access(out, X_OK))
        return errno;
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

bool path_find_program(const char *name, char out[PATH_MAX])
{
    int problem = ENOENT;
    if (!*name || strchr(name, '/')) {
        problem = try_program("", 0, name, out);
    } else {
        const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
        for (const char *end = ":"; problem && *end; folder = end + 1) {
            end = strchrnul(folder, ':');
            int found = try_program(folder, end - folder, name, out);
            if (!found || (found == EACCES && !access(out, F_OK)))
                problem = found;
        }
    }
    if (problem)
        errno = problem;
    return !problem;
}

bool path_make_folders(const char *path, unsigned mode)
{
    char start[PATH_MAX] = "";
    for (size_t size = 0; path[size]; size++) {
        if (size + 1 == sizeof(start)) {
            errno = ENAMETOOLONG;
            return false;
        }
        start[size] = path[size];
        if ((!path[size + 1] || path[size + 1] == '/') && mkdir(start, mode) && errno != EEXIST)
            return false;
    }
    return true;
}
