// Lends modules and processes to the runtimes, which sit below the layers that know about them.
#pragma once

#include "record/space.h"
#include "runtime/runtime.h"

struct lent_process {
    uint32_t pid;
    const struct space *space;
};

/** @p module has a file. */
struct runtime_file lend_file(struct module *module);

struct runtime_process lend_process(struct lent_process *process);
