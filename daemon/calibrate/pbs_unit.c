/* The PBS unit: its reads, its places and its batches. The fold's own batches have a start that
 * rests on the capacity and timeout that it was given, so their times are taken here. */
#include "daemon/calibrate/reader_parts.h"

/* By this much a board's read may differ from the model's. */
#define READ_ERROR_CYCLES 12

void hpu_reader_issue_pbs(struct hpu_cost_reader *reader, struct hpu_readings *into,
                          const struct hpu_flight *flight)
{
    struct hpu_pbs_read *read = read_of(reader, flight);
    const uint64_t held = held_by(reader->machine, PBS);

    read->had_place = held <= into->places.least;
    read->unhindered = read->had_place && (!reader->pace.board || held <= HPU_TABLES_OUTSTANDING);
}

void hpu_reader_unlock_pbs(struct hpu_cost_reader *reader, struct hpu_readings *into,
                           const struct hpu_flight *flight)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_interval previous = unbroken->last_read;

    unbroken->last_read = signal_time(reader, unbroken->unlocks_since);
    if (reader->pace.board)
        hpu_board_fetch_table(reader, flight);
    if (!flight)
        return;

    struct hpu_pbs_read *read = read_of(reader, flight);
    read->start = moment(reader, flight->issued);
    if (reader->pace.board) /* It reads one at a time. */
        read->start = hpu_interval_widen(
            hpu_interval_later(hpu_interval_shift(read->start, 1 + HPU_READ_DELAY), previous),
            READ_ERROR_CYCLES);
    read->end = unbroken->last_read;
    read->position = reader->machine->position;
    into->quickest_read = HPU_MIN(into->quickest_read, flight->unlocked - flight->issued);
}

/* Only at its Retire is it known that no PBS from before a break stood in its way. */
static void time_read(struct hpu_cost_reader *reader, struct hpu_readings *into,
                      const struct hpu_flight *flight)
{
    const struct hpu_pbs_read *read = read_of(reader, flight);

    if (read->unhindered && flight->issued > reader->unbroken.stranger)
        hpu_gauge_add(&into->units[HPU_UNIT_PBS], hpu_interval_less(read->end, read->start), 1,
                      &reader->pace);
}

/* As a batch ends, the PBS that were read before have places. One that was not, in all its time,
 * has none. The first member has just left the queue. */
static void count_places(struct hpu_cost_reader *reader, struct hpu_readings *into)
{
    const struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_queue *queue = &reader->machine->queues[HPU_UNIT_PBS];
    const double read_time = (double)reader->readings.quickest_read + 2 * longest_query(reader);
    /* By then the previous batch had left, and a board was free to read another. */
    const double room =
        reader->pace.board ? fmax(fmax((double)unbroken->late.last_table, unbroken->last_read.high),
                                  unbroken->batch.previous_left.high)
                           : unbroken->batch.opened.high;

    for (uint32_t i = 0; i < hpu_queue_length(queue); i++) {
        const struct hpu_flight *flight = hpu_queue_at(queue, i);

        if (flight->unlocked != HPU_NONE &&
            read_of(reader, flight)->position < unbroken->answers_position) {
            at_least(&into->places, i + 2);
            continue;
        }
        if (time_of(reader, flight->issued) + read_time < unbroken->batch.end.low &&
            room + read_time < unbroken->batch.end.low)
            at_most(&into->places, i + 1, 1);
        return;
    }
}

static struct hpu_batch_durations times_of(const struct hpu_cost_reader *reader, uint64_t size)
{
    const struct hpu_open_batch *batch = &reader->unbroken.batch;

    if (reader->pace.board)
        return hpu_board_batch_durations(reader, size);
    return (struct hpu_batch_durations){.from_ready = hpu_interval_less(batch->end, batch->ready),
                                        .from_opening =
                                            hpu_interval_less(batch->end, batch->opened)};
}

