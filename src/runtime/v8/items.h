// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the reader of V8's frames sends to its decoder.
//
// Frames come innermost first, and refer to things by keys, which never are 0. A thing that the
// decoder may not know is described before the frame: by a heading, and then by its parts. A
// description ends at the next frame, or at the next heading of its kind.
#pragma once

#include <stdint.h>

enum v8_item {
    // Headings, which are a struct v8_heading.
    V8_ITEM_SCRIPT,
    V8_ITEM_FUNCTION,
    V8_ITEM_BYTECODE,
    V8_ITEM_CODE,
    V8_HEADING_COUNT,

    // Strings come in pieces, the last one first. The value is the size of a character.
    V8_ITEM_PATH = V8_HEADING_COUNT, // of a script
    V8_ITEM_NAME,                    // of a function
    V8_ITEM_INFERRED_NAME,           // of a function

    // Bytes come in pieces, in order. The value is the size that they would have if whole.
    V8_ITEM_SOURCE_PLACE,     // of a script: struct v8_source_place
    V8_ITEM_SOURCE,           // of a script: its start
    V8_ITEM_START,            // of a function: its position in the source, then its kind: uint32_t
    V8_ITEM_POSITIONS,        // of bytecode: its source position table
    V8_ITEM_CODE_POSITIONS,   // of code: its own such table, or that of its bytecode
    V8_ITEM_CODE_BYTECODE,    // of baseline code
    V8_ITEM_CODE_OFFSETS,     // of baseline code: its bytecode offset table
    V8_ITEM_CODE_SAFEPOINTS,  // of Maglev's code
    V8_ITEM_CODE_RELOCATIONS, // of Maglev's code
    V8_ITEM_CODE_OWNER,       // of optimized code: struct v8_code_owner
    V8_ITEM_CODE_INLINING,    // of optimized code: struct v8_inlining, the last one first
    V8_PART_END,

    V8_ITEM_FAILED = V8_PART_END, // the value is the heading whose description is of no use
    V8_ITEM_SITE,                 // struct v8_site
    V8_ITEM_FRAME,                // struct v8_frame; the value is an enum v8_frame_kind
    V8_ITEM_BUILTIN_COPY,         // its address: see builtin_copy.h. It comes first, if at all.
};

/** The heading that a part belongs to. */
static inline enum v8_item v8_heading_of(uint8_t part)
{
    if (part == V8_ITEM_PATH || part == V8_ITEM_SOURCE_PLACE || part == V8_ITEM_SOURCE)
        return V8_ITEM_SCRIPT;
    return part < V8_ITEM_POSITIONS    ? V8_ITEM_FUNCTION
           : part == V8_ITEM_POSITIONS ? V8_ITEM_BYTECODE
                                       : V8_ITEM_CODE;
}

enum v8_tier { V8_TIER_BASELINE, V8_TIER_MAGLEV, V8_TIER_TURBOFAN };

struct v8_heading {
    uint64_t key;
    uint64_t owner; // of a function, its script or 0; of bytecode or baseline code, its function
    uint64_t start; // of code
    int32_t number; // of a script, its line offset; of a function, its built-in's id or -1
    uint32_t tier;  // of code: an enum v8_tier
};

struct v8_source_place {
    uint64_t addr;
    uint32_t length, character_size;
};

struct v8_code_owner {
    uint64_t function;
    uint64_t deopt_exit_start; // the code from this offset on has no positions
};

struct v8_inlining {
    uint64_t function;
    uint64_t call_position; // a SourcePosition
};

/** Says which code an address is in. */
struct v8_site {
    uint64_t key, code;
};

/** The site of the interrupted instruction, which holds for one sample. */
enum { V8_LEAF_SITE = 1 };

enum v8_frame_kind {
    V8_FRAME_OTHER,       // of no interest; it is not sent
    V8_FRAME_FUNCTION,    // a built-in's, or one with a site, or one that is being set up
    V8_FRAME_INTERPRETED, // its site is an offset in the bytecode, plus one
    V8_FRAME_NATIVE_CALL, // to a built-in or a binding; the function may be unknown
    V8_FRAME_EXIT,        // to the engine's own C++, or in Node 20 perhaps to a binding
    V8_FRAME_ENTRY,
    V8_FRAME_REGEXP,
    V8_FRAME_WASM,
};

struct v8_frame {
    uint64_t stack_addr; // in the frame
    uint64_t pc;         // 0: unknown
    uint64_t function;   // 0: unknown
    uint64_t site;       // 0: none
};
