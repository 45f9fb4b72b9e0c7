/* One IOp for several boards: a program for each, and whether together they can finish. */
#pragma once

#include "hpu/program/program_text.h"

#define HPU_BOARD_LIMIT 8
#define HPU_FLAGS 64

struct hpu_cluster_program {
    struct hpu_program_text boards[HPU_BOARD_LIMIT]; /* A closing SYNC is optional. */
    unsigned count;                                  /* Further boards take no part. */
    char label[HPU_LABEL_SIZE];
};

void hpu_cluster_program_fini(struct hpu_cluster_program *program);

/* Fails, with the place, on a word of this board's that a cluster cannot run. */
int hpu_cluster_program_check(const struct hpu_cluster_program *program, unsigned board,
                              uint64_t registers, struct hpu_error *err);

/* The flags that the board is sent, as bits. */
uint64_t hpu_cluster_program_flags(const struct hpu_cluster_program *program, unsigned board);

/* Flag 0 is kept for fetching an operand early, and the model takes operands as local. */
static inline bool hpu_transfer_is_local(uint32_t word, uint64_t flags_sent)
{
    return hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG) == 0 && !(flags_sent & 1);
}

/* Returns how many boards would wait for ever, and for each says where and why. This depends on
 * the flags alone, not on timing. The programs must have passed hpu_cluster_program_check. */
struct hpu_stuck_board {
    unsigned board;
    char why[200]; /* "line 7: WAIT F1 never ends: ..." */
};
unsigned hpu_cluster_program_stuck(const struct hpu_cluster_program *program,
                                   struct hpu_stuck_board stuck[HPU_BOARD_LIMIT]);

/* The same, for boards that hold notices back as microcontroller.h says. That does depend on
 * timing, since only a WAIT that blocks sends the buffer. 0 means that no timing can stop them. */
unsigned hpu_cluster_program_may_stick(const struct hpu_cluster_program *program,
                                       struct hpu_stuck_board stuck[HPU_BOARD_LIMIT]);

/* For two sets with the same transfers: whether `changed` finishes under any timing, or else has
 * each transfer in the same place, so that its buffers fill as the original's do. */
bool hpu_cluster_program_finishes_as_surely(const struct hpu_cluster_program *changed,
                                            const struct hpu_cluster_program *original);
