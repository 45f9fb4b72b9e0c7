/* Small things that every file wants. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HPU_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HPU_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HPU_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HPU_OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define HPU_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HPU_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HPU_INLINE static inline __attribute__((always_inline))
#define HPU_PRINTF(string, first) __attribute__((format(printf, string, first)))

#define HPU_KIB ((size_t)1 << 10)
#define HPU_MIB ((size_t)1 << 20)

/* Stands for an unknown time, position or number. */
#define HPU_NONE UINT64_MAX

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are used as they arrive");
