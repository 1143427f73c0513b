// Allocation that does not return failure.
#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void alloc_fail(void)
{
    fputs("cairn: out of memory\n", stderr);
    _Exit(EXIT_FAILURE);
}

static void *checked(void *memory)
{
    if (!memory)
        alloc_fail();
    return memory;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *alloc_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), size));
}

char *alloc_string(const char *text)
{
    return checked(strdup(text));
}

char *alloc_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = alloc_vformat(format, args);
    va_end(args);
    return text;
}

char *alloc_vformat(const char *format, va_list args)
{
    char *text;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}
