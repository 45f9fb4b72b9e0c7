/* The fold's fast path. Nearly every event is routine: it is the one that its unit's queue expects,
 * in an IOp that is already open. But which unit and stage comes next is too irregular for a branch
 * predictor. So a tile of events is sorted, without branches, into a list for each unit and stage.
 * If nothing was lost, a unit's three lists hold the same instructions, and line by line they give
 * each one's times. Only the batches then take a walk, along the PBS Retires.
 *
 * Nothing changes until the tile has been cut down to events that are all routine. The rules are in
 * fold.c, and tests/unit/fast_paths.c holds the two to the same result. */
#include "daemon/analysis/fold_parts.h"
#include "hpu/event_sort.h"

#define EVENT sizeof(struct hpu_event)
#define FEWEST_EVENTS 16
#define LOOK_AHEAD 256              /* Events that are classified before the first is judged. */
#define MOST_CARRIED HPU_QUEUE_SIZE /* Flights, from before the tile. */
#define FIRST (2 * MOST_CARRIED * EVENT)
#define ROOM (HPU_TILE_EVENTS + HPU_SORT_SLACK)
#define NEVER UINT16_MAX

enum { ISSUED, UNLOCKED, RETIRED, STAGES };
enum { UNITS = HPU_UNIT_UNKNOWN };

struct list {
    uint16_t *places;
    size_t count;
};

struct tile {
    /* The Issues and RdUnlocks of what was in flight, and from FIRST to `end` the tile's own. */
    struct hpu_event events[2 * MOST_CARRIED + HPU_TILE_EVENTS];
    size_t end;
    uint64_t position;    /* Of the event at FIRST, */
    uint64_t time_before; /* and the time of the one before it. */

    struct list refills, issues; /* Of all units. These are entries: see place_of. */
    struct list lists[UNITS][STAGES];
    struct hpu_latency latencies[UNITS][MOST_CARRIED + HPU_TILE_EVENTS / STAGES]; /* By line. */
    size_t refills_noted;
    uint8_t latest[UNITS][256]; /* As in struct hpu_queue. */
    uint16_t by_kind[4][ROOM], by_unit[UNITS][STAGES][MOST_CARRIED + ROOM];
};

_Static_assert(sizeof((struct tile *)NULL)->events < NEVER, "places fit");

HPU_INLINE const struct hpu_event *at(const struct tile *tile, size_t place)
{
    return (const struct hpu_event *)((const char *)tile->events + place);
}

HPU_INLINE size_t place_of(size_t entry)
{
    return entry - entry % HPU_CLASSES;
}

/* An event's second half: its word, and above that its kind, flags and sync_id. */
HPU_INLINE uint64_t key_of(const void *event)
{
    uint64_t key;

    memcpy(&key, (const char *)event + offsetof(struct hpu_event, word), sizeof key);
    return key;
}

static uint64_t position_of(const struct tile *tile, size_t place)
{
    return tile->position + (place - FIRST) / EVENT;
}

static uint64_t time_before(const struct tile *tile, size_t place)
{
    return place == FIRST ? tile->time_before : at(tile, place)[-1].time;
}

static bool refills_are_stale(const struct hpu_machine *machine)
{
    return machine->stale && machine->newest && machine->iops[machine->newest].stale;
}

static unsigned slot_of(const struct hpu_machine *machine, const struct hpu_event *event)
{
    if (event->kind != HPU_REFILL)
        return machine->slot_by_id[event->sync_id];
    if (refills_are_stale(machine))
        return event->flags == HPU_EVENT_STALE ? machine->newest : 0;
    return machine->ids_step && !event->flags && event->sync_id == machine->filling_id
               ? machine->filling
               : 0;
}

/* Whether its kind, flags and sync_id allow that. */
static bool may_be_routine(const struct hpu_machine *machine, const struct hpu_event *event)
{
    const unsigned slot = slot_of(machine, event);
    const struct hpu_iop *iop = &machine->iops[slot];

    return event->kind >= HPU_REFILL && event->kind <= HPU_RETIRE && slot &&
           iop->start != HPU_NONE && !(iop->cold && iop->mixed);
}

