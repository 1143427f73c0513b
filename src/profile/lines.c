// Summing by line, through a call tree whose nodes are lines instead of functions.
#include "profile/lines.h"

#include "base/search.h"
#include "profile/call_tree.h"

static int compare_lines(const void *left, const void *right)
{
    const struct line_weight *a = left, *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->line, b->line);
}

/** Adds a row for each line. Gives, for each call, its row plus @p first_id. */
static uint32_t *number_lines(struct line_weights *lines, const struct profile *profile,
                              uint32_t first_id)
{
    SCOPED_DEINIT(key_set) struct key_set places = { 0 };
    SCOPED_DEINIT(key_set) struct key_set keys = { 0 };
    uint32_t *ids = alloc_zeroed(profile->calls.count, sizeof(*ids));
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct profile_call *call = &profile->calls.items[i];
        uint32_t place = key_set_add(&places, key_pair(call->function, call->file));
        uint32_t row = key_set_add(&keys, key_pair(place, call->line));
        if (row == lines->rows.count)
            vec_push(&lines->rows,
                     (struct line_weight){ call->function, call->file, .line = call->line });
        ids[i] = first_id + row;
    }
    return ids;
}

struct line_weights line_weights_of(const struct profile *profile,
                                    const struct stack_weights *weights, bool is_script_view)
{
    struct line_weights lines = { 0 };
    vec_reserve(&lines.rows, profile->calls.count);
    uint32_t first_id = shown_function_count(profile); // the roots of incomplete stacks lie below
    SCOPED_FREE uint32_t *ids = number_lines(&lines, profile, first_id);
    struct call_tree_options options = { .is_script_view = is_script_view, .call_ids = ids };
    SCOPED_DEINIT(call_tree) struct call_tree tree = call_tree_of(profile, weights, options);
    SCOPED_DEINIT(function_weights)
    struct function_weights sums = function_weights_by_id(&tree, first_id + lines.rows.count);

    VEC_FOR_EACH (sum, &sums.rows) {
        if (sum->function < first_id)
            continue;
        lines.rows.items[sum->function - first_id].self = sum->self;
        lines.rows.items[sum->function - first_id].total = sum->total;
    }
    vec_keep_if(&lines.rows, row, row->total);
    vec_sort(&lines.rows, compare_lines);
    return lines;
}

void line_weights_deinit(struct line_weights *lines)
{
    vec_deinit(&lines->rows);
}

const struct line_weight *line_weights_find(const struct line_weights *lines, uint32_t function,
                                            size_t *count)
{
    const struct line_weight *rows = lines->rows.items;
    size_t first = COUNT_LEADING(row, rows, lines->rows.count, row->function < function);
    *count = COUNT_LEADING(row, rows, lines->rows.count, row->function <= function) - first;
    return *count ? &rows[first] : NULL;
}
