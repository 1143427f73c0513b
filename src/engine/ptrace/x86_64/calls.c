// The system calls of x86-64: the number is in orig_rax, the result in rax, and the arguments in
// rdi, rsi, rdx, r10, r8 and r9, which the kernel preserves.
#include "engine/ptrace/calls.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/proc.h"
#include "base/text.h"

enum {
    // From the kernel's linux/errno.h. Only a tracer sees them.
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,

    SYSCALL_INSTRUCTION_SIZE = 2,
    MAX_TRANSFER_SIZE = 0x7ffff000, // MAX_RW_COUNT
};

bool call_is_returning(const struct user_regs_struct *regs)
{
    // Unlike `int 0x80`, whose calls have other numbers, `syscall` leaves the pc in rcx.
    return (int64_t)regs->orig_rax >= 0 && regs->rcx == regs->rip && ARCH_IS_NATIVE_ABI(regs);
}

static bool was_interrupted(const struct user_regs_struct *regs)
{
    uint64_t problem = -regs->rax;
    return call_is_returning(regs) &&
           (problem == EINTR || problem == ERESTARTSYS || problem == ERESTARTNOHAND ||
            problem == ERESTART_RESTARTBLOCK);
}

static bool is_zero_time(pid_t tid, uint64_t addr)
{
    uint64_t time[2];
    return addr && proc_read_memory(tid, addr, time, sizeof(time)) == sizeof(time) && !time[0] &&
           !time[1];
}

static bool has_zero_timeout(pid_t tid, const struct user_regs_struct *regs)
{
    switch (regs->orig_rax) {
    case SYS_poll:
        return !(int)regs->rdx;
    case SYS_ppoll:
        return is_zero_time(tid, regs->rdx);
    case SYS_pselect6:
    case SYS_recvmmsg:
    case SYS_select:
        return is_zero_time(tid, regs->r8);
    default:
        return false;
    }
}

bool call_was_waiting(pid_t tid, const struct user_regs_struct *regs)
{
    return was_interrupted(regs) && !has_zero_timeout(tid, regs);
}

bool call_starts_over(const struct user_regs_struct *regs)
{
    return call_is_returning(regs) && (-regs->rax == EINTR || -regs->rax == ERESTARTSYS);
}

bool call_has_failed(const struct user_regs_struct *regs)
{
    return call_is_returning(regs) && -regs->rax == EINTR;
}

/** Such a filter may kill for any call that the program does not make. We have survived ours. */
static bool has_own_filter(pid_t tid)
{
    if (proc_status_number(tid, "Seccomp:") <= 0)
        return false;
    long count = proc_status_number(tid, "Seccomp_filters:"); // since Linux 5.9
    return count <= 0 || count != proc_status_number(getpid(), "Seccomp_filters:");
}

bool call_repeat(pid_t tid, struct user_regs_struct *regs)
{
    // close() has given up the descriptor even so, and it may be another file's by now.
    if (!call_is_returning(regs) || regs->orig_rax == SYS_close)
        return false;
    // The kernel would go on with a timed wait by restart_syscall().
    if (-regs->rax != EINTR && !(-regs->rax == ERESTART_RESTARTBLOCK && has_own_filter(tid)))
        return false;
    regs->rax = -ERESTARTNOHAND;
    return true;
}

/** All zeros if it cannot be found. */
static struct stat stat_descriptor(pid_t tid, uint64_t fd)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/fd/%d", tid, (int)fd);
    struct stat status = { 0 };
    stat(path, &status);
    return status;
}

/** Whether the kernel by itself goes on with the call, and with the time that it has left. */
static bool is_resumed(pid_t tid, const struct proc_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_clock_nanosleep: // These need restart_syscall().
    case SYS_nanosleep:
        return !has_own_filter(tid);
    case SYS_futex:
        return !arguments[3] || !has_own_filter(tid);
    case SYS_poll:
        return (int)arguments[2] < 0 || !has_own_filter(tid);
    case SYS_pause:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_select:
    case SYS_wait4:
    case SYS_waitid:
        return true;
    case SYS_read: // Sockets and terminals may have time limits.
        return S_ISFIFO(stat_descriptor(tid, arguments[0]).st_mode);
    default:
        return false;
    }
}

bool call_can_be_woken(pid_t tid)
{
    struct proc_call call;
    if (!proc_read_call(tid, tid, &call))
        return false;
    switch (call.number) {
    case SYS_epoll_pwait: // call_repeat() would have the time of these begin again.
    case SYS_epoll_wait:
        return (int)call.arguments[3] < 0;
    case SYS_rt_sigtimedwait:
        return !call.arguments[2];
    default:
        return is_resumed(tid, &call);
    }
}

