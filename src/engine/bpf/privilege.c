// Looks for each of the things that make bpf() fail with EPERM.
#include "engine/bpf/privilege.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { INITIAL_USER_NAMESPACE = 0xEFFFFFFDU }; // the kernel's PROC_USER_INIT_INO

static bool has_capability(unsigned number)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number) ||
           sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

static bool is_in_user_namespace(void)
{
    struct stat status;
    return !stat("/proc/self/ns/user", &status) && status.st_ino != INITIAL_USER_NAMESPACE;
}

static bool is_locked_down(void)
{
    SCOPED_FILE FILE *file = fopen("/sys/kernel/security/lockdown", "re");
    char modes[64];
    return file && fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");
}

/** The kernel itself would find fault with these arguments in another way. */
static bool is_filtered(void)
{
    return prctl(PR_GET_SECCOMP) > 0 && syscall(SYS_bpf, -1, NULL, 0) && errno == EPERM;
}

bool privilege_may_suffice(void)
{
    return has_capability(CAP_BPF);
}

struct cairn_error *privilege_explain_refusal(void)
{
    const char *filter = is_filtered() ? ", and a seccomp filter that allows bpf()" : "";
    bool has_bpf = has_capability(CAP_BPF), has_perfmon = has_capability(CAP_PERFMON);
    if (is_in_user_namespace())
        return error_create("it needs root of the host, and capabilities in a user namespace do "
                            "not count; run it outside the rootless container");
    if (!has_bpf || !has_perfmon)
        return error_create(
            "it needs root, or %s%s%s%s; %s", has_bpf ? "" : "CAP_BPF",
            has_bpf || has_perfmon ? "" : " and ", has_perfmon ? "" : "CAP_PERFMON", filter,
            geteuid() ? "run it with sudo" : "in a container, add --cap-add BPF --cap-add PERFMON");
    if (*filter)
        return error_create("a seccomp filter forbids bpf(); allow that call in the filter of the "
                            "container or service");
    if (is_locked_down())
        return error_create("the kernel is locked down for confidentiality; boot it with "
                            "lockdown=integrity");
    return error_create("a security module forbids loading eBPF; see the kernel's audit log");
}
