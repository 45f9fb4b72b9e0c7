/* A PBS queues for a place, which it keeps until its write acknowledge. Once placed, it has its
 * source read and its table fetched, each in turn with the others'. A batch is decided among those
 * that have been read. It then passes the key switch and the blind rotation, and its members are
 * acknowledged one by one. The unit opens for the next decision some thousands of cycles before the
 * first of them, so batches overlap.
 *
 * The choice of members is the RTL's. The constants are those of stand-ins for the arithmetic,
 * whose rates were read from the RTL, so the times are close but not exact. */
#include "hpu/model/board_pbs.h"

#define QUEUE_STAGES 1 /* Beyond queue_size. */
#define READ_DELAY 17  /* Beyond pbs_read_cycles, for a read that waits for no other. */
#define TABLE_LATENCY 623
#define TABLE_PERIOD 520
#define TABLES_OUTSTANDING 11
#define TABLE_TO_ROTATION 12

#define SWITCH_LEAD 117        /* From the key switch's start to the rotation's, */
#define SWITCH_LEAD_EACH 97    /* and for each member. */
#define SWITCH_SHORTER_EACH 60 /* Than batch_slope: a member's key switch, up to the opening. */
#define SWITCH_TAIL_EACH 192   /* The rest of it. */

#define ITERATIONS 878
#define OPENING_ITERATION 853
#define EXTRACT_LATENCY 311
#define EXTRACT_PER_OUTPUT 82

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
            pbs->due = hpu_batch_deadline(read, pbs->open, params->batch_timeout);
        hpu_gathering_add(batch, hpu_model_stops(config),
                          hpu_insn_flushes(entry_of(pbs, next)->word));
        if (!hpu_gathering_waits(batch, params->batch_capacity))
            pbs->due = HPU_MIN(pbs->due, HPU_MAX(read, pbs->open));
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
        const uint64_t table_room = pbs->tables[hpu_ring_at(pbs->placed - TABLES_OUTSTANDING)];
        const unsigned tenant = pbs->placed - places; /* The place's previous one. */
        const uint64_t room =
            unit->issued - tenant <= HPU_POOL_LIMIT ? unit->writes[hpu_ring_at(tenant)] : 0;
        const uint64_t time = HPU_MAX(pbs->entries[at], HPU_MAX(room, table_room));

        pbs->entries[at] = time;
        pbs->last_read = HPU_MAX(time + 1 + READ_DELAY, pbs->last_read) + machine->pbs_read_cycles;
        pbs->last_table = HPU_MAX(time + TABLE_LATENCY, pbs->last_table + TABLE_PERIOD);
        unit->reads[at] = pbs->last_read;
        pbs->tables[at] = pbs->last_table;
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
    const uint64_t switched = HPU_MAX(pbs->due, pbs->switch_free);
    const uint64_t inputs = HPU_MAX(switched + SWITCH_LEAD + SWITCH_LEAD_EACH * size,
                                    pbs->tables[hpu_ring_at(end - 1)] + TABLE_TO_ROTATION);
    const uint64_t start = HPU_MAX(inputs, pbs->rotation_free);
    const uint64_t switch_each =
        HPU_MAX(machine->batch_slope, SWITCH_SHORTER_EACH) - SWITCH_SHORTER_EACH;

    hpu_model_log_truth(model, HPU_BATCH_START, (uint64_t)HPU_PE_PBS << 16 | size);
    pbs->last_write = HPU_MAX(pbs->last_write, start + rotation + EXTRACT_LATENCY + 1);
    for (; pbs->decided != end; pbs->decided++) {
        pbs->last_write +=
            (uint64_t)EXTRACT_PER_OUTPUT * entry_of(pbs, pbs->decided)->operands.target_count;
        pbs->unit->writes[hpu_ring_at(pbs->decided)] = pbs->last_write;
    }
    pbs->open =
        HPU_MAX(switched + switch_each * size, start + rotation * OPENING_ITERATION / ITERATIONS);
    pbs->switch_free = pbs->open + SWITCH_TAIL_EACH * size;
    pbs->rotation_free = start + hpu_batch_cycles(machine, size);
    pbs->due = HPU_NEVER;
    place(pbs);
}

void hpu_board_pbs_init(struct hpu_board_pbs *pbs, struct hpu_model *model,
                        struct hpu_board_unit *unit)
{
    *pbs = (struct hpu_board_pbs){.model = model, .unit = unit, .due = HPU_NEVER};
}
