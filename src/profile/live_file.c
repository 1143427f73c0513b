// Collecting the records of a file that libcairn saved, and putting them in order at its end.
#include "profile/live_file.h"

#include "base/search.h"
#include "profile/fields.h"

struct live_thread_event {
    uint64_t time_ns;
    uint32_t thread; // the row of the first thread with its tid
    string_id name;
    bool has_ended;
};

static uint32_t thread_row(void *context, uint32_t tid)
{
    struct live_file *file = context;
    struct profile *profile = file->live.profile;
    uint32_t row = key_set_add(&file->tids, tid);
    if (row == file->thread_rows.count) {
        vec_push(&file->thread_rows, profile->threads.count);
        struct profile_thread thread = { file->live.process, tid,
                                         .name =
                                             profile->processes.items[file->live.process].name };
        vec_push(&profile->threads, thread);
    }
    return file->thread_rows.items[row];
}

void live_file_init(struct live_file *file, struct profile *profile)
{
    *file = (struct live_file){
        .live = { .profile = profile,
                  .process = PROFILE_NONE,
                  .context = file,
                  .thread_row = thread_row,
                  .cache = &file->cache },
    };
}

void live_file_deinit(struct live_file *file)
{
    live_stack_cache_deinit(&file->cache);
    key_set_deinit(&file->tids);
    vec_deinit(&file->thread_rows);
    vec_deinit(&file->thread_events);
}

static void begin_process(struct live_file *file, uint32_t pid, const char *name)
{
    struct profile *profile = file->live.profile;
    struct profile_process process = { pid, .name = profile_intern_string(profile, name) };
    file->live.process = profile->processes.count;
    vec_push(&profile->processes, process);
}

static void add_process(struct live_file *file, struct cursor *fields)
{
    uint64_t start_ns = cursor_uleb(fields);
    uint32_t pid = get_u32(fields);
    const char *name = decode_text(fields);
    if (fields->failed || file->live.process != PROFILE_NONE)
        return;
    file->live.start_ns = start_ns;
    begin_process(file, pid, name);
}

static void add_thread_event(struct live_file *file, struct cursor *fields)
{
    uint64_t time_ns = cursor_uleb(fields);
    struct live_thread_event event = { .time_ns = time_ns - MIN(time_ns, file->live.start_ns) };
    uint32_t tid = get_u32(fields);
    event.has_ended = cursor_uleb(fields);
    event.name = profile_intern_string(file->live.profile, decode_text(fields));
    // A thread that ended before the start must not lend its name to the next one with its tid.
    if (fields->failed || (event.has_ended && !event.time_ns))
        return;
    event.thread = thread_row(file, tid);
    vec_push(&file->thread_events, event);
}

void live_file_add(struct live_file *file, enum record_type type, struct cursor *fields)
{
    if (type == RECORD_LIVE_PROCESS) {
        add_process(file, fields);
        return;
    }
    if (file->live.process == PROFILE_NONE) {
        file->missed_process = true;
        begin_process(file, 0, LOST_NAME);
    }
    if (type == RECORD_LIVE_THREAD)
        add_thread_event(file, fields);
    else if (!live_add_record(&file->live, type, *fields))
        cursor_fail(fields);
}

static int compare_events(const void *left, const void *right)
{
    const struct live_thread_event *a = left, *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->has_ended, b->has_ended);
}

/** A thread that took over the tid of one that had ended. */
struct successor {
    uint32_t first; // the row of the first thread with the tid
    uint32_t row;
    uint64_t after_ns;
};

struct successors {
    struct successor *items; // by first row, then by time
    size_t count, capacity;
};

/** Applies the events, and gives a new row to each thread that follows an end. */
static struct successors name_threads(struct live_file *file)
{
    __auto_type threads = &file->live.profile->threads;
    struct successors successors = { 0 };
    vec_sort(&file->thread_events, compare_events);
    uint32_t first = PROFILE_NONE, row = PROFILE_NONE;
    VEC_FOR_EACH (event, &file->thread_events) {
        if (event->thread != first)
            first = row = event->thread;
        struct profile_thread last = threads->items[row];
        if (last.end_ns && event->time_ns > last.end_ns) {
            row = threads->count;
            vec_push(threads,
                     (struct profile_thread){ last.process, last.tid, .start_ns = last.end_ns });
            vec_push(&successors, (struct successor){ first, row, last.end_ns });
        }
        if (event->name)
            threads->items[row].name = event->name;
        if (event->has_ended)
            threads->items[row].end_ns = event->time_ns;
    }
    return successors;
}

static uint32_t thread_at(const struct successors *successors, uint32_t first, uint64_t time_ns)
{
    size_t count =
        COUNT_LEADING(next, successors->items, successors->count,
                      next->first != first ? next->first < first : next->after_ns < time_ns);
    return count && successors->items[count - 1].first == first ? successors->items[count - 1].row
                                                                : first;
}

static void separate_threads(struct live_file *file)
{
    struct profile *profile = file->live.profile;
    SCOPED_VEC struct successors successors = name_threads(file);
    VEC_FOR_EACH (sample, &profile->samples)
        sample->thread = thread_at(&successors, sample->thread, sample->time_ns);
    VEC_FOR_EACH (marker, &profile->markers)
        marker->thread = thread_at(&successors, marker->thread, MAX(marker->time_ns, 0));
}

/** Without the record of the process, times count from the boot. Starts at the earliest instead. */
static void move_start(struct profile *profile)
{
    uint64_t start_ns = INT64_MAX;
    VEC_FOR_EACH (sample, &profile->samples)
        start_ns = MIN(start_ns, sample->time_ns);
    VEC_FOR_EACH (reading, &profile->readings)
        start_ns = MIN(start_ns, reading->time_ns);
    VEC_FOR_EACH (marker, &profile->markers)
        start_ns = MIN(start_ns, (uint64_t)MAX(marker->time_ns, 0));
    profile_shift(profile, -(int64_t)start_ns);
}

bool live_file_finish(struct live_file *file)
{
    if (file->live.process == PROFILE_NONE)
        return true;
    separate_threads(file);
    if (file->missed_process)
        move_start(file->live.profile);
    profile_sort_samples(file->live.profile);
    return !file->missed_process;
}