/* The last four bytes that this kind most likely has; or some that it cannot have, if those would
 * not be routine. */
static uint32_t usual_rest(const struct hpu_machine *machine, uint8_t kind)
{
    struct hpu_event event = {.kind = kind, .sync_id = machine->newest_id};

    if (kind == HPU_REFILL && refills_are_stale(machine))
        event = (struct hpu_event){.kind = kind, .flags = HPU_EVENT_STALE};
    return hpu_event_rest(&event) + !may_be_routine(machine, &event);
}

/* Returns how many come before the first that cannot be routine, whatever the others are. */
static size_t classify(const struct hpu_machine *machine, const uint8_t *events, size_t count,
                       uint16_t *entries)
{
    uint16_t steps[LOOK_AHEAD], unusual[LOOK_AHEAD];
    uint32_t rests[4];

    for (unsigned kind = HPU_REFILL; kind <= HPU_RETIRE; kind++)
        rests[kind % 4] = usual_rest(machine, (uint8_t)kind);
    for (size_t done = 0; done < count; done += LOOK_AHEAD) {
        const struct hpu_classifying job = {.events = events + done * EVENT,
                                            .count = HPU_MIN(LOOK_AHEAD, count - done),
                                            .place = FIRST + done * EVENT,
                                            .time = done ? hpu_event_at(events, done - 1).time
                                                         : machine->time,
                                            .usual_step = HPU_IDLE_CYCLES,
                                            .rests = rests,
                                            .entries = entries + done,
                                            .steps = steps,
                                            .unusual = unusual};

        for (size_t i = 0, found = hpu_events_classify(&job); i < found; i++) {
            const size_t index = unusual[i];
            const struct hpu_event event = hpu_event_at(job.events, index);
            const uint64_t before = index ? hpu_event_at(job.events, index - 1).time : job.time;
            const enum hpu_unit unit = hpu_insn_unit(event.word);
            const bool ends_silence = event.kind == HPU_RETIRE && unit == HPU_UNIT_PBS;

            if (event.time - before >= (ends_silence ? UINT32_MAX : HPU_IDLE_CYCLES) ||
                unit == HPU_UNIT_SYNC || !may_be_routine(machine, &event))
                return done + index;
        }
    }
    return count;
}

static void sort(struct tile *tile, const uint16_t *entries, size_t count)
{
    uint16_t *ends[4] = {tile->by_kind[0], tile->by_kind[1], tile->by_kind[2], tile->by_kind[3]};
    struct list kinds[4];

    hpu_entries_sort(entries, count, HPU_BY_KIND, ends);
    for (size_t i = 0; i < HPU_COUNT(kinds); i++)
        kinds[i] = (struct list){tile->by_kind[i], (size_t)(ends[i] - tile->by_kind[i])};
    tile->refills = kinds[0];
    tile->issues = kinds[1];
    for (size_t stage = ISSUED; stage <= RETIRED; stage++) {
        for (size_t unit = 0; unit < UNITS; unit++)
            ends[unit] = tile->lists[unit][stage].places =
                tile->by_unit[unit][stage] + MOST_CARRIED;
        hpu_entries_sort(kinds[1 + stage].places, kinds[1 + stage].count, HPU_BY_UNIT, ends);
        for (size_t unit = 0; unit < UNITS; unit++)
            tile->lists[unit][stage].count = (size_t)(ends[unit] - tile->lists[unit][stage].places);
    }
}

static void prepend(struct tile *tile, struct list *list, size_t *place, struct hpu_event event)
{
    *place -= sizeof event;
    tile->events[*place / sizeof event] = event;
    *--list->places = (uint16_t)*place;
    list->count++;
}

/* Starts each list with what is in flight. Returns false if lost events have left that in disorder.
 */
