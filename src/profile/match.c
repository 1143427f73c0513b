// Matching functions by name.
#include "profile/match.h"

#include "base/key_set.h"

#define POOL_NAME "(unnamed code)"

/** What a function is known by. Both are among the matching's texts. */
struct identity {
    string_id name;
    string_id place;
    bool is_pooled;
};

static bool is_same_file(const struct profile *const profiles[SIDE_COUNT], uint32_t before,
                         uint32_t after)
{
    const struct profile_module *a = &profiles[SIDE_BEFORE]->modules.items[before];
    const struct profile_module *b = &profiles[SIDE_AFTER]->modules.items[after];
    if (a->build_id.size || b->build_id.size)
        return a->kind == b->kind && build_id_equal(&a->build_id, &b->build_id);
    return a->kind == b->kind && a->file_size == b->file_size && a->mtime_ns == b->mtime_ns &&
           !strcmp(profile_string(profiles[SIDE_BEFORE], a->path),
                   profile_string(profiles[SIDE_AFTER], b->path));
}

/** By module of @p side: the first of the earlier recording's that both have, or PROFILE_NONE. */
static uint32_t *common_modules(const struct profile *const profiles[SIDE_COUNT], enum side side)
{
    uint32_t *common = alloc_resize(NULL, profiles[side]->modules.count, sizeof(*common));
    for (size_t i = 0; i < profiles[side]->modules.count; i++)
        common[i] = PROFILE_NONE;
    for (uint32_t after = 0; after < profiles[SIDE_AFTER]->modules.count; after++) {
        uint32_t first = PROFILE_NONE;
        for (uint32_t before = 0; before < profiles[SIDE_BEFORE]->modules.count; before++) {
            if (!is_same_file(profiles, before, after))
                continue;
            first = MIN(first, before);
            common[side == SIDE_BEFORE ? before : after] = first;
        }
    }
    return common;
}

static struct identity identify(struct profile *texts, const struct shown_function *function,
                                const uint32_t *common_modules)
{
    bool has_offset = function->flags & FUNCTION_UNNAMED && function->module != PROFILE_NONE &&
                      strrchr(function->name, '+');
    bool is_pooled = has_offset && common_modules[function->module] == PROFILE_NONE;
    SCOPED_FREE char *name = NULL;
    if (has_offset && !is_pooled)
        name = alloc_format("module %u%s", common_modules[function->module],
                            strrchr(function->name, '+'));
    else
        name = alloc_format("%s %s", shown_function_kind(function),
                            is_pooled ? POOL_NAME : function->name);
    const char *place = *function->module_name ? function->module_name : basename(function->file);
    return (struct identity){ profile_intern_string(texts, name),
                              profile_intern_string(texts, place), is_pooled };
}

static struct matched_function describe(struct shown_function function, bool is_pooled)
{
    if (is_pooled) {
        function.name = POOL_NAME;
        function.file = "";
        function.line = 0;
    }
    return (struct matched_function){ function, is_pooled };
}

/** A sum of several functions lies only where all of them do. */
static void keep_common_origin(struct shown_function *sum, const struct shown_function *part)
{
    if (strcmp(sum->module_name, part->module_name))
        sum->module_name = "";
    if (strcmp(sum->file, part->file))
        sum->file = "";
    if (!*sum->file || sum->line != part->line)
        sum->line = 0;
}

struct matching matching_of(const struct profile *const profiles[SIDE_COUNT])
{
    struct matching matching = { .texts = profile_create() };
    struct identity *identities[SIDE_COUNT];
    struct key_set present[SIDE_COUNT] = { 0 };
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        SCOPED_FREE uint32_t *modules = common_modules(profiles, side);
        size_t count = shown_function_count(profiles[side]);
        identities[side] = alloc_zeroed(count, sizeof(struct identity));
        for (uint32_t i = 0; i < count; i++) {
            struct shown_function function = shown_function(profiles[side], i);
            struct identity identity = identify(matching.texts, &function, modules);
            identities[side][i] = identity;
            key_set_add(&present[side], key_pair(identity.name, identity.place));
        }
    }

    SCOPED_DEINIT(key_set) struct key_set common = { 0 };
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        size_t count = shown_function_count(profiles[side]);
        matching.ids[side] = alloc_zeroed(count, sizeof(uint32_t));
        SCOPED_FREE bool *is_described = alloc_zeroed(common.keys.count + count, sizeof(bool));
        for (uint32_t i = 0; i < count; i++) {
            struct identity identity = identities[side][i];
            uint64_t key = key_pair(identity.name, identity.place);
            if (!key_set_has(&present[!side], key))
                key = key_pair(identity.name, 0);
            uint32_t id = matching.ids[side][i] = key_set_add(&common, key);
            vec_resize(&matching.functions, common.keys.count);
            struct matched_function function =
                describe(shown_function(profiles[side], i), identity.is_pooled);
            if (is_described[id])
                keep_common_origin(&function.shown, &matching.functions.items[id].shown);
            matching.functions.items[id] = function;
            is_described[id] = true;
        }
    }

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        free(identities[side]);
        key_set_deinit(&present[side]);
    }
    return matching;
}

void matching_deinit(struct matching *matching)
{
    vec_deinit(&matching->functions);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(matching->ids[side]);
    profile_release(&matching->texts);
}
