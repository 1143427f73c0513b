// Binary search over an array of any type. Freestanding.
#pragma once

#include <stddef.h>

/**
 * Counts the leading items for which @p condition holds; it must hold for none after them.
 * The condition sees each candidate through a pointer named @p item.
 *
 *     size_t below = COUNT_LEADING(row, rows, count, row->address < wanted);
 */
// NOLINTBEGIN(bugprone-macro-parentheses): an argument is a name to declare.
#define COUNT_LEADING(item, items, count, condition)                                               \
    ({                                                                                             \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            __auto_type item = &(items)[middle_];                                                  \
            if (condition)                                                                         \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
// NOLINTEND(bugprone-macro-parentheses)
