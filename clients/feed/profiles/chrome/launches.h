/* The step in which each of the latest device tasks was launched. A device runs at most some
 * thousands of launches behind its host, so older ones are forgotten. All zeros is an empty one. */
#pragma once

#include "base/util.h"

#define HPU_LAUNCHES_KEPT ((size_t)1 << 15) /* At least. */

struct hpu_launches {
    struct hpu_launch *newer, *older;
    size_t count; /* In `newer`. */
};

/* `link` is not 0. */
void hpu_launches_add(struct hpu_launches *launches, uint64_t link, uint32_t step);
/* Returns false, and leaves `step` alone, if the launch is not known. */
bool hpu_launches_find(const struct hpu_launches *launches, uint64_t link, uint32_t *step);
void hpu_launches_fini(struct hpu_launches *launches);
