// Linked with --wrap=strnlen, puts an allocation on the signal path, behind a pointer.
#include <stdlib.h>

static void *allocate(size_t size)
{
    return malloc(size);
}

void *(*volatile allocator)(size_t) = allocate;

size_t __wrap_strnlen(const char *text, size_t size)
{
    return allocator(size) == text;
}
