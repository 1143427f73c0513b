// An interpreter of classic BPF that knows a call's number, but not its arguments.
#include "engine/signal/target/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"
#include "walk/arch.h"

enum { MAX_STEPS = 1 << 16, MAX_OPEN_PATHS = 64 };

struct path {
    uint32_t position;
    uint32_t accumulator;
    bool is_known;
};

static enum filter_verdict verdict_of(uint32_t result)
{
    switch (result & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG:
        return FILTER_ALLOWS;
    case SECCOMP_RET_ERRNO:
        return FILTER_REFUSES;
    default:
        return FILTER_MAY_KILL;
    }
}

static bool is_taken(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static void load_or_compute(struct path *path, const struct sock_filter *step, int number)
{
    if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
        bool is_number = step->k == offsetof(struct seccomp_data, nr);
        path->is_known = is_number || step->k == offsetof(struct seccomp_data, arch);
        path->accumulator =
            is_number ? (uint32_t)number : ARCH_ELF_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
        path->accumulator &= step->k;
    } else {
        path->is_known = false;
    }
}

enum filter_verdict filter_judge(const struct sock_fprog *program, int number)
{
    struct path paths[MAX_OPEN_PATHS] = { { 0 } };
    size_t open = 1;
    enum filter_verdict worst = FILTER_ALLOWS;
    for (int steps = 0; open; steps++) {
        struct path *path = &paths[open - 1];
        if (steps == MAX_STEPS || open == MAX_OPEN_PATHS || path->position >= program->len)
            return FILTER_MAY_KILL;

        const struct sock_filter *step = &program->filter[path->position++];
        if (BPF_CLASS(step->code) == BPF_RET) {
            enum filter_verdict verdict =
                BPF_RVAL(step->code) == BPF_K ? verdict_of(step->k) : FILTER_MAY_KILL;
            worst = MAX(worst, verdict);
            open--;
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            load_or_compute(path, step, number);
        } else if (BPF_OP(step->code) == BPF_JA) {
            path->position += step->k;
        } else if (path->is_known && BPF_SRC(step->code) == BPF_K) {
            path->position += is_taken(step, path->accumulator) ? step->jt : step->jf;
        } else {
            paths[open] = *path;
            paths[open++].position += step->jt;
            path->position += step->jf;
        }
    }
    return worst;
}
