// Turns what the reader has captured into Python's frames among the native ones.
#pragma once

#include "runtime/runtime.h"

void *python_decoder_create(const void *facts, const struct runtime_config *config);
void python_decoder_destroy(void *state);
void python_decode(void *state, const struct runtime_process *process,
                   const struct runtime_sample *sample, struct runtime_stack *stack);
struct runtime_thread python_find_named_thread(void *state, const struct runtime_process *process);
