// Building, inverting and summing call trees.
#include "profile/call_tree.h"

struct weight {
    uint64_t all, waiting;
};

static struct call_tree empty_tree(uint64_t total, uint64_t waiting)
{
    struct call_tree tree = { 0 };
    key_set_add(&tree.keys, key_pair(PROFILE_NONE, PROFILE_NONE));
    vec_push(&tree.nodes, (struct call_node){
                              .function = PROFILE_NONE, .total = total, .total_waiting = waiting });
    return tree;
}

/** Adds @p weight to the child of @p parent for @p function, and returns that child. */
static uint32_t add_call(struct call_tree *tree, uint32_t parent, uint32_t function,
                         struct weight weight)
{
    uint32_t node = key_set_add(&tree->keys, key_pair(parent, function));
    if (node == tree->nodes.count) {
        uint32_t depth = tree->nodes.items[parent].depth + 1;
        vec_push(&tree->nodes, (struct call_node){ function, parent, depth, .recursion = 1 });
    }
    tree->nodes.items[node].total += weight.all;
    tree->nodes.items[node].total_waiting += weight.waiting;
    return node;
}

/** Where a path ends: its node, and how many of its frames were folded into that. */
struct position {
    uint32_t node, recursion;
};

static struct position descend(struct call_tree *tree, const struct call_tree_options *options,
                               struct position from, uint32_t function, struct weight weight)
{
    if (options->stand_in)
        function = options->stand_in[function & ~CALL_GUESSED] | (function & CALL_GUESSED);
    struct call_node *caller = &tree->nodes.items[from.node];
    if (!options->fold_recursion || caller->function != function)
        return (struct position){ add_call(tree, from.node, function, weight), 1 };
    from.recursion++;
    caller->recursion = MAX(caller->recursion, from.recursion);
    return from;
}

struct call_tree call_tree_of(const struct profile *profile, const struct stack_weights *weights,
                              struct call_tree_options options)
{
    struct call_tree tree = empty_tree(weights->sum, weights->sum_waiting);
    tree.node_of_stack = alloc_zeroed(profile->stacks.count, sizeof(uint32_t));
    SCOPED_FREE uint32_t *recursion = alloc_zeroed(profile->stacks.count, sizeof(uint32_t));

    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        struct weight weight = { weights->total[i], weights->total_waiting[i] };
        if (!weight.all)
            continue;

        struct position at = { CALL_TREE_TOP, 0 };
        if (stack->parent != PROFILE_NONE)
            at = (struct position){ tree.node_of_stack[stack->parent], recursion[stack->parent] };
        else if (shown_root(profile, stack->end) != PROFILE_NONE)
            at = descend(&tree, &options, at, shown_root(profile, stack->end), weight);

        const struct profile_location *location = stack_location(profile, i);
        for (uint32_t depth = 0; depth < location->call_count; depth++) {
            uint32_t id = location_function(profile, location, depth);
            if (options.is_script_view && !(profile->functions.items[id].flags & SCRIPT_VIEW_FLAGS))
                continue;
            if (options.call_ids)
                id = options.call_ids[location->first_call + depth];
            if (options.is_guessed && options.is_guessed[i])
                id |= CALL_GUESSED;
            at = descend(&tree, &options, at, id, weight);
        }
        tree.nodes.items[at.node].self += weights->self[i];
        tree.nodes.items[at.node].self_waiting += weights->self_waiting[i];
        tree.node_of_stack[i] = at.node;
        recursion[i] = at.recursion;
    }
    return tree;
}

/** A stack on its way from leaf to root. */
struct climber {
    uint32_t source; // its next frame, in the upright tree
    uint32_t target; // its path so far, in the inverted tree
    struct weight weight;
};

// The whole inverted tree can be quadratic in size. All stacks climb one level at a time, so the
// weight of a node is known before anything is built below it.
struct call_tree call_tree_inverted(const struct call_tree *tree, uint64_t least_total)
{
    const struct call_node *nodes = tree->nodes.items;
    struct call_tree inverted =
        empty_tree(nodes[CALL_TREE_TOP].total, nodes[CALL_TREE_TOP].total_waiting);
    SCOPED_VEC VEC(struct climber) climbers = { 0 };
    for (uint32_t i = CALL_TREE_TOP + 1; i < tree->nodes.count; i++)
        if (nodes[i].self)
            vec_push(&climbers, (struct climber){
                                    i, CALL_TREE_TOP, { nodes[i].self, nodes[i].self_waiting } });

