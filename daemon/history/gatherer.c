#include "daemon/history/gatherer.h"

/* Ended IOps that may wait for a batch; past this, its PBS is taken for lost. */
#define ENDED_LIMIT 4096
#define BATCH_LIMIT 4096
#define KEPT_WORDS 32768 /* A larger list is not kept for the slot's next IOp. */

static size_t slot_of(const struct hpu_gatherer *gatherer, const struct hpu_iop *iop)
{
    return (size_t)(iop - gatherer->fold->machine.iops);
}

static size_t word_count(const struct hpu_gatherer *gatherer, size_t slot)
{
    const uint32_t *words = gatherer->open[slot].words;

    return words ? (size_t)(gatherer->issued[slot].next - words) : 0;
}

static void add_word(struct hpu_gatherer *gatherer, size_t slot, uint32_t word)
{
    struct hpu_issued *issued = &gatherer->issued[slot];

    if (issued->next == issued->end) {
        const size_t count = word_count(gatherer, slot), room = HPU_MAX(2 * count, 256);
        uint32_t **words = &gatherer->open[slot].words;

        if (count == HPU_INSTRUCTION_LIMIT)
            return;
        *words = hpu_realloc(*words, room, sizeof word);
        *issued = (struct hpu_issued){*words + count, *words + room};
    }
    *issued->next++ = word;
}

static void forget(struct hpu_gatherer *gatherer, size_t slot, size_t kept_words)
{
    uint32_t *words = gatherer->open[slot].words;

    if (word_count(gatherer, slot) >= kept_words) {
        hpu_free(words);
        gatherer->issued[slot].end = words = NULL;
    }
    gatherer->issued[slot].next = words;
    gatherer->open[slot] = (struct hpu_open_iop){.words = words};
}

static void date(const struct hpu_gatherer *gatherer, struct hpu_iop_record *record)
{
    const struct hpu_machine *machine = &gatherer->fold->machine;

    record->end_position = machine->position + 1;
    record->at_ns = record->iop.wall_ns;
    /* Under a tie, its frame's times say when the events ran, and no longer when they arrived. */
    if (record->at_ns == HPU_UNDATED)
        record->at_ns = hpu_tie_wall_ns(&machine->tie, HPU_MIN(record->iop.start, machine->time));
    if (record->at_ns != HPU_UNDATED)
        return;
    record->at_ns = gatherer->arrival_ns;

    uint64_t lasted_ns = hpu_record_wall_ns(record, record->busy_to) - record->at_ns;
    record->at_ns -= lasted_ns < record->at_ns ? lasted_ns : 0;
}

static void claim_uses(struct hpu_gatherer *gatherer, struct hpu_iop_record *record)
{
    const struct hpu_iop *iop = &record->iop;

    if (iop->start == HPU_NONE)
        return;
    date(gatherer, record);

    const struct hpu_cycle_range window = gatherer->window
                                              ? gatherer->window(gatherer->context, record)
                                              : (struct hpu_cycle_range){.to = HPU_NONE};

    /* A batch of one that is cut off may still be under way. */
    hpu_unclaimed_extend(&gatherer->unclaimed, record->busy_to,
                         iop->end == HPU_NONE ? HPU_USE_UNKNOWN : HPU_USE_WAITING);
    record->uses = hpu_unclaimed_take(
        &gatherer->unclaimed, (struct hpu_cycle_range){.from = iop->start, .to = record->busy_to},
        window);
    if (iop->has_gap && iop->gap > 0) {
        record->uses.time[HPU_USE_IDLE] =
            hpu_overlap(window.from, window.to, iop->start - iop->gap, iop->start);
        /* All that were open before a gap ended before it, and have had their time. */
        hpu_unclaimed_forget(&gatherer->unclaimed, iop->start);
    }
}

static void hand_over(struct hpu_gatherer *gatherer, struct hpu_iop_record *record,
                      const uint32_t *words)
{
    hpu_budget_close(&record->budget, &record->iop);
    date(gatherer, record);
    gatherer->settled(gatherer->context, record, words);
}

