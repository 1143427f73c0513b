// Asks the dynamic loader for the segments that it has mapped.
#include "base/own_code.h"

#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

/** The loader has then written to pages that are marked as read-only. */
static bool has_text_relocations(const struct dl_phdr_info *object)
{
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        if (at->p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + at->p_vaddr); entry->d_tag;
             entry++)
            if (entry->d_tag == DT_TEXTREL ||
                (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
                return true;
    }
    return false;
}

static int rest_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    if (has_text_relocations(object))
        return 0;
    size_t page = getpagesize();
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        // A page at either end may be shared with a segment that is written to.
        uintptr_t start = ALIGN_UP(object->dlpi_addr + at->p_vaddr, page);
        uintptr_t end = ALIGN_DOWN(object->dlpi_addr + at->p_vaddr + at->p_filesz, page);
        if (at->p_type == PT_LOAD && !(at->p_flags & PF_W) && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

void own_code_rest(void)
{
    dl_iterate_phdr(rest_object, NULL);
}
