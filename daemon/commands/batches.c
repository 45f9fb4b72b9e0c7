/* A row for each PBS batch, or for each run of PBS up to one that flushes. */
#include "daemon/answer/cells.h"
#include "daemon/replay/replay.h"

static const struct hpu_column columns[] = {
    {"iop", HPU_TYPE_INTEGER},         {"size", HPU_TYPE_INTEGER},   {"cause", HPU_TYPE_TEXT},
    {"reltime", HPU_TYPE_CYCLES},      {"latency", HPU_TYPE_CYCLES}, {"service", HPU_TYPE_CYCLES},
    {"timeout_lost", HPU_TYPE_CYCLES}, {"start", HPU_TYPE_CYCLES},   {"timestamp", HPU_TYPE_CYCLES},
};

/* Times are HPU_NONE where they are not known. */
struct row {
    uint64_t iop, iop_start, size;
    const char *cause;
    uint64_t origin, start, end, service, timeout_lost;
};

struct listing {
    struct hpu_answer *answer;
    uint64_t only_size;
    uint64_t rows, pbs;
    struct hpu_sum latency, service, timeout_lost;

    /* By flush: the run in hand, and where the open batch's flushes fall. */
    struct row run;
    struct flush {
        uint64_t members, time;
    } flushes[HPU_QUEUE_SIZE];
    size_t flush_count;
    const struct hpu_batch *open;
};

static void add_row(struct listing *listing, const struct row *row)
{
    struct hpu_value latency = hpu_elapsed_cell(row->origin, row->end);

    if (listing->only_size != HPU_NONE && listing->only_size != row->size)
        return;
    hpu_answer_row(listing->answer, (struct hpu_value[]){
                                        hpu_uint(row->iop),
                                        hpu_uint(row->size),
                                        hpu_string(row->cause),
                                        hpu_elapsed_cell(row->iop_start, row->end),
                                        latency,
                                        hpu_uint(row->service),
                                        hpu_uint(row->timeout_lost),
                                        hpu_uint(row->start),
                                        hpu_uint(row->end),
                                    });
    listing->rows++;
    listing->pbs += row->size;
    hpu_sum_add(&listing->latency, latency);
    hpu_sum_add(&listing->service, hpu_uint(row->service));
    hpu_sum_add(&listing->timeout_lost, hpu_uint(row->timeout_lost));
}

static struct row row_of(const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    return (struct row){
        .iop = iop->number,
        .iop_start = iop->start,
        .size = batch->size,
        .cause = batch->partial ? NULL : hpu_cause_name(batch->cause),
        .origin = batch->partial ? HPU_NONE : batch->origin,
        .start = batch->start,
        .end = batch->last_retire,
        .service = hpu_batch_service(batch),
        .timeout_lost = hpu_batch_timeout_lost(batch),
    };
}

static void on_batch(void *listing, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct row row = row_of(batch, iop);

    add_row(listing, &row);
}

static void note_member(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                        const struct hpu_flight *flight)
{
    struct listing *listing = context;

    (void)iop, (void)flight;
    if (event->kind != HPU_RETIRE || hpu_insn_unit(event->word) != HPU_UNIT_PBS)
        return;
    if (listing->open->size == 1)
        listing->flush_count = 0;
    if (hpu_insn_flushes(event->word) && listing->flush_count < HPU_COUNT(listing->flushes))
        listing->flushes[listing->flush_count++] = (struct flush){listing->open->size, event->time};
}

static void end_run(struct listing *listing)
{
    if (listing->run.size > 0)
        add_row(listing, &listing->run);
    listing->run.size = 0;
}

static uint64_t sum_if_known(uint64_t a, uint64_t b)
{
    return a == HPU_NONE || b == HPU_NONE ? HPU_NONE : a + b;
}

/* A batch's service and timeout go to the run that holds its first member. */
static void add_to_runs(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct listing *listing = context;
    struct row *run = &listing->run, part = row_of(batch, iop);
    uint64_t taken = 0;

    if (batch->after_idle || batch->origin != run->end)
        end_run(listing);
    for (size_t i = 0; taken < batch->size; i++) {
        bool flushes = i < listing->flush_count;
        struct flush up_to = flushes ? listing->flushes[i] : (struct flush){batch->size, part.end};

        if (run->size == 0) {
            *run = part;
            run->size = 0;
        } else {
            run->service = sum_if_known(run->service, part.service);
            run->timeout_lost = sum_if_known(run->timeout_lost, part.timeout_lost);
            run->cause = part.cause;
        }
        run->size += up_to.members - taken;
        run->end = part.origin = up_to.time;
        part.service = part.timeout_lost = 0;
        taken = up_to.members;
        if (flushes) {
            run->cause = hpu_cause_name(HPU_CAUSE_FLUSH);
            end_run(listing);
        }
    }
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    static const char *const groupings[] = {"batch", "flush", NULL};
    int by_flush = hpu_query_choice("--by", query->request->by, groupings, err);
    struct listing listing = {&query->answer, query->request->batch_size};
    struct hpu_replay replay;

    if (by_flush < 0)
        return -1;
    hpu_answer_table(listing.answer, query->views, columns, HPU_COUNT(columns));
    hpu_replay_init(&replay, query, query->views);
    listing.open = &replay.machine->batch;
    replay.selected = (struct hpu_observer){&listing, .batch = by_flush ? add_to_runs : on_batch};
    if (by_flush)
        replay.all = (struct hpu_observer){&listing, note_member};

    int result = hpu_replay_run(&replay, err);
    hpu_replay_fini(&replay);
    end_run(&listing);
    hpu_answer_total(listing.answer, "size", HPU_TYPE_INTEGER, hpu_uint(listing.pbs));
    hpu_answer_total(listing.answer, "latency", HPU_TYPE_CYCLES, hpu_sum_cell(&listing.latency));
    hpu_answer_total(listing.answer, "service", HPU_TYPE_CYCLES, hpu_sum_cell(&listing.service));
    hpu_answer_total(listing.answer, "timeout_lost", HPU_TYPE_CYCLES,
                     hpu_sum_cell(&listing.timeout_lost));
    hpu_answer_total(listing.answer, "count", HPU_TYPE_INTEGER, hpu_uint(listing.rows));
    return result;
}

const struct hpu_command hpu_batches_command = {hpu_query_always, run};