static void claim_once(struct hpu_gatherer *gatherer, struct hpu_ended_iop *ended)
{
    if (!ended->claimed)
        claim_uses(gatherer, &ended->record);
    ended->claimed = true;
}

/* The IOp that an open batch counts for is reported after those that end before that closes. */
static void claim_in_order(struct hpu_gatherer *gatherer, size_t index)
{
    struct hpu_ended_iop *ended = gatherer->ended;

    for (size_t i = index + 1; i < HPU_MIN(gatherer->ended_count, index + HPU_IOP_SLOTS); i++)
        if (ended[index].record.iop.end != HPU_NONE &&
            ended[i].record.iop.end < ended[index].record.iop.end)
            claim_once(gatherer, &ended[i]);
    claim_once(gatherer, &ended[index]);
}

static void settle(struct hpu_gatherer *gatherer, bool all)
{
    size_t count = 0;

    for (; count < gatherer->ended_count; count++) {
        struct hpu_ended_iop *ended = &gatherer->ended[count];

        if (!all && hpu_budget_is_open(&gatherer->fold->machine, &ended->record.iop))
            break;
        gatherer->ended_words -= ended->words ? ended->record.iop.instructions : 0;
        claim_in_order(gatherer, count);
        hand_over(gatherer, &ended->record, ended->words);
        hpu_free(ended->words);
    }
    gatherer->ended_count -= count;
    if (count > 0)
        memmove(gatherer->ended, gatherer->ended + count,
                gatherer->ended_count * sizeof *gatherer->ended);
}

/* No IOp that has yet to claim its uses can start before this. */
static uint64_t earliest_claim(const struct hpu_gatherer *gatherer)
{
    const struct hpu_machine *machine = &gatherer->fold->machine;
    uint64_t time = HPU_MIN(machine->time, hpu_machine_earliest_start(machine).time);

    HPU_EACH_SLOT (slot, machine)
        time = HPU_MIN(time, machine->iops[slot].start);
    for (size_t i = 0; i < gatherer->ended_count; i++)
        time = HPU_MIN(time, gatherer->ended[i].record.iop.start);
    return !machine->idle && machine->first_named == HPU_NONE ? HPU_MIN(time, machine->woke) : time;
}

void hpu_gatherer_end_frame(struct hpu_gatherer *gatherer)
{
    settle(gatherer, false);
    hpu_unclaimed_forget(&gatherer->unclaimed, earliest_claim(gatherer));
    for (size_t i = 0; i < gatherer->ended_count; i++) {
        struct hpu_ended_iop *ended = &gatherer->ended[i];

        if (ended->record.repeated)
            continue;

        struct hpu_iop_record early = ended->record;
        early.uses = (struct hpu_uses){0};
        early.provisional = ended->record.repeated = true;
        hand_over(gatherer, &early, ended->words);
    }
}

void hpu_gatherer_settle_all(struct hpu_gatherer *gatherer)
{
    settle(gatherer, true);
}

/* Whatever was open since the last end of an IOp is still open, so the busy time that no IOp has
 * had yet is one interval. Returns its start. */
static uint64_t claim_busy_time(struct hpu_gatherer *gatherer, uint64_t until)
{
    const struct hpu_machine *machine = &gatherer->fold->machine;
    uint64_t from = until;

    HPU_EACH_SLOT (slot, machine) {
        const struct hpu_iop *iop = &machine->iops[slot];
        bool overlapped = iop->position < gatherer->busy_position;

        if (iop->end == HPU_NONE)
            from =
                HPU_MIN(from, overlapped ? HPU_MAX(iop->start, gatherer->busy_until) : iop->start);
    }
    if (from < until) {
        gatherer->busy_until = until;
        gatherer->busy_position = machine->position;
    }
    return from;
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct hpu_gatherer *gatherer = context;

    (void)flight;
    if (gatherer->ended_count > 0)
        settle(gatherer, false);
    if (gatherer->broken) {
        hpu_unclaimed_fini(&gatherer->unclaimed);
        gatherer->broken = false;
    }
    if (event->kind != HPU_ISSUE || !iop)
        return;
    if (hpu_insn_unit(event->word) != HPU_UNIT_SYNC)
        add_word(gatherer, slot_of(gatherer, iop), event->word);
    else if (!(event->flags & HPU_EVENT_INNER))
        gatherer->open[slot_of(gatherer, iop)].busy =
            event->time - claim_busy_time(gatherer, event->time);
}

