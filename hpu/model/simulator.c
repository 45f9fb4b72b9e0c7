/* The scheduler of upstream's simulator, cycle for cycle.
 *
 * Two kinds of thing happen. A processing element (PE) signals that a read or a batch has ended, or
 * that its timer has run out. And the scheduler makes a query, on a grid of `query_cycles`, in
 * which it does the first that it can of RdUnlock, Retire, Refill and Issue; after one that finds
 * nothing it sleeps until the next signal. A signal comes before a query of the same cycle.
 *
 * Instructions pass through a PE in order, so a PE is a ring of pool slots with a counter for each
 * stage. There is no event queue: the next thing to happen is the earliest of four times.
 *
 * Locks point only at older instructions and the timer starts any partial batch, so a program of
 * valid words always ends. */
#include "hpu/model/scheduler.h"

struct pe {
    unsigned places;

    /* How many instructions have ever reached each stage. These wrap, and index the rings. */
    unsigned issued, entered, read, started, written; /* The PE's view. */
    unsigned unlocked, retired;                       /* The scheduler's. */
    uint8_t slots[HPU_POOL_LIMIT];
    uint64_t read_ends[HPU_POOL_LIMIT];

    uint64_t batch_end, timer_end; /* Or HPU_NEVER. */
    uint64_t signal_time;          /* The earliest of those two and the next read's end. */
};

struct simulator {
    struct hpu_model model;
    uint64_t read_costs[HPU_UNITS];
    struct pe pes[HPU_PES];
    struct hpu_gathering gathering;
    uint64_t query_time; /* HPU_NEVER while the scheduler sleeps. */
};

static unsigned slot_at(const struct pe *pe, unsigned position)
{
    return pe->slots[position % HPU_POOL_LIMIT];
}

static void start_batch(struct simulator *sim, struct pe *pe, unsigned size, uint64_t cost)
{
    hpu_model_log_truth(&sim->model, HPU_BATCH_START, (uint64_t)(pe - sim->pes) << 16 | size);
    pe->started += size;
    pe->batch_end = sim->model.now + cost;
}

static void offer_pbs_batch(struct simulator *sim, struct pe *pe)
{
    struct hpu_model *model = &sim->model;
    struct hpu_gathering *batch = &sim->gathering;
    const struct hpu_hardware *machine = &model->config.machine;
    const uint64_t capacity = machine->params.batch_capacity;

    while (pe->started + batch->size != pe->read && !hpu_gathering_is_closed(batch, capacity))
        hpu_gathering_add(
            batch, hpu_model_stops(&model->config),
            hpu_insn_flushes(model->pool.slots[slot_at(pe, pe->started + batch->size)].word));
    if (pe->timer_end == model->now) {
        hpu_model_log_truth(model, HPU_TIMEOUT, 0);
    } else if (hpu_gathering_waits(batch, capacity)) {
        if (pe->timer_end == HPU_NEVER) {
            pe->timer_end = model->now + machine->params.batch_timeout;
            hpu_model_log_truth(model, HPU_REQ_TIMEOUT, machine->params.batch_timeout);
        }
        return;
    }

    const unsigned size = hpu_gathering_take(batch);
    start_batch(sim, pe, size, hpu_batch_cycles(machine, size));
    if (pe->timer_end != HPU_NEVER)
        hpu_model_log_truth(model, HPU_DEL_TIMEOUT, 0);
    pe->timer_end = HPU_NEVER;
}

static uint64_t next_read_end(const struct pe *pe)
{
    return pe->read == pe->entered ? HPU_NEVER : pe->read_ends[pe->read % HPU_POOL_LIMIT];
}

/* Starts whatever reads and batch the PE now can. */
static void reconsider(struct simulator *sim, struct pe *pe)
{
    while (pe->entered != pe->issued && pe->entered - pe->written < pe->places) {
        const uint32_t word = sim->model.pool.slots[slot_at(pe, pe->entered)].word;

        pe->read_ends[pe->entered++ % HPU_POOL_LIMIT] =
            sim->model.now + sim->read_costs[hpu_insn_unit(word)];
    }
    if (pe->batch_end == HPU_NEVER && pe->read != pe->started) {
        if (pe == &sim->pes[HPU_PE_PBS])
            offer_pbs_batch(sim, pe);
        else
            start_batch(sim, pe, 1, 1);
    }

    uint64_t busy_until = HPU_MIN(pe->batch_end, pe->timer_end), read_end = next_read_end(pe);
    pe->signal_time = HPU_MIN(busy_until, read_end);
}

static uint64_t next_grid_point(const struct simulator *sim)
{
    const uint64_t period = sim->model.config.machine.query_cycles;

    return (sim->model.now / period + 1) * period;
}

static void take_signal(struct simulator *sim, struct pe *pe)
{
    sim->model.now = pe->signal_time;
    while (next_read_end(pe) == sim->model.now)
        pe->read++;
    if (pe->batch_end == sim->model.now) {
        pe->written = pe->started;
        pe->batch_end = HPU_NEVER;
    }
    reconsider(sim, pe);
    if (sim->query_time == HPU_NEVER)
        sim->query_time = next_grid_point(sim);
}

