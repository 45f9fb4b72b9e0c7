/* A row for each PBS batch, for each run of PBS up to one that flushes, or for each size and cause.
 */
#include "base/sort.h"
#include "base/text_table.h"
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
    double ratio; /* By which they are to be retimed. */
};

struct listing {
    const struct hpu_replay *replay;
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
    enum { LATENCY = 4, SERVICE, TIMEOUT_LOST };

    if (listing->only_size != HPU_NONE && listing->only_size != row->size)
        return;

    struct hpu_value cells[] = {
        hpu_uint(row->iop),
        hpu_uint(row->size),
        hpu_string(row->cause),
        hpu_elapsed_cell(row->iop_start, row->end),
        hpu_elapsed_cell(row->origin, row->end),
        hpu_uint(row->service),
        hpu_uint(row->timeout_lost),
        hpu_uint(row->start),
        hpu_uint(row->end),
    };

    hpu_answer_row(listing->answer, hpu_retime_row(cells, columns, HPU_COUNT(cells), row->ratio));
    listing->rows++;
    listing->pbs += row->size;
    hpu_sum_add(&listing->latency, cells[LATENCY]);
    hpu_sum_add(&listing->service, cells[SERVICE]);
    hpu_sum_add(&listing->timeout_lost, cells[TIMEOUT_LOST]);
}

static struct row row_of(const struct hpu_replay *replay, const struct hpu_batch *batch,
                         const struct hpu_iop *iop)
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
        .ratio = hpu_replay_ratio(replay),
    };
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct listing *listing = context;
    struct row row = row_of(listing->replay, batch, iop);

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

/* A batch's service and timeout go to the run that holds its first member. */
static void add_to_runs(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct listing *listing = context;
    struct row *run = &listing->run, part = row_of(listing->replay, batch, iop);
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
            run->service = hpu_add_times(run->service, part.service);
            run->timeout_lost = hpu_add_times(run->timeout_lost, part.timeout_lost);
            run->cause = part.cause;
        }
        run->size += up_to.members - taken;
        run->end = part.origin = up_to.time;
        part.service = part.timeout_lost = 0;
        taken = up_to.members;
        if (flushes) {
            run->cause = batch->partial ? NULL : hpu_cause_name(HPU_CAUSE_FLUSH);
            end_run(listing);
        }
    }
}

static const struct hpu_column cause_columns[] = {
    {"batch_size", HPU_TYPE_INTEGER},  {"cause", HPU_TYPE_TEXT},
    {"count", HPU_TYPE_INTEGER},       {"min", HPU_TYPE_CYCLES},
    {"avg", HPU_TYPE_CYCLES},          {"max", HPU_TYPE_CYCLES},
    {"sum", HPU_TYPE_CYCLES},          {"service_avg", HPU_TYPE_CYCLES},
    {"timeout_lost", HPU_TYPE_CYCLES},
};

struct group {
    uint64_t key; /* Its size times HPU_CAUSES, plus its cause. */
    uint64_t count, min, max, sum, service, serviced, timeout_lost;
};

struct grouping {
    struct hpu_replay replay;
    struct hpu_text_table groups;
};

static void add_to_group(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct grouping *grouping = context;
    struct hpu_text_table *groups = &grouping->groups;
    const struct row row = row_of(&grouping->replay, batch, iop);
    struct hpu_value latency = hpu_elapsed_cell(row.origin, row.end);
    const uint64_t key = row.size * HPU_CAUSES + batch->cause;

    if (latency.kind == HPU_NULL)
        return;
    latency.uint = hpu_retime(latency.uint, row.ratio);

    struct group *group = hpu_text_table_get(groups, HPU_TEXT_OF_BYTES(key), UINT32_MAX);
    group->key = key;
    group->min = group->count++ ? HPU_MIN(group->min, latency.uint) : latency.uint;
    group->max = HPU_MAX(group->max, latency.uint);
    group->sum = hpu_add_times(group->sum, latency.uint);
    group->service = hpu_add_times(
        group->service, row.service == HPU_NONE ? 0 : hpu_retime(row.service, row.ratio));
    group->serviced += row.service != HPU_NONE;
    group->timeout_lost +=
        row.timeout_lost == HPU_NONE ? 0 : hpu_retime(row.timeout_lost, row.ratio);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;

    return HPU_ORDER(a->key, b->key);
}

static int run_by_cause(struct hpu_query *query, struct hpu_error *err)
{
    const uint64_t only_size = query->request->batch_size;
    struct grouping grouping = {.groups = {.item_size = sizeof(struct group)}};

    hpu_answer_table(&query->answer, query->views, cause_columns, HPU_COUNT(cause_columns));
    hpu_replay_init(&grouping.replay, query, query->views);
    grouping.replay.selected = (struct hpu_observer){.context = &grouping, .batch = add_to_group};

    const int result = hpu_replay_run(&grouping.replay, err);
    struct hpu_text_table groups = grouping.groups;

    hpu_replay_fini(&grouping.replay);
    hpu_sort(groups.items.data, groups.count, groups.item_size, compare_groups);
    for (uint32_t id = 1; id <= groups.count; id++) {
        const struct group *group = hpu_text_table_item(&groups, id);
        const struct hpu_value cells[] = {
            hpu_uint(group->key / HPU_CAUSES),
            hpu_string(hpu_cause_name(group->key % HPU_CAUSES)),
            hpu_uint(group->count),
            hpu_uint(group->min),
            hpu_ratio(group->sum, group->count),
            hpu_uint(group->max),
            hpu_uint(group->sum),
            hpu_ratio(group->service, group->serviced),
            hpu_uint(group->serviced ? group->timeout_lost : HPU_NONE),
        };

        if (only_size == HPU_NONE || only_size == cells->uint)
            hpu_answer_row(&query->answer, cells);
    }
    hpu_text_table_fini(&groups);
    return result;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    enum { BY_BATCH, BY_FLUSH, BY_CAUSE };
    static const char *const groupings[] = {"batch", "flush", "cause", NULL};
    int by = hpu_query_choice("--by", query->request->by, groupings, err);
    struct listing listing = {.answer = &query->answer, .only_size = query->request->batch_size};
    struct hpu_replay replay;

    if (by < 0 || by == BY_CAUSE)
        return by < 0 ? -1 : run_by_cause(query, err);
    hpu_answer_table(listing.answer, query->views, columns, HPU_COUNT(columns));
    hpu_replay_init(&replay, query, query->views);
    listing.replay = &replay;
    listing.open = &replay.machine->batch;
    replay.selected = (struct hpu_observer){.context = &listing,
                                            .batch = by == BY_FLUSH ? add_to_runs : on_batch};
    if (by == BY_FLUSH)
        replay.all = (struct hpu_observer){.context = &listing, .event = note_member};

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
