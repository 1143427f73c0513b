// The part of the decoder that reads markers and counters. A malformed record fails its cursor.
#pragma once

#include "profile/decoder.h"

void decode_marker_type(struct decoder *decoder, struct cursor *fields);
void decode_marker(struct decoder *decoder, struct cursor *fields);
void decode_counter(struct decoder *decoder, struct cursor *fields);
void decode_reading(struct decoder *decoder, struct cursor *fields);
