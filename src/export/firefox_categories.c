// The categories of a Firefox Profiler file: ours, and those that labels and markers name.
#include "base/crc32.h"
#include "export/firefox_tables.h"

enum { MAX_CATEGORIES = UINT8_MAX }; // the viewer keeps a category in a byte

static const struct {
    const char *name, *color;
} built_in[CATEGORY_BUILT_IN_COUNT] = {
    [CATEGORY_OTHER] = { "Other", "grey" },
    [CATEGORY_NATIVE] = { "Native", "blue" },
    [CATEGORY_KERNEL] = { "Kernel", "orange" },
    [CATEGORY_SCRIPT] = { "Script", "yellow" },
};

uint8_t firefox_category(struct firefox_tables *tables, const char *name,
                         enum firefox_category fallback)
{
    if (!*name)
        return fallback;
    for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
        if (!strcmp(name, built_in[i].name))
            return i;
    bool is_full = ARRAY_SIZE(built_in) + tables->categories.keys.count == MAX_CATEGORIES;
    uint32_t row = is_full ? key_set_find(&tables->categories, (uintptr_t)name)
                           : key_set_add(&tables->categories, (uintptr_t)name);
    return row == INDEX_NONE ? fallback : ARRAY_SIZE(built_in) + row;
}

/** It depends on the name alone, so that it is the same in every profile. */
static const char *color_of(const char *name)
{
    static const char *const colors[] = { "green",   "purple",    "red",     "brown",
                                          "magenta", "lightblue", "lightred" };
    if (!strcmp(name, FIREFOX_WAITING_CATEGORY))
        return "lightblue";
    return colors[crc32_of(name, strlen(name)) % ARRAY_SIZE(colors)];
}

static void write_category(struct json *json, const char *name, const char *color, bool has_tiers)
{
    static const char *const subcategories[] = {
        [TRUST_NONE] = "Other",
        [TRUST_CTX] = "context",
        [TRUST_CFI] = "CFI",
        [TRUST_FP] = "frame pointer",
        [TRUST_SCAN] = "scan",
        [FIREFOX_TIER_BASE + TIER_INTERPRETED] = "interpreted",
        [FIREFOX_TIER_BASE + TIER_BASELINE] = "baseline",
        [FIREFOX_TIER_BASE + TIER_MIDDLE] = "mid-tier",
        [FIREFOX_TIER_BASE + TIER_OPTIMIZED] = "optimized",
    };
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "color", color);
    firefox_write_strings(json, "subcategories", subcategories,
                          has_tiers ? ARRAY_SIZE(subcategories) : TRUST_COUNT);
    json_end_object(json);
}

void firefox_write_categories(const struct firefox_tables *tables, struct json *json)
{
    json_begin_array(json, "categories");
    for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
        write_category(json, built_in[i].name, built_in[i].color, i == CATEGORY_SCRIPT);
    VEC_FOR_EACH (key, &tables->categories.keys) {
        const char *name = (const char *)(uintptr_t)*key;
        write_category(json, name, color_of(name), false);
    }
    json_end_array(json);
}
