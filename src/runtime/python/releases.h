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

    // To read the name of a Thread. All 0 from 3.14 on, where the kernel has it.
    uint16_t frame_locals;
    uint16_t type_dict, type_keys; // tp_dictoffset, ht_cached_keys
    int16_t object_dict;           // where an object's managed dict is, from 3.11 on
    uint16_t dict_keys;            // ma_keys; ma_values follows
    uint16_t values_header;        // the size of a PyDictValues before its array

    struct python_debug_offset debug_offsets[PYTHON_MAX_DEBUG_OFFSETS]; // up to a `word` of 0
};

/** In ascending order of version. */
extern const struct python_release python_releases[];
extern const size_t python_release_count;
