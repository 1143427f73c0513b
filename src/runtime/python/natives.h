// What the native functions of one process mean to Python.
#pragma once

#include "base/key_set.h"
#include "runtime/python/detect.h"
#include "runtime/python/extension.h"

struct python_native {
    const char *name; // of the frame to show above it, or NULL
    const char *category;
    bool is_evaluator;
    bool is_in_greenlet; // in the extension of that name
};

struct python_natives {
    const struct python_facts *facts;
    uint64_t bias; // of the interpreter's file

    struct key_set calls; // by function and call site; CPython never unloads an extension
    VEC(struct python_native) meanings;
};

void python_natives_deinit(struct python_natives *natives);

/** @p caller is NULL for the outermost frame. */
struct python_native python_natives_find(struct python_natives *natives,
                                         const struct runtime_process *process,
                                         const struct walk_frame *frame,
                                         const struct walk_frame *caller);
