// Readers for the kinds of fields that records have. Each fails the cursor at a bad value.
#pragma once

#include "buffer/record.h"
#include "profile/profile.h"

static inline uint32_t at_most(struct cursor *fields, uint64_t value, uint32_t limit)
{
    if (value <= limit)
        return value;
    cursor_fail(fields);
    return 0;
}

static inline uint32_t get_u32(struct cursor *fields)
{
    return at_most(fields, cursor_uleb(fields), UINT32_MAX);
}

static inline uint32_t get_optional(struct cursor *fields)
{
    uint32_t value = get_u32(fields);
    return value ? value - 1 : PROFILE_NONE;
}

static inline uint64_t get_delta(struct cursor *fields, uint64_t *base)
{
    return *base += (uint64_t)cursor_sleb(fields);
}

static inline uint32_t get_delta_u32(struct cursor *fields, uint64_t *base)
{
    return at_most(fields, get_delta(fields, base), UINT32_MAX);
}

static inline union profile_value get_value(struct profile *profile, struct cursor *fields,
                                            enum marker_format format)
{
    if (format == MARKER_TEXT)
        return (union profile_value){ .text =
                                          profile_add_marker_text(profile, decode_text(fields)) };
    if (marker_format_is_real(format))
        return (union profile_value){ .integer = (int64_t)cursor_u64(fields) };
    return (union profile_value){ .integer = cursor_sleb(fields) };
}

/** An end that only a newer Cairn knows counts as a broken one. */
static inline uint8_t known_end(uint64_t end)
{
    return end < WALK_END_COUNT ? end : WALK_CONTINUE;
}

/** Reads a marker's phase and its duration. */
static inline void get_phase(struct cursor *fields, struct profile_marker *marker)
{
    marker->phase = at_most(fields, cursor_uleb(fields), MARKER_PHASE_COUNT - 1);
    uint64_t duration_ns = cursor_uleb(fields);
    marker->duration_ns = marker->phase == MARKER_INTERVAL ? duration_ns : 0;
}
