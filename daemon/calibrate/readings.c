/* The scheduler answers signals before it does anything else, RdUnlocks first. So a signal came
 * no later than its event, and no earlier than one query before the run of answers that holds the
 * event. And when the scheduler sleeps, whatever it has not done could not be done, which is what
 * shows that a pool or a queue is full.
 *
 * After a marked loss, only instructions whose Issue was seen give readings. Events that are
 * missing at no marked place could have come anywhere, so all since the last IOp's end is taken
 * back. */
#include "daemon/calibrate/readings.h"

#include <string.h>

#include "daemon/calibrate/batch_fit.h"
#include "daemon/calibrate/pace.h"
#include "daemon/calibrate/reader_parts.h"

/* Before the pace is known: events that are closer than this are of queries in a row. */
#define IN_A_ROW_CYCLES 256

/* The kinds of the latest four events, a byte each. A board would have issued between these
 * Refills. */
#define PUT_OFF (HPU_REFILL << 24 | HPU_REFILL << 16 | HPU_ISSUE << 8 | HPU_ISSUE)

static void clear(struct hpu_readings *readings)
{
    *readings = (struct hpu_readings){.quickest_read = HPU_NONE, .quickest_pbs = HPU_NONE};
    readings->pool = readings->places = (struct hpu_limit){.least = 1, .most = HPU_NONE};
    readings->queue = readings->registers = (struct hpu_limit){.most = HPU_NONE};
    for (size_t size = 0; size <= HPU_BATCH_LIMIT; size++)
        readings->batches[size].missed = INFINITY;
}

/* A fit that needed slack is too rough to build on. */
static void recall_batches(const struct hpu_cost_reader *reader, struct hpu_interval *known)
{
    struct hpu_batch_fit fit;
    const bool exact = reader->passes > 1 &&
                       hpu_batch_fit(&reader->readings, &reader->pace, (struct hpu_interval){0},
                                     HPU_DEFAULT_HARDWARE, &fit) &&
                       fit.slack == 0;

    for (enum hpu_batch_term term = 0; term < HPU_BATCH_TERMS; term++)
        known[term] = exact ? fit.ranges[term] : (struct hpu_interval){0, INFINITY};
}

void hpu_reader_begin(struct hpu_cost_reader *reader, const struct hpu_machine *machine,
                      const struct hpu_params *params)
{
    const bool first = reader->passes == 0;
    const uint64_t read = first ? HPU_NONE : reader->readings.quickest_read;
    const uint64_t pbs = first ? HPU_NONE : reader->readings.quickest_pbs;

    if (reader->passes == 1)
        reader->pace = hpu_pace_of(&reader->readings);
    recall_batches(reader, reader->known);
    reader->passes++;
    reader->machine = machine;
    reader->params = params;
    reader->gaps = 0;
    clear(&reader->readings);
    reader->readings.quickest_read = read;
    reader->readings.quickest_pbs = pbs;
    reader->sound = reader->readings;
}

bool hpu_reader_needs_pass(const struct hpu_cost_reader *reader)
{
    return reader->passes < (reader->pace.board && reader->readings.largest > 0 ? 3U : 2U);
}

static void add_gap(struct hpu_gaps *gaps, uint64_t gap)
{
    gaps->least = gaps->count++ ? HPU_MIN(gaps->least, gap) : gap;
    gaps->most = HPU_MAX(gaps->most, gap);
    gaps->sum += gap;
}

/* The pool. Its level is known only beside a moment when it was empty. */

static void settle_pool(struct hpu_cost_reader *reader, bool empty)
{
    struct hpu_pool_level *pool = &reader->unbroken.pool;

    /* A level that does not come back to 0 has lost a Refill or a SYNC. */
    if (!empty || (pool->from_empty ? pool->level == 0 : pool->level == pool->lowest)) {
        at_least(&reader->readings.pool, (uint64_t)pool->rise);
        if (pool->times_full > 0 && (empty || pool->from_empty))
            at_most(&reader->readings.pool, (uint64_t)(pool->full - pool->lowest),
                    pool->times_full);
    }
    memset(pool, 0, sizeof *pool);
    pool->from_empty = empty;
}

