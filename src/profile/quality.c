// Judging the stacks of a profile.
#include "profile/quality.h"

#include "base/key_set.h"
#include "base/text.h"

static uint32_t cause_of(const struct fault *fault)
{
    return (fault->end * TRUST_COUNT + fault->guess) * 2 + fault->is_glue;
}

static bool lacks_cfi(const struct fault *fault)
{
    return fault_is_guess(fault) || fault->end == WALK_NO_CALLER || fault->end == WALK_SCAN_LIMIT;
}

/** Whether this is how a walk can fare in code without CFI, where a guess may lead astray. */
static bool may_lack_cfi(const struct fault *fault)
{
    return lacks_cfi(fault) || fault->end == WALK_UNREADABLE || fault->end == WALK_BAD_RETURN ||
           fault->end == WALK_NO_PROGRESS;
}

/** Whether the toolchain or the C library supplies this function to start or link a program. */
static bool is_glue(const char *name)
{
    static const char *const names[] = {
        "clone3",
        "__clone3",
        "_init",
        "_fini",
        "__do_global_dtors_aux",
        "frame_dummy",
        "register_tm_clones",
        "deregister_tm_clones",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return text_ends_with(name, "@plt");
}

/** Whether V8 has made the code of @p stack, and so has said where its frame pointer is good. */
static bool is_vouched_for(const struct profile *profile, uint32_t stack)
{
    const struct profile_location *location = stack_location(profile, stack);
    const char *name = shown_function(profile, location_function(profile, location, 0)).name;
    return location->module == PROFILE_NONE || text_starts_with(name, "Builtins_");
}

static uint64_t group_of(const struct fault *fault)
{
    return key_pair(cause_of(fault), fault->module);
}

/** Charges @p fault to the function that holds the instruction of @p stack. */
static void blame(struct quality *quality, struct key_set *known, const struct profile *profile,
                  uint32_t stack, struct fault fault)
{
    const struct profile_location *location = stack_location(profile, stack);
    fault.function = location_function(profile, location, 0);
    // Generated code is spread over modules that differ in nothing, and its functions name one.
    fault.module = location->module == PROFILE_NONE
                       ? PROFILE_NONE
                       : profile->functions.items[fault.function].module;
    fault.is_perf_chain =
        fault_is_guess(&fault) &&
        !strcmp(profile_string(profile, profile->meta.engine), PROFILE_ENGINE_PERF_CHAINS);
    fault.is_glue = !fault.is_perf_chain && may_lack_cfi(&fault) &&
                    is_glue(shown_function(profile, fault.function).name);
    uint32_t row = key_set_add(known, key_pair(cause_of(&fault), fault.function));
    if (row == quality->faults.count)
        vec_push(&quality->faults, fault);
    else
        quality->faults.items[row].weight += fault.weight;
}

static void find_faults(struct quality *quality, const struct profile *profile,
                        const struct stack_weights *weights)
{
    SCOPED_DEINIT(key_set) struct key_set known = { 0 };
    // By node: the trust of the innermost native frame on its path.
    SCOPED_FREE uint8_t *last_trust = alloc_zeroed(profile->stacks.count, 1);

    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *node = &profile->stacks.items[i];
        uint64_t weight = weights->total[i];
        if (!weight)
            continue;
        bool is_root = node->parent == PROFILE_NONE;
        if (is_root && shown_root(profile, node->end) != PROFILE_NONE)
            blame(quality, &known, profile, i, (struct fault){ node->end, .weight = weight });

        // A caller had to be guessed because of its callee, whose CFI would have led to it.
        enum trust caller = is_root ? TRUST_NONE : last_trust[node->parent];
        bool is_native = trust_applies(profile, i);
        if (is_native && caller == TRUST_FP && is_vouched_for(profile, i))
            quality->vouched += weight;
        else if (is_native && (caller == TRUST_FP || caller == TRUST_SCAN))
            blame(quality, &known, profile, i,
                  (struct fault){ WALK_COMPLETE, caller, .weight = weight });
        last_trust[i] = is_native ? node->trust : caller;
    }
}

bool *quality_guessed_nodes(const struct profile *profile, const struct stack_weights *weights)
{
    const struct profile_stack *nodes = profile->stacks.items;
    bool *is_guessed = alloc_zeroed(profile->stacks.count, sizeof(*is_guessed));
    SCOPED_FREE bool *has_callee = alloc_zeroed(profile->stacks.count, sizeof(*has_callee));
    // By node: the innermost native frame on its path.
    SCOPED_FREE uint32_t *last_native = alloc_zeroed(profile->stacks.count, sizeof(*last_native));

    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller =
            nodes[i].parent == PROFILE_NONE ? PROFILE_NONE : last_native[nodes[i].parent];
        bool is_native = weights->total[i] && trust_applies(profile, i);
        last_native[i] = is_native ? i : caller;
        is_guessed[i] = nodes[i].trust == TRUST_FP || nodes[i].trust == TRUST_SCAN;
        if (!is_native || caller == PROFILE_NONE || nodes[caller].trust != TRUST_FP)
            continue;
        is_guessed[caller] =
            (has_callee[caller] && is_guessed[caller]) || !is_vouched_for(profile, i);
        has_callee[caller] = true;
    }
    return is_guessed;
}

