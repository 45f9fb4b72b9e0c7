/* A board's batch passes a pipeline, of which a trace shows only the ends: the reads and the
 * Retires. The model's pipeline is therefore run twice beside the trace, as early and as late as
 * the events allow. That brackets the start of each blind rotation, and so its length. */
#include "daemon/calibrate/reader_parts.h"

/* By this much the RTL's last Retire may differ from the pipeline's. */
#define MODEL_ERROR_CYCLES 100

static uint64_t cycles(double time)
{
    return (uint64_t)fmin(fmax(time, 0), 0x1p52);
}

void hpu_board_fetch_table(struct hpu_cost_reader *reader, const struct hpu_flight *flight)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const uint64_t now = cycles(time_of(reader, reader->machine->time));

    if (!flight) {
        hpu_pipeline_fetch_table(&unbroken->late, now);
        return;
    }

    struct hpu_pbs_read *read = read_of(reader, flight);
    const uint64_t offered = cycles(time_of(reader, flight->issued) + 1);
    read->table.low = (double)hpu_pipeline_fetch_table(&unbroken->early, offered);
    read->table.high =
        (double)hpu_pipeline_fetch_table(&unbroken->late, read->had_place ? offered : now);
}

/* From the decision to the rotation, if nothing is in the way. */
static double lead_of(uint64_t size)
{
    return (double)hpu_pipeline_passage(&(struct hpu_pipeline){0}, size, 0, 0).rotation_start;
}

static struct hpu_passage passage(const struct hpu_pipeline *pipeline, uint64_t size,
                                  double decided, double table)
{
    return hpu_pipeline_passage(pipeline, size, cycles(decided), cycles(table));
}

/* When the rotation started, if the batch did not wait for the timer. */
static struct hpu_interval prompt_start(const struct hpu_unbroken *unbroken, uint64_t size)
{
    const struct hpu_open_batch *batch = &unbroken->batch;

    return (struct hpu_interval){
        (double)passage(&unbroken->early, size, batch->ready.low, batch->table.low).rotation_start,
        (double)passage(&unbroken->late, size, batch->ready.high, batch->table.high)
            .rotation_start};
}

/* The RTL may hold back the first members' acknowledges, so only the last one's is a sure time
 * after the rotation. */
static struct hpu_interval rotation_end(const struct hpu_cost_reader *reader)
{
    const struct hpu_open_batch *batch = &reader->unbroken.batch;
    const double extraction = HPU_EXTRACT_CYCLES + HPU_OUTPUT_CYCLES * (double)batch->outputs;
    struct hpu_interval end = hpu_interval_shift(batch->left, -extraction);

    end.high = fmin(end.high, batch->end.high - HPU_EXTRACT_CYCLES - HPU_OUTPUT_CYCLES);
    return hpu_interval_widen(end, MODEL_ERROR_CYCLES + reader->pace.jitter);
}

/* The earliest that the timer can have run out. */
static double earliest_timeout(const struct hpu_cost_reader *reader)
{
    const struct hpu_open_batch *batch = &reader->unbroken.batch;
    const uint64_t deadline =
        hpu_batch_deadline(cycles(batch->opened.low), reader->unbroken.early.open,
                           cycles(reader->known[HPU_TIMER].low));

    return fmax(batch->ready.low, (double)deadline);
}

struct hpu_batch_durations hpu_board_batch_durations(const struct hpu_cost_reader *reader,
                                                     uint64_t size)
{
    const struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_open_batch *batch = &unbroken->batch;
    const struct hpu_interval end = rotation_end(reader);
    const double decided = earliest_timeout(reader);
    /* Even after a timeout, it may have waited for a table or for the batch before it. */
    const double longest_lead =
        (double)passage(&unbroken->late, size, decided, batch->table.high).rotation_start - decided;

    return (struct hpu_batch_durations){
        .from_ready = hpu_interval_less(end, prompt_start(unbroken, size)),
        .from_opening = hpu_interval_less(hpu_interval_less(end, batch->opened),
                                          (struct hpu_interval){lead_of(size), longest_lead})};
}

/* The unit opens the sooner, the longer the rotation was and the less the slope is. */
static void occupy_early(struct hpu_cost_reader *reader, uint64_t size, double end, bool timed_out)
{
    struct hpu_unbroken *unbroken = &reader->unbroken;
    const struct hpu_interval *known = reader->known;
    const double longest = fmax(known[HPU_FLOOR].high, known[HPU_SLOPE].high * (double)size);
    const double decided = timed_out ? earliest_timeout(reader) : unbroken->batch.ready.low;
    struct hpu_passage early = passage(&unbroken->early, size, decided, unbroken->batch.table.low);

    early.rotation_start = cycles(fmin(fmax((double)early.rotation_start, end - longest), end));
    hpu_pipeline_occupy(&unbroken->early, early, cycles(end) - early.rotation_start,
                        cycles(known[HPU_SLOPE].low));
}

/* `start` is the latest that the rotation can have started. */
static void occupy_late(struct hpu_cost_reader *reader, uint64_t size, double start, double end)
{
    const double slope = fmin(reader->known[HPU_SLOPE].high, (end - start) / (double)size);
    const struct hpu_passage late = {.size = size,
                                     .switch_start = cycles(start - lead_of(size)),
                                     .rotation_start = cycles(start)};

    hpu_pipeline_occupy(&reader->unbroken.late, late, cycles(end - start), cycles(ceil(slope)));
}

void hpu_board_pass_batch(struct hpu_cost_reader *reader, uint64_t size)
{
    const struct hpu_open_batch *batch = &reader->unbroken.batch;
    const struct hpu_interval *known = reader->known, end = rotation_end(reader);

    if (!batch->whole) {
        occupy_late(reader, HPU_BATCH_LIMIT, end.high, end.high);
        return;
    }

    const bool may_have_waited = hpu_batch_cause(size, cycles(known[HPU_CAPACITY].high),
                                                 batch->flushed) == HPU_CAUSE_TIMEOUT;
    const bool waited =
        hpu_batch_cause(size, cycles(known[HPU_CAPACITY].low), batch->flushed) == HPU_CAUSE_TIMEOUT;
    double start = end.high - fmax(known[HPU_FLOOR].low, known[HPU_SLOPE].low * (double)size);

    if (!may_have_waited)
        start = fmin(start, prompt_start(&reader->unbroken, size).high);
    occupy_early(reader, size, end.low, waited);
    occupy_late(reader, size, start, end.high);
}