static bool carry_flights(struct tile *tile, const struct hpu_machine *machine)
{
    size_t place = FIRST;

    for (size_t unit = 0; unit < UNITS; unit++) {
        const struct hpu_queue *queue = &machine->queues[unit];
        const uint32_t unlocked = queue->next_unlock - queue->head;
        struct list *lists = tile->lists[unit];

        if (unlocked > hpu_queue_length(queue))
            return false;
        for (uint32_t line = hpu_queue_length(queue); line-- > 0;) {
            const struct hpu_flight *flight = hpu_queue_at(queue, line);
            struct hpu_event event = {.word = flight->word, .sync_id = flight->sync_id};

            if (flight->slot != machine->slot_by_id[flight->sync_id] ||
                (line >= unlocked && flight->unlocked != HPU_NONE))
                return false;
            event.time = flight->unlocked;
            if (line < unlocked)
                prepend(tile, &lists[UNLOCKED], &place, event);
            event.time = flight->issued;
            prepend(tile, &lists[ISSUED], &place, event);
        }
    }
    return true;
}

/* The following return the place of an event that is not routine, or NEVER. */

/* Whether two places hold events of one instruction, in this order. */
HPU_INLINE bool follows(const struct tile *tile, size_t later, size_t earlier)
{
    const uint64_t instruction = key_of(&(struct hpu_event){.word = ~0U, .sync_id = UINT8_MAX});

    return HPU_LIKELY(later > earlier) &&
           HPU_LIKELY(((key_of(at(tile, earlier)) ^ key_of(at(tile, later))) & instruction) == 0);
}

/* A line must be one instruction's. Its Issue may not have an unknown opcode, or find its own word
 * still in flight. `lives` has the word and the Retire's place of each recent line, by its number
 * in the queue. `stage` is the last that the line has reached. */
HPU_INLINE size_t check_line(struct tile *tile, size_t unit, size_t line, size_t stage,
                             uint8_t number, uint64_t *lives)
{
    const struct list *lists = tile->lists[unit];
    const size_t issue = lists[ISSUED].places[line];
    const size_t unlock = stage >= UNLOCKED ? lists[UNLOCKED].places[line] : NEVER;
    const size_t retire = stage == RETIRED ? lists[RETIRED].places[line] : NEVER;
    const uint64_t word = (uint32_t)key_of(at(tile, issue));
    uint8_t *const alike = &tile->latest[unit][hpu_queue_hash((uint32_t)word)];

    if (stage >= UNLOCKED && !follows(tile, unlock, issue))
        return unlock;
    if (stage == RETIRED && !follows(tile, retire, unlock))
        return retire;
    if (stage == RETIRED)
        tile->latencies[unit][line] =
            hpu_latency_of((uint32_t)word, at(tile, retire)->time - at(tile, issue)->time);
    if (HPU_LIKELY(issue >= FIRST)) {
        if (HPU_UNLIKELY(lives[*alike] - (word << 32 | issue) <= NEVER ||
                         hpu_insn_unit((uint32_t)word) != unit))
            return issue;
        *alike = number;
    }
    lives[number] = word << 32 | retire;
    return 0;
}

HPU_INLINE size_t check_lines(struct tile *tile, size_t unit, size_t stage, size_t head,
                              uint64_t *lives)
{
    const struct list *lists = tile->lists[unit];

    for (size_t line = stage == RETIRED ? 0 : lists[stage + 1].count, to = lists[stage].count,
                fault;
         line < to; line++)
        if (HPU_UNLIKELY(fault =
                             check_line(tile, unit, line, stage, (uint8_t)(head + line), lives)))
            return fault;
    return NEVER;
}

__attribute__((noinline)) static size_t check_unit(struct tile *restrict tile,
                                                   const struct hpu_queue *queue, size_t unit,
                                                   uint64_t *restrict lives)
{
    const struct list *lists = tile->lists[unit];
    const struct list issued = lists[ISSUED], retired = lists[RETIRED];
    size_t fault;

    for (size_t stage = UNLOCKED; stage <= RETIRED; stage++)
        if (lists[stage].count > lists[stage - 1].count)
            return lists[stage].places[lists[stage - 1].count];
    for (size_t full = HPU_QUEUE_SIZE, line = 0; full < issued.count; full++, line++)
        if (line == retired.count || retired.places[line] > issued.places[full])
            return issued.places[full];
    memcpy(tile->latest[unit], queue->latest, sizeof queue->latest);
    if ((fault = check_lines(tile, unit, RETIRED, queue->head, lives)) != NEVER ||
        (fault = check_lines(tile, unit, UNLOCKED, queue->head, lives)) != NEVER)
        return fault;
    return check_lines(tile, unit, ISSUED, queue->head, lives);
}

