#pragma once

#include "daemon/calibrate/readings.h"

struct hpu_resolution hpu_pace_of(const struct hpu_readings *readings);
