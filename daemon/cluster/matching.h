/* Finds the boards' shares of one IOp by their iid, which has 8 bits and comes round. */
#pragma once

#include "daemon/cluster/alignment.h"
#include "daemon/cluster/board_log.h"

/* A log must hold this many shares after its head, unless they are its last. */
#define HPU_MATCHING_REACH 128

#define HPU_IIDS 256

/* All zeros is the start. */
struct hpu_matching {
    bool begun;
    int iid;                          /* The furthest so far. */
    bool taken[HPU_IIDS];             /* In the round up to that. */
    uint64_t epochs[HPU_BOARD_LIMIT]; /* Of each board's latest share; 0 if that is in doubt. */
};

/* Takes the next IOp off the heads of the logs. Returns false if they are empty. */
bool hpu_matching_next(struct hpu_matching *matching, struct hpu_board_log *logs, int count,
                       const struct hpu_alignment *alignment, struct hpu_joint_iop *iop);
