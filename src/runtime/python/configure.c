// Follows the layout from the runtime to a thread, and from the C library back to that thread.
//
// The process runs meanwhile, and may be starting, ending or gone. None of these is a failed check.
#include "runtime/python/configure.h"

#include "runtime/python/detect.h"

enum { MAX_THREADS_TRIED = 64 };

/** False before the loader has done its work, and after the process has run another program. */
static bool is_loaded(const struct python_facts *facts, const struct runtime_process *process,
                      uint64_t bias)
{
    char name[sizeof("code")];
    uint64_t addr =
        runtime_process_word(process, bias + facts->code_type_addr + facts->release->type_name);
    return process->read(process->context, addr, name, sizeof(name)) &&
           !memcmp(name, "code", sizeof(name));
}

static bool runs_python(const struct python_layout *layout, const struct runtime_process *process,
                        uint64_t thread)
{
    uint64_t top = runtime_process_word(process, thread + layout->thread_frame);
    return layout->cframe_previous ? runtime_process_word(process, top + layout->cframe_frame)
                                   : top;
}

static enum runtime_readiness find_thread_key(const struct python_facts *facts,
                                              const struct runtime_process *process, uint64_t bias,
                                              struct thread_key *key)
{
    const struct python_layout *layout = &facts->layout;
    uint64_t main_addr = bias + facts->runtime_addr + layout->interpreters + sizeof(uint64_t);
    uint64_t interpreter = runtime_process_word(process, main_addr);
    uint64_t first = interpreter ? runtime_process_word(process, interpreter + layout->threads) : 0;

    bool is_contradicted = false;
    uint64_t thread = first;
    for (int i = 0; thread && i < MAX_THREADS_TRIED; i++) {
        uint64_t owner = runtime_process_word(process, thread + layout->thread_interpreter);
        bool was_running = runs_python(layout, process, thread);
        if (owner == interpreter &&
            thread_key_find(process, runtime_process_word(process, thread + layout->thread_id),
                            thread, key))
            return RUNTIME_READY;
        is_contradicted |= was_running || (owner && owner != interpreter);
        thread = runtime_process_word(process, thread + layout->thread_next);
    }

    bool is_unchanged = runtime_process_word(process, main_addr) == interpreter &&
                        runtime_process_word(process, interpreter + layout->threads) == first;
    return is_contradicted && is_unchanged ? RUNTIME_UNSUPPORTED : RUNTIME_NOT_YET;
}

static char *warning_for(const struct python_facts *facts, const char *problem)
{
    return alloc_format("Python %s is shown with native frames only: %s.", facts->version, problem);
}

enum runtime_readiness python_configure(const void *detected, const struct runtime_process *process,
                                        uint64_t bias, struct runtime_config *config,
                                        char **warning)
{
    const struct python_facts *facts = detected;
    if (facts->problem) {
        *warning = warning_for(facts, facts->problem);
        return RUNTIME_UNSUPPORTED;
    }
    if (!is_loaded(facts, process, bias))
        return RUNTIME_NOT_YET;

    struct python_config own = {
        .code_type = bias + facts->code_type_addr,
        .bias = bias,
        .layout = facts->layout,
    };
    enum runtime_readiness readiness = find_thread_key(facts, process, bias, &own.thread_key);
    if (readiness == RUNTIME_READY)
        memcpy(config->words, &own, sizeof(own));
    if (readiness == RUNTIME_UNSUPPORTED)
        *warning = warning_for(facts, "its threads are not where that version keeps them");
    return readiness;
}
