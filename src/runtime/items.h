// Reads back the items that a runtime's reader has emitted. Freestanding.
#pragma once

#include "base/cursor.h"
#include "runtime/capture.h"

/** Reads the next item of one runtime. False at the end. */
static inline bool runtime_next_item(struct cursor *items, enum runtime_kind kind,
                                     struct capture_item *item, struct cursor *bytes)
{
    for (const uint8_t *header; (header = cursor_take(items, sizeof(*item)));) {
        __builtin_memcpy(item, header, sizeof(*item));
        *bytes = cursor_slice(items, item->size);
        cursor_take(items, -item->size & (CAPTURE_ALIGNMENT - 1));
        if (!items->failed && item->runtime == kind)
            return true;
    }
    return false;
}
