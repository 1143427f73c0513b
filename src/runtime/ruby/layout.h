// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The structures of CRuby: as C types where all known versions agree, and as data where not.
// A type holds only the fields that we read, under its upstream name.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Where a class keeps its name, and a singleton class the object that it belongs to. */
enum ruby_class_storage {
    RUBY_CLASS_TABLE,  // hidden instance variables, in an st_table
    RUBY_CLASS_SHAPE,  // hidden instance variables, in an array that a shape describes
    RUBY_CLASS_FIELDS, // fields of rb_classext_t
};

struct ruby_layout {
    uint8_t major, minor;
    uint16_t frame_size;         // sizeof(rb_control_frame_t)
    uint16_t first_line_shift;   // 1 where location.first_lineno is a Fixnum
    uint16_t body_lines;         // rb_iseq_constant_body.insns_info
    uint16_t body_parent;        // rb_iseq_constant_body.parent_iseq
    uint16_t singleton_flag;     // FL_SINGLETON
    uint16_t class_storage;      // enum ruby_class_storage
    uint16_t class_path;         // rb_classext_t.classpath, from the start of the class
    uint16_t class_attached;     // rb_classext_t.as.singleton_class.attached_object, likewise
    uint16_t vm_shapes;          // rb_vm_t.shape_list
    bool string_length_in_flags; // that of an embedded string
    bool merges_rescue_frames;   // backtraces show a rescue clause as a part of its method
};

/** The layout of a version such as "3.4.8", or NULL. */
const struct ruby_layout *ruby_layout_of(const char *version);

/** The versions that have one, for a message. The caller frees the result. */
char *ruby_known_versions(void);

// RBasic.flags
enum {
    RUBY_TYPE_MASK = 0x1f,
    RUBY_T_CLASS = 0x02,
    RUBY_T_MODULE = 0x03,
    RUBY_T_STRING = 0x05,
    RUBY_T_ARRAY = 0x07,
    RUBY_T_IMEMO = 0x1a,
    RUBY_T_ICLASS = 0x1c,
    RUBY_T_MOVED = 0x1e,

    RUBY_IMEMO_MASK = 0xf000 | RUBY_TYPE_MASK,
    RUBY_IMEMO_CREF = 0x1000 | RUBY_T_IMEMO,
    RUBY_IMEMO_SVAR = 0x2000 | RUBY_T_IMEMO,
    RUBY_IMEMO_METHOD_ENTRY = 0x6000 | RUBY_T_IMEMO,
    RUBY_IMEMO_ISEQ = 0x7000 | RUBY_T_IMEMO,

    RUBY_ARRAY_EMBEDDED = 0x2000,
    RUBY_STRING_NOT_EMBEDDED = 0x2000,
    RUBY_STRING_LENGTH_SHIFT = 14,
    RUBY_STRING_LENGTH_MASK = 0x1f,
    RUBY_ENCODING_SHIFT = 22,
    RUBY_ENCODING_MASK = 0x7f,
    RUBY_SHAPE_SHIFT = 32,
};

// The flags of an environment, which are those of its frame.
enum {
    RUBY_ENV_IS_FLAGS = 0x01, // otherwise the word points to where the environment is moving
    RUBY_ENV_LOCAL = 0x02,
    RUBY_ENV_FINISH = 0x20, // the outermost frame of one call of rb_vm_exec()
    RUBY_MAGIC_MASK = 0x7fff0001,
    RUBY_MAGIC_METHOD = 0x11110001,
    RUBY_MAGIC_BLOCK = 0x22220001,
    RUBY_MAGIC_CLASS = 0x33330001,
    RUBY_MAGIC_TOP = 0x44440001,
    RUBY_MAGIC_CFUNC = 0x55550001,
    RUBY_MAGIC_IFUNC = 0x66660001,
    RUBY_MAGIC_EVAL = 0x77770001,
    RUBY_MAGIC_RESCUE = 0x78880001,
    RUBY_MAGIC_DUMMY = 0x79990001,
};

