/* The scheduler of a board, cycle for cycle as its RTL of May 2025 behaves.
 *
 * Queries run back to back. One that starts in cycle s is the first that applies of RdUnlock,
 * Retire, Refill and Issue. It picks its instruction by the state of cycle s + 1, and takes effect
 * in its last cycle. An Issue that finds nothing takes as long as one that does, so an idle
 * scheduler polls. Those polls are not run: only their phase is kept.
 *
 * An issued instruction goes into its element's output buffer, which holds one. The small units
 * take instructions in order and at a fixed pace, so all their times are known at the Issue. */
#include "hpu/model/board_pbs.h"

#define KINDS (HPU_UNIT_PBS + 1) /* Of acknowledge. */

struct pace {
    uint64_t latency, period;
    unsigned places;
};

struct board {
    struct hpu_model model;
    struct hpu_board_unit units[KINDS];
    struct pace paces[HPU_UNIT_PBS];
    struct hpu_board_pbs pbs;

    /* The times from which each of these holds, or HPU_NEVER. */
    uint64_t read_pending[KINDS], write_pending[KINDS]; /* For the unit's oldest. */
    uint64_t buffer_empty[HPU_PES];
    uint64_t word_ready;

    /* The query under way, if any, and what it has picked. */
    enum hpu_event_kind query;
    unsigned picked; /* A slot for an Issue, and a unit for an acknowledge. */
    uint64_t due;    /* When it takes effect, or else when the next one starts. */

    /* While nothing is to be done, a query starts at `idle_from` and after every `idle_period`. */
    uint64_t idle_from, idle_period;
    bool begun;
};

static uint64_t earliest(const uint64_t *times, size_t count)
{
    uint64_t least = times[0];

    for (size_t i = 1; i < count; i++)
        least = HPU_MIN(least, times[i]);
    return least;
}

static void note_acknowledges(struct board *board, enum hpu_unit kind)
{
    const struct hpu_board_unit *unit = &board->units[kind];

    board->read_pending[kind] =
        unit->unlocked == unit->issued ? HPU_NEVER : unit->reads[hpu_ring_at(unit->unlocked)];
    board->write_pending[kind] =
        unit->retired == unit->unlocked ? HPU_NEVER : unit->writes[hpu_ring_at(unit->retired)];
}

/* Skips the queries that would find nothing, but for at most one. */
static void idle(struct board *board)
{
    const struct hpu_model *model = &board->model;
    const uint64_t from = board->idle_from, period = board->idle_period;
    uint64_t wake =
        HPU_MIN(earliest(board->read_pending, KINDS), earliest(board->write_pending, KINDS));

    if (hpu_model_may_refill(model))
        wake = HPU_MIN(wake, board->word_ready);
    for (enum hpu_pe element = 0; element < HPU_PES; element++)
        if (board->buffer_empty[element] != HPU_NEVER &&
            (period == 1 || model->pool.unlocked & model->unissued[element]) &&
            board->buffer_empty[element] + period > from)
            wake = HPU_MIN(wake, board->buffer_empty[element] - 1);
    if (wake <= from || wake == HPU_NEVER)
        board->due = HPU_MAX(wake, from);
    else
        board->due = from + (wake - from + period - 1) / period * period;
}

static void begin(struct board *board, enum hpu_event_kind query, unsigned picked, unsigned passes)
{
    board->query = query;
    board->picked = picked;
    board->due += board->model.config.machine.query_cycles + (uint64_t)passes * HPU_PASS_CYCLES - 1;
}

/* Acknowledges name no instruction: the scheduler takes the first in pool order that could be
 * meant. */
HPU_INLINE bool begin_acknowledge(struct board *board, enum hpu_event_kind query)
{
    const uint64_t *pending = query == HPU_RETIRE ? board->write_pending : board->read_pending;
    uint64_t first = UINT64_MAX;
    unsigned picked = 0;

    if (earliest(pending, KINDS) > board->due)
        return false;
    for (unsigned kind = 0; kind < KINDS; kind++) {
        const struct hpu_board_unit *unit = &board->units[kind];

        if (pending[kind] > board->due + 1)
            continue;

        const unsigned at = hpu_ring_at(query == HPU_RETIRE ? unit->retired : unit->unlocked);
        const uint64_t rank = board->model.pool.slots[unit->slots[at]].rank;
        picked = rank < first ? kind : picked;
        first = HPU_MIN(first, rank);
    }
    begin(board, query, picked, query == HPU_RETIRE);
    return true;
}

static bool begin_refill(struct board *board)
{
    if (board->word_ready > board->due || !hpu_model_may_refill(&board->model))
        return false;

    const enum hpu_unit unit = hpu_insn_unit(hpu_model_next_word(&board->model));
    begin(board, HPU_REFILL, 0, unit == HPU_UNIT_PBS ? 2 : unit != HPU_UNIT_SYNC);
    return true;
}

/* With all its buffers full the scheduler makes no query, so even a SYNC waits. */
static bool begin_issue(struct board *board)
{
    const struct hpu_model *model = &board->model;
    const bool polls = earliest(board->buffer_empty, HPU_PES) <= board->due;

    if (polls && model->pool.unlocked) {
        hpu_slot_set barred = 0;

        for (enum hpu_pe element = 0; element < HPU_PES; element++)
            if (board->buffer_empty[element] > board->due + 1)
                barred |= model->unissued[element];

        const unsigned slot = hpu_model_first_ready(model, barred);
        if (slot != HPU_POOL_LIMIT) {
            begin(board, HPU_ISSUE, slot, 0);
            return true;
        }
    }
    board->idle_period = polls ? model->config.machine.query_cycles : 1;
    board->idle_from = board->due + board->idle_period;
    return false;
}