static void follow_pool(struct hpu_cost_reader *reader, const struct hpu_event *event,
                        bool selected)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    struct hpu_pool_level *pool = &unbroken->pool;
    const bool sync = hpu_insn_unit(event->word) == HPU_UNIT_SYNC;

    if (event->kind == (sync ? HPU_ISSUE : HPU_RETIRE)) {
        pool->level--;
        pool->lowest = HPU_MIN(pool->lowest, pool->level);
    }
    if (event->kind != HPU_REFILL)
        return;
    pool->level++;
    if (!selected)
        return;
    pool->rise = HPU_MAX(pool->rise, pool->level - pool->lowest);
    /* This instruction was waiting for the Retire that woke the scheduler. */
    if (unbroken->burst_length > 0 && unbroken->burst_length <= HPU_BURST_WORDS &&
        unbroken->burst[0].kind >= HPU_RD_UNLOCK && unbroken->previous.kind == HPU_RETIRE)
        pool->full = pool->times_full++ ? HPU_MAX(pool->full, pool->asleep) : pool->asleep;
}

/* The stream. */

static bool ends_iop(const struct hpu_event *event)
{
    return event->kind == HPU_ISSUE && hpu_insn_unit(event->word) == HPU_UNIT_SYNC &&
           !(event->flags & HPU_EVENT_INNER);
}

/* That an event is missing may not show until its instruction retires, and with queued IOps that is
 * after one has ended. So the readings at each end wait for all that was then in flight. */
static void keep_what_has_retired(struct hpu_cost_reader *reader)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_queue *queues = reader->machine->queues;

    if (hpu_machine_in_flight(reader->machine) == 0) {
        reader->sound = reader->readings;
        unbroken->waiting = false;
        return;
    }
    for (enum hpu_unit unit = 0; unbroken->waiting && unit < HPU_UNITS; unit++)
        if ((int32_t)(unbroken->tails[unit] - queues[unit].head) > 0)
            return;
    if (unbroken->waiting)
        reader->sound = reader->unproven;
    reader->unproven = reader->readings;
    unbroken->waiting = true;
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        unbroken->tails[unit] = queues[unit].tail;
}

static void end_rows(struct hpu_cost_reader *reader)
{
    for (enum element_id id = MEMORY; id <= ALU; id++)
        hpu_reader_end_row(reader, &reader->unbroken.elements[id]);
}

void hpu_reader_finish(struct hpu_cost_reader *reader)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const bool ended = ends_iop(&unbroken->previous);

    unbroken->spoiled |= ended && unbroken->dropped;
    end_rows(reader);
    if (unbroken->batch.none_left)
        hpu_reader_close_batch(reader);
    settle_pool(reader, ended && unbroken->pool.level == 0 && unbroken->pool.rise > 1 &&
                            !reader->readings.strangers);
    reader->gaps += unbroken->spoiled;
    if (unbroken->spoiled)
        reader->readings = reader->sound;
    else
        reader->sound = reader->readings;
    memset(unbroken, 0, sizeof *unbroken);
}

void hpu_reader_dropped(void *reader, const struct hpu_flight *flight, const struct hpu_iop *iop)
{
    (void)flight, (void)iop;
    ((struct hpu_cost_reader *)reader)->unbroken.dropped = true;
}

void hpu_reader_iop(void *reader, const struct hpu_iop *iop)
{
    ((struct hpu_cost_reader *)reader)->unbroken.dropped |= iop->end == HPU_NONE;
}