static bool faults_share_group(const struct fault *a, const struct fault *b)
{
    return group_of(a) == group_of(b);
}

static int compare_faults(const void *left, const void *right)
{
    const struct fault *a = left, *b = right;
    if (fault_is_guess(a) != fault_is_guess(b))
        return COMPARE(fault_is_guess(a), fault_is_guess(b));
    if (a->group_weight != b->group_weight)
        return COMPARE(b->group_weight, a->group_weight);
    if (!faults_share_group(a, b))
        return COMPARE(group_of(a), group_of(b));
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return COMPARE(a->function, b->function);
}

static void group_faults(struct quality *quality)
{
    SCOPED_DEINIT(key_set) struct key_set groups = { 0 };
    SCOPED_FREE uint64_t *weights = alloc_zeroed(quality->faults.count, sizeof(*weights));
    VEC_FOR_EACH (fault, &quality->faults)
        weights[key_set_add(&groups, group_of(fault))] += fault->weight;
    VEC_FOR_EACH (fault, &quality->faults)
        fault->group_weight = weights[key_set_find(&groups, group_of(fault))];
    vec_sort(&quality->faults, compare_faults);
}

struct quality quality_of(const struct profile *profile, const struct stack_weights *weights)
{
    struct quality quality = { .samples = weights->sum };
    quality.lost = profile_lost_weight(profile);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        quality.stacks[walk_end_status(profile->stacks.items[i].end)] += weights->self[i];
        trust_add_node(&quality.trust, profile, i, weights->total[i]);
    }
    find_faults(&quality, profile, weights);
    group_faults(&quality);
    return quality;
}

void quality_deinit(struct quality *quality)
{
    vec_deinit(&quality->faults);
}

const char *stack_status_name(enum stack_status status)
{
    static const char *const names[STACK_STATUS_COUNT] = {
        [STACK_COMPLETE] = "complete",
        [STACK_TRUNCATED] = "truncated",
        [STACK_BROKEN] = "broken",
        [STACK_KERNEL_ONLY] = "kernel_only",
    };
    return names[status];
}

const char *fault_kind(const struct fault *fault)
{
    return fault_is_guess(fault) ? "guessed" : stack_status_name(walk_end_status(fault->end));
}

size_t quality_group_end(const struct quality *quality, size_t first)
{
    const struct fault *faults = quality->faults.items;
    size_t end = first;
    while (end < quality->faults.count && faults_share_group(&faults[first], &faults[end]))
        end++;
    return end;
}

void quality_write(struct json *json, const struct quality *quality)
{
    static const enum trust order[] = { TRUST_CTX, TRUST_CFI, TRUST_FP, TRUST_SCAN, TRUST_NONE };
    json_uint(json, "lost", quality->lost);
    json_begin_object(json, "trust");
    json_uint(json, "total", trust_total(&quality->trust));
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        json_uint(json, trust_name(order[i]), quality->trust.frames[order[i]]);
    json_end_object(json);
    json_begin_object(json, "stacks");
    for (enum stack_status status = 0; status < STACK_STATUS_COUNT; status++)
        json_uint(json, stack_status_name(status), quality->stacks[status]);
    json_end_object(json);
}

void quality_write_notes(struct json *json, const struct profile *profile)
{
    json_begin_array(json, "notes");
    VEC_FOR_EACH (note, &profile->notes)
        json_string(json, NULL, profile_string(profile, *note));
    json_end_array(json);
}

const char *fault_reason(const struct fault *fault)
{
    if (fault->is_perf_chain)
        return "perf followed the frame pointer";
    if (fault->guess == TRUST_FP)
        return "the code has no usable CFI, so its caller was found by the frame pointer";
    if (fault->guess == TRUST_SCAN)
        return "the code has no usable CFI or frame pointer, so the stack was scanned";
    return walk_end_reason(fault->end);
}

/** Whether the code was generated at run time, or is in a Dart snapshot. */
static bool is_from_compiling_runtime(const struct profile *profile, const struct fault *fault)
{
    struct shown_function function = shown_function(profile, fault->function);
    return fault->module == PROFILE_NONE ||
           profile->modules.items[fault->module].kind == MODULE_ANONYMOUS ||
           text_ends_with(function.file, ".dart") || text_starts_with(function.name, "stub ");
}

const char *fault_remedy(const struct profile *profile, const struct fault *fault)
{
    if (fault->is_perf_chain)
        return walk_end_remedy(WALK_SHORT_CHAIN);
    if (fault->is_glue)
        return "such start-up and linkage code never has usable CFI, and needs no mending";
    if (fault->guess == TRUST_FP && is_from_compiling_runtime(profile, fault))
        return "nothing, if its compiler keeps frame pointers, as those of Dart and JavaScript do; "
               "Java needs -XX:+PreserveFramePointer";
    if (may_lack_cfi(fault) && fault->module != PROFILE_NONE &&
        profile->modules.items[fault->module].kind == MODULE_ANONYMOUS)
        return "this code was made at run time: have the JIT compiler keep frame pointers, as Java "
               "does with -XX:+PreserveFramePointer";
    return walk_end_remedy(lacks_cfi(fault) ? WALK_NO_CALLER : fault->end);
}
