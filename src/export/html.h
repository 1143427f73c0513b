// The parts of the HTML export: the page around the data, and the data.
#pragma once

#include "export/export.h"

/** Writes the JSON that page/data.js describes. Write errors stay in @p out. */
void html_write_data(FILE *out, const struct profile *profile,
                     const struct export_options *options);
