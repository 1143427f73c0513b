// Indexes a section that has no .eh_frame_hdr. The one part of this layer that allocates.
#pragma once

#include "cfi/table.h"

/** The caller frees table.index. Without entries, or without memory, the table covers nothing. */
struct cfi_table cfi_index_section(struct cfi_section section);
