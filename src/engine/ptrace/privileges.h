// The kernel withholds a set-user-id program's privileges if its exec is traced, as one is that a
// sample happens to hit. Before its first instruction, such a program is made to exec once more.
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/user.h>

/** For a process whose exec we have traced. */
bool privileges_were_withheld(pid_t pid);

/** Changes the registers that exec has left so that it is repeated. False if it cannot be. */
bool privileges_repeat_exec(pid_t pid, struct user_regs_struct *regs);
