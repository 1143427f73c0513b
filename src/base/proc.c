// Reads the files of /proc, as proc(5) describes them.
#include "base/proc.h"

#include <dirent.h>

#include "base/text.h"

enum { PF_KTHREAD = 0x200000 };

void proc_ids_deinit(struct proc_ids *list)
{
    vec_deinit(&list->ids);
}

FILE *proc_open(pid_t id, const char *name)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/%s", id, name);
    return fopen(path, "re");
}

bool proc_read_stat(pid_t id, struct proc_stat *out)
{
    // The thread's own file, because that of a process sums over all its threads.
    SCOPED_FREE char *name = alloc_format("task/%d/stat", id);
    SCOPED_FILE FILE *file = proc_open(id, name);
    char text[512] = ""; // "ID (NAME) STATE", and then only numbers
    if (!file || !fread(text, 1, sizeof(text) - 1, file))
        return false;

    const char *before = strchr(text, '('), *after = strrchr(text, ')');
    struct proc_stat stat = { 0 };
    unsigned flags;
    if (!before || !after ||
        sscanf(after, ") %c %d %*d %*d %*d %*d %u %*u %*u %*u %*u %*u %*u %*d %*d %*d %*d %u",
               &stat.state, &stat.parent, &flags, &stat.thread_count) != 4)
        return false;
    snprintf(stat.name, sizeof(stat.name), "%.*s", (int)(after - before - 1), before + 1);
    stat.is_kernel_thread = flags & PF_KTHREAD;
    *out = stat;
    return true;
}

long proc_status_number(pid_t id, const char *key)
{
    SCOPED_FILE FILE *file = proc_open(id, "status");
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
        if (text_starts_with(line, key))
            return strtol(line + strlen(key), NULL, 10);
    return -1;
}

static void list_numbers(const char *path, struct proc_ids *out)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vec_push(&out->ids, id);
    }
    closedir(folder);
}

void proc_list_processes(struct proc_ids *out)
{
    list_numbers("/proc", out);
}

void proc_list_threads(pid_t pid, struct proc_ids *out)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/task", pid);
    list_numbers(path, out);
}

static bool is_alive(pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(tid, &stat) && !proc_has_ended(&stat);
}

pid_t proc_live_thread(pid_t pid)
{
    if (is_alive(pid))
        return pid;
    SCOPED_DEINIT(proc_ids) struct proc_ids threads = { 0 };
    proc_list_threads(pid, &threads);
    VEC_FOR_EACH (tid, &threads.ids)
        if (is_alive(*tid))
            return *tid;
    return 0;
}
