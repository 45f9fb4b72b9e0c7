/* A PBS queues for a place, which it keeps until its write acknowledge. Once placed, it has its
 * source read and its table fetched, each in turn with the others'. A batch is decided among those
 * that have been read, and goes through the pipeline. */
#include "hpu/model/board_pbs.h"

#define QUEUE_STAGES 1 /* Beyond queue_size. */

static const struct hpu_pool_slot *entry_of(const struct hpu_board_pbs *pbs, unsigned position)
{
    return &pbs->model->pool.slots[pbs->unit->slots[hpu_ring_at(position)]];
}

/* Takes in the placed PBS that the next batch will hold, and brings its decision forward. */
static void gather(struct hpu_board_pbs *pbs)
{
    const struct hpu_model_config *config = &pbs->model->config;
    const struct hpu_params *params = &config->machine.params;
    struct hpu_gathering *batch = &pbs->gathering;

    for (unsigned next = pbs->decided + batch->size;
         next != pbs->placed && !hpu_gathering_is_closed(batch, params->batch_capacity); next++) {
        const uint64_t read = pbs->unit->reads[hpu_ring_at(next)];

        if (read > pbs->due)
            return;
        if (batch->size == 0)
            pbs->due = hpu_batch_deadline(read, pbs->pipeline.open, params->batch_timeout);
        hpu_gathering_add(batch, hpu_model_stops(config),
                          hpu_insn_flushes(entry_of(pbs, next)->word));
        if (!hpu_gathering_waits(batch, params->batch_capacity))
            pbs->due = HPU_MIN(pbs->due, HPU_MAX(read, pbs->pipeline.open));
    }
}

/* The output buffer empties when the queue has room for its word: when the PBS that is a whole
 * queue ahead has been placed. */
static void empty_buffer(struct hpu_board_pbs *pbs)
{
    const uint64_t queue = pbs->model->config.machine.queue_size + QUEUE_STAGES;
    const unsigned ahead = pbs->unit->issued - 1 - (unsigned)queue;

    if (queue >= HPU_POOL_LIMIT)
        pbs->buffer_empty = pbs->offered + 1;
    else if (pbs->unit->issued - pbs->placed <= queue)
        pbs->buffer_empty = HPU_MAX(pbs->offered, pbs->entries[hpu_ring_at(ahead)]) + 1;
}

/* Places those for which a decided batch will make room. */
static void place(struct hpu_board_pbs *pbs)
{
    const struct hpu_hardware *machine = &pbs->model->config.machine;
    const unsigned places = (unsigned)HPU_MAX(machine->pbs_places, machine->params.batch_capacity);
    struct hpu_board_unit *unit = pbs->unit;

    for (; pbs->placed != unit->issued && pbs->placed - pbs->decided < places; pbs->placed++) {
        const unsigned at = hpu_ring_at(pbs->placed);
        const uint64_t table_room = pbs->tables[hpu_ring_at(pbs->placed - HPU_TABLES_OUTSTANDING)];
        const unsigned tenant = pbs->placed - places; /* The place's previous one. */
        const uint64_t room =
            unit->issued - tenant <= HPU_POOL_LIMIT ? unit->writes[hpu_ring_at(tenant)] : 0;
        const uint64_t time = HPU_MAX(pbs->entries[at], HPU_MAX(room, table_room));

        pbs->entries[at] = time;
        pbs->last_read = HPU_MAX(time + HPU_READ_DELAY, pbs->last_read) + machine->pbs_read_cycles;
        unit->reads[at] = pbs->last_read;
        pbs->tables[at] = hpu_pipeline_fetch_table(&pbs->pipeline, time);
    }
    gather(pbs);
    if (pbs->buffer_empty == HPU_NEVER)
        empty_buffer(pbs);
}

void hpu_board_pbs_offer(struct hpu_board_pbs *pbs, uint64_t time)
{
    const unsigned at = hpu_ring_at(pbs->unit->issued - 1);

    pbs->offered = pbs->entries[at] = time;
    pbs->buffer_empty = pbs->unit->reads[at] = pbs->unit->writes[at] = HPU_NEVER;
    place(pbs);
}

void hpu_board_pbs_decide(struct hpu_board_pbs *pbs)
{
    struct hpu_model *model = pbs->model;
    const struct hpu_hardware *machine = &model->config.machine;

    model->now = pbs->due;
    if (hpu_gathering_waits(&pbs->gathering, machine->params.batch_capacity))
        hpu_model_log_truth(model, HPU_TIMEOUT, 0);

    const uint64_t size = hpu_gathering_take(&pbs->gathering);
    const unsigned end = pbs->decided + (unsigned)size;
    const uint64_t rotation = hpu_rotation_cycles(machine, size);
    const struct hpu_passage passage =
        hpu_pipeline_passage(&pbs->pipeline, size, pbs->due, pbs->tables[hpu_ring_at(end - 1)]);

    hpu_model_log_truth(model, HPU_BATCH_START, (uint64_t)HPU_PE_PBS << 16 | size);
    pbs->last_write =
        HPU_MAX(pbs->last_write, passage.rotation_start + rotation + HPU_EXTRACT_CYCLES);
    for (; pbs->decided != end; pbs->decided++) {
        pbs->last_write +=
            (uint64_t)HPU_OUTPUT_CYCLES * entry_of(pbs, pbs->decided)->operands.target_count;
        pbs->unit->writes[hpu_ring_at(pbs->decided)] = pbs->last_write;
    }
    hpu_pipeline_occupy(&pbs->pipeline, passage, rotation, machine->batch_slope);
    pbs->due = HPU_NEVER;
    place(pbs);
}

void hpu_board_pbs_init(struct hpu_board_pbs *pbs, struct hpu_model *model,
                        struct hpu_board_unit *unit)
{
    *pbs = (struct hpu_board_pbs){.model = model, .unit = unit, .due = HPU_NEVER};
}