/* Returns false if the event is the first after a break. */
static bool follows(struct hpu_cost_reader *reader, const struct hpu_event *event)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_machine *machine = reader->machine;

    if (unbroken->begun && unbroken->position + 1 == machine->position &&
        unbroken->cold_at == machine->cold_at && event->time >= unbroken->previous.time) {
        /* A break drops what is in flight too, so this had to wait until now. */
        unbroken->spoiled |= unbroken->dropped;
        if (!ends_iop(&unbroken->previous) || !unbroken->spoiled)
            return true;
    }
    hpu_reader_finish(reader);
    unbroken->begun = true;
    unbroken->since = event->time;
    unbroken->cold_at = machine->cold_at;
    unbroken->unlocks_since = unbroken->answers_since = LONG_AGO;
    unbroken->burst_length = HPU_BURST_WORDS + 1;
    return false;
}

/* A small unit's write ends a cycle after its read, and the simulator answers it before any Issue.
 */
static bool lacks_a_retire(const struct hpu_machine *machine)
{
    for (enum hpu_unit unit = 0; unit < HPU_UNIT_PBS; unit++)
        if (hpu_queue_length(&machine->queues[unit]) > 0 &&
            hpu_queue_at(&machine->queues[unit], 0)->unlocked != HPU_NONE)
            return true;
    return false;
}

static void wake(struct hpu_cost_reader *reader, const struct hpu_event *event)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const enum hpu_unit unit = hpu_insn_unit(event->word);

    if (event->kind == HPU_REFILL && hpu_machine_in_flight(reader->machine) == 0) {
        if (ends_iop(&unbroken->previous))
            settle_pool(reader, true);
        else /* A SYNC is lost, or the IOp waited for another board. */
            unbroken->pool = (struct hpu_pool_level){0};
    }
    unbroken->pool.asleep = unbroken->pool.level;
    unbroken->burst_length = 0;
    for (enum element_id id = MEMORY; id <= ALU; id++) {
        /* The fold has already taken the event, which must not have changed the count. */
        const bool known = unbroken->elements[id].synced && event->kind >= HPU_RD_UNLOCK &&
                           (event->kind == HPU_RD_UNLOCK || element_of(reader, unit) != id);

        unbroken->elements[id].held = known ? held_by(reader->machine, id) : 0;
    }
}

/* When the scheduler last found no signal for this event: as the query before it began. On a board
 * that was a poll, unless the previous event is too close for one. */
static double last_look(const struct hpu_cost_reader *reader, const struct hpu_event *event)
{
    const struct hpu_resolution *pace = &reader->pace;
    const double now = time_of(reader, event->time);

    if (!pace->board)
        return now - pace->query.high;

    const double own = pace->query.high + (event->kind == HPU_RETIRE ? HPU_PASS_CYCLES : 0);
    const bool polled = (double)(event->time - reader->unbroken.previous.time) > own + pace->jitter;
    return now - own - (polled ? pace->query.high : longest_query(reader));
}

static void follow_gap(struct hpu_cost_reader *reader, struct hpu_readings *into,
                       const struct hpu_event *event)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_event *previous = &unbroken->previous;
    const uint64_t gap = event->time - previous->time;
    const bool at_once = (double)gap <= longest_query(reader);

    /* The first query of an IOp may be off the grid. */
    if (event->kind == HPU_ISSUE && !unbroken->opening)
        add_gap(&into->before_issue, gap);
    if (event->kind == HPU_RETIRE && previous->kind == HPU_RD_UNLOCK &&
        event->word == previous->word && hpu_insn_unit(event->word) < HPU_UNIT_PBS)
        add_gap(&into->before_retire, gap);
    into->early_issues += event->kind == HPU_REFILL && previous->kind == HPU_ISSUE &&
                          hpu_insn_unit(previous->word) != HPU_UNIT_SYNC && gap < IN_A_ROW_CYCLES;
    if (event->kind == HPU_REFILL && previous->kind == HPU_REFILL && unbroken->opening &&
        hpu_machine_in_flight(reader->machine) == 0)
        ++*(previous->time == unbroken->since ? &into->late_openings : &into->late_issues);
    into->late_issues += unbroken->kinds == PUT_OFF;

    if (event->kind == HPU_ISSUE && reader->pace.query.high > 0 && !reader->pace.board)
        unbroken->spoiled |= lacks_a_retire(reader->machine);
    if (!at_once || previous->kind != HPU_RD_UNLOCK)
        unbroken->unlocks_since = last_look(reader, event);
    if (!at_once || previous->kind < HPU_RD_UNLOCK) {
        unbroken->answers_since = last_look(reader, event);
        unbroken->answers_position = reader->machine->position;
    }
    /* Room for one query more may be an event that is lost. */
    if ((double)gap > 2 * longest_query(reader))
        wake(reader, event);
    else if (!at_once && !reader->pace.board)
        unbroken->burst_length = HPU_BURST_WORDS + 1;
    if (ends_iop(previous)) {
        end_rows(reader);
        keep_what_has_retired(reader);
    }
}

