// The versions of CPython that Cairn knows. scripts/python_layouts.py writes the table.
#pragma once

#include <stddef.h>

#include "runtime/python/layout.h"

/** Says that word number `word` of _Py_DebugOffsets holds the layout's field at `field`. */
struct python_debug_offset {
    uint16_t field, word;
};

enum { PYTHON_MAX_DEBUG_OFFSETS = 24 };

struct python_release {
    unsigned minor;
    struct python_layout layout;

    // To check the layout against a process, and to find built-in functions.
    uint16_t type_name, type_size, type_methods; // PyTypeObject.tp_name, tp_basicsize, tp_methods
    uint16_t frame_object_size;                  // PyFrame_Type.tp_basicsize

    struct python_debug_offset debug_offsets[PYTHON_MAX_DEBUG_OFFSETS]; // up to a `word` of 0
};

/** In ascending order of version. */
extern const struct python_release python_releases[];
extern const size_t python_release_count;
