// The bpf engine: the kernel walks the stack at the timer interrupt, by rules that it has cached.
#pragma once

#include "engine/engine.h"

extern const struct engine_type bpf_engine_type;
