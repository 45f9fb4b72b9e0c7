#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        abort();
    }
    return memory;
}

void *hpu_alloc(size_t count, size_t size)
{
    return checked(calloc(HPU_MAX(count, 1), size));
}

void *hpu_realloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, HPU_MAX(count, 1), size));
}

char *hpu_strdup(const char *text)
{
    return checked(strdup(text));
}

char *hpu_format(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *hpu_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (array && needed <= *capacity)
        return array;
    *capacity = HPU_MAX(needed, 2 * *capacity);
    return hpu_realloc(array, *capacity, size);
}
