// A growable array. All zeros is the empty one. Growing moves the items.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/scope.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name to declare.
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define VEC_FOR_EACH(item, vec)                                                                    \
    for (__auto_type item = (vec)->items; (size_t)(item - (vec)->items) < (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/** Frees a local VEC at the end of its scope. Its first member is the pointer. */
#define SCOPED_VEC SCOPED_FREE

#define vec_reserve(vec, wanted)                                                                   \
    ((vec)->items = vec_grown((vec)->items, &(vec)->capacity, (wanted), sizeof(*(vec)->items)))

/** Appends a value, which must not refer to the vector's own items or count. */
#define vec_push(vec, ...)                                                                         \
    (vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

/** Appends @p added values from @p source, which must not be among the vector's own items. */
#define vec_append(vec, source, added)                                                             \
    ({                                                                                             \
        size_t added_ = (added);                                                                   \
        vec_reserve(vec, (vec)->count + added_);                                                   \
        if (added_)                                                                                \
            memcpy((vec)->items + (vec)->count, (source), added_ * sizeof(*(vec)->items));         \
        (void)((vec)->count += added_);                                                            \
    })

/** Sets the count. New items are zero. */
#define vec_resize(vec, wanted)                                                                    \
    ({                                                                                             \
        size_t wanted_ = (wanted);                                                                 \
        vec_reserve(vec, wanted_);                                                                 \
        if (wanted_ > (vec)->count)                                                                \
            memset((vec)->items + (vec)->count, 0,                                                 \
                   (wanted_ - (vec)->count) * sizeof(*(vec)->items));                              \
        (void)((vec)->count = wanted_);                                                            \
    })

/** Removes the items for which @p condition is false. In it, @p item points to each in turn. */
#define vec_keep_if(vec, item, condition)                                                          \
    ({                                                                                             \
        size_t kept_ = 0;                                                                          \
        VEC_FOR_EACH (item, vec)                                                                   \
            if (condition)                                                                         \
                (vec)->items[kept_++] = *(item);                                                   \
        (void)((vec)->count = kept_);                                                              \
    })

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_deinit(vec) (free((vec)->items), (void)memset((vec), 0, sizeof(*(vec))))

static inline NEVER_NULL void *vec_grown(void *items, size_t *capacity, size_t wanted,
                                         size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = MAX(wanted, *capacity * 2 + 8);
    return alloc_resize(items, *capacity, item_size);
}