/* Returns false if its start is not final yet. */
static bool begin_budget(struct hpu_gatherer *gatherer, size_t slot)
{
    const struct hpu_iop *iop = &gatherer->fold->machine.iops[slot];
    struct hpu_open_iop *open = &gatherer->open[slot];

    if (open->budgeted || iop->unplaced)
        return open->budgeted;
    for (size_t i = 0; i < gatherer->batch_count; i++)
        if (gatherer->batches[i].position > iop->position)
            hpu_budget_add(&open->budget, iop, &gatherer->batches[i]);
    open->budget.unknown |= iop->position < HPU_MIN(iop->opened_at, gatherer->kept_from);
    return open->budgeted = true;
}

static void keep_batch(struct hpu_gatherer *gatherer, const struct hpu_batch *batch)
{
    const uint64_t earliest = hpu_machine_earliest_start(&gatherer->fold->machine).position;
    size_t gone = 0;

    while (gone < gatherer->batch_count && gatherer->batches[gone].position < earliest)
        gone++;
    if (gatherer->batch_count - gone == BATCH_LIMIT) {
        gone = gatherer->batch_count;
        gatherer->kept_from = batch->position;
    }
    gatherer->batch_count -= gone;
    if (gone > 0)
        memmove(gatherer->batches, gatherer->batches + gone, gatherer->batch_count * sizeof *batch);
    if (batch->position < earliest)
        return;
    gatherer->batches = hpu_grow(gatherer->batches, &gatherer->batch_capacity,
                                 gatherer->batch_count + 1, sizeof *batch);
    gatherer->batches[gatherer->batch_count++] = *batch;
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *owner)
{
    struct hpu_gatherer *gatherer = context;
    const struct hpu_machine *machine = &gatherer->fold->machine;

    (void)owner;
    hpu_unclaimed_add_batch(&gatherer->unclaimed, batch, gatherer->fold->params->batch_capacity);
    HPU_EACH_SLOT (slot, machine)
        if (begin_budget(gatherer, slot))
            hpu_budget_add(&gatherer->open[slot].budget, &machine->iops[slot], batch);
    for (size_t i = 0; i < gatherer->ended_count; i++)
        hpu_budget_add(&gatherer->ended[i].record.budget, &gatherer->ended[i].record.iop, batch);
    if (machine->stale)
        keep_batch(gatherer, batch);
}

static uint64_t hz_of(const struct hpu_fold *fold)
{
    double hz = fold->params->freq_mhz * 1e6;

    return fold->machine.tie.hz ? fold->machine.tie.hz : hz < 0x1p62 ? (uint64_t)hz : 0;
}

static void wait_for_batch(struct hpu_gatherer *gatherer, const struct hpu_iop_record *record,
                           const uint32_t *words)
{
    const size_t count = words ? record->iop.instructions : 0;

    if (gatherer->ended_count == ENDED_LIMIT || gatherer->ended_words > HPU_INSTRUCTION_LIMIT)
        settle(gatherer, true);
    gatherer->ended = hpu_grow(gatherer->ended, &gatherer->ended_capacity,
                               gatherer->ended_count + 1, sizeof *gatherer->ended);
    gatherer->ended[gatherer->ended_count++] =
        (struct hpu_ended_iop){.record = *record,
                               .words = words ? memcpy(hpu_realloc(NULL, count + 1, sizeof *words),
                                                       words, count * sizeof *words)
                                              : NULL};
    gatherer->ended_words += count;
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    static const uint32_t no_words[1];
    struct hpu_gatherer *gatherer = context;
    const struct hpu_machine *machine = &gatherer->fold->machine;
    const size_t own = slot_of(gatherer, iop);
    const struct hpu_open_iop *open = &gatherer->open[own];

    begin_budget(gatherer, own);

    const bool whole = hpu_iop_complete(iop) && !open->spoilt && !iop->mixed &&
                       word_count(gatherer, own) == iop->instructions;
    const uint32_t *words = !whole ? NULL : open->words ? open->words : no_words;
    struct hpu_iop_record record = {.iop = *iop,
                                    .fingerprint = HPU_NONE,
                                    .family = HPU_NONE,
                                    .budget = open->budget,
                                    .busy_from = iop->end - open->busy,
                                    .busy_to = iop->end,
                                    .own = iop->own,
                                    .hz = hz_of(gatherer->fold),
                                    .clock_hz = hpu_clock_hz(gatherer->fold->params->freq_mhz),
                                    .oldest_open = machine->iops_begun};

    if (iop->end == HPU_NONE) {
        record.busy_to = iop->start == HPU_NONE ? 0 : hpu_iop_latest(iop);
        record.busy_from = claim_busy_time(gatherer, record.busy_to);
    }
    HPU_EACH_SLOT (slot, machine)
        if (slot != own)
            record.oldest_open = HPU_MIN(record.oldest_open, machine->iops[slot].number);

    if (gatherer->ended_count > 0 || hpu_budget_is_open(machine, iop)) {
        wait_for_batch(gatherer, &record, words);
    } else {
        claim_uses(gatherer, &record);
        hand_over(gatherer, &record, words);
    }
    forget(gatherer, own, KEPT_WORDS);
}

