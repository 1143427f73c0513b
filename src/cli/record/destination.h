// Where a recording goes: straight into a .cairn file, or through memory into another format.
#pragma once

#include "cli/output_file.h"
#include "export/export.h"

struct destination {
    const char *name; // as the user gave it, or else kept_path
    struct output_file *file;
    const struct export_format *format; // NULL: a .cairn file
    int fd;                             // for the recorder
    char *kept_path;                    // where the file stays if it cannot get its name
};

/** Checks that @p name can be written, and leaves an earlier file alone for now. */
MUST_USE struct cairn_error *destination_init(struct destination *destination, const char *name);
void destination_deinit(struct destination *destination);

/** The command has started: from now on, a crash leaves a readable file under its name. */
void destination_begin(struct destination *destination);

/** The recorder has finished. */
MUST_USE struct cairn_error *destination_finish(struct destination *destination);

/** Says where the recording is, and suggests a report with these options, unless they are NULL. */
void destination_announce(const struct destination *destination, const char *report_options);
