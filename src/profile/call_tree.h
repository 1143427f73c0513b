// The tree of calls by function, which merges stacks that differ only in addresses or trust.
// Nothing here recurses, because a stack may be deeper than ours.
#pragma once

#include "base/key_set.h"
#include "profile/frames.h"

/** Node 0 stands above all roots. No link leads to it as a child, so 0 also means "none". */
enum { CALL_TREE_TOP = 0 };

/** In the function of a node, with is_guessed. */
#define CALL_GUESSED (UINT32_C(1) << 31)

struct call_node {
    uint32_t function; // a shown function
    uint32_t parent;
    uint32_t depth;     // 1 for a root
    uint32_t recursion; // the most frames of one stack that were folded into this node
    uint64_t self;
    uint64_t total;
    uint64_t self_waiting, total_waiting; // the parts of those off the processor

    // Set by call_tree_link().
    uint32_t first_child; // the heaviest
    uint32_t next_sibling;
};

struct call_tree {
    VEC(struct call_node) nodes;
    struct key_set keys;     // parent and function, by node
    uint32_t *node_of_stack; // for the stacks that have weight; NULL in an inverted tree
};

struct call_tree_options {
    bool fold_recursion;      // a function that calls itself is one node
    const uint32_t *stand_in; // by shown function: the one to use in its place; may be NULL

    /**
     * Leaves out all but the script view's frames. Their self weight goes to the nearest caller
     * that stays, or else to CALL_TREE_TOP.
     */
    bool is_script_view;

    /** By call of the profile: an id that its nodes get in place of the function. May be NULL. */
    const uint32_t *call_ids;

    /** By stack node: whether it gets nodes of its own, with CALL_GUESSED. May be NULL. */
    const bool *is_guessed;
};

struct call_tree call_tree_of(const struct profile *profile, const struct stack_weights *weights,
                              struct call_tree_options options);

/**
 * The tree that has the functions with self time as roots, and callers as children. It is not
 * continued below nodes that weigh less than @p least_total.
 */
struct call_tree call_tree_inverted(const struct call_tree *tree, uint64_t least_total);

void call_tree_deinit(struct call_tree *tree);

/** Links the nodes that weigh at least @p least_total, for call_tree_next(). */
void call_tree_link(struct call_tree *tree, uint64_t least_total);

/** The linked node after @p node, depth first. It starts and ends at CALL_TREE_TOP. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node);

/**
 * By node: whether no caller of it has the same function, whose ids are less than @p id_count.
 * Links all of the tree. The caller frees the result.
 */
bool *call_tree_find_outermost(struct call_tree *tree, size_t id_count);

struct function_weight {
    uint32_t function; // a shown function
    uint64_t self;
    uint64_t total; // counts a sample once, however often the function is in its stack
    uint64_t self_waiting, total_waiting;
};

struct function_weights {
    VEC(struct function_weight) rows;
};

/** The functions in @p tree, by falling self weight. Links all of the tree. */
struct function_weights function_weights_of(const struct profile *profile, struct call_tree *tree);

/** The same for a tree that was made with call_ids, all of which are less than @p id_count. */
struct function_weights function_weights_by_id(struct call_tree *tree, size_t id_count);

void function_weights_deinit(struct function_weights *functions);
