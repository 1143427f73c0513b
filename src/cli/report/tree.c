// The call tree, upright or inverted, kept readable however deep the stacks are.
#include <inttypes.h>

#include "cli/report/views.h"

enum {
    GUIDE_WIDTH = 2,
    MAX_INDENT = 64,
    CHAIN_ENDS = 10,  // rows kept at each end of a long chain
    LEAST_HIDDEN = 5, // a shorter middle is not worth hiding
};

enum guide { GUIDE_BLANK, GUIDE_LINE, GUIDE_BRANCH, GUIDE_LAST_BRANCH, GUIDE_COUNT };

struct printer {
    struct terminal *terminal;
    const struct report *report;
    const struct call_tree *tree;
    bool shows_self;
    bool indents_only_branches; // the tree is too deep to indent every call
    size_t max_guides;
    int count_width;
    uint32_t *guide_counts; // by node
    VEC(uint8_t) guides;    // enum guide, left of the current row
};

static bool is_only_child(const struct call_tree *tree, uint32_t id)
{
    const struct call_node *node = &tree->nodes.items[id];
    return !node->next_sibling && tree->nodes.items[node->parent].first_child == id;
}

/** Sets the guides for the row of @p id, given those of the row before. */
static void place_row(struct printer *printer, uint32_t id)
{
    const struct call_node *node = &printer->tree->nodes.items[id];
    vec_resize(&printer->guides, printer->guide_counts[node->parent]);
    if (printer->guides.count) {
        uint8_t *last = &printer->guides.items[printer->guides.count - 1];
        *last = *last == GUIDE_BRANCH || *last == GUIDE_LINE ? GUIDE_LINE : GUIDE_BLANK;
    }
    // Roots need no guide while indenting tells them from their callees.
    if (printer->indents_only_branches ? !is_only_child(printer->tree, id) : node->depth > 1)
        vec_push(&printer->guides, node->next_sibling ? GUIDE_BRANCH : GUIDE_LAST_BRANCH);
    printer->guide_counts[id] = printer->guides.count;
}

static void print_guides(const struct printer *printer)
{
    static const char *const ascii[GUIDE_COUNT] = { "  ", "| ", "+ ", "` " };
    static const char *const unicode[GUIDE_COUNT] = { "  ", "│ ", "├ ", "└ " };
    const char *const *shapes = printer->terminal->has_unicode ? unicode : ascii;

    size_t first = 0;
    if (printer->guides.count > printer->max_guides) {
        first = printer->guides.count - printer->max_guides;
        terminal_print(printer->terminal, STYLE_DIM, "[%zu] ", first);
    }
    for (size_t i = first; i < printer->guides.count; i++)
        terminal_print(printer->terminal, STYLE_DIM, "%s", shapes[printer->guides.items[i]]);
}

static void print_figures(const struct printer *printer, const struct call_node *node)
{
    uint64_t total = node->total, self = node->self;
    uint64_t samples = printer->report->quality.samples;
    terminal_print(printer->terminal, STYLE_PLAIN, "%5.1f%% %*" PRIu64 "  ",
                   percent_of(total, samples), printer->count_width, total);
    if (printer->shows_self)
        terminal_print(printer->terminal, self ? STYLE_PLAIN : STYLE_DIM, "%5.1f%%  ",
                       percent_of(self, samples));
    view_waiting(printer->terminal, printer->report, node->total_waiting, total);
    print_guides(printer);
}