/* Just after a break, Issues that outnumber the Refills show that the trace began in mid-work. */
static size_t check_refills(const struct tile *tile, const struct hpu_machine *machine)
{
    int64_t waiting = machine->pool - (int64_t)hpu_machine_in_flight(machine);
    bool cold = false;

    HPU_EACH_SLOT (slot, machine)
        cold |= machine->iops[slot].cold;
    for (size_t place = FIRST; cold && place < tile->end; place += EVENT) {
        waiting += (at(tile, place)->kind == HPU_REFILL) - (at(tile, place)->kind == HPU_ISSUE);
        if (waiting < -HPU_EXCUSED_REFILLS)
            return place;
    }
    return NEVER;
}

/* The last check, which takes effect if it passes: the observer needs room for the words. */
static size_t hand_over_words(const struct tile *tile, const struct hpu_machine *machine,
                              struct hpu_issued *by_slot)
{
    const struct list issues = tile->issues;

    for (size_t line = 0; line < issues.count;) {
        const struct hpu_event *issue = at(tile, place_of(issues.places[line]));
        const uint8_t id = issue->sync_id;
        struct hpu_issued *const issued = &by_slot[machine->slot_by_id[id]];
        uint32_t *next = issued->next;

        if (next == issued->end) {
            for (size_t i = 0; i < line; i++)
                by_slot[machine->slot_by_id[at(tile, place_of(issues.places[i]))->sync_id]].next--;
            return place_of(issues.places[line]);
        }
        do
            *next++ = issue->word;
        while (++line < issues.count && next < issued->end &&
               (issue = at(tile, place_of(issues.places[line])))->sync_id == id);
        issued->next = next;
    }
    return NEVER;
}

static size_t check(struct tile *tile, const struct hpu_fold *fold)
{
    uint64_t lives[256] = {0};
    size_t fault = check_refills(tile, &fold->machine);

    for (size_t unit = 0; unit < UNITS; unit++) {
        const size_t own = check_unit(tile, &fold->machine.queues[unit], unit, lives);

        fault = HPU_MIN(fault, own);
    }
    if (fault == NEVER && fold->observer && fold->observer->issued)
        return hand_over_words(tile, &fold->machine, fold->observer->issued);
    return fault;
}

static void shorten(struct list *list, size_t end)
{
    while (list->count > 0 && list->places[list->count - 1] >= end)
        list->count--;
}

static void cut(struct tile *tile, size_t end)
{
    shorten(&tile->refills, end);
    shorten(&tile->issues, end);
    for (size_t unit = 0; unit < UNITS; unit++)
        for (size_t stage = ISSUED; stage <= RETIRED; stage++)
            shorten(&tile->lists[unit][stage], end);
    tile->end = end;
}

/* A line's flight, as it stood before the event at `place`. */
HPU_INLINE struct hpu_flight flight_of(const struct tile *tile, const struct hpu_machine *machine,
                                       const struct list *lists, size_t line, size_t place)
{
    const struct hpu_event *issue = at(tile, lists[ISSUED].places[line]);
    const size_t unlock = line < lists[UNLOCKED].count ? lists[UNLOCKED].places[line] : NEVER;

    return (struct hpu_flight){.issued = issue->time,
                               .unlocked = unlock < place ? at(tile, unlock)->time : HPU_NONE,
                               .word = issue->word,
                               .sync_id = issue->sync_id,
                               .slot = machine->slot_by_id[issue->sync_id]};
}

