// Turns the records of a perf.data file into an engine's events, and replays them.
#include <inttypes.h>

#include "base/boot_id.h"
#include "base/input_limit.h"
#include "import/formats.h"
#include "import/perf_choice.h"
#include "import/perf_sample.h"
#include "record/replay.h"

enum { MISC_LOST_BY_FILTER = 1 << 15, IDLE_PID = 0 };

/** The file that a path held last, which is the one whose build id perf has read at its end. */
struct last_file {
    uint64_t inode;
    uint32_t generation;
    bool has_several_ids;
};

struct importer {
    struct perf_file file;
    struct perf_choice choice;
    struct perf_kernel kernel;
    struct perf_stack stack;
    struct replay *replay;
    VEC(uint64_t) periods; // by sample of the profile

    struct index build_id_index;
    VEC(struct last_file) last_files; // by row of the build ids
    struct build_id own_vdso_id;

    uint64_t lost, lost_in_summaries, malformed;
    bool was_throttled;
};

static void importer_deinit(struct importer *importer)
{
    replay_release(&importer->replay);
    perf_stack_deinit(&importer->stack);
    perf_file_deinit(&importer->file);
    index_deinit(&importer->build_id_index);
    vec_deinit(&importer->last_files);
    vec_deinit(&importer->periods);
}

/** The first row of the build ids for a path, or INDEX_NONE. */
static uint32_t find_build_id(const struct importer *importer, const char *path)
{
    const struct perf_build_id *ids = importer->file.build_ids.items;
    struct index_probe probe =
        index_probe(&importer->build_id_index, hash_bytes(0, path, strlen(path)));
    for (uint32_t row; (row = index_next(&probe)) != INDEX_NONE;)
        if (!strcmp(ids[row].path, path))
            return row;
    return INDEX_NONE;
}

static void index_build_ids(struct importer *importer)
{
    const struct perf_file *file = &importer->file;
    const struct perf_build_id *ids = file->build_ids.items;
    vec_resize(&importer->last_files, file->build_ids.count);
    for (uint32_t row = 0; row < file->build_ids.count; row++) {
        const char *path = ids[row].path;
        uint32_t first = find_build_id(importer, path);
        if (first == INDEX_NONE)
            index_add(&importer->build_id_index, hash_bytes(0, path, strlen(path)), row);
        else if (!build_id_equal(&ids[first].id, &ids[row].id))
            importer->last_files.items[first].has_several_ids = true;
    }
    VEC_FOR_EACH (entry, &file->entries) {
        struct event event = { 0 };
        if (!perf_record_decode(perf_entry_record(entry), &event) || event.type != EVENT_MAP)
            continue;
        uint32_t row = find_build_id(importer, event.map.path);
        if (row == INDEX_NONE)
            continue;
        importer->last_files.items[row].inode = event.map.inode;
        importer->last_files.items[row].generation = event.map.inode_generation;
    }

    SCOPED(elf_file) struct elf_file *vdso = NULL;
    if (importer->kernel.is_same_build)
        error_destroy(elf_file_open_vdso(&vdso));
    if (vdso)
        importer->own_vdso_id = vdso->build_id;
}

static void add_build_id(const struct importer *importer, struct event_map *map)
{
    uint32_t row = find_build_id(importer, map->path);
    if (!strcmp(map->path, "[vdso]") && map->start <= UINT32_MAX) // A 32-bit process has another.
        return;
    if (row == INDEX_NONE || importer->last_files.items[row].has_several_ids) {
        if (!strcmp(map->path, "[vdso]"))
            map->build_id = importer->own_vdso_id;
        return;
    }
    struct last_file last = importer->last_files.items[row];
    if (last.inode == map->inode &&
        (last.generation == map->inode_generation || !last.generation || !map->inode_generation))
        map->build_id = importer->file.build_ids.items[row].id;
}

static void on_sample(struct importer *importer, const struct perf_entry *entry)
{
    const struct perf_event_attr *attr = &importer->file.sources.items[entry->source].attr;
    struct perf_sample sample;
    if (!perf_sample_parse(entry, attr, &sample)) {
        importer->malformed++;
        return;
    }
    struct event event = { EVENT_SAMPLE, entry->time_ns, sample.pid, sample.tid,
                           .sample = perf_sample_stack(&sample, attr, &importer->kernel,
                                                       &importer->stack) };
    replay_handle(importer->replay, &event);
    vec_push(&importer->periods, sample.period);
}

static void lose(struct importer *importer, uint64_t time_ns, uint64_t count)
{
    count = MIN(count, UINT32_MAX);
    importer->lost += count;
    if (count)
        replay_handle(importer->replay,
                      &(struct event){ EVENT_LOST_SAMPLES, time_ns, .lost_weight = count });
}

static void on_side_band(struct importer *importer, const struct perf_entry *entry)
{
    uint16_t misc = perf_entry_header(entry).misc;
    struct event event = { .time_ns = entry->time_ns };
    if (!perf_record_decode(perf_entry_record(entry), &event))
        return;
    if (event.type == EVENT_MAP && (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return;
    if (event.type == EVENT_MAP && !event.map.build_id.size)
        add_build_id(importer, &event.map);
    if (event.type == EVENT_FORK && misc & PERF_RECORD_MISC_FORK_EXEC)
        event.parent_pid = IDLE_PID; // It was running before perf, and has mappings of its own.
    replay_handle(importer->replay, &event);
}

static void on_entry(struct importer *importer, const struct perf_entry *entry)
{
    struct perf_event_header header = perf_entry_header(entry);
    struct cursor body = perf_entry_body(entry);
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        if (perf_choice_takes(&importer->choice, &importer->file, entry))
            on_sample(importer, entry);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(&body); // the id of whichever event came next
        lose(importer, entry->time_ns, cursor_u64(&body));
        break;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(header.misc & MISC_LOST_BY_FILTER))
            importer->lost_in_summaries += cursor_u64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        importer->was_throttled = true;
        break;
    default:
        on_side_band(importer, entry);
    }
}

