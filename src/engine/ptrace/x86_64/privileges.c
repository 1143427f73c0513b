// Makes a program that has just been loaded call exec again, with what is on its stack.
#include "engine/ptrace/privileges.h"
#include "base/path.h"

#include <elf.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/proc.h"
#include "walk/arch.h"

bool privileges_were_withheld(pid_t pid)
{
    SCOPED_FREE char *program = alloc_format("/proc/%d/exe", pid);
    struct stat file;
    // Root, who may trace any program, takes nothing from it.
    return geteuid() && !stat(program, &file) && !proc_status_number(pid, "NoNewPrivs:") &&
           ((file.st_mode & (S_ISUID | S_ISGID)) ||
            getxattr(program, "security.capability", NULL, 0) > 0);
}

static uint64_t auxiliary_value(pid_t pid, uint64_t type)
{
    SCOPED_FILE FILE *file = proc_open(pid, "auxv");
    for (Elf64_auxv_t entry; file && fread(&entry, sizeof(entry), 1, file);)
        if (entry.a_type == type)
            return entry.a_un.a_val;
    return 0;
}

/** Whether the path at @p addr leads to the program itself, and not to a script or to nothing. */
static bool names_program(pid_t pid, uint64_t addr)
{
    char name[PATH_MAX] = "";
    proc_read_memory(pid, addr, name, sizeof(name) - 1);
    SCOPED_FREE char *path =
        alloc_format("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    SCOPED_FREE char *program = alloc_format("/proc/%d/exe", pid);
    struct stat named, running;
    return !stat(path, &named) && !stat(program, &running) && stat_is_same_file(&named, &running);
}

static uint64_t find_syscall_instruction(pid_t pid)
{
    uint8_t code[2 * ARCH_PAGE_SIZE];
    uint64_t vdso = auxiliary_value(pid, AT_SYSINFO_EHDR);
    const uint8_t *found =
        memmem(code, proc_read_memory(pid, vdso, code, sizeof(code)), "\x0f\x05", 2);
    return found ? vdso + (found - code) : 0;
}

bool privileges_repeat_exec(pid_t pid, struct user_regs_struct *regs)
{
    uint64_t path = auxiliary_value(pid, AT_EXECFN), code = find_syscall_instruction(pid), count;
    if (!ARCH_IS_NATIVE_ABI(regs) || !code || !names_program(pid, path) ||
        !proc_read_memory(pid, regs->rsp, &count, sizeof(count)))
        return false;
    // The stack holds the number of arguments, the arguments, a null pointer and the environment.
    regs->rip = code;
    regs->orig_rax = -1;
    regs->rax = SYS_execve;
    regs->rdi = path;
    regs->rsi = regs->rsp + ARCH_WORD_SIZE;
    regs->rdx = regs->rsi + (count + 1) * ARCH_WORD_SIZE;
    return true;
}
