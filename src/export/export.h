// Writes a profile in the formats of other tools.
#pragma once

#include "base/error.h"
#include "profile/source_file.h"

struct comparison;

struct export_label {
    char *key, *value;
};

struct export_options {
    bool is_compressed;  // with gzip
    bool adds_threads;   // in formats that have no threads, adds process and thread frames
    bool is_script_view; // in formats that have no such filter, leaves out all other frames
    enum source_policy sources;
    const struct comparison *comparison; // html shows this in place of the profile; may be NULL

    // For OTLP: further attributes of each resource. They win over all but a named service.
    const struct export_label *labels;
    size_t label_count;
};

struct export_format {
    const char *name;
    const char *extension; // without ".gz"
    bool is_usually_compressed;
    bool is_for_viewer; // it holds sources, and all frames, which its viewer filters
    /** Write errors stay in @p out. */
    void (*write)(FILE *out, const struct profile *profile, const struct export_options *options);
};

/** Goes through all formats, from 0. NULL after the last. */
const struct export_format *export_format_at(size_t index);

/** NULL if there is none. */
const struct export_format *export_format_named(const char *name);

/** The format that the extension of @p path stands for, with or without ".gz". May be NULL. */
const struct export_format *export_format_for_path(const char *path);

/** Whether a file at @p path is compressed. If its name does not say, as the format usually is. */
bool export_path_is_compressed(const struct export_format *format, const char *path);

/**
 * Writes @p profile, whose locations are all resolved, to @p fd, which stays the caller's.
 *
 * The message of an error is only its cause. A write can raise SIGPIPE or SIGXFSZ.
 */
MUST_USE struct cairn_error *export_profile(const struct profile *profile,
                                            const struct export_format *format,
                                            const struct export_options *options, int fd);

/** All zeros is empty. */
struct export_bytes {
    VEC(uint8_t) bytes;
};

static inline void export_bytes_deinit(struct export_bytes *memory)
{
    vec_deinit(&memory->bytes);
}

/** Like export_profile(), but appends to @p out. */
MUST_USE struct cairn_error *export_to_memory(const struct profile *profile,
                                              const struct export_format *format,
                                              const struct export_options *options,
                                              struct export_bytes *out);
