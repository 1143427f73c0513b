// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The items that the reader of Ruby frames emits.
//
// A frame stands at a site: one instruction of one method of one class. It is sent in the cheapest
// of three ways. Mostly it is only an alias, which is made of the addresses in the frame and holds
// for one epoch. A new alias comes with the site's key, and a new key with a description.
#pragma once

#include <stdint.h>

enum ruby_item {
    RUBY_ITEM_GC,    // this thread is collecting garbage; with a value, it may be another Ractor
    RUBY_ITEM_FRAME, // struct ruby_frame; innermost first
    RUBY_ITEM_ROOT,  // there are no more frames; holds an address on their native stack, or 0
    RUBY_ITEM_SITE,  // struct ruby_site; begins a description

    // Strings without a final zero. The item's value is the index of their encoding, and may have
    // RUBY_TEXT_IS_LITERAL.
    RUBY_ITEM_LABEL,
    RUBY_ITEM_BASE_LABEL, // the end of the label that is the method's name
    RUBY_ITEM_PATH,
    RUBY_ITEM_CLASS,
    RUBY_ITEM_SINGLETON_CLASS, // the name of the class that it is attached to
    RUBY_ITEM_COUNT
};

enum { RUBY_TEXT_IS_LITERAL = 1 << 8 };

/** Stands for a string in Ruby's own file. */
struct ruby_literal {
    uint64_t addr, length;
};

enum ruby_frame_flags {
    RUBY_FRAME_CFUNC = 1 << 0,
    RUBY_FRAME_RESCUE = 1 << 1,
    RUBY_FRAME_FINISH = 1 << 2,
    RUBY_FRAME_HAS_KEY = 1 << 3,
    RUBY_FRAME_LASTING = 1 << 4,   // the key holds beyond the epoch
    RUBY_FRAME_DESCRIBED = 1 << 5, // by the items just before it
    RUBY_FRAME_UNREADABLE = 1 << 6,
};

struct ruby_frame {
    uint64_t alias, key;
    uint32_t epoch; // nothing that is in use is freed without a change of it
    uint32_t flags;
};

struct ruby_site {
    uint64_t function; // an address in the C function that runs it: its own, or the interpreter
    int32_t first_line, line;
};
