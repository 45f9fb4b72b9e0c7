/* The fold of a long run of one IOp, with vectors. It sorts the events into a list for each
 * unit and stage. If nothing was lost, a unit's three lists hold the same words, and line by line
 * they give each instruction's times; no event needs a decision of its own. Only the batches then
 * take a walk, along the PBS Retires.
 *
 * Nothing changes until the whole run has been found routine. The rules are in fold.c, and a
 * test holds the two to the same result. */
#include "daemon/analysis/fold_parts.h"
#include "hpu/event_vectors.h"

#ifdef HPU_HAS_VECTOR_CODE

#define MOST_EVENTS 1024
#define FEWEST_EVENTS 32
#define ROOM (MOST_EVENTS + HPU_UNIT_UNKNOWN * HPU_QUEUE_SIZE + HPU_VECTOR_LENGTH)

enum { ISSUED, UNLOCKED, RETIRED, STAGES };

/* Times are the low halves, since a run ends where the high half changes. */
struct list {
    uint32_t *words, *times;
    size_t count;
};

struct run {
    size_t count; /* Of events. */
    uint64_t high;
    uint8_t id, slot;
    struct list stages[STAGES];                  /* In order of arrival. */
    struct list units[HPU_UNIT_UNKNOWN][STAGES]; /* Each starts with what was in flight. */
    uint8_t latest[HPU_UNIT_UNKNOWN][256];       /* As in struct hpu_queue. */
    uint32_t pbs_retires[MOST_EVENTS + HPU_VECTOR_LENGTH]; /* Their places among the events. */
    uint32_t refills[MOST_EVENTS + HPU_VECTOR_LENGTH];     /* Likewise. */
    size_t refill_count;
    uint32_t by_stage[STAGES][2][MOST_EVENTS + HPU_VECTOR_LENGTH], by_unit[STAGES][2][ROOM];
};

HPU_VECTOR_INLINE __mmask16 first_lanes(size_t count)
{
    return (__mmask16)_bzhi_u32(UINT16_MAX, (unsigned)HPU_MIN(count, HPU_VECTOR_LENGTH));
}

/* `table` is hpu_opcode_units. */
HPU_VECTOR_INLINE hpu_vector units_of(hpu_vector words, hpu_vector table)
{
    const hpu_vector opcodes = words >> HPU_OPCODE_SHIFT;

    return hpu_vector_pick(table, table, opcodes / 4) >> opcodes % 4 * 8 & UINT8_MAX;
}

HPU_VECTOR_INLINE void append(struct list *list, __mmask16 chosen, hpu_vector words,
                              hpu_vector times)
{
    hpu_vector_append(list->words + list->count, chosen, words);
    list->count += hpu_vector_append(list->times + list->count, chosen, times);
}

/* Takes events up to the first that is of another IOp, of no unit, or out of step in time. */
HPU_VECTOR_CODE static void sort_by_stage(struct run *s, const struct hpu_machine *machine,
                                          const uint8_t *events, size_t count)
{
    const uint32_t refill = hpu_routine_refill(machine), id = (uint32_t)s->id << 16;
    const hpu_vector table = hpu_vector_load(hpu_opcode_units);
    hpu_vector times = (hpu_vector){0} + (uint32_t)machine->time;
    hpu_vector places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    struct list lists[STAGES];
    size_t at = 0, pbs_count = 0, refill_count = 0, taken = HPU_VECTOR_LENGTH;

    for (size_t stage = 0; stage < STAGES; stage++)
        lists[stage] =
            (struct list){.words = s->by_stage[stage][0], .times = s->by_stage[stage][1]};
    for (; taken == HPU_VECTOR_LENGTH && at + HPU_VECTOR_LENGTH <= count;
         at += taken, places += HPU_VECTOR_LENGTH) {
        const struct hpu_event_vectors lanes =
            hpu_event_vectors_load(events + at * sizeof(struct hpu_event));
        const hpu_vector before = hpu_vector_previous(lanes.time_low, times);
        const hpu_vector units = units_of(lanes.word, table);
        const __mmask16 issues = HPU_VECTOR_ARE(eq, lanes.rest, id | HPU_ISSUE);
        const __mmask16 unlocks = HPU_VECTOR_ARE(eq, lanes.rest, id | HPU_RD_UNLOCK);
        const __mmask16 retires = HPU_VECTOR_ARE(eq, lanes.rest, id | HPU_RETIRE);
        const __mmask16 pbs_retires = retires & HPU_VECTOR_ARE(eq, units, HPU_UNIT_PBS);
        const __mmask16 refills =
            refill == HPU_NO_REFILL ? 0 : HPU_VECTOR_ARE(eq, lanes.rest, refill << 8 | HPU_REFILL);
        const unsigned routine =
            (refills | issues | unlocks | retires) & HPU_VECTOR_ARE(lt, units, HPU_UNIT_UNKNOWN) &
            HPU_VECTOR_ARE(eq, lanes.time_high, (uint32_t)(s->high >> 32)) &
            HPU_VECTOR_ARE(ge, lanes.time_low, before) &
            (HPU_VECTOR_ARE(lt, lanes.time_low - before, HPU_IDLE_CYCLES) | pbs_retires);
        __mmask16 chosen = UINT16_MAX;

        if (HPU_UNLIKELY(routine != UINT16_MAX))
            chosen = first_lanes(taken = (size_t)__builtin_ctz(~routine));
        times = lanes.time_low;
        append(&lists[ISSUED], issues & chosen, lanes.word, times);
        append(&lists[UNLOCKED], unlocks & chosen, lanes.word, times);
        append(&lists[RETIRED], retires & chosen, lanes.word, times);
        pbs_count += hpu_vector_append(s->pbs_retires + pbs_count, pbs_retires & chosen, places);
        refill_count += hpu_vector_append(s->refills + refill_count, refills & chosen, places);
    }
    memcpy(s->stages, lists, sizeof lists);
    s->count = at;
    s->refill_count = refill_count;
}

