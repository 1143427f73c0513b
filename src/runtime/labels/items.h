// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The items that the reader of labels emits.
#pragma once

/** A label is a LABEL_ITEM_LABEL, which holds its `struct label`, and then its strings. */
enum label_item {
    LABEL_ITEM_TAG,
    LABEL_ITEM_LABEL,
    LABEL_ITEM_NAME,
    LABEL_ITEM_DETAIL,
    LABEL_ITEM_CATEGORY,
    LABEL_ITEM_FILE,
};
