/* What the batches of one run show of the hardware, whatever its capacity and timeout are taken to
 * be, and which of the parameters that contradicts. A run lasts until a break in the stream, or an
 * unmatched event: the batches around one may lack members, and so seem to contradict anything. */
#pragma once

#include "daemon/analysis/machine.h"
#include "hpu/params.h"

#define HPU_EVIDENCE_SIZES 32 /* The PBS unit has no more places. */

/* A batch opens when its first member waits at an idle unit, and is ready when its last does. Each
 * of these is the least that was seen, plus 1; 0 is none. */
enum hpu_clue {
    HPU_CLUE_FLUSHED,      /* From ready to the first Retire, with a flush. The rest have none: */
    HPU_CLUE_FROM_READY,   /* the same; */
    HPU_CLUE_FROM_OPENING, /* from opening to the first Retire; */
    HPU_CLUE_MISSED,       /* from opening to the RdUnlock of a PBS that it left waiting. */
    HPU_CLUES,
};

/* All zeros is none. */
struct hpu_evidence {
    struct hpu_params params; /* That the run was read with. */
    uint64_t run;
    uint64_t largest;    /* Batch. */
    uint64_t made;       /* The longest from opening to ready. */
    uint64_t split_gap;  /* The longest gap between two batches that seem to be one. */
    uint64_t merged_gap; /* The least mean gap within a batch that seems to be several. */
    uint64_t clues[HPU_EVIDENCE_SIZES + 1][HPU_CLUES]; /* By size. */
};

/* Whether the stream broke off in the closing batch, so that what waits may be its members. */
static inline bool hpu_batch_may_be_cut(const struct hpu_machine *machine)
{
    return machine->batch_deadline == HPU_NONE &&
           hpu_queue_length(&machine->queues[HPU_UNIT_PBS]) > 0;
}

static inline uint64_t hpu_machine_run(const struct hpu_machine *machine)
{
    return (uint64_t)machine->unmatched_at << 32 | machine->cold_at;
}

/* Takes the machine's batch as it closes. A new run starts afresh. */
void hpu_evidence_add(struct hpu_evidence *evidence, const struct hpu_machine *machine,
                      const struct hpu_params *params);

static inline bool hpu_evidence_is_empty(const struct hpu_evidence *evidence)
{
    return evidence->params.threshold == 0;
}

/* As if the batches behind `next` were added one by one. */
void hpu_evidence_append(struct hpu_evidence *evidence, const struct hpu_evidence *next);

/* Whether some batch started without a timeout, and so shows what the others took beside theirs. */
bool hpu_evidence_shows_cost(const struct hpu_evidence *evidence);
/* Whether a batch that timed out took longer than the others show that it costs. */
bool hpu_evidence_shows_timer(const struct hpu_evidence *evidence);

struct hpu_suspicion {
    bool suspect;
    uint64_t least, most; /* What the events suggest; `most` may be HPU_NONE. */
};

struct hpu_doubts {
    bool contradicted;
    bool both; /* Neither the timeout nor the capacity explains it alone. */
    struct hpu_suspicion timeout, capacity, threshold;
};

struct hpu_doubts hpu_evidence_doubts(const struct hpu_evidence *evidence);

/* A part of the stored statistics. */
void hpu_evidence_pack(struct hpu_buf *buf, const struct hpu_evidence *evidence);
bool hpu_evidence_unpack(const msgpack_object *packed, struct hpu_evidence *evidence);
