/* How well an IOp used the units, and how fast it could have been. */
#pragma once

#include "daemon/explain/window.h"

struct hpu_unit_usage {
    uint64_t instructions;
    uint64_t busy;    /* With one of the IOp's instructions between Issue and Retire. */
    uint64_t working; /* With one in service; HPU_NONE if a start is not known. */
};

struct hpu_unit_usage hpu_usage_of_unit(const struct hpu_window *window, enum hpu_unit unit);

struct hpu_pbs_usage {
    uint64_t batches, members; /* The batches that hold one of its PBS, and all in them. */
    uint64_t live, min_batches, lower_bound; /* As in hpu/model/bound.h, or HPU_NONE. */
};

struct hpu_pbs_usage hpu_usage_of_pbs(const struct hpu_window *window, uint64_t capacity);
