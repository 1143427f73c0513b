// Works from the root to the leaf. `position` is that of the last frame placed, so the native
// frames that are left have lower indexes.
#include "runtime/ruby/merge.h"

#include "runtime/ruby/items.h"

/** Moves to the next call of rb_vm_exec(), and on to the code that runs its instructions. */
static size_t enter_interpreter(const struct ruby_merger *merger, size_t position)
{
    const uint64_t *functions = merger->functions.items;
    while (position && functions[--position] != merger->vm_exec) {
    }
    while (position && (!functions[position - 1] ||
                        key_set_has(&merger->interpreters, functions[position - 1])))
        position--;
    return position;
}

/** The lowest position before the next call of rb_vm_exec(). */
static size_t end_of_span(const struct ruby_merger *merger, size_t position)
{
    while (position && merger->functions.items[position - 1] != merger->vm_exec)
        position--;
    return position;
}

/**
 * Looks for the method's function. That is missing if it has yet to start, has returned or has
 * made a tail call, and the method then goes below a function that is known to call such.
 */
static size_t place_cfunc(struct ruby_merger *merger, size_t position, uint64_t function,
                          bool follows_cfunc)
{
    const uint64_t *functions = merger->functions.items;
    size_t end = end_of_span(merger, position), count = merger->functions.count;
    size_t first = position - (follows_cfunc && position > end);
    for (size_t caller = first; function && caller > end; caller--) {
        if (functions[caller - 1] != function)
            continue;
        if (caller < count)
            key_set_add(&merger->dispatchers, functions[caller]);
        return caller;
    }
    for (size_t caller = MIN(first + 1, count); caller-- > end;)
        if (key_set_has(&merger->dispatchers, functions[caller]))
            return caller;
    return position;
}

/** How many more series of Ruby frames there are than calls of rb_vm_exec(). */
static ptrdiff_t surplus_of_series(const struct ruby_merger *merger, const struct ruby_call *calls,
                                   size_t count)
{
    ptrdiff_t surplus = 0;
    for (size_t i = 0; i < count; i++)
        surplus += !!(calls[i].flags & RUBY_FRAME_FINISH);
    VEC_FOR_EACH (function, &merger->functions)
        surplus -= *function == merger->vm_exec;
    return surplus;
}

static void learn_functions(struct ruby_merger *merger, const struct runtime_process *process,
                            const struct runtime_sample *sample, const struct ruby_call *calls,
                            size_t count)
{
    vec_resize(&merger->functions, sample->native_count);
    for (size_t i = 0; i < sample->native_count; i++)
        merger->functions.items[i] =
            process->function_start(process->context, walk_frame_address(&sample->native[i]));
    for (size_t i = 0; i < count; i++)
        if (calls[i].flags & RUBY_FRAME_DESCRIBED && !(calls[i].flags & RUBY_FRAME_CFUNC))
            key_set_add(&merger->interpreters,
                        process->function_start(process->context, calls[i].function));
}

void ruby_merger_place(struct ruby_merger *merger, const struct runtime_process *process,
                       const struct runtime_sample *sample, struct ruby_call *calls, size_t count,
                       bool has_root)
{
    learn_functions(merger, process, sample, calls, count);

    // At the leaf, one stack may be a step ahead of the other. So pair them from the root, unless
    // either lacks that.
    ptrdiff_t surplus =
        sample->is_complete && has_root ? 0 : surplus_of_series(merger, calls, count);
    size_t position = sample->native_count;
    for (; surplus < 0; surplus++)
        position = enter_interpreter(merger, position);

    bool follows_cfunc = false;
    for (size_t i = count; i-- > 0;) {
        struct ruby_call *call = &calls[i];
        bool is_cfunc = call->flags & RUBY_FRAME_CFUNC;
        if (surplus)
            surplus -= !!(call->flags & RUBY_FRAME_FINISH); // Its native frames are missing.
        else if (call->flags & RUBY_FRAME_FINISH)
            position = enter_interpreter(merger, position);
        else if (is_cfunc)
            position = place_cfunc(merger, position, call->function, follows_cfunc);
        call->position = position;
        call->is_compiled = position < sample->native_count && !merger->functions.items[position];
        follows_cfunc = is_cfunc;
    }
}

void ruby_merger_deinit(struct ruby_merger *merger)
{
    key_set_deinit(&merger->interpreters);
    key_set_deinit(&merger->dispatchers);
    vec_deinit(&merger->functions);
}
