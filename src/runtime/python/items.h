// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The items that the reader of CPython emits, innermost frame first.
#pragma once

enum python_item {
    /**
     * Describes a piece of code, before the first frame that runs it. The value is its first line,
     * and the bytes are its key. Its name, file and lines follow.
     */
    PYTHON_ITEM_CODE,
    PYTHON_ITEM_NAME,  // the value is the size of a character: 1, 2 or 4
    PYTHON_ITEM_FILE,  // likewise
    PYTHON_ITEM_LINES, // the next piece of the line table

    /** The value is a signed offset into the bytecode, and the bytes are the code's key. */
    PYTHON_ITEM_FRAME,
    /** Stands for one or more frames that could not be read. */
    PYTHON_ITEM_UNREADABLE,

    /**
     * Ends the frames of one call of the evaluator. The bytes are an address in its native frame.
     * The value is 1 if those frames do not join up with their callers, and so may be stale.
     */
    PYTHON_ITEM_ENTRY,

    /** Ends a whole stack. The bytes are the address of its outermost frame. */
    PYTHON_ITEM_END,
};

enum {
    PYTHON_MAX_TEXT_SIZE = 4096,
    PYTHON_MAX_LINES_SIZE = 32768,
};
