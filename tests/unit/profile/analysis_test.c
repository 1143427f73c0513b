// Call trees, totals by function, stack quality and filters.
#include "unit.h"

#include <inttypes.h>

#include "fixtures.h"
#include "profile/call_tree.h"
#include "profile/filter.h"
#include "profile/quality.h"

static struct call_tree folded_tree(const struct profile *profile)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    return call_tree_of(profile, &weights, (struct call_tree_options){ .fold_recursion = true });
}

/** Each node is written as "DEPTH:NAME*RECURSION=TOTAL/SELF ". */
static void assert_tree(const struct profile *profile, struct call_tree *tree, uint64_t least_total,
                        const char *expected)
{
    char text[1024] = "", *end = text;
    call_tree_link(tree, least_total);
    for (uint32_t id = CALL_TREE_TOP; (id = call_tree_next(tree, id));) {
        const struct call_node *node = &tree->nodes.items[id];
        end += sprintf(end, "%u:%s", node->depth, shown_function(profile, node->function).name);
        if (node->recursion > 1)
            end += sprintf(end, "*%u", node->recursion);
        end += sprintf(end, "=%" PRIu64 "/%" PRIu64 " ", node->total, node->self);
    }
    assert_string_equal(text, expected);
}

static struct profile *small_profile(void)
{
    struct profile *profile = profile_create();
    fixture_add_sample(profile, "main sort sort sort+less", WALK_COMPLETE, 5);
    fixture_add_sample(profile, "main:fp sort", WALK_COMPLETE, 2);
    fixture_add_sample(profile, "main load read:k", WALK_COMPLETE, 3);
    fixture_add_sample(profile, "sort+less", WALK_DEPTH_LIMIT, 1);
    return profile;
}

static void the_tree_merges_trust_and_folds_recursion(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = small_profile();
    SCOPED_DEINIT(call_tree) struct call_tree tree = folded_tree(profile);
    assert_tree(profile, &tree, 0,
                "1:main=10/0 2:sort*3=7/2 3:less=5/5 2:load=3/0 3:read=3/3 "
                "1:(truncated)=1/0 2:sort=1/0 3:less=1/1 ");
    assert_tree(profile, &tree, 5, "1:main=10/0 2:sort*3=7/2 3:less=5/5 ");
}

static void the_inverted_tree_leads_to_callers(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = small_profile();
    SCOPED_DEINIT(call_tree) struct call_tree tree = folded_tree(profile);
    SCOPED_DEINIT(call_tree) struct call_tree whole = call_tree_inverted(&tree, 0);
    assert_tree(profile, &whole, 0,
                "1:less=6/6 2:sort*3=6/0 3:main=5/0 3:(truncated)=1/0 "
                "1:read=3/3 2:load=3/0 3:main=3/0 1:sort*3=2/2 2:main=2/0 ");
    SCOPED_DEINIT(call_tree) struct call_tree pruned = call_tree_inverted(&tree, 4);
    assert_tree(profile, &pruned, 4, "1:less=6/6 2:sort*3=6/0 3:main=5/0 ");
}

/** What function_weights_of() should give, found the slow way. */
static struct function_weight weigh_sample_by_sample(const struct profile *profile, uint32_t id)
{
    struct function_weight weight = { .function = id };
    VEC_FOR_EACH (sample, &profile->samples) {
        const struct profile_location *leaf = stack_location(profile, sample->stack);
        if (location_function(profile, leaf, leaf->call_count - 1) == id)
            weight.self += sample->weight;
        bool is_in_stack = shown_root(profile, profile->stacks.items[sample->stack].end) == id;
        for (uint32_t i = sample->stack; i != PROFILE_NONE; i = profile->stacks.items[i].parent)
            for (uint32_t depth = 0; depth < stack_location(profile, i)->call_count; depth++)
                is_in_stack |= location_function(profile, stack_location(profile, i), depth) == id;
        weight.total += is_in_stack ? sample->weight : 0;
    }
    return weight;
}

static void totals_agree_with_counting_each_sample(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 30; round++) {
        SCOPED(profile) struct profile *profile = profile_create();
        uint64_t seed = round;
        fixture_grow(profile, &seed, 100);
        fixture_resolve_all(profile, &seed);

        SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
        SCOPED_DEINIT(call_tree) struct call_tree tree = folded_tree(profile);
        SCOPED_DEINIT(function_weights)
        struct function_weights functions = function_weights_of(profile, &tree);
        uint64_t self = 0;
        VEC_FOR_EACH (row, &functions.rows) {
            struct function_weight expected = weigh_sample_by_sample(profile, row->function);
            assert_int_equal(row->self, expected.self);
            assert_int_equal(row->total, expected.total);
            self += row->self;
        }
        assert_int_equal(self, weights.sum);

        struct trust_counts trust = { 0 };
        VEC_FOR_EACH (sample, &profile->samples)
            trust_add_stack(&trust, profile, sample->stack, sample->weight);
        SCOPED_DEINIT(quality) struct quality quality = quality_of(profile, &weights);
        assert_memory_equal(&quality.trust, &trust, sizeof(trust));
    }
}