/* How many of the queue's flights have passed the stage. */
static uint32_t passed(const struct hpu_queue *queue, size_t stage)
{
    return stage == ISSUED     ? hpu_queue_length(queue)
           : stage == UNLOCKED ? queue->next_unlock - queue->head
                               : 0;
}

/* Returns false unless all that is in flight is of this IOp and this lap of the low half. */
HPU_VECTOR_CODE static bool sort_by_unit(struct run *s, const struct hpu_machine *machine,
                                         size_t stage)
{
    const hpu_vector table = hpu_vector_load(hpu_opcode_units);
    const struct list all = s->stages[stage];
    struct list list = {.words = s->by_unit[stage][0], .times = s->by_unit[stage][1]};

    for (enum hpu_unit unit = 0; unit < HPU_UNIT_UNKNOWN; unit++) {
        const struct hpu_queue *queue = &machine->queues[unit];
        const uint32_t in_flight = passed(queue, stage);

        if (in_flight > hpu_queue_length(queue))
            return false;
        list = (struct list){.words = list.words + list.count, .times = list.times + list.count};
        for (; list.count < in_flight; list.count++) {
            const struct hpu_flight *flight = hpu_queue_at(queue, (uint32_t)list.count);
            const uint64_t time = stage == ISSUED ? flight->issued : flight->unlocked;

            if (flight->sync_id != s->id || flight->slot != s->slot || (time ^ s->high) >> 32 ||
                (list.count >= passed(queue, UNLOCKED) && flight->unlocked != HPU_NONE))
                return false;
            list.words[list.count] = flight->word;
            list.times[list.count] = (uint32_t)time;
        }
        for (size_t at = 0; at < all.count; at += HPU_VECTOR_LENGTH) {
            const hpu_vector words = hpu_vector_load(all.words + at);

            append(&list,
                   first_lanes(all.count - at) &
                       HPU_VECTOR_ARE(eq, units_of(words, table), (uint32_t)unit),
                   words, hpu_vector_load(all.times + at));
        }
        s->units[unit][stage] = list;
    }
    return true;
}

/* Whether each line of `later` is a later event of the same line's instruction in `earlier`. */
HPU_VECTOR_CODE static bool follows(struct list later, struct list earlier)
{
    unsigned faults = later.count > earlier.count;

    for (size_t at = 0; !faults && at < later.count; at += HPU_VECTOR_LENGTH)
        faults =
            first_lanes(later.count - at) & (HPU_VECTOR_ARE(neq, hpu_vector_load(later.words + at),
                                                            hpu_vector_load(earlier.words + at)) |
                                             HPU_VECTOR_ARE(le, hpu_vector_load(later.times + at),
                                                            hpu_vector_load(earlier.times + at)));
    return !faults;
}

static bool retires_before(const struct list *lists, size_t line, size_t issue)
{
    return line < lists[RETIRED].count && lists[RETIRED].times[line] < lists[ISSUED].times[issue];
}

