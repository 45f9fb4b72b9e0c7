/* A row for each IOp, in order of entry. */
#include "daemon/replay/iops.h"
#include "daemon/answer/cells.h"
#include "daemon/commands/events/iops_grouped.h"

static const struct hpu_column columns[] = {
    {"iop", HPU_TYPE_INTEGER},
    {"label", HPU_TYPE_TEXT},
    {"fingerprint", HPU_TYPE_TEXT},
    {"span", HPU_TYPE_CYCLES},
    {"runtime", HPU_TYPE_CYCLES},
    {"instructions", HPU_TYPE_INTEGER},
    {"pbs", HPU_TYPE_INTEGER},
    {"batches", HPU_TYPE_INTEGER},
    {"timeouts", HPU_TYPE_INTEGER},
    {"complete", HPU_TYPE_BOOLEAN},
    {"start", HPU_TYPE_CYCLES},
    {"wall_time", HPU_TYPE_TIMESTAMP},
    {"gap", HPU_TYPE_CYCLES},
    {"iid", HPU_TYPE_INTEGER},
    {"own", HPU_TYPE_CYCLES},
    {"wall_ns", HPU_TYPE_INTEGER},
    {"uncertainty", HPU_TYPE_NANOSECONDS},
};

#define DETAILS 2 /* The last columns, which only a program asks for. */

/* Finished IOps that may wait for an earlier one; past this, they are listed as they are. */
#define HELD_LIMIT 4096

struct listing {
    struct hpu_iops_replay source;
    struct hpu_answer *answer;
    struct hpu_iop_record *held; /* Ascending. */
    size_t held_count, held_capacity;
    struct hpu_sum span;
    uint64_t count, instructions, pbs, batches, timeouts;
};

static void add_row(struct listing *listing, const struct hpu_iop_record *record)
{
    enum { FINGERPRINT = 2, WALL_TIME = 11 };
    const struct hpu_iop *iop = &record->iop;
    bool complete = hpu_iop_complete(iop);
    char fingerprint[HPU_FINGERPRINT_SIZE], wall_time[HPU_TIMESTAMP_SIZE];
    struct hpu_value cells[] = {
        hpu_uint(iop->number),
        hpu_string(*iop->label ? iop->label : NULL),
        [FINGERPRINT] = hpu_null(),
        hpu_uint(hpu_iop_span(iop)),
        complete ? hpu_elapsed_cell(iop->first_retire, iop->latest[HPU_RETIRE]) : hpu_null(),
        hpu_uint(iop->instructions),
        hpu_uint(iop->pbs),
        hpu_uint(iop->batches),
        hpu_uint(iop->timeouts),
        hpu_bool(complete),
        hpu_uint(iop->start),
        [WALL_TIME] = hpu_null(),
        hpu_uint(hpu_iop_gap(iop)),
        hpu_uint(hpu_iop_iid(iop)),
        hpu_uint(hpu_record_own(record)),
        iop->wall_ns == HPU_UNDATED ? hpu_null() : hpu_uint(iop->wall_ns),
        iop->wall_ns == HPU_UNDATED ? hpu_null() : hpu_uint(iop->wall_error_ns),
    };

    if (hpu_answer_may_show(listing->answer, cells)) {
        cells[FINGERPRINT] = hpu_string(hpu_fingerprint_text(record->fingerprint, fingerprint));
        cells[WALL_TIME] = hpu_timestamp(iop->wall_ns, wall_time);
        hpu_answer_row(listing->answer, cells);
    }
    listing->count++;
    hpu_sum_add(&listing->span, hpu_uint(hpu_iop_span(iop)));
    listing->instructions += iop->instructions;
    listing->pbs += iop->pbs;
    listing->batches += iop->batches;
    listing->timeouts += iop->timeouts;
}

static void release_before(struct listing *listing, uint64_t number)
{
    size_t count = 0;

    for (; count < listing->held_count && listing->held[count].iop.number < number; count++)
        add_row(listing, &listing->held[count]);
    listing->held_count -= count;
    if (count > 0)
        memmove(listing->held, listing->held + count, listing->held_count * sizeof *listing->held);
}

static void on_iop(void *context, const struct hpu_iop_record *record)
{
    struct listing *listing = context;
    const uint64_t number = record->iop.number;

    if (listing->held_count == 0 && number < record->oldest_open) {
        add_row(listing, record);
        return;
    }

    size_t at = listing->held_count++;
    listing->held = hpu_grow(listing->held, &listing->held_capacity, at + 1, sizeof *listing->held);
    for (; at > 0 && listing->held[at - 1].iop.number > number; at--)
        listing->held[at] = listing->held[at - 1];
    listing->held[at] = *record;
    release_before(listing, listing->held_count < HELD_LIMIT ? record->oldest_open : UINT64_MAX);
}

/* A stretch none of whose IOps would be shown adds only to the totals. */
static bool on_summed(void *context, const struct hpu_stretch *stretch)
{
    enum { SPAN = 3 };
    struct listing *listing = context;
    const struct hpu_cell *const kinds = stretch->kinds.cells;
    struct hpu_value cells[HPU_COUNT(columns)] = {0};

    for (size_t i = 0; i < stretch->kinds.count; i++) {
        cells[SPAN] = hpu_uint(kinds[i].sums.spans.max);
        if (!hpu_answer_is_full(listing->answer) &&
            (listing->answer->request->reverse || hpu_answer_may_show(listing->answer, cells)))
            return false;
    }
    for (size_t i = 0; i < stretch->kinds.count; i++) {
        const struct hpu_iop_sums *sums = &kinds[i].sums;

        listing->count += hpu_iop_sums_iops(sums);
        listing->span.total = hpu_add_times(listing->span.total, sums->spans.sum);
        listing->span.known |= sums->spans.count > 0;
        listing->span.unknown |= sums->incomplete > 0;
        listing->pbs += sums->pbs;
        listing->batches += sums->batches;
        listing->timeouts += sums->timeouts;
    }
    listing->instructions += stretch->instructions;
    return true;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    struct listing listing = {.answer = answer};

    if (query->request->by)
        return hpu_iops_grouped(query, err);
    hpu_answer_table(answer, query->views, columns,
                     HPU_COUNT(columns) - (query->request->details ? 0 : DETAILS));
    listing.source =
        (struct hpu_iops_replay){.context = &listing, .selected = on_iop, .summed = on_summed};

    int result = hpu_iops_replay_run(&listing.source, query, query->views, err);
    release_before(&listing, UINT64_MAX);
    hpu_answer_total(answer, "span", HPU_TYPE_CYCLES, hpu_sum_cell(&listing.span));
    hpu_answer_total(answer, "instructions", HPU_TYPE_INTEGER, hpu_uint(listing.instructions));
    hpu_answer_total(answer, "pbs", HPU_TYPE_INTEGER, hpu_uint(listing.pbs));
    hpu_answer_total(answer, "batches", HPU_TYPE_INTEGER, hpu_uint(listing.batches));
    hpu_answer_total(answer, "timeouts", HPU_TYPE_INTEGER, hpu_uint(listing.timeouts));
    hpu_answer_total(answer, "count", HPU_TYPE_INTEGER, hpu_uint(listing.count));
    hpu_free(listing.held);
    return result;
}

const struct hpu_command hpu_iops_command = {hpu_query_always, run};
