// Sorting samples and markers into tracks, and giving each track its own ids.
#include "export/firefox_tracks.h"

#include "base/key_set.h"

/** How often an id has come up before. */
struct repeats {
    struct key_set ids;
    VEC(uint32_t) counts;
};

static uint32_t repeats_add(struct repeats *repeats, uint32_t id)
{
    uint32_t row = key_set_add(&repeats->ids, id);
    vec_resize(&repeats->counts, repeats->ids.keys.count);
    return repeats->counts.items[row]++;
}

static void repeats_deinit(struct repeats *repeats)
{
    key_set_deinit(&repeats->ids);
    vec_deinit(&repeats->counts);
}

static int compare_times(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->stack, b->stack);
}

static void sort_track(struct firefox_track *track)
{
    const struct profile_sample *samples = track->samples.items;
    for (size_t i = 1; i < track->samples.count; i++) {
        if (samples[i - 1].time_ns > samples[i].time_ns) {
            vec_sort(&track->samples, compare_times);
            return;
        }
    }
}

/** The most periods that a piece of a wait stands for: 1, unless that would make a huge file. */
static uint64_t piece_weight(const struct profile *profile)
{
    enum { WANTED_PIECES = 200000 };
    uint64_t waiting = 0;
    VEC_FOR_EACH (sample, &profile->samples)
        waiting += sample->is_waiting ? sample->weight : 0;
    return waiting / WANTED_PIECES + 1;
}

/**
 * To the viewer a sample is an instant, so a wait is spread over its time. Its last period comes
 * alone, because the CPU graph divides a running sample by the time since the one before.
 */
static void add_sample(struct firefox_track *track, const struct profile_sample *sample,
                       uint64_t piece, uint64_t period_ns)
{
    if (!sample->is_waiting) {
        vec_push(&track->samples, *sample);
        return;
    }
    uint32_t last = sample->weight - 1;
    for (uint64_t first = 0; first < last; first += piece)
        vec_push(&track->samples, sample_part(*sample, first, MIN(piece, last - first), period_ns));
    vec_push(&track->samples, sample_part(*sample, last, 1, period_ns));
}

/** By thread. A counter is drawn beside a thread, so its process needs one even if it is empty. */
static bool *find_shown_threads(const struct profile *profile)
{
    bool *is_shown = alloc_zeroed(profile->threads.count, sizeof(bool));
    VEC_FOR_EACH (sample, &profile->samples)
        is_shown[sample->thread] = true;
    VEC_FOR_EACH (marker, &profile->markers)
        is_shown[marker->thread] = true;

    SCOPED_FREE bool *lacks_thread = alloc_zeroed(profile->processes.count, sizeof(bool));
    VEC_FOR_EACH (reading, &profile->readings)
        lacks_thread[profile->counters.items[reading->counter].process] = true;
    for (size_t i = 0; i < profile->threads.count; i++)
        lacks_thread[profile->threads.items[i].process] &= !is_shown[i];
    for (size_t i = 0; i < profile->threads.count; i++) {
        is_shown[i] |= lacks_thread[profile->threads.items[i].process];
        lacks_thread[profile->threads.items[i].process] = false;
    }
    return is_shown;
}

/** Gives the track of each thread that has one. */
static uint32_t *add_tracks(struct firefox_tracks *tracks, const struct profile *profile)
{
    SCOPED_FREE bool *is_shown = find_shown_threads(profile);
    SCOPED_DEINIT(repeats) struct repeats pids = { 0 };
    SCOPED_DEINIT(repeats) struct repeats tids = { 0 };
    uint32_t *rows = alloc_zeroed(profile->threads.count, sizeof(*rows));
    for (size_t i = 0; i < profile->threads.count; i++) {
        if (!is_shown[i])
            continue;
        struct firefox_track track = { .thread = profile->threads.items[i] };
        track.process = profile->processes.items[track.thread.process];
        uint32_t *main_track = &tracks->main_tracks[track.thread.process];
        track.pid_repeat = *main_track == INDEX_NONE ? repeats_add(&pids, track.process.pid)
                                                     : tracks->rows.items[*main_track].pid_repeat;
        track.tid_repeat = repeats_add(&tids, track.thread.tid);
        rows[i] = tracks->rows.count;
        if (*main_track == INDEX_NONE || track.thread.tid == track.process.pid)
            *main_track = rows[i];
        vec_push(&tracks->rows, track);
    }
    return rows;
}

struct firefox_tracks firefox_tracks_of(const struct profile *profile)
{
    struct firefox_tracks tracks = { .main_tracks =
                                         alloc_zeroed(profile->processes.count, sizeof(uint32_t)) };
    for (size_t i = 0; i < profile->processes.count; i++)
        tracks.main_tracks[i] = INDEX_NONE;
    SCOPED_FREE uint32_t *rows = add_tracks(&tracks, profile);

    // The viewer refuses a profile that has no thread.
    if (!tracks.rows.count) {
        string_id name = profile->meta.command;
        vec_push(&tracks.rows, (struct firefox_track){ .process.name = name, .thread.name = name });
    }
    uint64_t piece = piece_weight(profile);
    VEC_FOR_EACH (sample, &profile->samples)
        add_sample(&tracks.rows.items[rows[sample->thread]], sample, piece,
                   profile->meta.period_ns);
    for (size_t i = 0; i < profile->markers.count; i++)
        vec_push(&tracks.rows.items[rows[profile->markers.items[i].thread]].markers, i);
    VEC_FOR_EACH (track, &tracks.rows)
        sort_track(track);
    return tracks;
}

void firefox_tracks_deinit(struct firefox_tracks *tracks)
{
    VEC_FOR_EACH (track, &tracks->rows) {
        vec_deinit(&track->samples);
        vec_deinit(&track->markers);
    }
    vec_deinit(&tracks->rows);
    free(tracks->main_tracks);
}

static void write_task_id(struct json *json, const char *key, uint32_t id, uint32_t repeat)
{
    SCOPED_FREE char *text = repeat ? alloc_format("%u.%u", id, repeat) : alloc_format("%u", id);
    json_string(json, key, text);
}

void firefox_write_pid(struct json *json, const struct firefox_track *track)
{
    write_task_id(json, "pid", track->process.pid, track->pid_repeat);
}

void firefox_write_tid(struct json *json, const struct firefox_track *track)
{
    if (track->tid_repeat)
        write_task_id(json, "tid", track->thread.tid, track->tid_repeat);
    else
        json_uint(json, "tid", track->thread.tid);
}
