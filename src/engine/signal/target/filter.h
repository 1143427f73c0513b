// Foresees what a seccomp filter will do with a system call.
#pragma once

#include <linux/filter.h>

enum filter_verdict {
    FILTER_ALLOWS,
    FILTER_REFUSES, // with an error
    FILTER_MAY_KILL,
};

/** The worst that @p program can do with the call, whatever its arguments are. */
enum filter_verdict filter_judge(const struct sock_fprog *program, int number);
