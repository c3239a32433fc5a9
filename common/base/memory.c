#include "common/base/memory.h"

#include "common/base/invariant.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void *checked(void *memory)
{
    if (memory != NULL) return memory;
    (void)fputs("pawl: out of memory\n", stderr);
    abort();
}

void *memory_allocate(size_t size)
{
    return checked(malloc(size > 0 ? size : 1));
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size > 0 ? size : 1));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size > 0 ? size : 1));
}

char *memory_format(const char *format, ...)
{
    va_list first;
    va_list second;
    va_start(first, format);
    va_copy(second, first);
    int size = vsnprintf(NULL, 0, format, first);
    INVARIANT(size >= 0);
    char *string = memory_allocate((size_t)size + 1);
    (void)vsnprintf(string, (size_t)size + 1, format, second);
    va_end(second);
    va_end(first);
    return string;
}