/* Notes the stale Refills before `end`, of which only a pool's worth are kept. */
static void note_refills(struct tile *tile, struct hpu_machine *machine, size_t end)
{
    const struct list list = tile->refills;
    const uint64_t first_number = machine->refills.count - tile->refills_noted + 1;
    size_t line = tile->refills_noted;

    if (!refills_are_stale(machine))
        return;
    if (end == tile->end)
        line = HPU_MAX(line, list.count - HPU_MIN(list.count, HPU_POOL_SIZE));
    for (size_t place; line < list.count && (place = place_of(list.places[line])) < end; line++)
        hpu_refills_note(&machine->refills, first_number + line, at(tile, place)->time,
                         time_before(tile, place), position_of(tile, place));
    machine->refills.count = first_number + line - 1;
    tile->refills_noted = line;
}

/* Closes the batch at the first event that is past its deadline. What that looks at is brought up
 * to there: the time, the latest event of any IOp, and the first PBS in flight, which is that of
 * `line` if any. An observer may look at the Refills too. */
static void close_batch(struct tile *tile, struct hpu_fold *fold, size_t line)
{
    const struct list *lists = tile->lists[HPU_UNIT_PBS];
    struct hpu_machine *machine = &fold->machine;
    struct hpu_queue *queue = &machine->queues[HPU_UNIT_PBS];
    size_t place = line > 0 ? lists[RETIRED].places[line - 1] : FIRST;

    while (at(tile, place)->time < machine->batch_deadline)
        place += EVENT;
    machine->position = position_of(tile, place);
    machine->time = time_before(tile, place);
    if (place > FIRST) {
        const struct hpu_event *last = at(tile, place) - 1;

        machine->iops[slot_of(machine, last)].latest[last->kind] = last->time;
    }
    queue->tail = queue->head;
    if (line < lists[ISSUED].count && lists[ISSUED].places[line] < place)
        queue->flights[queue->tail++ % HPU_QUEUE_SIZE] =
            flight_of(tile, machine, lists, line, place);
    if (fold->observer)
        note_refills(tile, machine, place);
    hpu_batch_close(fold);
}

static void add_batches(struct tile *tile, struct hpu_fold *fold)
{
    const struct list *lists = tile->lists[HPU_UNIT_PBS];
    struct hpu_machine *machine = &fold->machine;
    size_t line = 0;

    for (; line < lists[RETIRED].count; line++) {
        const size_t place = lists[RETIRED].places[line];
        const struct hpu_event *retire = at(tile, place);

        if (HPU_LIKELY(machine->batch.size > 0 && retire->time < machine->batch_deadline)) {
            hpu_batch_extend(fold, retire, at(tile, lists[UNLOCKED].places[line])->time);
            continue;
        }
        if (machine->batch.size > 0)
            close_batch(tile, fold, line);

        const struct hpu_flight flight = flight_of(tile, machine, lists, line, place);
        machine->position = position_of(tile, place);
        machine->time = retire->time;
        hpu_batch_add(fold, retire, &flight, flight.slot);
    }
    if (time_before(tile, tile->end) >= machine->batch_deadline)
        close_batch(tile, fold, line);
}

/* Lines [from, to) of a unit, which are one IOp's. */
static void add_to_iop(const struct tile *tile, struct hpu_iop *iop, size_t unit, size_t from,
                       size_t to, size_t carried)
{
    const struct list *lists = tile->lists[unit];
    const size_t issues = to - HPU_MIN(HPU_MAX(from, carried), to);

    iop->instructions += issues;
    iop->pbs += unit == HPU_UNIT_PBS ? issues : 0;
    if (from < lists[RETIRED].count)
        iop->first_retire = HPU_MIN(iop->first_retire, at(tile, lists[RETIRED].places[from])->time);
    for (size_t stage = ISSUED; stage <= RETIRED; stage++) {
        const size_t end = HPU_MIN(to, lists[stage].count);
        const size_t place = end > from ? lists[stage].places[end - 1] : 0;
        uint64_t *latest = &iop->latest[HPU_ISSUE + stage];

        if (place >= FIRST)
            *latest = HPU_MAX(*latest, at(tile, place)->time);
    }
}

