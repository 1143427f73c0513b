// The table of runtimes, and what their decoders share.
#include "runtime/runtime.h"

#include "runtime/labels/labels.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"

const struct runtime_type *const runtime_types[RUNTIME_KIND_COUNT] = {
    [RUNTIME_LABELS] = &labels_runtime,
    [RUNTIME_RUBY] = &ruby_runtime,
    [RUNTIME_PYTHON] = &python_runtime,
};

bool runtime_next_item(struct cursor *items, enum runtime_kind kind, struct capture_item *item,
                       struct cursor *bytes)
{
    for (const uint8_t *header; (header = cursor_take(items, sizeof(*item)));) {
        memcpy(item, header, sizeof(*item));
        *bytes = cursor_slice(items, item->size);
        cursor_take(items, -item->size & (CAPTURE_ALIGNMENT - 1));
        if (!items->failed && item->runtime == kind)
            return true;
    }
    return false;
}
