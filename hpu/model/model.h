/* A discrete-event model of the HPU's scheduler and its three processing elements. It does no I/O
 * and reads no clock: the caller pulls blocks of events from it.
 *
 *     struct hpu_model_config config = hpu_model_defaults();
 *     struct hpu_model *model = hpu_model_new(&config, &workload, err);
 *     struct hpu_model_block block;
 *
 *     while (hpu_model_next(model, &block))
 *         use(block.label, block.events, block.count);
 *     hpu_model_free(model);
 *
 * The timing is that of board_scheduler.c or simulator.c; scheduler.h has what they share.
 */
#pragma once

#include "hpu/event.h"
#include "hpu/model/batch_rule.h"
#include "hpu/model/hardware.h"
#include "hpu/model/workload.h"

/* The processing elements, as a BatchStart numbers them. */
enum hpu_pe { HPU_PE_MEMORY, HPU_PE_ALU, HPU_PE_PBS, HPU_PES };

struct hpu_model_config {
    struct hpu_hardware machine;
    bool opportunistic; /* A flush takes all that wait, not just those before it. */
    bool queued;        /* IOps overlap; otherwise each starts `gap` cycles after the last ends. */
    bool ground_truth;  /* Adds BatchStart and the timer's events. */
    uint64_t iops;      /* HPU_NONE: until hpu_model_wind_down. */
    uint64_t stall_after_iops; /* Or HPU_NONE. */
    uint64_t first_cycle;
    uint64_t gap;
    uint64_t jitter; /* Each timestamp is late by 0 to this many cycles. The order stays. */
    uint64_t seed;   /* Of the jitter. */
};

static inline enum hpu_stops hpu_model_stops(const struct hpu_model_config *config)
{
    if (config->opportunistic)
        return HPU_STOPS_NONE;
    return config->machine.scheduler == HPU_SCHEDULER_BOARD ? HPU_STOPS_ALTERNATE : HPU_STOPS_ALL;
}

/* The simulator's V80, which runs IOps singly, for ever. */
struct hpu_model_config hpu_model_defaults(void);

struct hpu_model_block {
    const struct hpu_event *events; /* Valid until the next call. */
    size_t count;                   /* Never 0. */
    const char *label; /* An IOp's first Refill starts a block, which has its label; else NULL. */
};

struct hpu_model;

/* Borrows the workload, if any. Returns NULL if a program cannot run or a setting is out of range.
 */
struct hpu_model *hpu_model_new(const struct hpu_model_config *config,
                                struct hpu_workload *workload, struct hpu_error *err);
void hpu_model_free(struct hpu_model *model);

/* Returns false once every IOp has ended or lost its SYNC, or the machine has stalled. */
bool hpu_model_next(struct hpu_model *model, struct hpu_model_block *block);
bool hpu_model_stalled(const struct hpu_model *model);

/* The first IOp, from 0, whose SYNC a board has lost in a collision (see pool.h); or HPU_NONE. */
uint64_t hpu_model_collision(const struct hpu_model *model);

/* Starts no further IOp. */
void hpu_model_wind_down(struct hpu_model *model);

/* The host counts IOps from 1 to 255, and round again. */
static inline unsigned hpu_iid_of(uint64_t iop)
{
    return (unsigned)(iop % 255) + 1;
}

/* A model with no workload is driven by its caller, who stands for the board's microcontroller.
 *
 * From `time` on, which is no later than hpu_model_due, these words may enter the pool. They are
 * borrowed until then, and hold no WAIT or LD_B2B. The ones before them must all have entered. */
void hpu_model_hand_over(struct hpu_model *model, const uint32_t *words, size_t count, unsigned iid,
                         uint64_t time);
/* When the next step happens; HPU_NONE if nothing will without more words. */
uint64_t hpu_model_due(const struct hpu_model *model);
/* Takes that step, whose block may be empty. Returns whether the last word entered the pool. */
bool hpu_model_step(struct hpu_model *model, struct hpu_model_block *block);
