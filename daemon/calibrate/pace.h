#pragma once

#include "daemon/calibrate/readings.h"

struct hpu_resolution hpu_pace_of(const struct hpu_readings *readings);
/* From the quickest query of one kind to that of the other. */
struct hpu_interval hpu_pace_quickest(const struct hpu_readings *readings);
