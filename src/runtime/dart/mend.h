// Corrects the few places where following frame pointers through Dart code goes wrong.
#pragma once

#include "runtime/runtime.h"

// As in struct runtime_type.
void *dart_mender_create(const void *facts, const struct runtime_config *config);
void dart_mender_destroy(void *context);
void dart_mend(void *context, const struct runtime_process *process, struct runtime_sample *sample);
