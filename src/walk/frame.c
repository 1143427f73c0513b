// The words for trust and for the ends of a walk. Async-signal-safe.
#include "walk/frame.h"

#define ADD_CFI                                                                                    \
    "build it with -fasynchronous-unwind-tables, add .cfi directives to its assembly, or "         \
    "install its debug file"
#define CHECK_CFI                                                                                  \
    "check the function's CFI with `readelf -wF`; code that switches stacks should mark its "      \
    "entry with `.cfi_undefined rip`"
#define USE_CFI "use `cairn record`, or `perf record --call-graph dwarf`"
#define MARKED "the imported file says so, but not why"
#define SEE_ORIGINAL "run `cairn report --trust` on the recording that it was made from"

static const struct end_words {
    enum stack_status status;
    const char *name, *reason, *remedy;
} ends[WALK_END_COUNT] = {
    [WALK_CONTINUE] = { STACK_BROKEN, "unknown", "the cause is not known",
                        "open the recording with the Cairn that made it" },
    [WALK_COMPLETE] = { STACK_COMPLETE, "complete", "it reached the outermost frame", "" },
    [WALK_KERNEL_ONLY] = { STACK_KERNEL_ONLY, "kernel_only", "there was no user stack", "" },
    [WALK_DEPTH_LIMIT] = { STACK_TRUNCATED, "depth_limit", "the stack is deeper than the limit",
                           "record with a larger --max-depth" },
    [WALK_SCAN_LIMIT] = { STACK_TRUNCATED, "scan_limit", "too many frames had to be guessed",
                          ADD_CFI },
    [WALK_COPY_LIMIT] = { STACK_TRUNCATED, "copy_limit",
                          "the rest of the stack was too much to copy",
                          "record for longer or at a lower --rate" },
    [WALK_STALE_RULES] = { STACK_TRUNCATED, "stale_rules",
                           "the code had been replaced, and that was not known in time",
                           "record for longer, as only the first moments of new code are affected; "
                           "if a note says that the recorder fell behind, give it more CPU time" },
    [WALK_BUFFER_FULL] = { STACK_TRUNCATED, "buffer_full", "the sample buffer was full",
                           "record at a lower --rate" },
    [WALK_NO_CALLER] = { STACK_BROKEN, "no_caller",
                         "the code has no CFI and no frame pointer, and a scan found no caller",
                         ADD_CFI },
    [WALK_UNREADABLE] = { STACK_BROKEN, "unreadable", "the stack could not be read",
                          "if the machine swaps, give it more memory; otherwise " CHECK_CFI },
    [WALK_BAD_RETURN] = { STACK_BROKEN, "bad_return", "the return address is not in code",
                          CHECK_CFI },
    [WALK_NO_PROGRESS] = { STACK_BROKEN, "no_progress", "the caller's frame is not above this one",
                           CHECK_CFI },
    [WALK_BAD_CFI] = { STACK_BROKEN, "bad_cfi",
                       "the CFI is malformed or needs a register that is lost", CHECK_CFI },
    [WALK_FOREIGN_ABI] = { STACK_BROKEN, "foreign_abi", "the program is 32-bit",
                           "build it for x86-64" },
    [WALK_DAMAGED] = { STACK_BROKEN, "damaged", "part of the recording is damaged",
                       "copy the file again from its source, or record again" },
    [WALK_SHORT_COPY] = { STACK_TRUNCATED, "short_copy", "perf copied only part of the stack",
                          "use `cairn record`, or `perf record --call-graph dwarf,65528`" },
    [WALK_SHORT_CHAIN] = { STACK_TRUNCATED, "short_chain",
                           "perf recorded no callers, or its chain of frame pointers ends here",
                           USE_CFI },
    [WALK_GAPPED_CHAIN] = { STACK_TRUNCATED, "gapped_chain",
                            "further in, a function without a frame pointer hid its caller from "
                            "perf",
                            USE_CFI },
    [WALK_MARKED_TRUNCATED] = { STACK_TRUNCATED, "marked_truncated", MARKED, SEE_ORIGINAL },
    [WALK_MARKED_BROKEN] = { STACK_BROKEN, "marked_broken", MARKED, SEE_ORIGINAL },
};

static const struct end_words *words_for(enum walk_end end)
{
    return &ends[end < WALK_END_COUNT ? end : WALK_CONTINUE];
}

enum stack_status walk_end_status(enum walk_end end)
{
    return words_for(end)->status;
}

const char *walk_end_name(enum walk_end end)
{
    return words_for(end)->name;
}

const char *walk_end_reason(enum walk_end end)
{
    return words_for(end)->reason;
}

const char *walk_end_remedy(enum walk_end end)
{
    return words_for(end)->remedy;
}

const char *trust_name(enum trust trust)
{
    static const char *const names[TRUST_COUNT] = { "none", "ctx", "cfi", "fp", "scan" };
    return names[trust < TRUST_COUNT ? trust : TRUST_NONE];
}
