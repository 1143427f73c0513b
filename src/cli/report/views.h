// The views of `cairn report`, and the figures that they share.
#pragma once

#include "cli/terminal.h"
#include "profile/call_tree.h"
#include "profile/filter.h"
#include "profile/lines.h"
#include "profile/quality.h"
#include "profile/source_file.h"
#include "profile/tally.h"

struct view_options {
    bool is_script_view;
    bool wants_tree, wants_inverted, wants_trust, wants_markers, wants_tags;
    struct patterns lines;      // the functions whose lines are wanted
    enum source_policy sources; // for the text of those lines
    size_t limit;               // 0: the default
    double min_percent;
};

struct report {
    const struct profile *profile;      // borrowed; all locations are resolved
    const struct view_options *options; // borrowed
    struct stack_weights weights;
    struct quality quality;
    struct call_tree tree; // recursion is folded; linked and inverted as the options say
    struct function_weights functions;
    uint64_t outside_script; // the weight of the samples that the script view leaves out
    uint64_t *thread_weights, *thread_waits;
    struct tallies tallies;
    struct line_weights lines; // empty unless they are wanted
};

struct report report_of(const struct profile *profile, const struct view_options *options);
void report_deinit(struct report *report);

/** The report of the samples that have one tag. It must not be moved. */
struct tag_report {
    struct profile part; // borrows all tables but the samples
    struct report report;
};

void tag_report_init(struct tag_report *tagged, const struct report *whole, string_id tag);
void tag_report_deinit(struct tag_report *tagged);

/** Whether --lines asks for this shown function. */
bool report_wants_lines(const struct report *report, uint32_t function);

/** 0 if @p whole is. */
double percent_of(uint64_t part, uint64_t whole);

/** The width of a column of sample counts. */
int count_width(const struct report *report);

// The views for people. A limit counts rows.

/** Why a recording may have no samples, and what to do about it. */
const char *view_why_empty(const struct profile *profile);

/** What was recorded, and how much. */
void view_heading(struct terminal *terminal, const struct report *report);

// The columns of self and total weights that begin the rows of a table. A narrow terminal gets
// only their percentages.
size_t weights_width(const struct terminal *terminal, const struct report *report);
void view_weight_headings(struct terminal *terminal, const struct report *report);
void view_weights(struct terminal *terminal, const struct report *report, uint64_t self,
                  uint64_t total);

// The column that says how much of a row's total is waiting. It is empty unless the report has both
// running and waiting time.
size_t waiting_width(const struct report *report);
void view_waiting_heading(struct terminal *terminal, const struct report *report);
void view_waiting(struct terminal *terminal, const struct report *report, uint64_t waiting,
                  uint64_t total);

/** Explains that column, if there is one. */
void view_waiting_hint(struct terminal *terminal, const struct report *report);

/** Returns how many functions it left out. */
size_t view_functions(struct terminal *terminal, const struct report *report, size_t limit);

void view_tree(struct terminal *terminal, const struct report *report);

/** The quality of the stacks, and the lost samples, in brief. */
void view_quality(struct terminal *terminal, const struct report *report);

/** The same in full, with what is to blame and what would mend it. */
void view_trust(struct terminal *terminal, const struct report *report, size_t limit);

void view_notes(struct terminal *terminal, const struct report *report);

/** The markers by name. Returns how many names it left out. */
size_t view_markers(struct terminal *terminal, const struct report *report, size_t limit);

/** Returns how many counters it left out. */
size_t view_counters(struct terminal *terminal, const struct report *report, size_t limit);

/** The lines of one function, with their source text where it can be read. */
void view_lines(struct terminal *terminal, const struct report *report,
                const struct function_weight *function);

/** The views that the options ask for. */
void view_text(FILE *out, const struct report *report);

/** Everything, for programs. */
void view_json(FILE *out, const struct report *report);

/**
 * Prints what a user wants to know right after recording. All locations must be resolved. It
 * shows no threads or times of samples, so samples may be summed by stack. Returns the options of
 * the report to try next, or NULL if there is nothing to see.
 */
const char *view_summary(FILE *out, const struct profile *profile);