    while (climbers.count) {
        VEC_FOR_EACH (climber, &climbers) {
            const struct call_node *source = &nodes[climber->source];
            climber->target =
                add_call(&inverted, climber->target, source->function, climber->weight);
            climber->source = source->parent;
            struct call_node *target = &inverted.nodes.items[climber->target];
            target->recursion = MAX(target->recursion, source->recursion);
            target->self = target->depth == 1 ? target->total : 0;
            target->self_waiting = target->depth == 1 ? target->total_waiting : 0;
        }
        vec_keep_if(&climbers, climber,
                    climber->source != CALL_TREE_TOP &&
                        inverted.nodes.items[climber->target].total >= least_total);
    }
    return inverted;
}

void call_tree_deinit(struct call_tree *tree)
{
    vec_deinit(&tree->nodes);
    key_set_deinit(&tree->keys);
    free(tree->node_of_stack);
}

static int compare_lighter_first(const void *left, const void *right)
{
    const struct call_node *a = *(struct call_node *const *)left;
    const struct call_node *b = *(struct call_node *const *)right;
    return a->total != b->total ? COMPARE(a->total, b->total) : COMPARE(b, a);
}

void call_tree_link(struct call_tree *tree, uint64_t least_total)
{
    SCOPED_VEC VEC(struct call_node *) kept = { 0 };
    VEC_FOR_EACH (node, &tree->nodes) {
        node->first_child = node->next_sibling = CALL_TREE_TOP;
        if (node->depth && node->total >= least_total)
            vec_push(&kept, node);
    }
    vec_sort(&kept, compare_lighter_first);
    VEC_FOR_EACH (node, &kept) {
        struct call_node *parent = &tree->nodes.items[(*node)->parent];
        (*node)->next_sibling = parent->first_child;
        parent->first_child = *node - tree->nodes.items;
    }
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node)
{
    const struct call_node *nodes = tree->nodes.items;
    if (nodes[node].first_child)
        return nodes[node].first_child;
    while (node != CALL_TREE_TOP && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

static int compare_hotter_first(const void *left, const void *right)
{
    const struct function_weight *a = left, *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

struct function_weights function_weights_of(const struct profile *profile, struct call_tree *tree)
{
    return function_weights_by_id(tree, shown_function_count(profile));
}

bool *call_tree_find_outermost(struct call_tree *tree, size_t id_count)
{
    bool *is_outermost = alloc_zeroed(tree->nodes.count, sizeof(bool));
    SCOPED_FREE uint32_t *times_on_path = alloc_zeroed(id_count, sizeof(uint32_t));
    call_tree_link(tree, 0);
    const struct call_node *nodes = tree->nodes.items;
    for (uint32_t last = CALL_TREE_TOP, id; (id = call_tree_next(tree, last)); last = id) {
        for (; last != nodes[id].parent; last = nodes[last].parent)
            times_on_path[nodes[last].function]--;
        is_outermost[id] = !times_on_path[nodes[id].function]++;
    }
    return is_outermost;
}

struct function_weights function_weights_by_id(struct call_tree *tree, size_t id_count)
{
    struct function_weights functions = { 0 };
    vec_resize(&functions.rows, id_count);
    SCOPED_FREE bool *is_outermost = call_tree_find_outermost(tree, id_count);
    const struct call_node *nodes = tree->nodes.items;
    for (uint32_t id = CALL_TREE_TOP; (id = call_tree_next(tree, id));) {
        struct function_weight *row = &functions.rows.items[nodes[id].function];
        row->function = nodes[id].function;
        row->self += nodes[id].self;
        row->self_waiting += nodes[id].self_waiting;
        if (is_outermost[id]) {
            row->total += nodes[id].total;
            row->total_waiting += nodes[id].total_waiting;
        }
    }

    vec_keep_if(&functions.rows, row, row->total);
    vec_sort(&functions.rows, compare_hotter_first);
    return functions;
}

void function_weights_deinit(struct function_weights *functions)
{
    vec_deinit(&functions->rows);
}
