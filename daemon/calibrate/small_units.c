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
    struct hpu_element *element = &reader->unbroken.elements[element_of(unit)];
    const struct hpu_interval read = signal_time(reader, reader->unbroken.unlocks_began);
    const bool waited = flight && flight->issued < element->unlocked;

    if (!waited || !selected || unit != element->unit)
        hpu_reader_end_row(reader, element);
    if (flight && selected && element->count++ == 0) {
        element->unit = unit;
        element->start = moment(reader, flight->issued);
        if (flight->issued <= element->unlocked)
            element->start = hpu_interval_later(element->start, element->end);
    }
    element->unlocked = reader->machine->time;
    element->end = (struct hpu_interval){read.low + 1, read.high + 1}; /* The write takes 1. */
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

void hpu_reader_issue_small(struct hpu_cost_reader *reader, struct hpu_readings *into,
                            const struct hpu_event *event)
{
    const struct hpu_unbroken *unbroken = &reader->unbroken;
    const enum element_id id = element_of(hpu_insn_unit(event->word));

    at_least(&into->queue, held_by(reader->machine, id) - 1);
    if (unbroken->elements[id].held == 0 || unbroken->burst_length > HPU_BURST_WORDS)
        return;
    for (size_t i = 0; i < unbroken->burst_length; i++)
        if (may_release(&unbroken->burst[i], event->word))
            return;
    at_most(&into->queue, unbroken->elements[id].held - 1, 1);
}
