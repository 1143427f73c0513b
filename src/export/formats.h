// The writers of the formats. Each that is for files is one line in the table in export.c.
#pragma once

#include "export/export.h"

void collapsed_write(FILE *out, const struct profile *profile,
                     const struct export_options *options);
void firefox_write(FILE *out, const struct profile *profile, const struct export_options *options);
void html_write(FILE *out, const struct profile *profile, const struct export_options *options);
void otlp_write(FILE *out, const struct profile *profile, const struct export_options *options);
void pprof_write(FILE *out, const struct profile *profile, const struct export_options *options);
void speedscope_write(FILE *out, const struct profile *profile,
                      const struct export_options *options);
void stackprof_write(FILE *out, const struct profile *profile,
                     const struct export_options *options);