/** Whether the call ends with the first connection or byte that comes. */
static bool awaits_socket(pid_t tid, const struct proc_call *call)
{
    switch (call->number) {
    case SYS_accept:
    case SYS_accept4:
        return true;
    case SYS_read:
    case SYS_readv:
        return S_ISSOCK(stat_descriptor(tid, call->arguments[0]).st_mode);
    case SYS_recvfrom:
        return !(call->arguments[3] & MSG_WAITALL);
    case SYS_recvmsg:
        return !(call->arguments[2] & MSG_WAITALL);
    default:
        return false;
    }
}

enum call_risk call_find_risk(pid_t tid, int *fd)
{
    struct proc_call call;
    if (!proc_read_call(tid, tid, &call) || call.number < 0)
        return CALL_UNSEEN;
    if (is_resumed(tid, &call))
        return CALL_STURDY;
    *fd = (int)call.arguments[0];
    return awaits_socket(tid, &call) ? CALL_AWAITS_SOCKET : CALL_FRAIL;
}

static bool is_blocking(pid_t tid, uint64_t fd)
{
    SCOPED_FREE char *name = alloc_format("fdinfo/%d", (int)fd);
    SCOPED_FILE FILE *file = proc_open(tid, name);
    for (char line[64]; file && fgets(line, sizeof(line), file);)
        if (text_starts_with(line, "flags:"))
            return !(strtoul(line + strlen("flags:"), NULL, 8) & O_NONBLOCK);
    return false;
}

static bool is_stream_socket(pid_t tid, uint64_t fd)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/fd/%d", tid, (int)fd);
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    return strstr(protocol, "TCP") || !strcmp(protocol, "UNIX-STREAM");
}

static uint64_t socket_flags(const struct user_regs_struct *regs)
{
    switch (regs->orig_rax) {
    case SYS_sendmsg:
    case SYS_recvmsg:
        return regs->rdx;
    case SYS_sendto:
    case SYS_recvfrom:
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        return regs->r10;
    default:
        return 0;
    }
}

/** Whether the call returns early only for a signal, an error or the end of the data. */
static bool promises_all(pid_t tid, const struct user_regs_struct *regs, const struct stat *file)
{
    uint64_t fd = regs->rdi, flags = socket_flags(regs);
    switch (regs->orig_rax) {
    case SYS_getrandom:
        return true;
    case SYS_io_getevents: // Nothing tells whether a time limit has run out.
        return !regs->r8;
    case SYS_recvmmsg: // It leaves the time that is left in its limit.
    case SYS_sendmmsg: // On a stream the last message may be done in part.
        return !(flags & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE | MSG_ZEROCOPY)) &&
               !has_zero_timeout(tid, regs) && is_blocking(tid, fd) && !is_stream_socket(tid, fd);
    case SYS_read: // /dev/zero, /dev/urandom and their kin
    case SYS_readv:
        return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEM_MAJOR &&
               minor(file->st_rdev) != 11; // /dev/kmsg gives a record at a time.
    case SYS_write:
    case SYS_writev:
        return (S_ISFIFO(file->st_mode) || S_ISSOCK(file->st_mode) || S_ISCHR(file->st_mode)) &&
               is_blocking(tid, fd);
    case SYS_sendfile:
        return !S_ISFIFO(file->st_mode) && is_blocking(tid, fd);
    case SYS_sendto:
    case SYS_sendmsg:
        return !(flags & (MSG_DONTWAIT | MSG_ZEROCOPY | MSG_FASTOPEN)) && is_blocking(tid, fd);
    default:
        return (flags & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK | MSG_OOB)) == MSG_WAITALL &&
               is_blocking(tid, fd) && is_stream_socket(tid, fd);
    }
}

static bool find_buffers(struct transfer *transfer, pid_t tid)
{
    const struct user_regs_struct *regs = &transfer->regs;
    struct msghdr message;
    switch (regs->orig_rax) {
    case SYS_read:
    case SYS_write:
    case SYS_sendto:
    case SYS_recvfrom:
        transfer->size = regs->rdx;
        return true;
    case SYS_getrandom:
    case SYS_io_getevents:
        transfer->size = regs->rsi;
        return true;
    case SYS_recvmmsg:
    case SYS_sendmmsg:
        transfer->size = MIN((uint32_t)regs->rdx, IOV_MAX);
        return true;
    case SYS_sendfile:
        transfer->size = regs->r10;
        return true;
    case SYS_readv:
    case SYS_writev:
        transfer->vector = regs->rsi;
        transfer->vector_count = regs->rdx;
        return true;
    case SYS_sendmsg:
    case SYS_recvmsg: // The rest may carry descriptors, which our call would drop.
        if (proc_read_memory(tid, regs->rsi, &message, sizeof(message)) != sizeof(message) ||
            (regs->orig_rax == SYS_recvmsg && message.msg_control))
            return false;
        transfer->vector = (uint64_t)message.msg_iov;
        transfer->vector_count = message.msg_iovlen;
        return true;
    default:
        return false;
    }
}

