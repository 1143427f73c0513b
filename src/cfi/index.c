// Lists and sorts the FDEs of a section.
#include "cfi/index.h"

#include <stdlib.h>

#include "base/macros.h"

static int by_start(const void *a, const void *b)
{
    const struct cfi_index_entry *left = a, *right = b;
    return COMPARE(left->start, right->start);
}

struct cfi_table cfi_index_section(struct cfi_section section)
{
    size_t most = 1, count = 0;
    for (uint64_t offset = 0; cfi_next_entry(&section, &offset);)
        most++;
    struct cfi_index_entry *index = calloc(most, sizeof(*index));
    if (!index)
        return (struct cfi_table){ 0 };

    uint64_t offset = 0;
    do {
        struct cfi_fde fde;
        // Linkers leave the FDE of a function that they have discarded at address 0.
        if (cfi_read_fde(&section, offset, &fde) && fde.start && fde.start < fde.end)
            index[count++] = (struct cfi_index_entry){ fde.start, offset };
    } while (cfi_next_entry(&section, &offset) && count < most);
    qsort(index, count, sizeof(*index), by_start);
    return (struct cfi_table){ .section = section, .count = count, .index = index };
}