static void describe_run(const struct importer *importer, struct profile *profile)
{
    const struct perf_file *file = &importer->file;
    struct profile_meta *meta = &profile->meta;
    bool is_walked = perf_sample_can_be_walked(&importer->choice.source->attr);
    meta->engine = profile_intern_string(profile, is_walked ? "perf" : PROFILE_ENGINE_PERF_CHAINS);
    meta->arch = profile_intern_string(profile, ARCH_NAME);
    SCOPED_FREE char *system = alloc_format("Linux%s%s", *file->release ? " " : "", file->release);
    meta->system = profile_intern_string(profile, system);

    SCOPED_VEC VEC(char) command = { 0 };
    VEC_FOR_EACH (word, &file->command) {
        for (const char *at = command.count ? *word : basename(*word); *at; at++)
            vec_push(&command, *at);
        vec_push(&command, ' ');
    }
    if (command.count)
        meta->command = profile_intern_bytes(profile, command.items, command.count - 1);
}

static void add_notes(const struct importer *importer, struct profile *profile)
{
    const struct perf_event_attr *attr = &importer->choice.source->attr;
    if (importer->file.is_cut_off)
        profile_add_note(profile, "The perf.data file is cut off or damaged. These are the "
                                  "samples that are whole.");
    if (importer->malformed)
        profile_add_note(profile, "%" PRIu64 " malformed samples are left out.",
                         importer->malformed);
    if (importer->lost)
        profile_add_note(profile,
                         "perf lost records. If some were about new code, frames have "
                         "wrong names or none. Give `perf record` a larger buffer with -m.");
    if (importer->was_throttled)
        profile_add_note(profile, "The kernel throttled perf's sampling, so some time is missing.");
    if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !perf_sample_can_be_walked(attr))
        profile_add_note(profile, "perf recorded no callers. For those, give it `--call-graph "
                                  "dwarf`.");
}

/** The symbolizer names kernel frames only in a profile of this boot. */
static void resolve(struct importer *importer, struct profile *profile)
{
    char boot_id[BOOT_ID_SIZE];
    if (importer->kernel.is_same_build)
        profile->meta.boot_id = profile_intern_string(profile, boot_id_read(boot_id));
    replay_finish(importer->replay);
    if (!importer->kernel.is_same_boot)
        profile->meta.boot_id = 0;
}

static uint64_t first_time_ns(const struct perf_file *file)
{
    VEC_FOR_EACH (entry, &file->entries)
        if (entry->time_ns)
            return entry->time_ns;
    return 0;
}

/** `perf record --per-thread` and `--no-timestamp` leave the times out. */
static void make_up_times(struct importer *importer, struct profile *profile)
{
    uint64_t time_ns = 1, step_ns = MIN(profile->meta.period_ns, NS_PER_S);
    VEC_FOR_EACH (entry, &importer->file.entries) {
        if (perf_choice_takes(&importer->choice, &importer->file, entry))
            time_ns += step_ns;
        entry->time_ns = time_ns;
    }
    profile_add_note(profile,
                     "perf recorded no times, so here the samples simply follow each other. "
                     "If several processors took them, some may have wrong names or none. "
                     "Give `perf record` the option -T.");
}

struct cairn_error *perf_read(struct cursor bytes, const struct import_options *options,
                              struct profile *profile)
{
    SCOPED_DEINIT(importer) struct importer importer = { 0 };
    const struct perf_file *file = &importer.file;
    struct cairn_error *err;
    if ((err = perf_file_parse(&importer.file, bytes)) ||
        (err = perf_choose(file, options, profile, &importer.choice)))
        return err;
    importer.kernel = perf_kernel_identify(file, options->written_unix_ns);
    index_build_ids(&importer);
    describe_run(&importer, profile);

    if (!first_time_ns(file))
        make_up_times(&importer, profile);
    uint64_t start_ns = first_time_ns(file);
    uint64_t end_ns = file->entries.items[file->entries.count - 1].time_ns;
    profile->meta.duration_ns = end_ns - start_ns;
    importer.replay = replay_create(profile, start_ns, options->written_unix_ns);
    replay_handle(importer.replay,
                  &(struct event){ EVENT_EXEC, 0, IDLE_PID, IDLE_PID, .text = "swapper" });
    uint64_t mappings_size = 0;
    VEC_FOR_EACH (entry, &file->entries) {
        on_entry(&importer, entry);
        if (importer.replay->mappings_size != mappings_size &&
            (err = input_limit_check(mappings_size = importer.replay->mappings_size, 0, 0,
                                     "record fewer processes")))
            return error_wrap(err, "its processes have too many mappings");
    }
    // Newer versions of perf end with totals, which repeat the losses that the kernel has reported.
    if (importer.lost_in_summaries > importer.lost)
        lose(&importer, end_ns, importer.lost_in_summaries - importer.lost);

    perf_choice_weigh(&importer.choice, importer.periods.items, profile);
    add_notes(&importer, profile);
    resolve(&importer, profile);
    return NULL;
}
