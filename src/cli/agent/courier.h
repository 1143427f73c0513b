// The thread that names the code of each period and delivers it, so that sampling never waits for
// debug information or a disk.
#pragma once

#include "cli/agent/archive.h"
#include "push/push.h"
#include "record/period.h"

struct courier;

/** Borrows @p archive and @p push; either may be NULL. A period comes every @p interval_ns. */
MUST_USE struct cairn_error *courier_create(struct archive *archive, struct push *push,
                                            uint64_t interval_ns, struct courier **out);

/** Takes over @p period. If too many are waiting, the oldest of them is dropped. */
void courier_submit(struct courier *courier, struct period *period);

/**
 * Waits until all is delivered, and frees the courier. False if @p deadline_ns has come first: the
 * thread then goes on with what it has borrowed, so the caller must end the process.
 */
bool courier_finish(struct courier *courier, uint64_t deadline_ns);