/* Signals name no instruction: the scheduler takes the first in pool order that could be meant. */
HPU_INLINE bool answer_signal(struct simulator *sim, enum hpu_event_kind kind)
{
    unsigned *answered = NULL, first = 0;

    for (struct pe *pe = sim->pes; pe < sim->pes + HPU_PES; pe++) {
        unsigned *count = kind == HPU_RETIRE ? &pe->retired : &pe->unlocked;

        if (*count == (kind == HPU_RETIRE ? pe->written : pe->read))
            continue;

        unsigned slot = slot_at(pe, *count);
        if (!answered || sim->model.pool.slots[slot].rank < sim->model.pool.slots[first].rank) {
            answered = count;
            first = slot;
        }
    }
    if (!answered)
        return false;
    ++*answered;
    hpu_model_acknowledge(&sim->model, kind, first);
    return true;
}

static bool issue(struct simulator *sim)
{
    struct hpu_model *model = &sim->model;
    hpu_slot_set barred = 0;

    for (const struct pe *pe = sim->pes; pe < sim->pes + HPU_PES; pe++)
        if (pe->issued - pe->written >= pe->places + model->config.machine.queue_size)
            barred |= model->unissued[pe - sim->pes];

    const unsigned slot = hpu_model_first_ready(model, barred);
    if (slot == HPU_POOL_LIMIT)
        return false;

    const enum hpu_pe element = hpu_model_issue(model, slot);
    if (element < HPU_PES) {
        struct pe *pe = &sim->pes[element];

        pe->slots[pe->issued++ % HPU_POOL_LIMIT] = (uint8_t)slot;
        reconsider(sim, pe);
    }
    return true;
}

/* Returns false if the query must wait for the next block. */
static bool query(struct simulator *sim)
{
    struct hpu_model *model = &sim->model;

    model->now = sim->query_time;

    bool acted = answer_signal(sim, HPU_RD_UNLOCK) || answer_signal(sim, HPU_RETIRE);
    if (!acted && hpu_model_may_refill(model)) {
        if (!hpu_model_refill(model))
            return false;
        acted = true;
    }
    acted = acted || issue(sim);

    sim->query_time = acted ? next_grid_point(sim) : HPU_NEVER;
    if (acted && hpu_model_is_between_iops(model))
        sim->query_time = HPU_MAX(sim->query_time, model->now + model->config.gap);
    return true;
}

/* Returns false if the block must end here. */
static bool step(struct simulator *sim)
{
    struct pe *first = sim->pes;

    for (struct pe *pe = first + 1; pe < sim->pes + HPU_PES; pe++)
        first = pe->signal_time < first->signal_time ? pe : first;
    if (sim->query_time < first->signal_time)
        return query(sim);
    if (first->signal_time == HPU_NEVER)
        return false;
    take_signal(sim, first);
    return true;
}

static void run(struct hpu_model *model, size_t enough)
{
    while (!model->stalled && step((struct simulator *)model) && model->count < enough)
        continue;
}

static void wake(struct hpu_model *model, uint64_t time)
{
    struct simulator *sim = (struct simulator *)model;
    const uint64_t period = model->config.machine.query_cycles;

    if (sim->query_time == HPU_NEVER)
        sim->query_time = (time + period - 1) / period * period;
}

static uint64_t due(const struct hpu_model *model)
{
    const struct simulator *sim = (const struct simulator *)model;
    uint64_t time = sim->query_time;

    for (const struct pe *pe = sim->pes; pe < sim->pes + HPU_PES; pe++)
        time = HPU_MIN(time, pe->signal_time);
    return time;
}

static struct pe idle_pe(uint64_t places)
{
    return (struct pe){.places = (unsigned)places,
                       .batch_end = HPU_NEVER,
                       .timer_end = HPU_NEVER,
                       .signal_time = HPU_NEVER};
}

static void init(struct hpu_model *model)
{
    struct simulator *sim = (struct simulator *)model;
    const struct hpu_hardware *machine = &model->config.machine;

    sim->query_time = model->workload ? model->config.first_cycle : HPU_NEVER;
    sim->pes[HPU_PE_MEMORY] = sim->pes[HPU_PE_ALU] = idle_pe(1);
    sim->pes[HPU_PE_PBS] = idle_pe(HPU_MAX(machine->pbs_places, machine->params.batch_capacity));
    /* All but the last cycle of these three is their read. */
    sim->read_costs[HPU_UNIT_LD] = machine->ld_cycles - 1;
    sim->read_costs[HPU_UNIT_ST] = machine->st_cycles - 1;
    sim->read_costs[HPU_UNIT_ALU] = machine->alu_cycles - 1;
    sim->read_costs[HPU_UNIT_PBS] = machine->pbs_read_cycles;
}

const struct hpu_scheduler hpu_simulator_scheduler = {
    .size = sizeof(struct simulator), .init = init, .run = run, .wake = wake, .due = due};
