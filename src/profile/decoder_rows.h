// From the ids in a file to the rows of the model, for the parts of the decoder. A reference to a
// lost row gives a placeholder, never another row.
#pragma once

#include "profile/decoder.h"
#include "profile/fields.h"

/** The index that @p id stands for, or PROFILE_NONE. */
uint32_t id_map_find(const struct id_map *map, uint32_t id);

/** The first meaning of an id is the one that stays. Returns @p index. */
uint32_t id_map_add(struct id_map *map, uint32_t id, uint32_t index);

/** Like id_map_find(), for an id that the file should have given by now. */
uint32_t rows_follow(struct decoder *decoder, const struct id_map *map, uint32_t id);

// These give a placeholder if the row is lost.
string_id rows_string(struct decoder *decoder, uint32_t id, const char *placeholder);
uint32_t rows_module(struct decoder *decoder, uint32_t id);
uint32_t rows_location(struct decoder *decoder, uint32_t id);
uint32_t rows_stack(struct decoder *decoder, uint32_t id);
uint32_t rows_process(struct decoder *decoder, uint32_t id);
uint32_t rows_thread(struct decoder *decoder, uint32_t id);

uint32_t rows_add_process(struct decoder *decoder, uint32_t id, struct profile_process process);
uint32_t rows_add_thread(struct decoder *decoder, uint32_t id, struct profile_thread thread);

void rows_resolve_as_lost(struct profile *profile, uint32_t location);

/** Reads the id of the row that a record of this @p type gives. */
static inline uint32_t get_id(struct decoder *decoder, struct cursor *fields, enum record_type type)
{
    return at_most(fields, get_delta(fields, &decoder->bases.id[type]), PROFILE_NONE - 1);
}
