/* A life moves through three lines: `waiting` from its Refill, its unit's `flying` from its Issue,
 * and for a PBS `members` from its Retire until its batch closes.
 *
 * Dependencies come from Issue order, which a board's trace has too. The locks make any two
 * instructions that conflict issue in program order, so at an Issue the latest write and the latest
 * read of each place are those that the scheduler made it wait for.
 *
 * A replay may begin anywhere and events may be lost, so a life can start at any stage, and a full
 * line gives up on its oldest. */
#include "daemon/explain/tracker.h"

#include "daemon/analysis/fold.h"
#include "hpu/model/locks.h"

#define LINE_SIZE HPU_QUEUE_SIZE
#define LIVES ((HPU_UNITS + 2) * LINE_SIZE + 2)
#define RECENT_IOPS 256
#define PAGE_LOCKS 256

/* A scheduler that has something to do is never silent for this long. */
#define ASLEEP_CYCLES 256

/* A ring, since it is mostly the oldest that leaves. */
struct line {
    uint32_t first, count;
    uint32_t words[LINE_SIZE];
    struct hpu_life *lives[LINE_SIZE];
};

#define AT(line, member, at) (line)->member[((line)->first + (at)) % LINE_SIZE]

struct lock {
    struct hpu_moment opened; /* When it last was. */
    uint32_t holders;         /* That have been issued. Counted for reads and writes only. */
};

struct progress {
    uint64_t iop, refills;
    struct lock sync;
};

struct hpu_tracker {
    hpu_life_sink *sink;
    void *context;
    uint64_t next_id;
    uint64_t first_id; /* Lives before it are from before time stepped back. */

    struct line waiting, flying[HPU_UNITS], members;
    struct hpu_life *finished; /* By the latest event. */

    uint64_t time, awake_since, last_refill;
    bool logs_unlocks;
    struct hpu_moment departure, refill_room;
    struct hpu_moment batch_retire; /* The first of the latest closed batch. */
    struct {
        struct hpu_moment retire;
        uint64_t issued;
    } latest[HPU_UNITS];
    struct progress iops[RECENT_IOPS];

    size_t spare_count;
    struct hpu_life *spare[LIVES];
    struct hpu_life lives[LIVES];
    struct lock *pages[HPU_LOCKS / PAGE_LOCKS + 1]; /* Made on first use: programs use few. */
};

struct hpu_tracker *hpu_tracker_new(hpu_life_sink *sink, void *context)
{
    struct hpu_tracker *tracker = hpu_alloc(1, sizeof *tracker);

    tracker->sink = sink;
    tracker->context = context;
    tracker->next_id = tracker->first_id = 1;
    for (size_t i = 0; i < LIVES; i++)
        tracker->spare[tracker->spare_count++] = &tracker->lives[i];
    return tracker;
}

void hpu_tracker_free(struct hpu_tracker *tracker)
{
    for (size_t i = 0; tracker && i < HPU_COUNT(tracker->pages); i++)
        hpu_free(tracker->pages[i]);
    hpu_free(tracker);
}

/* With no branch, since none would be predicted. */
HPU_INLINE void keep_later(const struct hpu_tracker *tracker, struct hpu_moment *kept,
                           struct hpu_moment other)
{
    const uint64_t later =
        -(uint64_t)((other.id >= tracker->first_id) & (other.time >= kept->time));

    kept->time ^= (kept->time ^ other.time) & later;
    kept->which ^= (kept->which ^ other.which) & later;
}

static struct hpu_life *new_life(struct hpu_tracker *tracker, const struct hpu_event *event,
                                 const struct hpu_iop *iop)
{
    struct hpu_life *life = tracker->spare[--tracker->spare_count];
    const struct hpu_operands operands = hpu_insn_operands(event->word);

    /* Field by field: to clear it all first takes a slow string instruction. */
    life->id = tracker->next_id++;
    life->iop = iop ? iop->number : HPU_NONE;
    life->index = life->entered = life->issued = life->unlocked = HPU_NONE;
    life->begun = life->retired = HPU_NONE;
    life->room = life->release = life->read_gate = life->gate = (struct hpu_moment){0};
    life->tag = 0;
    life->early = false;
    life->word = event->word;
    life->flags = event->flags;
    life->operands = operands;
    return life;
}

static struct progress *progress_of(struct hpu_tracker *tracker, uint64_t iop)
{
    struct progress *progress = &tracker->iops[iop % RECENT_IOPS];

    if (progress->iop != iop)
        *progress = (struct progress){.iop = iop};
    return progress;
}

