// Says why the kernel refuses eBPF to this process.
#pragma once

#include <stdbool.h>

#include "base/error.h"

/** For a bpf() that has failed with EPERM: the cause, and the least change that would lift it. */
MUST_USE struct cairn_error *privilege_explain_refusal(void);

/** False if there is no use in trying to load a program. */
bool privilege_may_suffice(void);
