// The signal engine: libcairn, preloaded into the target, walks the stack in a signal handler.
//
// This folder is the recorder's side, target/ is libcairn's, and common/ is built into both.
#pragma once

#include "engine/engine.h"

extern const struct engine_type signal_engine_type;
