// Says why the kernel refuses eBPF to this process.
#pragma once

#include "base/error.h"

/** For a bpf() that has failed with EPERM: the cause, and the least change that would lift it. */
MUST_USE struct cairn_error *privilege_explain_refusal(void);
