// The encoding of a stack that stands on its own: it names code by file and address, so it can be
// read in any process. Freestanding and async-signal-safe. Users store it, so it never changes.
//
// A body is one byte, its enum walk_end, and then records (see buffer/record.h): the frames,
// innermost first, each after the module that it refers to. Cut after any record, it is still a
// body. A serialized backtrace is TRACE_MAGIC, a version byte, a body, and the CRC-32 of all that.
#pragma once

#include "base/build_id.h"
#include "buffer/record.h"
#include "walk/frame.h"

#define TRACE_MAGIC "\211CBT"

enum {
    TRACE_VERSION = 1,
    TRACE_MAX_MODULES = 256,
    TRACE_MAX_FRAMES = 2 * WALK_MAX_DEPTH,
};

enum trace_record {
    TRACE_MODULE = 1, // base address, file size, mtime; path, build id. They count from 1.
    TRACE_NATIVE = 2, // module, address, trust times two plus is_return
    TRACE_LABEL = 3,  // flags, line; name, category, file
};

/** Strings are stored with their final zero, so these point into the body. */
struct trace_module {
    const char *path;
    struct build_id build_id;
    uint64_t base_addr;
    uint64_t file_size, mtime_ns; // 0 if there is a build id
};

struct trace_native {
    uint32_t module;  // 0: code that has no file
    uint64_t address; // the file's own, or else the run-time one; see walk_frame.is_return
    enum trust trust;
    bool is_return;
};

struct trace_label {
    uint32_t flags; // LABEL_SCRIPT, LABEL_SCRIPT_RELEVANT
    uint32_t line;
    const char *name, *category, *file; // "" if absent
};

struct trace_item {
    enum trace_record type;
    union {
        struct trace_module module;
        struct trace_native native;
        struct trace_label label;
    };
};

struct trace_reader {
    struct cursor records; // failed once anything was malformed
    enum walk_end end;
    uint32_t module_count, frame_count;
};

struct trace_reader trace_read_body(struct cursor body);

/** False at the end, or at a malformed record. A frame's module is one that came before it. */
bool trace_read_item(struct trace_reader *reader, struct trace_item *item);

/** Appends an item whole, or not at all. Returns whether it has fitted. */
bool trace_write_item(struct encoder *body, const struct trace_item *item);

enum trace_check { TRACE_INTACT, TRACE_FOREIGN, TRACE_NEWER, TRACE_DAMAGED };

/** Checks a serialized backtrace, all of its records too, and finds its body. */
enum trace_check trace_unwrap(const void *bytes, size_t size, struct cursor *body);

/** Returns the size of the serialized backtrace, and writes it if that is at most @p capacity. */
size_t trace_wrap(struct cursor body, void *out, size_t capacity);
