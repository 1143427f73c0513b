// Finds out whether an engine works here by using it, on a child of our own.
#pragma once

#include "base/error.h"
#include "base/vec.h"

/** With this as its only argument, `cairn doctor` just uses the processor for a moment. */
#define TRIAL_TARGET_OPTION "--be-sampled"

enum trial_kind { TRIAL_LAUNCH, TRIAL_ATTACH, TRIAL_KIND_COUNT };

struct trial {
    char *problem;      // NULL if it works
    VEC(char *) limits; // what the recording says that it lacks
};

struct trial trial_run(const char *engine, enum trial_kind kind);
void trial_deinit(struct trial *trial);

void trial_be_sampled(void);
