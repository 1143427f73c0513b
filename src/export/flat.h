// A profile as pprof and OTLP have it: samples without times, whose stacks are lists of locations.
// The tables hold only what has been asked for. An id is a row of one of them plus one.
#pragma once

#include "base/key_set.h"
#include "profile/frames.h"

/** Samples that differ only in their times. */
struct flat_group {
    const struct profile_sample *sample; // any of them
    uint64_t weight;
};

struct flat_line {
    uint32_t function_id, line;
};

struct flat {
    const struct profile *profile;
    bool is_script_view;
    VEC(struct flat_group) groups;

    struct profile *strings; // Only its table of strings is used.
    struct key_set modules;
    VEC(uint64_t) module_ends; // above the highest address of each
    struct key_set functions;  // a shown function, and the file of its lines
    struct key_set locations;  // a location and PROFILE_NONE, or PROFILE_NONE and a shown root

    VEC(uint64_t) path;          // set by flat_find_path()
    VEC(struct flat_line) lines; // set by flat_location()
};

struct flat flat_of(const struct profile *profile, bool is_script_view);
void flat_deinit(struct flat *flat);

/** The index of @p bytes, made printable: strict decoders refuse what is not UTF-8. */
string_id flat_text(struct flat *flat, const char *bytes);

/** Sets `path` to the ids of a stack's locations, innermost first. */
void flat_find_path(struct flat *flat, uint32_t stack);

// Go through these in this order: each adds rows to the tables of those that follow.

struct flat_location {
    uint32_t mapping_id; // 0: none
    uint64_t address;
};

/** Also sets `lines`, innermost first. */
struct flat_location flat_location(struct flat *flat, uint32_t row);

struct flat_mapping {
    uint64_t start, limit;
    string_id path;
    char build_id[BUILD_ID_HEX_SIZE];
};

struct flat_mapping flat_mapping(struct flat *flat, uint32_t row);

struct flat_function {
    string_id name, file;
    uint32_t line;
};

struct flat_function flat_function(struct flat *flat, uint32_t row);