/** The rest of the first buffer that is not done. */
static struct iovec find_rest(const struct transfer *transfer, pid_t tid)
{
    uint64_t done = transfer->regs.rax;
    struct iovec buffers[IOV_MAX];
    size_t count = 1;
    if (transfer->vector)
        count = proc_read_memory(tid, transfer->vector, buffers,
                                 MIN(transfer->vector_count, IOV_MAX) * sizeof(*buffers)) /
                sizeof(*buffers);
    else
        buffers[0] = (struct iovec){ (void *)transfer->regs.rsi, transfer->size };

    for (size_t i = 0; i < count; done -= buffers[i++].iov_len)
        if (done < buffers[i].iov_len)
            return (struct iovec){ (char *)buffers[i].iov_base + done, buffers[i].iov_len - done };
    return (struct iovec){ 0 };
}

static struct stat file_of_call(pid_t tid, const struct user_regs_struct *regs)
{
    bool has_file = regs->orig_rax != SYS_getrandom && regs->orig_rax != SYS_io_getevents;
    return has_file ? stat_descriptor(tid, regs->rdi) : (struct stat){ 0 };
}

/** A vector is done a buffer at a time, which needs no change to the program's memory. */
static uint64_t call_for_rest(uint64_t number, bool is_socket)
{
    switch (number) {
    case SYS_readv:
        return SYS_read;
    case SYS_recvmsg:
        return SYS_recvfrom;
    case SYS_write:
    case SYS_writev:
    case SYS_sendmsg:
        return is_socket ? SYS_sendto : SYS_write;
    default:
        return number;
    }
}

bool transfer_begin(struct transfer *transfer, pid_t tid, const struct user_regs_struct *regs)
{
    *transfer =
        (struct transfer){ .regs = *regs, .number = regs->orig_rax, .flags = socket_flags(regs) };
    if (!call_is_returning(regs) || (int64_t)regs->rax <= 0 || !find_buffers(transfer, tid) ||
        !find_rest(transfer, tid).iov_len)
        return false;
    transfer->file = file_of_call(tid, regs);
    if (!promises_all(tid, regs, &transfer->file))
        return false;
    if (has_own_filter(tid))
        return !transfer->vector;

    transfer->number = call_for_rest(regs->orig_rax, S_ISSOCK(transfer->file.st_mode));
    if (transfer->number == SYS_sendto) // A socket raises SIGPIPE only if nothing has been sent.
        transfer->flags |= MSG_NOSIGNAL;
    return true;
}

bool transfer_next(const struct transfer *transfer, pid_t tid, struct user_regs_struct *regs)
{
    struct iovec rest = find_rest(transfer, tid);
    uint64_t done = transfer->regs.rax, number = transfer->number;
    uint64_t size = MIN(rest.iov_len, MAX_TRANSFER_SIZE - MIN(done, MAX_TRANSFER_SIZE));

    *regs = transfer->regs;
    regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    regs->orig_rax = -1;
    regs->rax = number;
    if (number == SYS_sendfile) {
        regs->r10 = size;
    } else if (number == SYS_getrandom) {
        regs->rdi += done;
        regs->rsi = size;
    } else if (number == SYS_io_getevents) {
        regs->rsi = size;
        regs->rdx -= done;
        regs->r10 += done * sizeof(struct io_event);
    } else if (number == SYS_recvmmsg || number == SYS_sendmmsg) {
        regs->rsi += done * sizeof(struct mmsghdr);
        regs->rdx = size;
    } else {
        regs->rsi = (uint64_t)rest.iov_base;
        regs->rdx = size;
        regs->r10 = transfer->flags;
        regs->r8 = regs->r9 = 0;
    }
    // The program's own call would have kept its file, had another thread reused the descriptor.
    struct stat file = file_of_call(tid, &transfer->regs);
    return size && stat_is_same_file(&file, &transfer->file);
}

bool transfer_advance(struct transfer *transfer, const struct user_regs_struct *regs)
{
    if ((int64_t)regs->rax <= 0)
        return was_interrupted(regs);
    transfer->regs.rax += regs->rax;
    return true;
}

bool call_read_registers(const struct user_regs_struct *regs, struct walk_regs *out,
                         uint64_t *thread_pointer)
{
    *out = (struct walk_regs){ .known = WALK_ALL_REGISTERS };
    ARCH_COPY_REGISTERS(out->values, regs);
    *thread_pointer = regs->fs_base;
    return ARCH_IS_NATIVE_ABI(regs);
}
