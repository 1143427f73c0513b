// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where CPython keeps what the reader needs, and how the reader is configured for one process.
#pragma once

#include "runtime/capture.h"
#include "runtime/thread_key.h"

/** How a frame says which instruction it stands at. */
enum python_position {
    PYTHON_POSITION_BYTES,   // 3.9: f_lasti
    PYTHON_POSITION_UNITS,   // 3.10: f_lasti, in units of two bytes
    PYTHON_POSITION_POINTER, // 3.11, 3.12: prev_instr; later: instr_ptr
};

/** The objects that describe a piece of code. */
enum python_part { PYTHON_PART_NAME, PYTHON_PART_FILE, PYTHON_PART_LINES, PYTHON_PART_COUNT };

/**
 * Offsets and sizes in bytes, which scripts/python_layouts.py takes from CPython's headers. A field
 * that a version lacks is 0.
 */
struct python_layout {
    uint16_t interpreters; // _PyRuntimeState.interpreters.head; `main` follows it
    uint16_t threads;      // PyInterpreterState.tstate_head, or threads.head

    uint16_t thread_next, thread_interpreter, thread_id;
    uint16_t thread_frame; // PyThreadState.frame, cframe or current_frame

    // In 3.11 and 3.12 each call of the evaluator has a _PyCFrame, which points at its top frame.
    uint16_t cframe_frame, cframe_previous;

    // PyFrameObject, or _PyInterpreterFrame from 3.11 on.
    uint16_t frame_size; // up to the local variables
    uint16_t frame_previous, frame_code, frame_position;
    uint16_t frame_owner; // from 3.12 on
    uint16_t frame_copy;  // tlbc_index: the thread's own copy of the bytecode

    uint16_t code_size; // up to the bytecode, from 3.11 on
    uint16_t code_first_line;
    uint16_t code_parts[PYTHON_PART_COUNT]; // co_qualname or co_name, co_filename, the line table
    uint16_t code_version;                  // co_version: counts an interpreter's code objects
    uint16_t code_copies;                   // co_tlbc

    uint16_t object_type;
    uint16_t object_length; // of str and bytes; the hash follows, then the state or the bytes
    uint16_t str_ascii_size, str_compact_size, str_size;
    uint8_t str_kind_shift, str_compact_shift, str_ascii_shift; // bits of the state

    uint8_t position;          // enum python_position
    uint8_t first_entry_owner; // such frames only mark a call of the evaluator, on its own stack
    uint8_t is_free_threaded;
};

/** The reader copies this much of a frame or a code object, at most. */
enum { PYTHON_WINDOW_SIZE = CAPTURE_MAX_VIEW_SIZE };

/** Laid over runtime_config.words. */
struct python_config {
    struct thread_key thread_key; // of the PyThreadState
    uint64_t code_type;           // the address of PyCode_Type
    uint64_t bias;                // of the file that holds the interpreter
    struct python_layout layout;
};
_Static_assert(sizeof(struct python_config) <= RUNTIME_CONFIG_WORDS * sizeof(uint64_t), "fits");
