#include "hpu/model/timing.h"

/* PBS pass every stage in order, and the model says how many each batch has. So no threshold is
 * needed, and a batch is right however short it is. */
struct follower {
    const struct hpu_params *params;
    struct hpu_model_timing *timing;
    struct hpu_buf *kept; /* Or NULL. */
    struct hpu_batch batch;

    /* By the number of a PBS, or of a batch. None of them outlasts a pool's worth of others. */
    uint64_t issues[HPU_POOL_LIMIT], unlocks[HPU_POOL_LIMIT], sizes[HPU_POOL_LIMIT];
    uint64_t issued, unlocked, started;
};

static void follow_retire(struct follower *f, const struct hpu_event *event)
{
    struct hpu_model_timing *timing = f->timing;
    struct hpu_batch *batch = &f->batch;
    const size_t member = timing->pbs++ % HPU_POOL_LIMIT;

    if (batch->size++ == 0) {
        batch->first_issue = f->issues[member];
        batch->first_unlock = f->unlocks[member];
        batch->first_retire = event->time;
    }
    batch->last_unlock = f->unlocks[member];
    batch->flushed |= hpu_insn_flushes(event->word);
    if (batch->size < f->sizes[timing->batches % HPU_POOL_LIMIT])
        return;

    hpu_batch_settle(batch, f->params);
    hpu_budget_count(&timing->budget, batch, 0, HPU_NONE);
    if (f->kept)
        hpu_buf_append(f->kept, batch, sizeof *batch);
    timing->batches++;
    timing->causes[batch->cause]++;
    *batch = (struct hpu_batch){.free = batch->first_retire};
}

static void follow(struct follower *f, const struct hpu_event *event)
{
    if (event->kind == HPU_BATCH_START && event->word >> 16 == HPU_PE_PBS)
        f->sizes[f->started++ % HPU_POOL_LIMIT] = event->word & UINT16_MAX;
    else if (hpu_insn_unit(event->word) != HPU_UNIT_PBS)
        return;
    else if (event->kind == HPU_ISSUE)
        f->issues[f->issued++ % HPU_POOL_LIMIT] = event->time;
    else if (event->kind == HPU_RD_UNLOCK)
        f->unlocks[f->unlocked++ % HPU_POOL_LIMIT] = event->time;
    else if (event->kind == HPU_RETIRE)
        follow_retire(f, event);
}

/* `follower` may be NULL. */
static uint64_t run_alone(const struct hpu_model_config *config, const struct hpu_program *programs,
                          size_t count, struct follower *follower, struct hpu_error *err)
{
    const struct hpu_model_config alone = {.machine = config->machine,
                                           .opportunistic = config->opportunistic,
                                           .ground_truth = follower != NULL,
                                           .queued = count > 1,
                                           .iops = count,
                                           .stall_after_iops = HPU_NONE};
    struct hpu_workload workload = {0};
    struct hpu_model_block block;
    uint64_t span = HPU_NONE;

    for (const struct hpu_program *program = programs; program < programs + count; program++) {
        struct hpu_program own = {0};

        for (const uint32_t *word = program->words; word < program->words + program->count; word++)
            if (!hpu_insn_is_transfer(*word) || hpu_insn_opcode(*word) == HPU_OP_NOTIFY)
                hpu_program_append(&own, *word);
        hpu_workload_add(&workload, own);
    }

    struct hpu_model *model = hpu_model_new(&alone, &workload, err);
    while (model && hpu_model_next(model, &block)) {
        for (size_t i = 0; follower && i < block.count; i++)
            follow(follower, &block.events[i]);
        span = block.events[block.count - 1].time;
    }
    hpu_model_free(model);
    hpu_workload_fini(&workload);
    return span;
}

uint64_t hpu_model_span(const struct hpu_model_config *config, const struct hpu_program *program,
                        struct hpu_error *err)
{
    return run_alone(config, program, 1, NULL, err);
}

uint64_t hpu_model_queued_span(const struct hpu_model_config *config,
                               const struct hpu_program *programs, size_t count,
                               struct hpu_error *err)
{
    return run_alone(config, programs, count, NULL, err);
}

int hpu_model_time_batches(const struct hpu_model_config *config, const struct hpu_program *program,
                           struct hpu_model_timing *timing, struct hpu_buf *batches,
                           struct hpu_error *err)
{
    struct follower follower = {
        .params = &config->machine.params, .timing = timing, .kept = batches};

    *timing = (struct hpu_model_timing){0};
    timing->span = run_alone(config, program, 1, &follower, err);
    hpu_budget_finish(&timing->budget, timing->span);
    return timing->span == HPU_NONE ? -1 : 0;
}
