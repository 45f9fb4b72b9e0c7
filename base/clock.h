#pragma once

#include "base/util.h"

#define HPU_US UINT64_C(1000)
#define HPU_MS UINT64_C(1000000)
#define HPU_SECOND UINT64_C(1000000000)

/* Monotonic. */
uint64_t hpu_now_ns(void);
/* Since the Unix epoch. */
uint64_t hpu_wall_ns(void);
/* Returns early on a signal. */
void hpu_sleep_ns(uint64_t duration_ns);
