// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where the reader of Ruby frames stands between two steps.
#pragma once

#include "runtime/ruby/items.h"
#include "runtime/ruby/objects.h"

/** What the next step does. Each step returns one. */
enum ruby_phase {
    RUBY_BEGIN,
    RUBY_READ_FRAME,
    RUBY_RECOGNIZE,
    RUBY_EMIT_FRAME,

    // Only for an alias that is new.
    RUBY_FIND_METHOD,
    RUBY_FIND_CLASS,
    RUBY_SEARCH_VARIABLES,
    RUBY_DIGEST_CLASS,
    RUBY_IDENTIFY,

    // Only for a key that is new.
    RUBY_DESCRIBE_CFUNC,
    RUBY_DESCRIBE_ISEQ,
    RUBY_FIND_LABELS,
    RUBY_EMIT_LABELS,
    RUBY_EMIT_PATH,
    RUBY_EMIT_CLASS,

    RUBY_GIVE_UP, // on this frame
    RUBY_END,
};

enum { RUBY_DIGEST_WORDS = 16 };

struct ruby_method {
    uint64_t entry; // 0: none
    uint64_t klass, type, code, id, serial;
    uint64_t class_name, class_digest; // 0: it is shown without a class
};

/** Laid over capture.state. */
struct ruby_state {
    uint32_t phase;
    uint32_t epoch, frame_count;
    uint64_t stack, cfp, cfp_end, tag;
    struct ruby_method method; // the last one found, which recursion finds again

    // The current frame.
    struct ruby_frame frame;
    uint64_t pc, iseq, ep;
    struct ruby_environment environment;
    uint32_t magic;
    uint16_t links_left; // of the chain that is being followed
    bool is_contended;   // another thread may start to compact the heap
    bool has_method;
    bool is_in_eval;

    // Its description.
    uint64_t label, base_label, path;

    // The search for the name of the method's class.
    uint64_t klass; // and at last its name
    uint64_t name_words[RUBY_DIGEST_WORDS];
    struct ruby_variables variables;
    bool wants_attached; // rather than the name
    bool is_singleton;
};
_Static_assert(sizeof(struct ruby_state) <= sizeof(((struct capture *)0)->state), "it fits");

enum { RUBY_MAX_LINKS = 1024 };
