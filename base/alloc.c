#include "base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Spare room counts on a meter, so there an array of this size stops doubling. It is remapped when
 * it grows, not copied. */
#define LARGE_ARRAY (4 * HPU_MIB)

static _Thread_local struct hpu_meter *current;

static void *checked(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        abort();
    }
    return memory;
}

void hpu_meter_use(struct hpu_meter *meter)
{
    current = meter;
}

void hpu_meter_add(ptrdiff_t bytes)
{
    if (current)
        current->bytes += bytes;
}

void hpu_meter_wait(size_t coming_bytes)
{
    if (current)
        current->wait(current, coming_bytes);
}

bool hpu_meter_take_spare(size_t bytes)
{
    if (current && !current->reserve(current, bytes))
        return false;
    hpu_meter_add((ptrdiff_t)bytes);
    return true;
}

static ptrdiff_t metered_size(void *memory)
{
    return current ? (ptrdiff_t)malloc_usable_size(memory) : 0;
}

static void *counted(void *memory)
{
    hpu_meter_add(metered_size(checked(memory)));
    return memory;
}

void *hpu_alloc(size_t count, size_t size)
{
    return counted(calloc(HPU_MAX(count, 1), size));
}

void *hpu_realloc(void *memory, size_t count, size_t size)
{
    hpu_meter_add(-metered_size(memory));
    return counted(reallocarray(memory, HPU_MAX(count, 1), size));
}

void hpu_free(void *memory)
{
    hpu_meter_add(-metered_size(memory));
    free(memory);
}

char *hpu_strdup(const char *text)
{
    return counted(strdup(text));
}

char *hpu_format(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return counted(length < 0 ? NULL : text);
}

void *hpu_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (array && needed <= *capacity)
        return array;

    size_t step = current && *capacity * size >= LARGE_ARRAY ? *capacity / 8 : *capacity;
    *capacity = HPU_MAX(needed, *capacity + step);
    return hpu_realloc(array, *capacity, size);
}