static void read_batch(struct hpu_cost_reader *reader, uint64_t size)
{
    const struct hpu_open_batch *batch = &reader->unbroken.batch;
    const struct hpu_resolution *pace = &reader->pace;
    const struct hpu_batch_durations times = times_of(reader, size);
    struct hpu_readings *into = &reader->readings;
    struct hpu_batch_readings *of_size = &into->batches[size];

    into->largest = HPU_MAX(into->largest, size);
    into->made = fmax(into->made, batch->ready.low - batch->opened.high - pace->jitter);
    hpu_gauge_add(batch->flushed ? &of_size->flushed : &of_size->from_ready, times.from_ready, 1,
                  pace);
    if (batch->flushed)
        return;
    hpu_gauge_add(&of_size->from_opening, times.from_opening, 1, pace);
    of_size->missed = fmin(of_size->missed, batch->next_read - batch->opened.low + pace->jitter);
}

void hpu_reader_close_batch(struct hpu_cost_reader *reader)
{
    struct hpu_open_batch *batch = &reader->unbroken.batch;
    const uint64_t size = batch->size;

    if (size == 0)
        return;
    batch->size = 0;
    batch->whole &= size <= HPU_BATCH_LIMIT && batch->end.low > LONG_AGO / 2;
    if (batch->whole && batch->selected &&
        2 * longest_query(reader) <= (double)reader->readings.quickest_pbs)
        read_batch(reader, size);
    if (reader->pace.board)
        hpu_board_pass_batch(reader, size);
}

void hpu_reader_retire_pbs(struct hpu_cost_reader *reader, struct hpu_readings *into,
                           const struct hpu_flight *flight)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    struct hpu_open_batch *batch = &unbroken->batch;
    const struct hpu_queue *queue = &reader->machine->queues[HPU_UNIT_PBS];

    if (batch->size++ == 0) {
        batch->previous_left = batch->left;
        batch->position = reader->machine->position;
        batch->whole = true;
        batch->flushed = false;
        batch->selected = into == &reader->readings;
        batch->opened = batch->ready =
            reader->pace.board
                ? (struct hpu_interval){(double)unbroken->early.open, (double)unbroken->late.open}
                : batch->end;
        batch->outputs = 0;
        batch->end = signal_time(reader, unbroken->answers_since);
    }
    batch->left = signal_time(reader, unbroken->answers_since);
    batch->outputs += flight ? hpu_insn_operands(flight->word).target_count : 1;
    batch->whole &= flight && read_of(reader, flight)->position < batch->position;
    batch->none_left = hpu_queue_length(queue) == 0;
    if (flight)
        time_read(reader, into, flight);
    else
        unbroken->stranger = reader->machine->time;
    if (!batch->whole)
        return;

    const struct hpu_flight *next = hpu_queue_at(queue, 0);
    into->quickest_pbs = HPU_MIN(into->quickest_pbs, reader->machine->time - flight->unlocked);
    batch->flushed |= hpu_insn_flushes(flight->word);
    batch->ready = hpu_interval_later(batch->ready, read_of(reader, flight)->end);
    batch->table = read_of(reader, flight)->table;
    batch->next_read =
        batch->none_left || next->unlocked == HPU_NONE ? INFINITY : time_of(reader, next->unlocked);
    if (batch->size == 1) {
        batch->opened = batch->ready;
        count_places(reader, into);
    }
}

/* The simulator retires a batch in one run of answers, however short batches are. A board does
 * other work between its members, so there the fold's threshold decides. */
bool hpu_reader_ends_batch(const struct hpu_cost_reader *reader, const struct hpu_event *event)
{
    const uint64_t size = reader->machine->batch.size;

    if (reader->pace.board)
        return size == 0 || (size == 1 && event->kind == HPU_RETIRE &&
                             hpu_insn_unit(event->word) == HPU_UNIT_PBS);
    return event->kind < HPU_RD_UNLOCK ||
           reader->unbroken.answers_position > reader->unbroken.batch.position;
}
