// Reads the files of /proc, as proc(5) describes them.
#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_FORKNOEXEC = 0x40,
    PF_SIGNALED = 0x400,
    PF_KTHREAD = 0x200000,
};

void proc_ids_deinit(struct proc_ids *list)
{
    vec_deinit(&list->ids);
}

FILE *proc_open(pid_t id, const char *name)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/%s", id, name);
    return fopen(path, "re");
}

bool proc_parse_stat(const char *text, struct proc_stat *out)
{
    enum { STATE = 3, PARENT, FLAGS = 9, MINOR_FAULTS, MAJOR_FAULTS = 12 };
    enum { REAPED_USER_TIME = 16, REAPED_SYSTEM_TIME, THREADS = 20 };
    enum { START_TIME = 22, MAPPED, CODE_START = 26, CODE_END, STACK_START };
    enum { PROCESSOR = 39, FIELD_COUNT };

    // "ID (NAME) STATE", and then only numbers
    const char *before = strchr(text, '('), *after = strrchr(text, ')');
    if (!before || !after || !after[1] || !after[2])
        return false;
    uint64_t fields[FIELD_COUNT];
    char *at = (char *)after + strlen(") S");
    for (int i = STATE + 1; i < FIELD_COUNT; i++) {
        if (*at != ' ')
            return false;
        fields[i] = strtoull(at, &at, 10);
    }

    bool has_image = fields[CODE_START] && fields[STACK_START];
    *out = (struct proc_stat){
        .start_ticks = fields[START_TIME],
        .state = after[2],
        .parent = (pid_t)fields[PARENT],
        .thread_count = fields[THREADS],
        .is_kernel_thread = fields[FLAGS] & PF_KTHREAD,
        .is_fresh_fork = fields[FLAGS] & PF_FORKNOEXEC,
        .is_done_with_user_code = fields[FLAGS] & (PF_EXITING | PF_IO_WORKER | PF_SIGNALED),
        .faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS],
        .reaped_ticks = fields[REAPED_USER_TIME] + fields[REAPED_SYSTEM_TIME],
        .processor = (int)fields[PROCESSOR],
        .mapped_bytes = fields[MAPPED],
        .code_start = has_image ? fields[CODE_START] : 0,
        .code_end = has_image ? fields[CODE_END] : 0,
        .stack_start = has_image ? fields[STACK_START] : 0,
    };
    snprintf(out->name, sizeof(out->name), "%.*s", (int)(after - before - 1), before + 1);
    return true;
}

bool proc_read_stat(pid_t id, struct proc_stat *out)
{
    // The thread's own file, because that of a process sums over all its threads.
    char text[PROC_STAT_SIZE + 1];
    return proc_read_text(id, id, "stat", text, sizeof(text)) && proc_parse_stat(text, out);
}

size_t proc_read_memory(pid_t id, uint64_t addr, void *out, size_t size)
{
    struct iovec local = { out, size }, remote = { (void *)addr, size };
    ssize_t result = process_vm_readv(id, &local, 1, &remote, 1, 0);
    if (result < 0 && errno == ESRCH && (id = proc_live_thread(id)))
        result = process_vm_readv(id, &local, 1, &remote, 1, 0);
    return MAX(result, 0);
}

static bool read_status(pid_t id, const char *key, int base, uint64_t *out)
{
    SCOPED_FILE FILE *file = proc_open(id, "status");
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        if (text_starts_with(line, key)) {
            *out = strtoull(line + strlen(key), NULL, base);
            return true;
        }
    }
    return false;
}

long proc_status_number(pid_t id, const char *key)
{
    uint64_t number;
    return read_status(id, key, 10, &number) ? (long)number : -1;
}

bool proc_status_has_signal(pid_t id, const char *key, int number)
{
    uint64_t set;
    return read_status(id, key, 16, &set) && set >> (number - 1) & 1;
}

bool proc_read_text(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

bool proc_read_call(pid_t pid, pid_t tid, struct proc_call *out)
{
    // "running"; or a number, the arguments unless that is -1, the stack pointer and the pc
    char text[256], *at = text;
    if (!proc_read_text(pid, tid, "syscall", text, sizeof(text)))
        return false;
    *out = (struct proc_call){ .number = -1, .is_running = text_starts_with(text, "running") };
    if (out->is_running)
        return true;
    out->number = strtol(at, &at, 10);
    for (size_t i = 0; out->number >= 0 && i < ARRAY_SIZE(out->arguments); i++)
        out->arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->pc = strtoull(at, &at, 16);
    return true;
}

bool proc_read_identity(pid_t pid, struct proc_identity *out)
{
    struct proc_stat stat;
    SCOPED_FILE FILE *file = proc_open(pid, "status");
    if (!file || !proc_read_stat(pid, &stat))
        return false;
    uint64_t start_ns = stat.start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
    uint64_t now = clock_now_ns(), age_ns = clock_read_ns(CLOCK_BOOTTIME) - start_ns;
    struct proc_identity identity = { pid, (uid_t)-1, now - MIN(now, age_ns) };

    // Of both lists we want the last: the innermost namespace's id, and the file system's user.
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        unsigned long last = strtoul(strrchr(line, '\t') ?: line, NULL, 10);
        if (text_starts_with(line, "NSpid:"))
            identity.own_pid = (pid_t)last;
        else if (text_starts_with(line, "Uid:"))
            identity.uid = last;
    }
    if (identity.uid == (uid_t)-1)
        return false;
    *out = identity;
    return true;
}

pid_t proc_find_in_namespace(uint64_t namespace, pid_t own_pid)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids all = { 0 };
    proc_list_processes(&all);
    VEC_FOR_EACH (pid, &all.ids) {
        SCOPED_FREE char *path = alloc_format("/proc/%d/ns/pid", *pid);
        struct stat status;
        struct proc_identity identity;
        if (!stat(path, &status) && status.st_ino == namespace &&
            proc_read_identity(*pid, &identity) && identity.own_pid == own_pid)
            return *pid;
    }
    return 0;
}

bool proc_has_argument(pid_t pid, const char *word)
{
    SCOPED_FILE FILE *file = proc_open(pid, "cmdline");
    SCOPED_FREE char *argument = NULL;
    for (size_t capacity = 0; file && getdelim(&argument, &capacity, '\0', file) > 0;)
        if (!strcmp(argument, word))
            return true;
    return false;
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
