/* The stages of a board's PBS unit in BPIP. Each PBS has its table fetched. A batch that has been
 * decided passes the key switch and the blind rotation, and its members are then acknowledged one
 * by one. The unit opens for the next decision some thousands of cycles before the first of them,
 * so batches overlap. The model runs this forwards, and the advice replays traces through it.
 *
 * The constants are those of stand-ins for the arithmetic, whose rates were read from the RTL, so
 * the times are close but not exact. */
#pragma once

#include "hpu/model/hardware.h"

/* Beyond pbs_read_cycles: from being placed until a read that waits for no other is pending. */
#define HPU_READ_DELAY 18
#define HPU_TABLES_OUTSTANDING 11
/* From the rotation's end until the first acknowledge is pending, but for the cycles that each
 * output adds to its own member's and to all later ones. */
#define HPU_EXTRACT_CYCLES 312
#define HPU_OUTPUT_CYCLES 82

/* All zeros is an idle one. */
struct hpu_pipeline {
    uint64_t last_table;    /* When the latest is there. */
    uint64_t open;          /* The earliest that the next batch can be decided, */
    uint64_t switch_free;   /* start its key switch, */
    uint64_t rotation_free; /* and start its rotation. */
};

struct hpu_passage {
    uint64_t size;
    uint64_t switch_start, rotation_start;
};

/* The least by which a batch's time, from its first member's Issue to its last Retire, exceeds
 * hpu_batch_cycles. */
uint64_t hpu_pipeline_least_delay(void);

/* Returns when the table of the next PBS is there. */
uint64_t hpu_pipeline_fetch_table(struct hpu_pipeline *pipeline, uint64_t placed);

/* When the next batch would reach each stage. `table` is its last member's. */
struct hpu_passage hpu_pipeline_passage(const struct hpu_pipeline *pipeline, uint64_t size,
                                        uint64_t decided, uint64_t table);

/* Sends that batch through. `slope` is the machine's batch_slope. */
void hpu_pipeline_occupy(struct hpu_pipeline *pipeline, struct hpu_passage passage,
                         uint64_t rotation, uint64_t slope);
