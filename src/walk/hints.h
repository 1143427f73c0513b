// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What a runtime's reader tells the walk of the same sample about code that has no CFI.
#pragma once

#include <stdint.h>

/** All zeros says nothing. walk/generated.h has the steps that go by it. */
struct walk_hints {
    /** How many words the runtime's generated code keeps on a return address. */
    uint32_t generated_frame_words;

    /** How many it keeps there instead while a stub of it calls the compiler. */
    uint32_t generated_stub_words;

    /** From this frame pointer outward, code without CFI has a frame record at every call. */
    uint64_t chain_fp;

    /** With a chain: where the interrupted code has its return address, if that is known. */
    uint64_t leaf_return_slot;
};
