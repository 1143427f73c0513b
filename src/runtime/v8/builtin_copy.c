// The reader sends the entry of the first built-in, and the file's symbols give its original.
#include "runtime/v8/builtin_copy.h"

#include "runtime/v8/items.h"

struct v8_builtin_copy v8_builtin_copy_of(struct cursor items, const struct v8_config *config,
                                          const struct v8_landmarks *landmarks)
{
    struct v8_builtin_copy none = { 0 };
    struct capture_item item;
    struct cursor bytes;
    if (!landmarks->builtins.count || !runtime_next_item(&items, RUNTIME_V8, &item, &bytes) ||
        item.tag != V8_ITEM_BUILTIN_COPY)
        return none;
    uint64_t start = cursor_u64(&bytes);
    uint64_t original_start = landmarks->builtins.items[0].addr + config->bias;
    uint64_t padding = original_start - config->builtins_start;
    if (bytes.failed || padding >= config->builtins_size)
        return none;
    return (struct v8_builtin_copy){ start, config->builtins_size - padding, original_start };
}
