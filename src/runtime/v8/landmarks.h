// What the symbols of V8's file say: its built-ins, its collector, and the sizes of its bytecodes.
// A stripped file has less to say, which costs the owners of built-ins and some lines.
#pragma once

#include "runtime/runtime.h"

struct v8_landmark {
    uint64_t addr, size; // in the file
    const char *name;    // in the file's memory; a built-in's lacks its prefix
};

struct v8_landmarks {
    VEC(struct v8_landmark) builtins;  // sorted by address, which is the order of their ids
    VEC(struct v8_landmark) collector; // sorted by address
    struct v8_landmark regexp_runner;  // through which C++ calls a compiled regular expression
    struct cursor bytecode_sizes;      // a row for each width of operands
};

/** They are read once for all processes, and last as long as the file. */
const struct v8_landmarks *v8_landmarks_of(const struct runtime_file *file);

/** The name that V8 has for a built-in, such as "JsonParse", or "". */
const char *v8_builtin_with_id(const struct v8_landmarks *landmarks, int32_t id);
const char *v8_builtin_at(const struct v8_landmarks *landmarks, uint64_t addr);

/** Whether the function at @p addr does nothing but collect garbage. */
bool v8_is_collector(const struct v8_landmarks *landmarks, uint64_t addr);
