// Single-stepping under ptrace. A new thread or child runs to its end while its parent waits.
#include "stepper.h"

#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "unit.h"

static int wait_for(pid_t tid)
{
    int status;
    assert_int_equal(waitpid(tid, &status, __WALL), tid);
    return status;
}

static void request(enum __ptrace_request what, pid_t tid, uint64_t addr, uint64_t data)
{
    assert_int_equal(ptrace(what, tid, addr, data), 0);
}

static void load_registers(struct stop *stop)
{
    request(PTRACE_GETREGS, stop->tid, 0, (uint64_t)&stop->regs);
}

static int open_in_proc(pid_t pid, const char *name)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

static void step_thread(const struct stepper *stepper, struct stop *stop);

static void step_child(const struct stepper *stepper, const struct stop *parent)
{
    uint64_t tid;
    request(PTRACE_GETEVENTMSG, parent->tid, 0, (uint64_t)&tid);
    wait_for(tid);
    struct stop child = { .tid = tid, .memory_fd = parent->memory_fd };
    load_registers(&child);
    if (child.regs.rsp == parent->regs.rsp)
        child.shadow = parent->shadow;
    step_thread(stepper, &child);
}

/** Runs one instruction, or enters the handler of the signal *@p delivered. False at the end. */
static bool advance(const struct stepper *stepper, const struct stop *stop, int *delivered)
{
    for (*delivered = 0;;) {
        request(PTRACE_SINGLESTEP, stop->tid, 0, *delivered);
        int status = wait_for(stop->tid);
        if (!WIFSTOPPED(status)) {
            assert_int_equal(status, 0);
            return false;
        }
        if (status >> 16)
            step_child(stepper, stop);
        else if (WSTOPSIG(status) == SIGTRAP)
            return true;
        else if (WSTOPSIG(status) != SIGCHLD)
            *delivered = WSTOPSIG(status);
    }
}

static void step_thread(const struct stepper *stepper, struct stop *stop)
{
    stepper->visit(stepper->context, stop);
    for (int delivered; advance(stepper, stop, &delivered);) {
        uint64_t old_pc = stop->regs.rip;
        struct shadow_move move = { .old_sp = stop->regs.rsp };
        load_registers(stop);
        move.pc = stop->regs.rip;
        move.sp = stop->regs.rsp;
        if (move.pc == old_pc) // One round of a string instruction.
            continue;

        if (move.sp != move.old_sp)
            move.top_word = ptrace(PTRACE_PEEKDATA, stop->tid, move.sp, NULL);
        stop->may_have_map = stop->regs.orig_rax == SYS_mmap;
        stop->has_jumped = false;
        if (delivered) {
            shadow_enter_handler(&stop->shadow, old_pc, &move);
        } else {
            assert_true(pread(stop->memory_fd, move.code, sizeof(move.code), old_pc) > 0);
            stop->has_jumped = shadow_follow(&stop->shadow, &move);
        }
        stepper->visit(stepper->context, stop);
    }
}

static uint64_t entry_point(pid_t pid)
{
    SCOPED_FD int fd = open_in_proc(pid, "auxv");
    Elf64_auxv_t item;
    do
        assert_int_equal(read(fd, &item, sizeof(item)), sizeof(item));
    while (item.a_type != AT_ENTRY);
    return item.a_un.a_val;
}

static void run_to(struct stop *stop, uint64_t addr)
{
    const uint64_t breakpoint = 0xcc;
    uint64_t original = ptrace(PTRACE_PEEKTEXT, stop->tid, addr, NULL);
    request(PTRACE_POKETEXT, stop->tid, addr, breakpoint);
    request(PTRACE_CONT, stop->tid, 0, 0);
    assert_int_equal(WSTOPSIG(wait_for(stop->tid)), SIGTRAP);
    request(PTRACE_POKETEXT, stop->tid, addr, original);
    load_registers(stop);
    stop->regs.rip = addr;
    request(PTRACE_SETREGS, stop->tid, 0, (uint64_t)&stop->regs);
}

static pid_t launch(const char *path)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        personality(ADDR_NO_RANDOMIZE); // Makes runs alike, where it is allowed.
        if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            execle(path, path, NULL, (char *[]){ NULL });
        _exit(EXIT_FAILURE);
    }
    assert_true(WIFSTOPPED(wait_for(pid)));
    request(PTRACE_SETOPTIONS, pid, 0,
            PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK);
    return pid;
}

/** Tracer and tracee take turns, which is several times faster without waking another processor. */
static void stay_on_this_processor(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
}

void stepper_run(const struct stepper *stepper, const char *path)
{
    stay_on_this_processor();
    pid_t pid = launch(path);
    SCOPED_FD int memory_fd = open_in_proc(pid, "mem");
    struct stop stop = { .tid = pid, .memory_fd = memory_fd, .may_have_map = true };
    if (stepper->skips_loader)
        run_to(&stop, entry_point(pid));
    load_registers(&stop);
    step_thread(stepper, &stop);
}