static void count_registers(struct hpu_readings *into, uint32_t word)
{
    const struct hpu_operands operands = hpu_insn_operands(word);

    if (operands.target < HPU_REGISTERS)
        at_least(&into->registers, operands.target + operands.target_count);
    for (size_t i = 0; i < operands.source_count; i++)
        if (operands.sources[i] < HPU_REGISTERS)
            at_least(&into->registers, operands.sources[i] + 1);
    into->registers.samples++;
}

static void follow_instruction(struct hpu_cost_reader *reader, struct hpu_readings *into,
                               const struct hpu_event *event, const struct hpu_flight *flight)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const enum hpu_unit unit = hpu_insn_unit(event->word);
    struct hpu_element *element = &unbroken->elements[element_of(reader, unit)];

    if (unit == HPU_UNIT_UNKNOWN || (!flight && element->synced) ||
        (!flight && element->reading && event->kind == HPU_RD_UNLOCK) ||
        (flight && event->kind == HPU_RETIRE && flight->unlocked == HPU_NONE))
        unbroken->spoiled = true;
    if (unbroken->spoiled)
        return;
    /* A replay may start with instructions in flight. */
    if (flight && event->kind != HPU_ISSUE && flight->issued <= unbroken->since)
        flight = NULL;
    into->strangers |= !flight;

    if (event->kind == HPU_ISSUE) {
        count_registers(into, event->word);
        if (unit != HPU_UNIT_PBS)
            hpu_reader_issue_small(reader, into, event);
        else
            hpu_reader_issue_pbs(reader, into, flight);
    } else if (event->kind == HPU_RD_UNLOCK) {
        element->reading |= flight != NULL;
        if (unit != HPU_UNIT_PBS)
            hpu_reader_unlock_small(reader, unit, flight, into == &reader->readings);
        else
            hpu_reader_unlock_pbs(reader, into, flight);
    } else {
        element->synced |= flight != NULL;
        if (unit == HPU_UNIT_PBS)
            hpu_reader_retire_pbs(reader, into, flight);
    }
}

void hpu_reader_event(struct hpu_cost_reader *reader, const struct hpu_event *event,
                      const struct hpu_flight *flight, bool selected)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    struct hpu_readings *into = selected ? &reader->readings : &reader->ignored;
    const bool sync = hpu_insn_unit(event->word) == HPU_UNIT_SYNC;

    if (event->kind < HPU_REFILL || event->kind > (sync ? HPU_ISSUE : HPU_RETIRE)) {
        unbroken->position++;
        return;
    }

    const bool continues = follows(reader, event);
    unbroken->kinds = unbroken->kinds << 8 | event->kind;
    if (continues)
        follow_gap(reader, into, event);
    if (hpu_reader_ends_batch(reader, event))
        hpu_reader_close_batch(reader);
    into->ipip |=
        hpu_machine_is_ipip(reader->machine, reader->params) || reader->machine->batch_is_ipip;
    follow_pool(reader, event, selected);
    if (!sync && event->kind != HPU_REFILL)
        follow_instruction(reader, into, event, flight);

    if (unbroken->burst_length < HPU_BURST_WORDS)
        unbroken->burst[unbroken->burst_length] = *event;
    unbroken->burst_length++;
    unbroken->opening = !continues || ends_iop(&unbroken->previous);
    unbroken->previous = *event;
    unbroken->position = reader->machine->position;
}
