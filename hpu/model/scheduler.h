/* What the model's two schedulers share: the pool, the words that wait to enter it, and the log.
 * A scheduler adds the timing. Its state begins with a struct hpu_model. */
#pragma once

#include "base/random.h"
#include "hpu/model/model.h"
#include "hpu/model/pool.h"

#define HPU_NEVER HPU_NONE
#define HPU_MODEL_BLOCK_EVENTS 4096

struct hpu_scheduler {
    size_t size; /* Of its state. */
    void (*init)(struct hpu_model *model);
    /* Takes a step, and more while the block has fewer events than `enough` and need not end. */
    void (*run)(struct hpu_model *model, size_t enough);
    /* Words may enter the pool from this time on. */
    void (*wake)(struct hpu_model *model, uint64_t time);
    uint64_t (*due)(const struct hpu_model *model);
};

extern const struct hpu_scheduler hpu_simulator_scheduler, hpu_board_scheduler;

struct hpu_model {
    const struct hpu_scheduler *scheduler;
    struct hpu_model_config config;
    struct hpu_pool pool;
    hpu_slot_set whole_pool;
    hpu_slot_set unissued[HPU_PES]; /* The pool's instructions that are meant for each. */
    uint64_t now;

    struct hpu_workload *workload;
    const struct hpu_program *program;
    const uint32_t *next_word, *end_word;
    bool in_iop;    /* Words of the latest IOp are waiting to enter the pool. */
    bool opening;   /* None of them has yet. */
    bool shows_iid; /* It has had a NOTIFY, or is a cluster's. */
    unsigned iid;
    uint64_t iops_started;
    uint64_t collision;       /* See hpu_model_collision. */
    hpu_slot_set inner_syncs; /* Those in the pool. */

    hpu_slot_set stall_slot;
    const uint32_t *stall_word; /* The machine hangs at its Issue. */
    bool stalled;

    uint64_t random, last_stamp;
    const char
        *label; /* NULL or `label_text`: the workload may deal again before the block ends. */
    char label_text[HPU_LABEL_SIZE];
    size_t count;
    struct hpu_event events[HPU_MODEL_BLOCK_EVENTS];
};

/* HPU_PES for a SYNC. */
static inline enum hpu_pe hpu_pe_of(uint32_t word)
{
    static const uint8_t elements[HPU_UNITS + 1] = {[HPU_UNIT_LD] = HPU_PE_MEMORY,
                                                    [HPU_UNIT_ST] = HPU_PE_MEMORY,
                                                    [HPU_UNIT_ALU] = HPU_PE_ALU,
                                                    [HPU_UNIT_PBS] = HPU_PE_PBS,
                                                    [HPU_UNIT_SYNC] = HPU_PES};

    return elements[hpu_insn_unit(word)];
}

static inline void hpu_model_log(struct hpu_model *model, enum hpu_event_kind kind, unsigned slot)
{
    const struct hpu_pool_slot *entry = &model->pool.slots[slot];
    uint64_t stamp = model->now;

    if (model->config.jitter)
        stamp += (hpu_random(&model->random) >> 32) * (model->config.jitter + 1) >> 32;
    model->last_stamp = HPU_MAX(stamp, model->last_stamp);
    model->events[model->count++] = (struct hpu_event){
        .time = model->last_stamp,
        .word = entry->word,
        .kind = (uint8_t)kind,
        .flags = hpu_insn_opcode(entry->word) == HPU_OP_SYNC_17
                     ? hpu_program_word_flags(entry->word)
                     : 0,
        .sync_id = entry->sync_id,
    };
}

/* Draws no jitter, so that the scheduler's events are the same with and without these. */
static inline void hpu_model_log_truth(struct hpu_model *model, enum hpu_event_kind kind,
                                       uint64_t word)
{
    if (model->config.ground_truth)
        model->events[model->count++] =
            (struct hpu_event){.time = HPU_MAX(model->now, model->last_stamp),
                               .word = (uint32_t)word,
                               .kind = (uint8_t)kind};
}

/* The IOp that will stall runs alone, so that exactly those before it end. */
static inline bool hpu_model_may_start_iop(const struct hpu_model *model)
{
    const struct hpu_model_config *config = &model->config;
    const bool overlaps = config->queued && model->iops_started != config->stall_after_iops;

    return model->iops_started < config->iops && !model->stall_word &&
           (overlaps || !model->pool.used);
}

/* Whether there is a word for the pool, and room for it. */
static inline bool hpu_model_may_refill(const struct hpu_model *model)
{
    return model->pool.used != model->whole_pool &&
           (model->in_iop || hpu_model_may_start_iop(model));
}

/* Whether an IOp that runs alone has just ended, so that the gap follows. */
static inline bool hpu_model_is_between_iops(const struct hpu_model *model)
{
    return !model->pool.used && !model->in_iop && !model->config.queued;
}

/* The word that the next Refill takes. If it is an IOp's first, that IOp is now bound to run. */
uint32_t hpu_model_next_word(struct hpu_model *model);

/* Returns false, having logged nothing, if it would start an IOp inside a block. */
bool hpu_model_refill(struct hpu_model *model);

/* Leaves out the SYNCs that must wait for an inner one. */
hpu_slot_set hpu_model_past_inner_syncs(const struct hpu_model *model, hpu_slot_set candidates);

/* The first in pool order that may issue and is not among `barred`; or HPU_POOL_LIMIT. */
static inline unsigned hpu_model_first_ready(const struct hpu_model *model, hpu_slot_set barred)
{
    const struct hpu_pool_slot *slots = model->pool.slots;
    hpu_slot_set candidates = model->pool.unlocked & ~barred;

    if (HPU_UNLIKELY(model->inner_syncs))
        candidates = hpu_model_past_inner_syncs(model, candidates);
    if (!candidates)
        return HPU_POOL_LIMIT;

    unsigned first = hpu_slot_set_take(&candidates);
    while (candidates) {
        unsigned slot = hpu_slot_set_take(&candidates);

        first = slots[slot].rank < slots[first].rank ? slot : first;
    }
    return first;
}

/* Returns the element that gets it. */
static inline enum hpu_pe hpu_model_issue(struct hpu_model *model, unsigned slot)
{
    const enum hpu_pe element = hpu_pe_of(model->pool.slots[slot].word);

    model->stalled = model->stall_slot == hpu_slot_bit(slot);
    if (element < HPU_PES)
        model->unissued[element] &= ~hpu_slot_bit(slot);
    else if (model->stalled)
        return element;
    else
        model->inner_syncs &= ~hpu_slot_bit(slot);
    hpu_pool_issue(&model->pool, slot);
    hpu_model_log(model, HPU_ISSUE, slot);
    return element;
}

/* `kind` is HPU_RD_UNLOCK or HPU_RETIRE. */
HPU_INLINE void hpu_model_acknowledge(struct hpu_model *model, enum hpu_event_kind kind,
                                      unsigned slot)
{
    if (kind == HPU_RETIRE)
        hpu_pool_retire(&model->pool, slot);
    else
        hpu_pool_rd_unlock(&model->pool, slot);
    hpu_model_log(model, kind, slot);
}
