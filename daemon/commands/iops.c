/* A row for each IOp, in order of entry. */
#include "daemon/replay/iops.h"
#include "daemon/answer/cells.h"
#include "daemon/commands/iops_grouped.h"

static const struct hpu_column columns[] = {
    {"iop", HPU_TYPE_INTEGER},      {"label", HPU_TYPE_TEXT},
    {"fingerprint", HPU_TYPE_TEXT}, {"span", HPU_TYPE_CYCLES},
    {"runtime", HPU_TYPE_CYCLES},   {"instructions", HPU_TYPE_INTEGER},
    {"pbs", HPU_TYPE_INTEGER},      {"batches", HPU_TYPE_INTEGER},
    {"timeouts", HPU_TYPE_INTEGER}, {"complete", HPU_TYPE_BOOLEAN},
    {"start", HPU_TYPE_CYCLES},     {"wall_time", HPU_TYPE_TIMESTAMP},
    {"gap", HPU_TYPE_CYCLES},       {"iid", HPU_TYPE_INTEGER},
};

/* Finished IOps that may wait for an earlier one; past this, they are listed as they are. */
#define HELD_LIMIT 4096

struct row {
    struct hpu_iop iop;
    uint64_t fingerprint;
};

struct listing {
    struct hpu_iops_replay source;
    struct hpu_answer *answer;
    struct row *held; /* Ascending. */
    size_t held_count, held_capacity;
    struct hpu_sum span;
    uint64_t count, instructions, pbs, batches, timeouts;
};

static void add_row(struct listing *listing, const struct row *row)
{
    const struct hpu_iop *iop = &row->iop;
    bool complete = hpu_iop_complete(iop);
    char fingerprint[HPU_FINGERPRINT_SIZE], wall_time[HPU_TIMESTAMP_SIZE];

    hpu_answer_row(
        listing->answer,
        (struct hpu_value[]){
            hpu_uint(iop->number),
            hpu_string(*iop->label ? iop->label : NULL),
            hpu_string(hpu_fingerprint_text(row->fingerprint, fingerprint)),
            hpu_uint(hpu_iop_span(iop)),
            complete ? hpu_elapsed_cell(iop->first_retire, iop->latest[HPU_RETIRE]) : hpu_null(),
            hpu_uint(iop->instructions),
            hpu_uint(iop->pbs),
            hpu_uint(iop->batches),
            hpu_uint(iop->timeouts),
            hpu_bool(complete),
            hpu_uint(iop->start),
            hpu_timestamp(iop->wall_ns, wall_time),
            hpu_uint(hpu_iop_gap(iop)),
            hpu_uint(hpu_iop_iid(iop)),
        });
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

static void on_iop(void *context, const struct hpu_iop *iop, uint64_t fingerprint)
{
    struct listing *listing = context;
    const struct hpu_machine *machine = listing->source.replay.machine;
    size_t at = listing->held_count++;
    uint64_t oldest_open = UINT64_MAX;

    listing->held = hpu_grow(listing->held, &listing->held_capacity, at + 1, sizeof *listing->held);
    for (; at > 0 && listing->held[at - 1].iop.number > iop->number; at--)
        listing->held[at] = listing->held[at - 1];
    listing->held[at] = (struct row){*iop, fingerprint};

    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].number != iop->number)
            oldest_open = HPU_MIN(oldest_open, machine->iops[slot].number);
    release_before(listing, listing->held_count < HELD_LIMIT ? oldest_open : UINT64_MAX);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    struct listing listing = {.answer = answer};

    if (query->request->by)
        return hpu_iops_grouped(query, err);
    hpu_answer_table(answer, query->views, columns, HPU_COUNT(columns));
    listing.source = (struct hpu_iops_replay){&listing, on_iop};

    int result = hpu_iops_replay_run(&listing.source, query, query->views, err);
    release_before(&listing, UINT64_MAX);
    hpu_answer_total(answer, "span", HPU_TYPE_CYCLES, hpu_sum_cell(&listing.span));
    hpu_answer_total(answer, "instructions", HPU_TYPE_INTEGER, hpu_uint(listing.instructions));
    hpu_answer_total(answer, "pbs", HPU_TYPE_INTEGER, hpu_uint(listing.pbs));
    hpu_answer_total(answer, "batches", HPU_TYPE_INTEGER, hpu_uint(listing.batches));
    hpu_answer_total(answer, "timeouts", HPU_TYPE_INTEGER, hpu_uint(listing.timeouts));
    hpu_answer_total(answer, "count", HPU_TYPE_INTEGER, hpu_uint(listing.count));
    free(listing.held);
    return result;
}

const struct hpu_command hpu_iops_command = {hpu_query_always, run};
