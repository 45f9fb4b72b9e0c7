/* Loads, stores and the ALU. A row of them is timed as one, so that its error is shared. */
#include "daemon/calibrate/reader_parts.h"

void hpu_reader_end_row(struct hpu_cost_reader *reader, struct hpu_element *element)
{
    if (element->count > 0 && element->end.low > LONG_AGO / 2)
        hpu_gauge_add(&reader->readings.units[element->unit],
                      hpu_interval_less(element->end, element->start), element->count,
                      &reader->pace);
    element->count = 0;
}

void hpu_reader_unlock_small(struct hpu_cost_reader *reader, enum hpu_unit unit,
                             const struct hpu_flight *flight, bool selected)
{
    struct hpu_element *element = &reader->unbroken.elements[element_of(reader, unit)];
    const bool board = reader->pace.board;
    /* A board's instruction takes a cycle to reach its unit, and its signal one to come back. */
    const double delay = board ? hpu_small_unit(unit).delay + 2 : 0;
    const struct hpu_interval arrival =
        hpu_interval_shift(moment(reader, flight ? flight->issued : reader->machine->time), delay);
    const bool waited = flight && (board ? arrival.high + reader->pace.jitter <= element->end.low
                                         : flight->issued < element->unlocked);

    if (!waited || !selected || unit != element->unit)
        hpu_reader_end_row(reader, element);
    if (flight && selected && element->count++ == 0) {
        element->unit = unit;
        element->start = arrival;
        if (board || flight->issued <= element->unlocked)
            element->start = hpu_interval_later(element->start, element->end);
    }
    element->unlocked = reader->machine->time;
    /* The simulator's write takes a cycle more than its read. */
    element->end = hpu_interval_shift(signal_time(reader, reader->unbroken.unlocks_since), !board);
}

/* Whether `event` may be what let the instruction `word` be issued. */
static bool may_release(const struct hpu_event *event, uint32_t word)
{
    if (event->kind == HPU_REFILL)
        return event->word == word || (event->flags & HPU_EVENT_STALE);

    const struct hpu_operands both[] = {hpu_insn_operands(word), hpu_insn_operands(event->word)};
    for (size_t i = 0; i < 2; i++) {
        const struct hpu_operands *writer = &both[i], *other = &both[!i];

        if (other->target - writer->target < writer->target_count)
            return true;
        for (size_t s = 0; s < other->source_count; s++)
            if (other->sources[s] - writer->target < writer->target_count)
                return true;
    }
    return false;
}

/* A board's loads and stores block each other, and its memory holds some of them. So only its ALU
 * shows the queue. That holds its stages and the scheduler's buffer besides, and an Issue may come
 * just before the answer that made room for it. */
void hpu_reader_issue_small(struct hpu_cost_reader *reader, struct hpu_readings *into,
                            const struct hpu_event *event)
{
    const struct hpu_unbroken *unbroken = &reader->unbroken;
    const enum element_id id = element_of(reader, hpu_insn_unit(event->word));
    const bool board = reader->pace.board;
    const uint64_t besides = 1 + (board ? hpu_small_unit(HPU_UNIT_ALU).stages : 0);
    const uint64_t now = held_by(reader->machine, id), asleep = unbroken->elements[id].held;

    if (board && id != ALU)
        return;
    at_least(&into->queue, HPU_MAX(now, besides + board) - besides - board);
    if (asleep < besides || unbroken->burst_length > HPU_BURST_WORDS)
        return;
    if (board)
        at_least(&into->queue, asleep - besides);
    for (size_t i = 0; i < unbroken->burst_length; i++)
        if (may_release(&unbroken->burst[i], event->word))
            return;
    at_most(&into->queue, asleep - besides, 1);
}