static void on_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    struct hpu_gatherer *gatherer = context;

    gatherer->broken |= anomaly == HPU_TIME_STEPPED_BACK;
    if (iop && (anomaly == HPU_NO_ISSUE || anomaly == HPU_NO_RETIRE))
        gatherer->open[slot_of(gatherer, iop)].spoilt = true;
}

static void on_merged(void *context, const struct hpu_iop *into, const struct hpu_iop *from)
{
    struct hpu_gatherer *gatherer = context;
    const size_t whole_slot = slot_of(gatherer, into), part_slot = slot_of(gatherer, from);
    struct hpu_open_iop *whole = &gatherer->open[whole_slot], *part = &gatherer->open[part_slot];

    for (size_t i = 0; i < word_count(gatherer, part_slot); i++)
        add_word(gatherer, whole_slot, part->words[i]);
    whole->spoilt |= part->spoilt;
    forget(gatherer, part_slot, KEPT_WORDS);
}

static void on_mark(void *context, const struct hpu_mark *mark)
{
    struct hpu_gatherer *gatherer = context;
    const struct hpu_machine *machine = &gatherer->fold->machine;

    gatherer->broken |= mark->kind == HPU_MARK_LOSS || mark->kind == HPU_MARK_BREAK;
    if (mark->kind != HPU_MARK_LOSS || mark->count == 0)
        return;

    struct hpu_iop_record loss = {
        .iop = {.number = HPU_NONE,
                .position = machine->position,
                .start = machine->time,
                .end = machine->time,
                .wall_ns = hpu_tie_wall_ns(&machine->tie, machine->time)},
        .busy_from = machine->time,
        .busy_to = machine->time,
        .hz = hz_of(gatherer->fold),
        .clock_hz = hpu_clock_hz(gatherer->fold->params->freq_mhz),
        .lost = mark->count,
    };
    hand_over(gatherer, &loss, NULL);
}

struct hpu_observer hpu_gatherer_observer(struct hpu_gatherer *gatherer)
{
    return (struct hpu_observer){.context = gatherer,
                                 .event = on_event,
                                 .batch = on_batch,
                                 .iop = on_iop,
                                 .anomaly = on_anomaly,
                                 .merged = on_merged,
                                 .mark = on_mark,
                                 .hurried = true,
                                 .issued = gatherer->issued};
}

uint64_t hpu_gatherer_unsettled(const struct hpu_gatherer *gatherer, uint64_t otherwise)
{
    const struct hpu_machine *machine = &gatherer->fold->machine;
    uint64_t position = HPU_MIN(otherwise, hpu_machine_earliest_start(machine).position);

    HPU_EACH_SLOT (slot, machine)
        position = HPU_MIN(position, machine->iops[slot].position);
    for (size_t i = 0; i < gatherer->ended_count; i++)
        position = HPU_MIN(position, gatherer->ended[i].record.iop.position);
    /* An IOp that has yet to show itself will start at the first event after idle. */
    return !machine->idle && machine->first_named == HPU_NONE ? HPU_MIN(position, machine->woke_at)
                                                              : position;
}

