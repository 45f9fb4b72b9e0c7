/* Puts the boards on one clock, an IOp at a time. That clock is the counter of one of them. */
#pragma once

#include "daemon/cluster/causes.h"

struct hpu_alignment {
    /* The caller sets these after hpu_alignment_init. */
    double freq_mhz;
    uint64_t link_delay;
    uint64_t start_skew; /* The most that idle boards start apart; HPU_NONE if that is not known. */
    int reference;

    struct hpu_bounds sure;   /* Gives the uncertainty. */
    struct hpu_bounds likely; /* Within those, if the host starts idle boards together. */
    uint64_t starts, skewed;  /* IOps that have put that to the test, and that failed it. */
    struct hpu_search_ration sure_ration, likely_ration;

    uint64_t bases[HPU_BOARD_LIMIT]; /* The count that each board's time starts from. */
    struct hpu_board_clock {
        uint64_t epoch; /* 0 before its first share. */
        double time;    /* The start of its latest share, which is when the bounds hold, */
        uint64_t wall_ns, wall_error_ns; /* and the time of day then. */
        double end;                      /* Of all its shares so far. */
        double offset;                   /* As last placed, or NAN. */
    } clocks[HPU_BOARD_LIMIT];

    uint64_t resets;      /* Shares before which a counter has stepped back. */
    uint64_t jumps;       /* IOps that contradict the offsets before them. */
    uint64_t unexplained; /* IOps with a long stall that no notice can have ended. */
};

void hpu_alignment_init(struct hpu_alignment *alignment);

/* Learns from the IOp, then sets its placings and tells its stalls' causes. */
void hpu_alignment_place(struct hpu_alignment *alignment, struct hpu_joint_iop *iop);

/* Makes the first board of the largest group that is tied together the reference, and keeps what
 * has been learnt for another run over the same IOps. */
void hpu_alignment_rewind(struct hpu_alignment *alignment);

/* How many boards are tied to this one, itself included. */
int hpu_alignment_ties(const struct hpu_alignment *alignment, int board);

/* Whether board a's share is known to start after board b's. */
bool hpu_alignment_is_later(const struct hpu_alignment *alignment, int a,
                            const struct hpu_share *of_a, int b, const struct hpu_share *of_b);