/* One life's dealings with the locks. */
struct visit {
    struct hpu_tracker *tracker;
    struct hpu_life *life;
    int change;
    struct hpu_moment now;
};

HPU_INLINE struct lock *lock_of(const struct visit *visit, enum hpu_lock_kind lock, uint32_t key)
{
    if (lock == HPU_LOCK_SYNC)
        return &progress_of(visit->tracker, visit->life->iop)->sync;

    const size_t number = hpu_lock_number(lock, key);
    struct lock **page = &visit->tracker->pages[number / PAGE_LOCKS];
    if (!*page)
        *page = hpu_alloc(PAGE_LOCKS, sizeof **page);
    return &(*page)[number % PAGE_LOCKS];
}

static inline void count_holder(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    const struct visit *visit = context;

    if (lock <= HPU_LOCK_WRITE)
        lock_of(visit, lock, key)->holders += (uint32_t)visit->change;
}

static inline void note_opening(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    const struct visit *visit = context;

    lock_of(visit, lock, key)->opened = visit->now;
}

static inline void note_wait(void *context, enum hpu_lock_kind kind, uint32_t key)
{
    const struct visit *visit = context;
    const struct lock *lock = lock_of(visit, kind, key);

    keep_later(visit->tracker, &visit->life->release, lock->opened);
    visit->life->early |=
        lock->holders > 0 && (kind != HPU_LOCK_READ || visit->tracker->logs_unlocks);
}

/* Adds 1 or -1 to the holders of the places that it has yet to read and to write. */
HPU_INLINE void count_locks(struct hpu_tracker *tracker, struct hpu_life *life, int reads,
                            int writes)
{
    if (life->issued == HPU_NONE)
        return;
    if (life->unlocked == HPU_NONE)
        hpu_locks_held_until(HPU_RD_UNLOCK, life->word, &life->operands, count_holder,
                             &(struct visit){.tracker = tracker, .life = life, .change = reads});
    if (writes)
        hpu_locks_held_until(HPU_RETIRE, life->word, &life->operands, count_holder,
                             &(struct visit){.tracker = tracker, .life = life, .change = writes});
}

HPU_INLINE void open_locks(struct hpu_tracker *tracker, struct hpu_life *life, uint8_t kind,
                           uint64_t time)
{
    hpu_locks_held_until(kind, life->word, &life->operands, note_opening,
                         &(struct visit){.tracker = tracker,
                                         .life = life,
                                         .now = hpu_life_moment(life, kind, time)});
}

static void finish(struct hpu_tracker *tracker, struct hpu_life *life)
{
    if (life->retired == HPU_NONE)
        count_locks(tracker, life, -1, -1);
    tracker->sink(tracker->context, life);
    tracker->spare[tracker->spare_count++] = life;
}

static void finish_latest(struct hpu_tracker *tracker)
{
    if (tracker->finished)
        finish(tracker, tracker->finished);
    tracker->finished = NULL;
}

HPU_INLINE struct hpu_life *take(struct line *line, uint32_t at)
{
    struct hpu_life *life = AT(line, lives, at);

    for (; at > 0; at--) {
        AT(line, words, at) = AT(line, words, at - 1);
        AT(line, lives, at) = AT(line, lives, at - 1);
    }
    line->first++;
    line->count--;
    return life;
}

static void join(struct hpu_tracker *tracker, struct line *line, struct hpu_life *life)
{
    if (line->count == LINE_SIZE)
        finish(tracker, take(line, 0));
    AT(line, words, line->count) = life->word;
    AT(line, lives, line->count++) = life;
}

static void finish_line(struct hpu_tracker *tracker, struct line *line)
{
    for (uint32_t at = 0; at < line->count; at++)
        finish(tracker, AT(line, lives, at));
    line->count = 0;
}

/* Its place in the line, or the line's length. */
static uint32_t find_flight(const struct line *line, const struct hpu_flight *flight)
{
    uint32_t at = 0;

    while (at < line->count &&
           (AT(line, words, at) != flight->word || AT(line, lives, at)->issued != flight->issued))
        at++;
    return at;
}

static struct hpu_life *refill(struct hpu_tracker *tracker, const struct hpu_event *event,
                               const struct hpu_iop *iop)
{
    tracker->last_refill = event->time;
    tracker->refill_room = tracker->departure;
    if (event->flags & HPU_EVENT_STALE)
        return NULL;

    struct hpu_life *life = new_life(tracker, event, iop);
    life->entered = event->time;
    life->index = progress_of(tracker, life->iop)->refills++;
    keep_later(tracker, &life->room, tracker->departure);
    join(tracker, &tracker->waiting, life);
    return life;
}

