// A comparison as JSON.
#include "cli/diff/views.h"

static void write_side(struct json *json, const struct diff *diff, enum side side)
{
    const struct profile *profile = diff->comparison->profiles[side];
    json_begin_object(json, side == SIDE_BEFORE ? "before" : "after");
    json_string(json, "command", profile_string(profile, profile->meta.command));
    json_uint(json, "samples", diff->changes->samples[side]);
    json_uint(json, "runs", diff->changes->runs[side]);
    json_real(json, "time_ns", diff->changes->time_ns[side]);
    json_end_object(json);
}

void diff_write_json(FILE *out, const struct diff *diff)
{
    const struct changes *changes = diff->changes;
    struct json json = { .out = out, .line_depth = 2 };
    json_begin_object(&json, NULL);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        write_side(&json, diff, side);
    json_real(&json, "factor", changes->factor);
    json_real(&json, "scatter", changes->scatter);
    json_uint(&json, "slower", changes_count(changes, VERDICT_SLOWER));
    json_uint(&json, "faster", changes_count(changes, VERDICT_FASTER));

    json_begin_array(&json, "functions");
    for (size_t i = 0; i < MIN(changes->rows.count, diff->limit ?: SIZE_MAX); i++) {
        const struct shown_function *function = diff_function(diff, &changes->rows.items[i]);
        json_begin_object(&json, NULL);
        json_string(&json, "name", function->name);
        json_string_unless_empty(&json, "module", function->module_name);
        json_string_unless_empty(&json, "file", function->file);
        json_string(&json, "kind", shown_function_kind(function));
        function_change_write(&json, &changes->rows.items[i]);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}
