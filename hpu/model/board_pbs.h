/* A board's PBS unit in BPIP. It works out each acknowledge as soon as that is certain. */
#pragma once

#include "hpu/model/board_unit.h"
#include "hpu/model/pipeline.h"

struct hpu_board_pbs {
    struct hpu_model *model;     /* Borrowed, */
    struct hpu_board_unit *unit; /* and so is this. */
    uint64_t due;                /* When the next batch is decided, or HPU_NEVER. */
    uint64_t buffer_empty;       /* From when the scheduler's output buffer is; or HPU_NEVER. */

    unsigned placed, decided; /* Counters, like the unit's. */
    /* When each PBS was offered or, once it is, placed; and when its table is there. */
    uint64_t entries[HPU_POOL_LIMIT], tables[HPU_POOL_LIMIT];
    uint64_t offered, last_read, last_write; /* The latest of each. */

    struct hpu_gathering gathering; /* Of those that are read by `due`. */
    struct hpu_pipeline pipeline;
};

void hpu_board_pbs_init(struct hpu_board_pbs *pbs, struct hpu_model *model,
                        struct hpu_board_unit *unit);

/* The unit's latest instruction is in the output buffer from this time on. */
void hpu_board_pbs_offer(struct hpu_board_pbs *pbs, uint64_t time);

/* Call it at `due`. */
void hpu_board_pbs_decide(struct hpu_board_pbs *pbs);
