/* Ages in a file that has no dates, and whose clock changes. Its cycles then differ in length, so
 * the time is added up event by event. Where the counter starts again, none passes. */
#pragma once

#include "daemon/replay/scan.h"

/* Sets the ends of the scan's range that have an age, and leaves those that are HPU_NONE. They
 * become cycles, or positions if the counter starts again. */
int hpu_ages_count_back(struct hpu_scan *scan, uint64_t since_age_ns, uint64_t until_age_ns,
                        struct hpu_error *err);
