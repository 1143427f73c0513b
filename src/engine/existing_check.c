// Finds the reason why a process or a cgroup cannot be attached to.
#include <elf.h>
#include <errno.h>
#include <linux/magic.h>
#include <pwd.h>
#include <signal.h>
#include <sys/statfs.h>

#include "engine/existing.h"

static struct cairn_error *explain_absence(pid_t pid)
{
    if (!kill(pid, 0) || errno == EPERM) // /proc is mounted with hidepid.
        return error_create("process %d belongs to someone else, and /proc hides it: run cairn as "
                            "its user or as root",
                            pid);
    return error_create("process %d does not exist", pid);
}

static struct cairn_error *explain_refusal(pid_t pid, const char *name)
{
    long owner = proc_status_number(pid, "Uid:");
    if (owner < 0)
        return explain_absence(pid);
    if ((uid_t)owner == geteuid())
        return error_create("process %d (%s) is protected from its own user: it is set-user-id, "
                            "has more privileges than cairn or is not dumpable; run cairn as root, "
                            "with CAP_SYS_PTRACE",
                            pid, name);
    const struct passwd *user = getpwuid(owner);
    SCOPED_FREE char *who = user ? alloc_string(user->pw_name) : alloc_format("%ld", owner);
    return error_create("process %d (%s) belongs to someone else, user %s: run cairn as that user, "
                        "or as root with CAP_SYS_PTRACE",
                        pid, name, who);
}

static bool is_32_bit(pid_t tid)
{
    SCOPED_FILE FILE *program = proc_open(tid, "exe");
    unsigned char ident[EI_NIDENT];
    return program && fread(ident, sizeof(ident), 1, program) && ident[EI_CLASS] == ELFCLASS32;
}

struct cairn_error *existing_check(pid_t pid)
{
    struct proc_stat stat;
    long leader = proc_status_number(pid, "Tgid:");
    if (leader < 0 || !proc_read_stat(pid, &stat))
        return explain_absence(pid);
    if (leader != pid)
        return error_create("%d is a thread, not a process: use -p %ld", pid, leader);
    if (pid == getpid())
        return error_create("process %d is cairn itself", pid);
    if (stat.is_kernel_thread)
        return error_create("process %d (%s) is a kernel thread, which only --all profiles", pid,
                            stat.name);
    pid_t tid = proc_live_thread(pid);
    if (!tid)
        return error_create("process %d (%s) is a zombie: it has ended, and its parent, process "
                            "%d, has not collected it",
                            pid, stat.name, stat.parent);
    SCOPED_FILE FILE *maps = proc_open(tid, "maps");
    if (!maps && (errno == EACCES || errno == EPERM))
        return explain_refusal(pid, stat.name);
    if (is_32_bit(tid))
        return error_create("process %d (%s) is 32-bit, and only 64-bit stacks can be walked", pid,
                            stat.name);
    return NULL;
}

struct cairn_error *existing_check_untraced(pid_t pid)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids threads = { 0 };
    proc_list_threads(pid, &threads);
    VEC_FOR_EACH (tid, &threads.ids) {
        long tracer = proc_status_number(*tid, "TracerPid:");
        struct proc_stat stat;
        if (tracer > 0 && proc_read_stat((pid_t)tracer, &stat))
            return error_create("process %d is already traced by process %ld (%s): detach that "
                                "first, since there can be only one tracer",
                                pid, tracer, stat.name);
    }
    return NULL;
}

static struct cairn_error *check_cgroup(const char *path)
{
    struct statfs system;
    SCOPED_FREE char *list = alloc_format("%s/cgroup.procs", path);
    if (statfs(path, &system))
        return error_from_errno("cannot open the cgroup %s", path);
    if (system.f_type == CGROUP_SUPER_MAGIC)
        return error_create("%s is a cgroup of version 1: give its counterpart in the cgroup2 file "
                            "system, usually under /sys/fs/cgroup/unified",
                            path);
    if (system.f_type != CGROUP2_SUPER_MAGIC || access(list, F_OK))
        return error_create("%s is not a cgroup: give a folder of the cgroup2 file system, such as "
                            "/sys/fs/cgroup/system.slice/nginx.service",
                            path);
    return access(list, R_OK) ? error_from_errno("cannot read %s", list) : NULL;
}

/** In a /proc of an outer namespace, our ids would lead to other processes. */
static struct cairn_error *check_proc(void)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return NULL;
    return error_create("/proc is missing, or belongs to another PID namespace: mount this one's, "
                        "as `unshare --mount-proc` does");
}

struct cairn_error *existing_check_scope(const struct engine_scope *scope)
{
    struct cairn_error *err = check_proc();
    for (size_t i = 0; !err && i < scope->pid_count; i++)
        err = existing_check(scope->pids[i]);
    return err || scope->kind != SCOPE_CGROUP ? err : check_cgroup(scope->cgroup);
}
