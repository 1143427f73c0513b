// The interpreter's own functions that mean something to the author of a program.
#pragma once

#include "runtime/references.h"

enum python_landmark {
    PYTHON_NO_LANDMARK,
    PYTHON_EVALUATOR,
    PYTHON_COLLECTOR,
    PYTHON_START_UP,
    PYTHON_SHUTDOWN,
};

struct python_landmarks {
    struct {
        enum python_landmark kind;
        struct code_range range;
    } parts[16];
    size_t count;
};

/** Needs no more than the exported symbols. What it cannot find is left out. */
struct python_landmarks python_landmarks_find(const struct runtime_file *file);

enum python_landmark python_landmark_at(const struct python_landmarks *landmarks,
                                        uint64_t elf_addr);