/* Whether no Issue finds its queue full, or its own word still in flight. */
HPU_VECTOR_CODE static bool issues_are_routine(const struct list *lists,
                                               const struct hpu_queue *queue, uint8_t *latest)
{
    const uint32_t *const words = lists[ISSUED].words;
    const size_t count = lists[ISSUED].count, head = queue->head;

    memcpy(latest, queue->latest, sizeof queue->latest);
    for (size_t i = hpu_queue_length(queue); i < count; i++) {
        uint8_t *const last_alike = &latest[hpu_queue_hash(words[i])];
        const size_t back = (uint8_t)(head + i - *last_alike), line = i - HPU_MIN(back, i);

        if (HPU_UNLIKELY(words[line] == words[i]) && line != i && !retires_before(lists, line, i))
            return false;
        *last_alike = (uint8_t)(head + i);
    }
    for (size_t i = HPU_QUEUE_SIZE; i < count; i++)
        if (!retires_before(lists, i - HPU_QUEUE_SIZE, i))
            return false;
    return true;
}

HPU_VECTOR_CODE static bool is_routine(struct run *s, const struct hpu_machine *machine)
{
    for (size_t stage = 0; stage < STAGES; stage++)
        if (!sort_by_unit(s, machine, stage))
            return false;
    for (enum hpu_unit unit = 0; unit < HPU_UNIT_UNKNOWN; unit++) {
        const struct list *lists = s->units[unit];

        if (!follows(lists[UNLOCKED], lists[ISSUED]) || !follows(lists[RETIRED], lists[UNLOCKED]) ||
            !issues_are_routine(lists, &machine->queues[unit], s->latest[unit]))
            return false;
    }
    return true;
}

/* A line's flight, as it stood before the time `until`. */
HPU_INLINE struct hpu_flight flight_of(const struct run *s, const struct list *lists, size_t line,
                                       uint64_t until)
{
    const uint64_t unlocked =
        line < lists[UNLOCKED].count ? s->high | lists[UNLOCKED].times[line] : HPU_NONE;

    return (struct hpu_flight){.issued = s->high | lists[ISSUED].times[line],
                               .unlocked = unlocked < until ? unlocked : HPU_NONE,
                               .word = lists[ISSUED].words[line],
                               .sync_id = s->id,
                               .slot = s->slot};
}

/* Closing a batch looks at the first PBS that is in flight, which is that of this line if any. */
static void close_batch(const struct run *s, struct hpu_fold *fold, size_t line)
{
    const struct list *lists = s->units[HPU_UNIT_PBS];
    const uint64_t deadline = fold->machine.batch_deadline;
    struct hpu_queue *queue = &fold->machine.queues[HPU_UNIT_PBS];

    queue->tail = queue->head;
    if (line < lists[ISSUED].count && (s->high | lists[ISSUED].times[line]) < deadline)
        queue->flights[queue->tail++ % HPU_QUEUE_SIZE] = flight_of(s, lists, line, deadline);
    hpu_batch_close(fold);
}

HPU_VECTOR_CODE static void add_batches(const struct run *s, struct hpu_fold *fold,
                                        uint64_t position, uint64_t end_time)
{
    const struct list *lists = s->units[HPU_UNIT_PBS];
    struct hpu_machine *machine = &fold->machine;
    size_t line = 0;

    for (; line < lists[RETIRED].count; line++) {
        const struct hpu_event retire = {.time = s->high | lists[RETIRED].times[line],
                                         .word = lists[RETIRED].words[line]};
        const struct hpu_flight flight = flight_of(s, lists, line, HPU_NONE);

        if (HPU_LIKELY(machine->batch.size > 0 && retire.time < machine->batch_deadline)) {
            hpu_batch_extend(fold, &retire, &flight);
            continue;
        }
        machine->position = position + s->pbs_retires[line];
        close_batch(s, fold, line);
        machine->time = retire.time;
        hpu_batch_add(fold, &(struct hpu_event){.time = retire.time, .word = retire.word},
                      &(struct hpu_flight){.issued = flight.issued, .unlocked = flight.unlocked},
                      s->slot);
    }
    if (end_time >= machine->batch_deadline)
        close_batch(s, fold, line);
}

HPU_VECTOR_CODE static void advance_unit(const struct run *s, struct hpu_fold *fold,
                                         enum hpu_unit unit)
{
    const struct list *lists = s->units[unit];
    const struct list issued = lists[ISSUED], retired = lists[RETIRED];
    struct hpu_queue *queue = &fold->machine.queues[unit];
    const uint32_t first = queue->head;

