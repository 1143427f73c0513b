// Lists folders, and learns from the agent's names which time each recording covers.
#include "cli/input_files.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/key_set.h"
#include "base/text.h"
#include "cli/span_name.h"

void input_files_deinit(struct input_files *list)
{
    VEC_FOR_EACH (file, &list->files) {
        free(file->path);
        profile_release(&file->profile);
    }
    vec_deinit(&list->files);
}

static void add_file(struct input_files *list, char *path, bool is_from_folder)
{
    struct input_file file = { .path = path, .is_from_folder = is_from_folder };
    struct span span;
    if (span_name_parse(basename(path), &span)) // Both of its numbers are rounded down.
        file.span = (struct time_range){ span.start_unix_ms * NS_PER_MS,
                                         (span.start_unix_ms + span.duration_ms + 2) * NS_PER_MS };
    vec_push(&list->files, file);
}

static bool is_recording(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    return *entry->d_name != '.' && text_ends_with(entry->d_name, ".cairn") &&
           (entry->d_type == DT_REG ||
            (!fstatat(dirfd(folder), entry->d_name, &status, 0) && S_ISREG(status.st_mode)));
}

struct cairn_error *input_files_add(struct input_files *list, const char *path)
{
    struct stat status;
    if (!strcmp(path, "-") || stat(path, &status) || !S_ISDIR(status.st_mode)) {
        add_file(list, alloc_string(path), false);
        return NULL;
    }
    DIR *folder = opendir(path);
    if (!folder)
        return error_from_errno("cannot list %s", path);
    size_t earlier_count = list->files.count;
    const char *separator = text_ends_with(path, "/") ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_recording(folder, entry))
            add_file(list, alloc_format("%s%s%s", path, separator, entry->d_name), true);
    closedir(folder);
    return list->files.count > earlier_count
               ? NULL
               : error_create("%s is a directory with no .cairn file in it", path);
}

void input_files_drop_repeats(struct input_files *list)
{
    SCOPED_DEINIT(key_set) struct key_set seen = { 0 };
    VEC_FOR_EACH (file, &list->files) {
        struct stat status;
        size_t count = seen.keys.count;
        if (!stat(file->path, &status) &&
            key_set_add(&seen, hash_combine(hash_combine(0, status.st_dev), status.st_ino)) < count)
            free(TAKE(file->path));
    }
    vec_keep_if(&list->files, file, file->path);
}

static int by_start(const void *a, const void *b)
{
    const struct input_file *left = a, *right = b;
    return COMPARE(left->span.from_ns, right->span.from_ns) ?: strcmp(left->path, right->path);
}

struct time_range input_files_sort(struct input_files *list)
{
    vec_sort(&list->files, by_start);
    struct time_range all = { 0 };
    VEC_FOR_EACH (file, &list->files) {
        all.from_ns = all.from_ns ?: file->span.from_ns;
        all.to_ns = MAX(all.to_ns, file->span.to_ns);
    }
    return all;
}
