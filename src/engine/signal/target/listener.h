// What libcairn's own flight recorder and crash handler ask of the sampler.
//
// A process can hold two copies of the library: one linked statically, and one preloaded. Only one
// can own the signal, so the other goes through this table, which the shared library exports.
#pragma once

#include <stdint.h>

/** Runs in the signal handler, on a stack of 32 KiB, for each sample that is due. */
typedef void sample_listener(const void *context, uint32_t weight);

struct sampler_api {
    /**
     * Has @p listener called from now on, or no longer if it is NULL. Returns the period, which is
     * the recorder's if one is sampling this process, or 0 on failure. One caller at a time.
     */
    uint64_t (*listen)(sample_listener *listener, uint64_t period_ns);

    /** Gives every thread an alternate signal stack, unless it has one. One caller at a time. */
    void (*provide_alt_stacks)(void);
};

extern const struct sampler_api own_sampler;
extern const struct sampler_api *const cairn_shared_sampler
    __attribute__((weak, visibility("default")));

static inline const struct sampler_api *sampler_in_charge(void)
{
    return &cairn_shared_sampler ? cairn_shared_sampler : &own_sampler;
}
