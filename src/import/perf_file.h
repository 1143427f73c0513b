// The container of perf.data, as a file or as perf writes it to a pipe: the events that were
// counted, facts about the machine, and the records in time order. The layout is in Linux's
// tools/perf/Documentation/perf.data-file-format.txt.
#pragma once

#include "base/error.h"
#include "base/key_set.h"
#include "engine/perf_record.h"

/** What perf calls an event, such as cpu-clock. */
struct perf_source {
    struct perf_event_attr attr;
    const char *name; // "" if the file does not have it
    uint64_t sample_count;
};

struct perf_entry {
    const uint8_t *bytes; // a whole record
    uint64_t time_ns;     // 0: it describes what was there before the recording
    uint32_t serial;
    uint32_t source;
};

struct perf_build_id {
    const char *path;
    struct build_id id;
    bool is_kernel;
};

/** Its texts and records point into the bytes that were parsed. Texts are "" if they are absent. */
struct perf_file {
    VEC(struct perf_source) sources;
    VEC(struct perf_entry) entries; // the kernel's records
    VEC(struct perf_build_id) build_ids;
    const char *release, *arch;
    VEC(const char *) command;
    bool is_cut_off; // or damaged from some point on

    struct key_set ids;
    VEC(uint32_t) id_sources; // by row of ids
    struct cursor names;      // the description of the sources
    VEC(uint8_t) unpacked;
};

/** Fails for a kind of recording that has no samples that we can read, and names it. */
MUST_USE struct cairn_error *perf_file_parse(struct perf_file *file, struct cursor bytes);

/** Also after a failure. */
void perf_file_deinit(struct perf_file *file);

static inline struct perf_event_header perf_entry_header(const struct perf_entry *entry)
{
    struct cursor record = cursor_over(entry->bytes, sizeof(struct perf_event_header));
    return perf_record_header(&record);
}

static inline struct cursor perf_entry_record(const struct perf_entry *entry)
{
    return cursor_over(entry->bytes, perf_entry_header(entry).size);
}

/** What follows the header. */
static inline struct cursor perf_entry_body(const struct perf_entry *entry)
{
    struct cursor record = perf_entry_record(entry);
    perf_record_header(&record);
    return record;
}