    for (size_t line = 0; line < retired.count; line++)
        hpu_stats_add_instruction(&fold->stats, retired.words[line],
                                  retired.times[line] - issued.times[line]);
    for (size_t line = retired.count; line < issued.count; line++)
        queue->flights[(first + line) % HPU_QUEUE_SIZE] = flight_of(s, lists, line, HPU_NONE);
    memcpy(queue->latest, s->latest[unit], sizeof queue->latest);
    queue->head = first + (uint32_t)retired.count;
    queue->next_unlock = first + (uint32_t)lists[UNLOCKED].count;
    queue->tail = first + (uint32_t)issued.count;
}

static struct hpu_event event_at(const uint8_t *events, size_t at)
{
    struct hpu_event event;

    memcpy(&event, events + at * sizeof event, sizeof event);
    return event;
}

static void advance_iop(const struct run *s, struct hpu_machine *machine)
{
    static const enum hpu_event_kind kinds[STAGES] = {HPU_ISSUE, HPU_RD_UNLOCK, HPU_RETIRE};
    struct hpu_iop *iop = &machine->iops[s->slot];
    const struct list retired = s->stages[RETIRED];

    for (size_t stage = 0; stage < STAGES; stage++) {
        const struct list list = s->stages[stage];

        if (list.count > 0)
            iop->latest[kinds[stage]] = s->high | list.times[list.count - 1];
    }
    if (retired.count > 0)
        iop->first_retire = HPU_MIN(iop->first_retire, s->high | retired.times[0]);
    iop->instructions += s->stages[ISSUED].count;
    iop->pbs +=
        s->units[HPU_UNIT_PBS][ISSUED].count - hpu_queue_length(&machine->queues[HPU_UNIT_PBS]);
    machine->pool += (int64_t)s->refill_count - (int64_t)retired.count;
}

/* While the machine's time is still that of the event before the run. */
static void add_refills(const struct run *s, struct hpu_machine *machine, uint64_t position,
                        const uint8_t *events)
{
    const size_t count = s->refill_count;

    if (count == 0)
        return;
    hpu_routine_filling(machine)->latest[HPU_REFILL] = event_at(events, s->refills[count - 1]).time;
    if (!hpu_refills_are_stale(machine))
        return;
    for (size_t i = count - HPU_MIN(count, HPU_POOL_SIZE); i < count; i++) {
        const size_t at = s->refills[i];

        hpu_refills_note(&machine->refills, machine->refills.count + 1 + i,
                         event_at(events, at).time,
                         at > 0 ? event_at(events, at - 1).time : machine->time, position + at);
    }
    machine->refills.count += count;
}

/* Returns false, having changed nothing, if the observer has no room for them. */
static bool hand_over_words(const struct run *s, const struct hpu_observer *observer)
{
    const struct list list = s->stages[ISSUED];

    if (!observer || !observer->issued || list.count == 0)
        return true;

    struct hpu_issued *issued = &observer->issued[s->slot];
    if (!issued->next || list.count > (size_t)(issued->end - issued->next))
        return false;
    issued->next = mempcpy(issued->next, list.words, list.count * sizeof *list.words);
    return true;
}

ptrdiff_t hpu_fold_bulk(struct hpu_fold *fold, uint64_t position, const void *events, size_t count)
{
    struct hpu_machine *machine = &fold->machine;
    struct run s; /* Too large to clear. */

    s.high = machine->time >> 32 << 32;
    s.id = machine->newest_id;
    s.slot = machine->slot_by_id[s.id];
    if (!hpu_vectors || !hpu_is_routine_time(machine) || !s.slot || machine->iops[s.slot].cold ||
        machine->iops[s.slot].end != HPU_NONE ||
        (machine->batch.size > 0 && machine->batch.slot != s.slot))
        return 0;
    sort_by_stage(&s, machine, events, HPU_MIN(count, MOST_EVENTS));
    if (s.count < FEWEST_EVENTS)
        return 0;
    if (!is_routine(&s, machine) || !hand_over_words(&s, fold->observer))
        return -(ptrdiff_t)s.count;

    const uint64_t end_time = event_at(events, s.count - 1).time;
    advance_iop(&s, machine);
    add_refills(&s, machine, position, events);
    add_batches(&s, fold, position, end_time);
    for (enum hpu_unit unit = 0; unit < HPU_UNIT_UNKNOWN; unit++)
        advance_unit(&s, fold, unit);
    machine->time = end_time;
    machine->position = position + s.count - 1;
    return (ptrdiff_t)s.count;
}
#else
ptrdiff_t hpu_fold_bulk(struct hpu_fold *fold, uint64_t position, const void *events, size_t count)
{
    (void)fold, (void)position, (void)events, (void)count;
    return 0;
}
#endif
