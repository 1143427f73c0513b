// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where V8 keeps what Cairn reads, in builds without pointer compression, as Node's are.
//
// A pointer to an object is its address plus one. A small integer (Smi) is in the upper half of a
// word. Offsets are in bytes from an object's address.
#pragma once

#include <stdint.h>

/** The same in all supported versions. */
enum {
    V8_MAP_TYPE = 12,     // Map::instance_type
    V8_ARRAY_LENGTH = 8,  // FixedArrayBase::length, and likewise in arrays of bytes and bytecode
    V8_ARRAY_ITEMS = 16,  // FixedArray, WeakFixedArray, ByteArray, and their trusted kinds
    V8_FORWARD_FIELD = 8, // SharedFunctionInfoWrapper::shared_info, InstructionStream::code

    V8_ODDBALL_TYPE = 131, // of `undefined`

    // An instance type below V8_STRING_TYPES is a string's, and has these bits.
    V8_STRING_TYPES = 0x80,
    V8_STRING_SHAPE_MASK = 7,
    V8_STRING_SEQUENTIAL = 0,
    V8_STRING_CONS = 1,
    V8_STRING_EXTERNAL = 2,
    V8_STRING_SLICED = 3,
    V8_STRING_THIN = 5,
    V8_STRING_IS_ONE_BYTE = 0x08,
    V8_STRING_IS_UNCACHED = 0x10, // an external one without its data pointer
    V8_STRING_HASH = 8,
    V8_STRING_LENGTH = 12,
    V8_STRING_BODY = 16,

    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_ID = 64,
    V8_SCRIPT_COMPILE_HINTS = 96, // compiled_lazy_function_positions: undefined, unless asked for
    V8_SCRIPT_HASH = 136,         // source_hash: undefined, until a debugger is told of the script
    V8_SCRIPT_SIZE = 144,
    V8_DEBUG_INFO_SCRIPT = 24,

    V8_SCOPE_FLAGS = 8,
    V8_SCOPE_LOCAL_COUNT = 24,
    V8_SCOPE_POSITIONS = 32, // only if there are fields before the variables
    V8_SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    V8_SCOPE_FUNCTION_VARIABLE_MASK = 3 << 12,
    V8_SCOPE_HAS_INFERRED_NAME = 1 << 14,
    V8_SCOPE_KIND_SHIFT = 17, // ScopeFlags::function_kind
    V8_SCOPE_KIND_MASK = 31,
    V8_KIND_MEMBERS_INITIALIZER = 24, // FunctionKind::kClassMembersInitializerFunction
    V8_KIND_STATIC_INITIALIZER = 25,  // FunctionKind::kClassStaticInitializerFunction
    V8_SCOPE_MAX_INLINE_NAMES = 75,   // kScopeInfoMaxInlinedLocalNamesSize

    V8_CODE_START = 40,         // Code::instruction_start
    V8_STREAM_RELOCATIONS = 16, // from V8 12 on
    V8_CODE_KIND_MASK = 15,
    V8_CODE_ALIGNMENT = 64,
    V8_PAGE_SIZE = 256 << 10,

    // StackFrame::Type. A frame's marker is twice that.
    V8_FRAME_TYPE_ENTRY = 1,
    V8_FRAME_TYPE_CONSTRUCT_ENTRY = 2,
    V8_FRAME_TYPE_EXIT = 3,
    V8_FRAME_TYPE_WASM = 4,

    // From the frame pointer.
    V8_FP_SAVED_FAST_CALL = -80, // in entry frames: the pc, then the frame pointer
    V8_FP_SAVED_EXIT = -64,      // in entry frames
    V8_FP_BYTECODE_OFFSET = -40,
    V8_FP_BYTECODE = -32,
    V8_FP_FUNCTION = -16,
    V8_FP_MARKER = -8, // or the context
    V8_FP_BUILTIN_TARGET = 24,
};

/** What differs between versions. */
struct v8_layout {
    uint16_t major, minor;

    // In the Isolate, from its start...
    uint16_t builtin_entries; // IsolateData::builtin_tier0_entry_table_
    uint16_t fast_call_fp, fast_call_pc;
    // ... and in its ThreadLocalTop, from context_.
    int16_t exit_fp;  // c_entry_fp_
    int16_t entry_sp; // js_entry_sp_
    int16_t thread_id;
    uint8_t saves_fast_call; // in entry frames

    // Instance types.
    uint16_t first_function_type, last_function_type;
    uint16_t template_type, shared_type, shared_wrapper_type, script_type, debug_info_type;
    uint16_t scope_type, bytecode_type, code_type, stream_type;

    // Frame types.
    uint8_t builtin_exit_frame, callback_exit_frame, regexp_frame;
    uint8_t callback_target; // from the frame pointer

    uint8_t function_shared; // JSFunction::shared_function_info
    uint8_t template_shared; // FunctionTemplateInfo::shared_function_info

    // SharedFunctionInfo.
    uint8_t shared_data; // function_data, or its untrusted half
    uint8_t shared_scope, shared_script, shared_literal_id;

    uint8_t scope_variables; // ScopeInfo::context_local_names
    uint8_t bytecode_positions, bytecode_body;

    // Code. The kinds of Maglev and TurboFan follow that of baseline code.
    uint8_t code_data; // deoptimization_data_or_interpreter_data
    uint8_t code_positions, code_flags, code_size, baseline_kind;
    uint8_t code_safepoints_size; // handler_table_offset; 0 unless Maglev has to be read by it
    uint8_t stream_body;          // InstructionStream::kHeaderSize

    // DeoptimizationData.
    uint8_t deopt_literals, deopt_shared, deopt_inlinings, deopt_exit_start;
};

/** NULL if this version is not supported. */
const struct v8_layout *v8_layout_of(uint32_t major, uint32_t minor);