void hpu_gatherer_clear(struct hpu_gatherer *gatherer)
{
    for (size_t slot = 0; slot < HPU_IOP_SLOTS; slot++)
        forget(gatherer, slot, 0);
    /* Those that have ended and are not yet reported. */
    HPU_EACH_SLOT (slot, &gatherer->fold->machine)
        gatherer->open[slot].busy = gatherer->fold->machine.iops[slot].busy;
    while (gatherer->ended_count > 0)
        hpu_free(gatherer->ended[--gatherer->ended_count].words);
    hpu_free(gatherer->ended);
    hpu_free(gatherer->batches);
    hpu_unclaimed_fini(&gatherer->unclaimed);
    gatherer->ended = NULL;
    gatherer->batches = NULL;
    gatherer->batch_count = gatherer->batch_capacity = 0;
    gatherer->kept_from = gatherer->fold->machine.position;
    gatherer->ended_capacity = gatherer->ended_words = 0;
    gatherer->busy_until = gatherer->fold->machine.busy_until;
    gatherer->busy_position = gatherer->fold->machine.position + 1;
}

static void pack_words(struct hpu_buf *state, const uint32_t *words, size_t count)
{
    hpu_pack_uint(state, count);
    hpu_buf_append(state, words, count * sizeof *words);
}

/* Padding could at worst make equal states seem to differ. */
void hpu_gatherer_pack_state(const struct hpu_gatherer *gatherer, struct hpu_buf *state)
{
    const struct hpu_machine *machine = &gatherer->fold->machine;
    const struct hpu_unclaimed *unclaimed = &gatherer->unclaimed;
    const uint64_t unsettled = hpu_gatherer_unsettled(gatherer, machine->position);
    const uint64_t numbers[] = {
        gatherer->ended_count, HPU_MAX(gatherer->kept_from, unsettled),
        gatherer->busy_until,  gatherer->busy_position,
        gatherer->broken,      unclaimed->count,
        unclaimed->until,
    };

    hpu_pack_uints(state, numbers, HPU_COUNT(numbers));
    HPU_EACH_SLOT (slot, machine) {
        const struct hpu_open_iop *open = &gatherer->open[slot];

        pack_words(state, open->words, word_count(gatherer, slot));
        hpu_pack_uints(state, (uint64_t[]){open->spoilt, open->budgeted, open->busy}, 3);
        hpu_buf_append(state, &open->budget, sizeof open->budget);
    }
    for (size_t i = 0; i < gatherer->ended_count; i++) {
        const struct hpu_ended_iop *ended = &gatherer->ended[i];

        hpu_buf_append(state, &ended->record, sizeof ended->record);
        hpu_pack_uints(state, (uint64_t[]){ended->claimed, ended->words != NULL}, 2);
        pack_words(state, ended->words, ended->words ? ended->record.iop.instructions : 0);
    }
    for (size_t i = 0; i < unclaimed->count; i++) {
        const struct hpu_unclaimed_piece *piece = &unclaimed->pieces[i];

        hpu_pack_uints(
            state, (uint64_t[]){piece->from, piece->to, piece->use, piece->size, piece->capacity},
            5);
    }
    for (size_t i = 0; i < gatherer->batch_count; i++)
        if (gatherer->batches[i].position >= unsettled)
            hpu_buf_append(state, &gatherer->batches[i], sizeof *gatherer->batches);
}

static struct hpu_gatherer with_state_of(const struct hpu_gatherer *own,
                                         const struct hpu_gatherer *other)
{
    struct hpu_gatherer gatherer = *other;

    gatherer.fold = own->fold;
    gatherer.context = own->context;
    gatherer.settled = own->settled;
    gatherer.window = own->window;
    return gatherer;
}

void hpu_gatherer_swap(struct hpu_gatherer *a, struct hpu_gatherer *b)
{
    const struct hpu_gatherer was = *a;

    *a = with_state_of(a, b);
    *b = with_state_of(b, &was);
}