static void print_row(const struct printer *printer, uint32_t id)
{
    struct terminal *terminal = printer->terminal;
    const struct profile *profile = printer->report->profile;
    const struct call_node *nodes = printer->tree->nodes.items, *node = &nodes[id];
    struct shown_function function = shown_function(profile, node->function);

    print_figures(printer, node);
    terminal_print_name(terminal, STYLE_PLAIN, function.name, terminal->width);

    char recursion[64] = "";
    if (node->recursion > 1)
        snprintf(recursion, sizeof(recursion), " (recursive, up to %u deep)", node->recursion);
    bool names_module =
        *function.module_name &&
        (node->parent == CALL_TREE_TOP ||
         function.module != shown_function(profile, nodes[node->parent].function).module);
    SCOPED_FREE char *remarks = alloc_format("%s%s%s", recursion, names_module ? "  " : "",
                                             names_module ? function.module_name : "");
    terminal_print_cut(terminal, STYLE_DIM, remarks, terminal->width);
    terminal_end_line(terminal);
}

/** How many rows from @p id on only lead to the next: no branch, and under 1% of self time. */
static size_t chain_length(const struct printer *printer, uint32_t id)
{
    const struct call_node *nodes = printer->tree->nodes.items;
    size_t length = 0;
    while (nodes[id].first_child && is_only_child(printer->tree, nodes[id].first_child) &&
           percent_of(nodes[id].self, printer->report->quality.samples) < 1) {
        id = nodes[id].first_child;
        length++;
    }
    return length;
}

/** Prints the chain at @p id and the row that it leads to. Returns the last node. */
static uint32_t print_chain(struct printer *printer, uint32_t id, size_t length)
{
    const struct call_node *nodes = printer->tree->nodes.items;
    bool is_long = length >= 2 * CHAIN_ENDS + LEAST_HIDDEN && printer->indents_only_branches;
    size_t hidden = is_long ? length - 2 * CHAIN_ENDS : 0;
    struct call_node middle = { 0 };

    for (size_t i = 0;; i++, id = nodes[id].first_child) {
        place_row(printer, id);
        if (i < CHAIN_ENDS || i >= CHAIN_ENDS + hidden) {
            print_row(printer, id);
        } else {
            middle.total = MAX(middle.total, nodes[id].total);
            middle.total_waiting = MAX(middle.total_waiting, nodes[id].total_waiting);
            middle.self += nodes[id].self;
        }
        if (hidden && i + 1 == CHAIN_ENDS + hidden) {
            print_figures(printer, &middle);
            terminal_print(printer->terminal, STYLE_DIM, "(%zu more calls)", hidden);
            terminal_end_line(printer->terminal);
        }
        if (i == length)
            return id;
    }
}

static size_t linked_depth(const struct call_tree *tree)
{
    size_t depth = 0;
    for (uint32_t id = CALL_TREE_TOP; (id = call_tree_next(tree, id));)
        depth = MAX(depth, tree->nodes.items[id].depth);
    return depth;
}

void view_tree(struct terminal *terminal, const struct report *report)
{
    const struct call_tree *tree = &report->tree;
    bool is_inverted = report->options->wants_inverted;
    bool is_whole = report->options->min_percent == 0; // long chains are not shortened
    struct printer printer = {
        .terminal = terminal,
        .report = report,
        .tree = tree,
        .shows_self = !is_inverted,
        .max_guides = MIN(terminal->width * 2 / 5, MAX_INDENT) / GUIDE_WIDTH,
        .count_width = count_width(report),
        .guide_counts = alloc_zeroed(tree->nodes.count, sizeof(uint32_t)),
    };
    printer.indents_only_branches = linked_depth(tree) > printer.max_guides;

    terminal_print(terminal, STYLE_BOLD, "%6s %*s  %s", "Total%", printer.count_width, "Total",
                   is_inverted ? "" : " Self%  ");
    view_waiting_heading(terminal, report);
    terminal_print(terminal, STYLE_BOLD, "Function%s", is_inverted ? ", then its callers" : "");
    terminal_end_line(terminal);
    for (uint32_t id = CALL_TREE_TOP; (id = call_tree_next(tree, id));)
        id = print_chain(&printer, id, is_whole ? 0 : chain_length(&printer, id));

    free(printer.guide_counts);
    vec_deinit(&printer.guides);
}