static void add_unit(const struct tile *tile, struct hpu_fold *fold, size_t unit, size_t carried)
{
    const struct list *lists = tile->lists[unit];
    const struct list issued = lists[ISSUED], retired = lists[RETIRED];
    struct hpu_machine *machine = &fold->machine;
    struct hpu_queue *queue = &machine->queues[unit];
    const uint32_t head = queue->head;
    const bool one_iop = (machine->used_slots & (machine->used_slots - 1)) == 0;

    for (size_t from = 0, to = 1; from < issued.count; from = to++) {
        const uint8_t id = at(tile, issued.places[from])->sync_id;

        to = one_iop ? issued.count : to;
        while (to < issued.count && at(tile, issued.places[to])->sync_id == id)
            to++;
        add_to_iop(tile, &machine->iops[machine->slot_by_id[id]], unit, from, to, carried);
    }
    if (!fold->observer || !fold->observer->without_latencies)
        hpu_stats_add_instructions(&fold->stats, tile->latencies[unit], retired.count);
    for (size_t line = retired.count; line < issued.count; line++)
        queue->flights[(head + line) % HPU_QUEUE_SIZE] =
            flight_of(tile, machine, lists, line, NEVER);
    memcpy(queue->latest, tile->latest[unit], sizeof queue->latest);
    queue->head = head + (uint32_t)retired.count;
    queue->next_unlock = head + (uint32_t)lists[UNLOCKED].count;
    queue->tail = head + (uint32_t)issued.count;
    machine->pool -= (int64_t)retired.count;
}

static void note_scheduler(const struct tile *tile, struct hpu_machine *machine)
{
    bool shown = machine->of_board;

    for (size_t line = 0; !shown && line < tile->refills.count; line++) {
        const size_t place = place_of(tile->refills.places[line]);

        shown = place == FIRST ? machine->after_issue : at(tile, place)[-1].kind == HPU_ISSUE;
    }
    machine->of_board = shown;
    machine->after_issue = at(tile, tile->end)[-1].kind == HPU_ISSUE;
}

static void add(struct tile *tile, struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;
    const struct list refills = tile->refills;
    size_t carried[UNITS];

    for (size_t unit = 0; unit < UNITS; unit++)
        carried[unit] = hpu_queue_length(&machine->queues[unit]);
    add_batches(tile, fold);
    for (size_t unit = 0; unit < UNITS; unit++)
        add_unit(tile, fold, unit, carried[unit]);
    note_refills(tile, machine, tile->end);
    note_scheduler(tile, machine);
    if (refills.count > 0) {
        const struct hpu_event *last = at(tile, place_of(refills.places[refills.count - 1]));

        machine->iops[slot_of(machine, last)].latest[HPU_REFILL] = last->time;
    }
    machine->pool += (int64_t)refills.count;
    machine->time = time_before(tile, tile->end);
    machine->position = position_of(tile, tile->end) - 1;
}

/* Near the end of time, a step back could pass for one forwards. */
static bool is_routine_time(const struct hpu_machine *machine)
{
    return machine->waiting_count == 0 && machine->quiet_limit == HPU_IDLE_CYCLES &&
           machine->time < HPU_NONE / 2 && hpu_machine_in_flight(machine) <= MOST_CARRIED &&
           (machine->batch.size == 0 || hpu_iop_is_running(machine, machine->batch.slot));
}

size_t hpu_fold_routine(struct hpu_fold *fold, uint64_t position, const void *events, size_t count)
{
    uint16_t entries[ROOM];
    struct tile tile; /* Too large to clear. */

    if (count < FEWEST_EVENTS || !is_routine_time(&fold->machine) ||
        (count = classify(&fold->machine, events, count, entries)) < FEWEST_EVENTS)
        return 0;
    memcpy(tile.events + FIRST / EVENT, events, count * EVENT);
    tile.end = FIRST + count * EVENT;
    tile.position = position;
    tile.time_before = fold->machine.time;
    tile.refills_noted = 0;
    sort(&tile, entries, count);
    if (!carry_flights(&tile, &fold->machine))
        return 0;
    for (size_t fault; (fault = check(&tile, fold)) != NEVER;)
        cut(&tile, fault);
    if (tile.end > FIRST)
        add(&tile, fold);
    return (tile.end - FIRST) / EVENT;
}
