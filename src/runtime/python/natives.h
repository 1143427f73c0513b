// What the native functions of one process mean to Python.
#pragma once

#include "base/key_set.h"
#include "runtime/python/builtins.h"
#include "runtime/python/detect.h"

struct python_native {
    const char *name; // of the frame to show above it, or NULL
    const char *category;
    bool is_evaluator;
};

struct python_natives {
    const struct python_facts *facts;
    uint64_t bias; // of the interpreter's file

    struct key_set files; // by their contexts
    VEC(struct python_builtins) builtins;
    struct key_set functions; // by run-time address; CPython never unloads an extension
    VEC(struct python_native) meanings;
};

void python_natives_deinit(struct python_natives *natives);

struct python_native python_natives_find(struct python_natives *natives,
                                         const struct runtime_process *process, uint64_t addr);
