// The views of `cairn report`, and the figures that they share.
#pragma once

#include "cli/terminal.h"
#include "profile/call_tree.h"
#include "profile/quality.h"

struct report {
    const struct profile *profile; // borrowed; all locations are resolved
    struct stack_weights weights;
    struct quality quality;
    struct call_tree tree; // recursion is folded
    struct function_weights functions;
    uint64_t *thread_weights;
};

struct report report_of(const struct profile *profile);
void report_deinit(struct report *report);

/** 0 if @p whole is. */
double percent_of(uint64_t part, uint64_t whole);

/** The width of a column of sample counts. */
int count_width(const struct report *report);

// The views for people. A limit counts rows.

/** What was recorded, and how much. */
void view_heading(struct terminal *terminal, const struct report *report);

/** Returns how many functions it left out. */
size_t view_functions(struct terminal *terminal, const struct report *report, size_t limit);

/** The linked nodes of @p tree. With @p is_whole, long chains of calls are not shortened. */
void view_tree(struct terminal *terminal, const struct report *report, const struct call_tree *tree,
               bool is_inverted, bool is_whole);

/** The quality of the stacks, and the lost samples, in brief. */
void view_quality(struct terminal *terminal, const struct report *report);

/** The same in full, with what is to blame and what would mend it. */
void view_trust(struct terminal *terminal, const struct report *report, size_t limit);

void view_notes(struct terminal *terminal, const struct report *report);

/** Everything, for programs. @p tree is linked, or NULL. */
void view_json(FILE *out, const struct report *report, const struct call_tree *tree, size_t limit);

/**
 * Prints what a user wants to know right after recording. All locations must be resolved. It
 * shows no threads or times of samples, so samples may be summed by stack.
 */
void view_summary(FILE *out, const struct profile *profile);
