/* Allocation that ends the program when it fails. Sizes that come from input are checked against
 * a limit first, so a failure here means that the machine is out of memory. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "base/util.h"

#define HPU_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed. */
HPU_ALLOCATES void *hpu_alloc(size_t count, size_t size);
HPU_ALLOCATES void *hpu_realloc(void *memory, size_t count, size_t size);
HPU_ALLOCATES char *hpu_strdup(const char *text);
HPU_ALLOCATES HPU_PRINTF(1, 2) char *hpu_format(const char *format, ...);
/* For all that this file allocates, so that the meter sees it go. */
void hpu_free(void *memory);

/* Returns `array` with room for `needed` items, growing `*capacity` geometrically. */
HPU_ALLOCATES void *hpu_grow(void *array, size_t *capacity, size_t needed, size_t size);
/* Adds the last argument to such an array. The other three are evaluated more than once. */
#define HPU_APPEND(array, count, capacity, ...)                            \
    ((array) = hpu_grow(array, &(capacity), (count) + 1, sizeof *(array)), \
     (array)[(count)++] = __VA_ARGS__)

/* Counts what one thread holds: all that it gets from the functions above, until it frees it. */
struct hpu_meter {
    ptrdiff_t bytes;
    void (*wait)(struct hpu_meter *meter, size_t coming_bytes);
    bool (*reserve)(struct hpu_meter *meter, size_t bytes); /* For hpu_meter_take_spare. */
};

/* For the calling thread; NULL for none. */
void hpu_meter_use(struct hpu_meter *meter);
/* For memory that a library takes, or gives back. */
void hpu_meter_add(ptrdiff_t bytes);
/* An allocation never waits. A thread that may grow calls this between the steps of its work, and
 * if it has a meter, waits until there is room for what it holds and is about to take. */
void hpu_meter_wait(size_t coming_bytes);
/* For work that can be done without: counts this much as held, but only if it is spare right now.
 * hpu_meter_add gives it back. */
bool hpu_meter_take_spare(size_t bytes);