/* Identical words share a destination, so the oldest issues first. */
static struct hpu_life *take_waiting(struct hpu_tracker *tracker, const struct hpu_event *event,
                                     const struct hpu_iop *iop)
{
    struct line *line = &tracker->waiting;

    for (uint32_t at = 0; iop && at < line->count; at++)
        if (AT(line, words, at) == event->word && AT(line, lives, at)->iop == iop->number)
            return take(line, at);
    return new_life(tracker, event, iop);
}

static struct hpu_life *issue(struct hpu_tracker *tracker, const struct hpu_event *event,
                              const struct hpu_iop *iop)
{
    struct hpu_life *life = take_waiting(tracker, event, iop);
    enum hpu_unit unit = hpu_insn_unit(event->word);

    life->issued = event->time;
    hpu_locks_awaited(life->word, &life->operands, note_wait,
                      &(struct visit){.tracker = tracker, .life = life});
    open_locks(tracker, life, HPU_ISSUE, event->time);
    count_locks(tracker, life, 1, 1);

    /* Had it been in the pool with its locks open, the scheduler would not have slept. */
    if (iop && iop->stale && life->release.time < tracker->awake_since &&
        tracker->last_refill >= tracker->awake_since)
        keep_later(tracker, &life->room, tracker->refill_room);

    if (unit == HPU_UNIT_SYNC) {
        tracker->departure = hpu_life_moment(life, HPU_ISSUE, event->time);
        tracker->finished = life;
    } else {
        join(tracker, &tracker->flying[unit], life);
    }
    return life;
}

/* Returns its place in its unit's line, where it is put if its Issue came before the replay. */
HPU_INLINE uint32_t find_or_adopt(struct hpu_tracker *tracker, const struct hpu_event *event,
                                  const struct hpu_iop *iop, const struct hpu_flight *flight)
{
    struct line *line = &tracker->flying[hpu_insn_unit(event->word)];
    uint32_t at = find_flight(line, flight);

    if (at < line->count)
        return at;

    struct hpu_life *life = new_life(tracker, event, iop);
    life->issued = flight->issued;
    life->unlocked = event->kind == HPU_RETIRE ? flight->unlocked : HPU_NONE;
    count_locks(tracker, life, 1, 1);
    join(tracker, line, life);
    return line->count - 1;
}

/* Its own Issue, or the Retire of the one before it. Loads and stores share an element. */
HPU_INLINE struct hpu_moment turn_of(const struct hpu_tracker *tracker, const struct hpu_life *life)
{
    enum hpu_unit unit = hpu_insn_unit(life->word);
    enum hpu_unit sibling = unit == HPU_UNIT_LD ? HPU_UNIT_ST : HPU_UNIT_LD;
    struct hpu_moment turn = hpu_life_moment(life, HPU_ISSUE, life->issued);

    keep_later(tracker, &turn, tracker->latest[unit].retire);
    if (unit <= HPU_UNIT_ST && tracker->latest[sibling].issued < life->issued)
        keep_later(tracker, &turn, tracker->latest[sibling].retire);
    return turn;
}

static void unlock(struct hpu_tracker *tracker, struct hpu_life *life, uint64_t time)
{
    count_locks(tracker, life, -1, 0);
    open_locks(tracker, life, HPU_RD_UNLOCK, time);
    tracker->logs_unlocks = true;
    life->unlocked = time;
    life->read_gate = turn_of(tracker, life);

    /* PBS read side by side. One waited for a place only if its read closely follows a Retire. */
    if (hpu_insn_unit(life->word) == HPU_UNIT_PBS &&
        life->read_gate.time - life->issued < time - life->read_gate.time)
        life->read_gate = hpu_life_moment(life, HPU_ISSUE, life->issued);
}

static void retire(struct hpu_tracker *tracker, struct hpu_life *life, uint64_t time)
{
    enum hpu_unit unit = hpu_insn_unit(life->word);
    struct hpu_moment now = hpu_life_moment(life, HPU_RETIRE, time);

    count_locks(tracker, life, -1, -1);
    open_locks(tracker, life, HPU_RETIRE, time);
    life->retired = time;
    if (unit == HPU_UNIT_PBS) {
        join(tracker, &tracker->members, life);
    } else {
        life->gate = turn_of(tracker, life);
        life->begun = life->gate.time;
        tracker->finished = life;
    }
    tracker->departure = tracker->latest[unit].retire = now;
    tracker->latest[unit].issued = life->issued;
}