static void start_query(struct board *board)
{
    board->idle_period = 0;
    if (!begin_acknowledge(board, HPU_RD_UNLOCK) && !begin_acknowledge(board, HPU_RETIRE) &&
        !begin_refill(board) && !begin_issue(board))
        idle(board);
}

/* A unit takes the word once it has a free place, and gives both acknowledges together. Returns
 * from when the buffer is empty again. */
static uint64_t offer(struct hpu_board_unit *unit, const struct pace *pace, uint64_t time)
{
    const unsigned last = unit->issued - 1, at = hpu_ring_at(last);
    /* A place is free in the very cycle of its acknowledge. */
    const uint64_t taken = HPU_MAX(time + 1, unit->writes[hpu_ring_at(last - pace->places)]) - 1;

    unit->reads[at] = unit->writes[at] =
        HPU_MAX(taken + pace->latency + 1, unit->writes[hpu_ring_at(last - 1)] + pace->period);
    return taken + 1;
}

static void issue(struct board *board, unsigned slot)
{
    struct hpu_model *model = &board->model;
    const enum hpu_pe element = hpu_model_issue(model, slot);
    const enum hpu_unit kind = hpu_insn_unit(model->pool.slots[slot].word);

    if (element == HPU_PES) {
        if (hpu_model_is_between_iops(model))
            board->word_ready = model->now + model->config.gap;
        return;
    }

    struct hpu_board_unit *unit = &board->units[kind];
    unit->slots[hpu_ring_at(unit->issued++)] = (uint8_t)slot;
    if (kind == HPU_UNIT_PBS) {
        hpu_board_pbs_offer(&board->pbs, model->now + 1);
        board->buffer_empty[element] = board->pbs.buffer_empty;
    } else {
        board->buffer_empty[element] = offer(unit, &board->paces[kind], model->now + 1);
    }
    note_acknowledges(board, kind);
}

HPU_INLINE void acknowledge(struct board *board, enum hpu_event_kind query, enum hpu_unit kind)
{
    struct hpu_board_unit *unit = &board->units[kind];
    const unsigned position = query == HPU_RETIRE ? unit->retired++ : unit->unlocked++;

    hpu_model_acknowledge(&board->model, query, unit->slots[hpu_ring_at(position)]);
    note_acknowledges(board, kind);
}

/* Returns false if it must wait for the next block. */
static bool end_query(struct board *board)
{
    board->model.now = board->due;
    if (board->query == HPU_REFILL) {
        if (!hpu_model_refill(&board->model))
            return false;
        board->word_ready = board->due + 2; /* So two Refills never follow each other. */
    } else if (board->query == HPU_ISSUE) {
        issue(board, board->picked);
    } else if (board->query == HPU_RD_UNLOCK) {
        acknowledge(board, HPU_RD_UNLOCK, board->picked);
    } else {
        acknowledge(board, HPU_RETIRE, board->picked);
    }
    board->query = 0;
    board->due++;
    return true;
}

static void decide_batch(struct board *board)
{
    hpu_board_pbs_decide(&board->pbs);
    board->buffer_empty[HPU_PE_PBS] = board->pbs.buffer_empty;
    note_acknowledges(board, HPU_UNIT_PBS);
    if (board->idle_period)
        idle(board);
}

/* Returns false if the block must end here. */
static bool step(struct board *board)
{
    if (HPU_UNLIKELY(board->pbs.due <= board->due)) {
        if (board->pbs.due == HPU_NEVER)
            return false;
        decide_batch(board);
    } else if (board->query) {
        return end_query(board);
    } else {
        start_query(board);
    }
    return true;
}

static void run(struct hpu_model *model, size_t enough)
{
    while (!model->stalled && step((struct board *)model) && model->count < enough)
        continue;
}

static void wake(struct hpu_model *model, uint64_t time)
{
    struct board *board = (struct board *)model;

    board->word_ready = HPU_MAX(board->word_ready, time);
    if (!board->begun) { /* Nothing has set the phase of the polls, so the first Refill does. */
        board->begun = true;
        board->query = HPU_REFILL;
        board->due = time;
    } else if (board->idle_period) {
        idle(board);
    }
}

static uint64_t due(const struct hpu_model *model)
{
    const struct board *board = (const struct board *)model;

    return HPU_MIN(board->due, board->pbs.due);
}

static struct pace pace_of(const struct hpu_hardware *machine, enum hpu_unit kind, uint64_t period)
{
    const struct hpu_small_unit unit = hpu_small_unit(kind);

    return (struct pace){.latency = period + unit.delay,
                         .period = period,
                         .places =
                             (unsigned)HPU_MIN(machine->queue_size + unit.stages, HPU_POOL_LIMIT)};
}

static void init(struct hpu_model *model)
{
    struct board *board = (struct board *)model;
    const struct hpu_hardware *machine = &model->config.machine;

    board->paces[HPU_UNIT_LD] = pace_of(machine, HPU_UNIT_LD, machine->ld_cycles);
    board->paces[HPU_UNIT_ST] = pace_of(machine, HPU_UNIT_ST, machine->st_cycles);
    board->paces[HPU_UNIT_ALU] = pace_of(machine, HPU_UNIT_ALU, machine->alu_cycles);
    hpu_board_pbs_init(&board->pbs, model, &board->units[HPU_UNIT_PBS]);
    for (enum hpu_unit kind = 0; kind < KINDS; kind++)
        note_acknowledges(board, kind);
    board->due = HPU_NEVER;
    if (hpu_model_may_refill(model))
        wake(model, model->config.first_cycle);
}

const struct hpu_scheduler hpu_board_scheduler = {
    .size = sizeof(struct board), .init = init, .run = run, .wake = wake, .due = due};
