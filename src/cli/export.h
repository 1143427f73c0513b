// The part of `cairn export` that other subcommands share.
#pragma once

#include "export/export.h"

/** Writes the file at @p path, or standard output for "-". A signal leaves no partial file. */
MUST_USE struct cairn_error *export_to_path(const struct profile *profile,
                                            const struct export_format *format,
                                            const struct export_options *options, const char *path);