static void pass_time(struct hpu_tracker *tracker, uint64_t time)
{
    if (time < tracker->time) {
        hpu_tracker_flush(tracker);
        tracker->first_id = tracker->next_id;
        tracker->last_refill = 0;
    }
    if (time - tracker->time > ASLEEP_CYCLES)
        tracker->awake_since = time;
    tracker->time = time;
}

struct hpu_life *hpu_tracker_event(struct hpu_tracker *tracker, const struct hpu_event *event,
                                   const struct hpu_iop *iop, const struct hpu_flight *flight)
{
    enum hpu_unit unit = hpu_insn_unit(event->word);
    struct hpu_life *life = NULL;

    finish_latest(tracker);
    if (event->kind < HPU_REFILL || event->kind > (unit == HPU_UNIT_SYNC ? HPU_ISSUE : HPU_RETIRE))
        return NULL;
    pass_time(tracker, event->time);
    if (event->kind == HPU_REFILL)
        return refill(tracker, event, iop);
    if (event->kind == HPU_ISSUE)
        return issue(tracker, event, iop);

    struct line *line = &tracker->flying[unit];
    if (event->kind == HPU_RETIRE) {
        life = flight ? take(line, find_or_adopt(tracker, event, iop, flight))
                      : take_waiting(tracker, event, iop);
        retire(tracker, life, event->time);
    } else if (flight) {
        life = AT(line, lives, find_or_adopt(tracker, event, iop, flight));
        unlock(tracker, life, event->time);
    }
    return life;
}

void hpu_tracker_batch(struct hpu_tracker *tracker, const struct hpu_batch *batch)
{
    struct line *members = &tracker->members;

    finish_latest(tracker);
    if (members->count == 0)
        return;

    struct hpu_moment gate =
        hpu_life_moment(AT(members, lives, members->count - 1), HPU_RD_UNLOCK, batch->ready);
    if (batch->ready != batch->last_unlock)
        gate = tracker->batch_retire.time == batch->ready
                   ? tracker->batch_retire
                   : (struct hpu_moment){.time = batch->ready};
    for (uint32_t at = 0; at < members->count; at++) {
        AT(members, lives, at)->begun = batch->start;
        AT(members, lives, at)->gate = gate;
    }
    tracker->batch_retire = hpu_life_moment(AT(members, lives, 0), HPU_RETIRE, batch->first_retire);
    finish_line(tracker, members);
}

void hpu_tracker_iop(struct hpu_tracker *tracker, const struct hpu_iop *iop)
{
    finish_latest(tracker);
    for (uint32_t at = tracker->waiting.count; at-- > 0;)
        if (AT(&tracker->waiting, lives, at)->iop == iop->number)
            finish(tracker, take(&tracker->waiting, at));
}

void hpu_tracker_dropped(struct hpu_tracker *tracker, const struct hpu_flight *flight)
{
    struct line *line = &tracker->flying[hpu_insn_unit(flight->word)];
    uint32_t at = find_flight(line, flight);

    if (at < line->count)
        finish(tracker, take(line, at));
}

void hpu_tracker_merged(struct hpu_tracker *tracker, const struct hpu_iop *into,
                        const struct hpu_iop *from)
{
    for (size_t i = 0; i < LIVES; i++)
        tracker->lives[i].iop = hpu_number_merged(tracker->lives[i].iop, into, from);
    keep_later(tracker, &progress_of(tracker, into->number)->sync.opened,
               progress_of(tracker, from->number)->sync.opened);
}

void hpu_tracker_flush(struct hpu_tracker *tracker)
{
    finish_latest(tracker);
    finish_line(tracker, &tracker->members);
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        finish_line(tracker, &tracker->flying[unit]);
    finish_line(tracker, &tracker->waiting);
}

static uint64_t oldest_in(const struct line *line, uint64_t oldest)
{
    for (uint32_t at = 0; at < line->count; at++)
        oldest = HPU_MIN(oldest, AT(line, lives, at)->id);
    return oldest;
}

uint64_t hpu_tracker_oldest(const struct hpu_tracker *tracker)
{
    uint64_t oldest = tracker->finished ? tracker->finished->id : tracker->next_id;

    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        oldest = oldest_in(&tracker->flying[unit], oldest);
    return oldest_in(&tracker->waiting, oldest_in(&tracker->members, oldest));
}
