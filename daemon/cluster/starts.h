/* What the starts of an IOp's shares say of the offsets. The host sends an IOp to all its boards at
 * about one time. But a trace shows only the first Refill, which is later if the board had earlier
 * IOps to run, or began by waiting for a notice or a source. */
#pragma once

#include "daemon/cluster/causes.h"

/* Both return false if the bounds contradict it, and then hold only some of it. */

/* Adds that the host gave each board the IOp before any other had ended it. */
bool hpu_starts_add_overlaps(const struct hpu_causes *causes, struct hpu_bounds *bounds);
/* Adds that a board which was idle started within `skew` of any other. */
bool hpu_starts_add_skew(const struct hpu_causes *causes, uint64_t skew, struct hpu_bounds *bounds);

/* Whether all were idle, and none shows a sign of having begun by waiting. */
bool hpu_starts_seem_together(const struct hpu_causes *causes, const struct hpu_bounds *bounds);
