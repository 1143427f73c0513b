// Ties libcairn's records to the threads and modules that the recorder already knows.
#include "record/live.h"

#include "profile/live.h"

struct source {
    struct tasks *tasks;
    struct module_set *modules;
    const struct event *event;
};

static uint32_t thread_row(void *context, uint32_t tid)
{
    const struct source *source = context;
    struct event event = *source->event;
    event.tid = tid;
    struct process *process = tasks_process(source->tasks, &event);
    return tasks_thread_row(source->tasks, process, tasks_thread(source->tasks, process, &event));
}

static uint32_t module_row_of(void *context, const struct trace_module *module)
{
    const struct source *source = context;
    struct event event = *source->event;
    event.type = EVENT_MAP;
    // The address is not known. A high one passes for that of a 64-bit process's vDSO.
    event.map = (struct event_map){ .start = UINT64_MAX,
                                    .path = module->path,
                                    .build_id = module->build_id };
    SCOPED(root) struct root *root = NULL;
    struct module *found = module_set_find(source->modules, &event, &root);
    struct profile *profile = source->tasks->profile;
    if (found->file)
        return module_row(found, profile);

    // The addresses are the file's own all the same, so a debug file can still name them.
    struct profile_module row = { MODULE_ELF,        profile_intern_string(profile, module->path),
                                  module->build_id,  module->base_addr,
                                  module->file_size, module->mtime_ns };
    return profile_intern_module(profile, &row);
}

void live_event_handle(struct tasks *tasks, struct module_set *modules, const struct event *event)
{
    struct cursor payload = event->live.payload;
    if (event->live.type == RECORD_LIVE_THREAD) {
        for (int i = 0; i < 3; i++) // the time, the thread, and whether it has ended
            cursor_uleb(&payload);
        const char *name = decode_text(&payload);
        if (!payload.failed)
            tasks_choose_name(tasks, event, name);
    } else if (event->live.type != RECORD_LIVE_SAMPLE) {
        struct source source = { tasks, modules, event };
        uint32_t thread = thread_row(&source, event->tid);
        struct live_context live = {
            .profile = tasks->profile,
            .start_ns = tasks->start_ns,
            .process = tasks->profile->threads.items[thread].process,
            .context = &source,
            .thread_row = thread_row,
            .module_row = module_row_of,
        };
        live_add_record(&live, event->live.type, payload);
    }
}