static void the_deepest_stack_counts_once(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_recursion(profile, "even odd", WALK_MAX_DEPTH / 2);
    SCOPED_DEINIT(call_tree) struct call_tree tree = folded_tree(profile);
    SCOPED_DEINIT(function_weights)
    struct function_weights functions = function_weights_of(profile, &tree);
    assert_int_equal(functions.rows.count, 2);
    assert_true(functions.rows.items[0].total == 1 && functions.rows.items[1].total == 1);
    SCOPED_DEINIT(call_tree) struct call_tree inverted = call_tree_inverted(&tree, 0);
    assert_int_equal(inverted.nodes.count, 1 + WALK_MAX_DEPTH);
}

static void assert_fault(const struct profile *profile, const struct fault *fault, const char *name,
                         enum walk_end end, enum trust guess, uint64_t weight)
{
    assert_string_equal(shown_function(profile, fault->function).name, name);
    assert_true(fault->end == end && fault->guess == guess);
    assert_int_equal(fault->weight, weight);
    assert_true(*fault_reason(fault) && *fault_remedy(profile, fault));
}

static void quality_counts_native_frames_and_blames_the_right_code(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_sample(profile, "main work+inlined read:k", WALK_COMPLETE, 100);
    fixture_add_sample(profile, "main call:fp by_hand+macro:lib", WALK_COMPLETE, 7);
    fixture_add_sample(profile, "outer:scan inner:lib", WALK_SCAN_LIMIT, 2);
    fixture_add_sample(profile, "stuck+part odd:none leaf", WALK_BAD_RETURN, 3);
    fixture_add_sample(profile, "do_exit:k", WALK_KERNEL_ONLY, 4);
    vec_push(&profile->losses, (struct profile_loss){ 0, 9 });

    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    SCOPED_DEINIT(quality) struct quality quality = quality_of(profile, &weights);
    char line[TRUST_LINE_SIZE];
    assert_string_equal(trust_format(&quality.trust, line),
                        "TOTAL 236 CTX 112 CFI 110 FP 7 SCAN 4 NONE 3 mean depth 2.11");
    assert_true(quality.samples == 116 && quality.lost == 9);
    assert_true(quality.stacks[STACK_COMPLETE] == 107 && quality.stacks[STACK_TRUNCATED] == 2);
    assert_true(quality.stacks[STACK_BROKEN] == 3 && quality.stacks[STACK_KERNEL_ONLY] == 4);

    assert_int_equal(quality.faults.count, 4);
    assert_fault(profile, &quality.faults.items[0], "stuck", WALK_BAD_RETURN, TRUST_NONE, 3);
    assert_fault(profile, &quality.faults.items[1], "outer", WALK_SCAN_LIMIT, TRUST_NONE, 2);
    assert_fault(profile, &quality.faults.items[2], "by_hand", WALK_COMPLETE, TRUST_FP, 7);
    assert_fault(profile, &quality.faults.items[3], "inner", WALK_COMPLETE, TRUST_SCAN, 2);
}

#define PATTERNS(...)                                                                              \
    {                                                                                              \
        (const char *[]){ __VA_ARGS__ }, ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })), 0          \
    }

/** The weights are powers of two, so their sum says which samples passed. */
static uint64_t weight_passing(struct filter filter)
{
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_thread(profile, 10, "make", 10, "make");
    fixture_add_sample(profile, "main spawn", WALK_COMPLETE, 1);
    fixture_add_thread(profile, 20, "cc1", 21, "worker-1");
    fixture_add_sample(profile, "start parse+operator[] lex", WALK_COMPLETE, 2);
    fixture_add_thread(profile, 20, "cc1", 22, "worker-2");
    fixture_add_sample(profile, "start emit", WALK_COMPLETE, 4);
    fixture_add_sample(profile, "lex", WALK_NO_CALLER, 8);

    filter_apply(&filter, profile);
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    return weights.sum;
}

static void filters_select_samples(void **state)
{
    (void)state;
    assert_int_equal(weight_passing((struct filter){ 0 }), 15);
    assert_int_equal(weight_passing((struct filter){ .processes = PATTERNS("10") }), 1);
    assert_int_equal(weight_passing((struct filter){ .processes = PATTERNS("cc1") }), 14);
    assert_int_equal(weight_passing((struct filter){ .processes = PATTERNS("cc", "2*") }), 0);
    assert_int_equal(weight_passing((struct filter){ .threads = PATTERNS("21", "make") }), 3);
    assert_int_equal(weight_passing((struct filter){ .threads = PATTERNS("worker-*") }), 14);
    assert_int_equal(weight_passing((struct filter){ .functions = PATTERNS("operator[]") }), 2);
    assert_int_equal(weight_passing((struct filter){ .functions = PATTERNS("(broken)") }), 8);
    assert_int_equal(
        weight_passing((struct filter){ .from_ns = 2 * NS_PER_MS, .to_ns = 4 * NS_PER_MS }), 6);
    assert_int_equal(
        weight_passing((struct filter){ .threads = PATTERNS("22"), .functions = PATTERNS("lex") }),
        8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_merges_trust_and_folds_recursion),
        cmocka_unit_test(the_inverted_tree_leads_to_callers),
        cmocka_unit_test(totals_agree_with_counting_each_sample),
        cmocka_unit_test(the_deepest_stack_counts_once),
        cmocka_unit_test(quality_counts_native_frames_and_blames_the_right_code),
        cmocka_unit_test(filters_select_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
