/* Allocation that ends the program when it fails. Sizes that come from input are checked against
 * a limit first, so a failure here means that the machine is out of memory. */
#pragma once

#include <stdlib.h>

#include "base/util.h"

#define HPU_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed. */
HPU_ALLOCATES void *hpu_alloc(size_t count, size_t size);
HPU_ALLOCATES void *hpu_realloc(void *memory, size_t count, size_t size);
HPU_ALLOCATES char *hpu_strdup(const char *text);
HPU_ALLOCATES HPU_PRINTF(1, 2) char *hpu_format(const char *format, ...);

/* Returns `array` with room for `needed` items, at least doubling `*capacity` when it grows. */
HPU_ALLOCATES void *hpu_grow(void *array, size_t *capacity, size_t needed, size_t size);
