// The sites that one process has described, by key and by alias.
#pragma once

#include "base/cursor.h"
#include "base/key_set.h"
#include "runtime/capture.h"
#include "runtime/ruby/items.h"

/** The items that precede a frame. All zeros is the empty one. */
struct ruby_description {
    struct ruby_site site;
    struct cursor texts[RUBY_ITEM_COUNT]; // by tag
    uint32_t encodings[RUBY_ITEM_COUNT];
};

struct ruby_known_site {
    struct ruby_site site;
    uint32_t epoch;
    bool is_lasting;
    char *name;
    char *file; // NULL for a method that is written in C
};

/** The aliases of one epoch. */
struct ruby_aliases {
    uint32_t epoch;
    struct key_set keys;
    VEC(uint32_t) sites; // by row: a row of ruby_sites, or INDEX_NONE
};

/** The epoch steps back for a while as a collection begins, so two of them are kept. */
enum { RUBY_KEPT_EPOCHS = 2 };

/** All zeros is the empty set. */
struct ruby_sites {
    struct key_set keys;
    VEC(struct ruby_known_site) rows;
    struct ruby_aliases aliases[RUBY_KEPT_EPOCHS];
};

/** Takes in what a frame brings: a key for its alias, and perhaps @p description for that key. */
void ruby_sites_learn(struct ruby_sites *sites, const struct ruby_frame *frame,
                      const struct ruby_description *description);

/** The site of @p frame, which lasts until the next one is added, or NULL. */
const struct ruby_known_site *ruby_sites_find(const struct ruby_sites *sites,
                                              const struct ruby_frame *frame);

void ruby_sites_deinit(struct ruby_sites *sites);