// The first byte of rb_objspace_t.flags
enum {
    RUBY_GC_MARKING_OR_MOVING = 0x01, // of the modes none, marking, sweeping and compacting
    RUBY_GC_RUNNING_BIT = 5,
    RUBY_GC_RUNNING = 1 << RUBY_GC_RUNNING_BIT,
    RUBY_GC_WILL_COMPACT = 0x40,
};

enum {
    RUBY_VM_RACTOR_COUNTS = 24, // rb_vm_t.ractor.cnt and blocking_cnt
    RUBY_VM_MAIN_RACTOR = 32,   // rb_vm_t.ractor.main_ractor
    RUBY_THREAD_RACTOR = 24,    // rb_thread_t.ractor
    RUBY_SYMBOLS_IDS = 16,      // rb_symbols_t.ids
    RUBY_CLASS_IV_TABLE = 8,    // rb_classext_t.iv_tbl, with RUBY_CLASS_TABLE
    RUBY_METHOD_TYPE_MASK = 15, // rb_method_definition_t.type
    RUBY_METHOD_ISEQ = 0,
    RUBY_METHOD_FROM_BLOCK = 4,
};

enum {
    /** YJIT's entry saves three registers. Its code then calls more of its code without a frame. */
    RUBY_YJIT_FRAME_WORDS = 3,
    /** From 3.3 on, a branch that is not compiled yet pushes six more for branch_stub_hit(). */
    RUBY_YJIT_STUB_WORDS = RUBY_YJIT_FRAME_WORDS + 6,
};

/** rb_execution_context_t: one for each thread and each fiber. Frames grow down from the end. */
struct ruby_context {
    uint64_t vm_stack, vm_stack_size, cfp;
    uint64_t tag; // the innermost handler of exceptions, which is on the native stack
    uint64_t unused[2], thread_ptr;
};

/** rb_control_frame_t */
struct ruby_control_frame {
    uint64_t pc, sp, iseq, self, ep;
};

/** ep[-2] to ep[0] */
struct ruby_environment {
    uint64_t me_or_cref, previous, flags;
};

/** The start of any object, and with other names for the words, all that we need of some. */
struct ruby_object {
    uint64_t flags;
    union {
        uint64_t klass;
        uint64_t defined_class; // rb_callable_method_entry_t
        uint64_t me_or_cref;    // struct vm_svar
    };
    union {
        uint64_t length; // RString
        uint64_t def;    // rb_callable_method_entry_t
        uint64_t body;   // rb_iseq_t
    };
    union {
        uint64_t bytes;     // RString
        uint64_t extension; // RClass.ptr, with RUBY_CLASS_TABLE
    };
    union {
        uint64_t elements; // RArray
        uint64_t iv_ptr;   // rb_classext_t, with RUBY_CLASS_SHAPE
    };
};

/** rb_method_definition_t */
struct ruby_definition {
    uint64_t type;
    uint64_t code; // the iseq or the C function
    uint64_t unused[2];
    uint64_t original_id;
    uint64_t method_serial;
};

/** The types of code that Ruby from 3.4 on names after the code around it. */
enum { RUBY_ISEQ_RESCUE = 4, RUBY_ISEQ_ENSURE, RUBY_ISEQ_EVAL };

/** struct rb_iseq_constant_body */
struct ruby_body {
    uint32_t type, iseq_size;
    uint64_t iseq_encoded;
    uint64_t param[6];
    uint64_t pathobj, base_label, label;
    int32_t first_lineno;
};

/** struct iseq_insn_info */
struct ruby_line_table {
    uint64_t body; // entries of RUBY_LINE_ENTRY_SIZE bytes, which begin with the line
    uint64_t positions;
    uint32_t size;
    uint64_t succ_index_table;
};

enum { RUBY_LINE_ENTRY_SIZE = 12 };

/** st_table */
struct ruby_table {
    uint64_t unused[4], entries_start, entries_bound, entries;
};

/** st_table_entry */
struct ruby_table_entry {
    uint64_t hash, key, record;
};

/** rb_shape_t, with RUBY_CLASS_SHAPE */
struct ruby_shape {
    uint64_t edges, edge_name;
    uint32_t next_iv_index, unused[2], parent_id;
};
