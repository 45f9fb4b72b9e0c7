#include "daemon/commands/events/tally.h"

#include "base/clock.h"
#include "daemon/commands/events/phases.h"

static const struct hpu_range *range_of(const struct hpu_tally *tally)
{
    return &tally->source.replay.scan.range;
}

static uint64_t watched_ns(const struct hpu_tally *tally, uint64_t from_ns, uint64_t to_ns)
{
    return hpu_watched_time(&tally->watched, HPU_MAX(from_ns, tally->bounds.from),
                            HPU_MIN(to_ns, tally->bounds.to));
}

static void add_to_row(struct hpu_tally_row *row, const struct hpu_tally_row *more)
{
    hpu_uses_add(&row->uses, &more->uses);
    row->iops += more->iops;
    row->pbs += more->pbs;
}

static void add(struct hpu_tally *tally, const char *label, const struct hpu_tally_row *more)
{
    add_to_row(&tally->all, more);
    if (!tally->by_label || (more->iops == 0 && hpu_uses_total(&more->uses) == 0))
        return;

    struct hpu_tally_row *row =
        *label ? hpu_text_table_get(&tally->labels, hpu_text_of(label), HPU_TALLY_LABELS)
               : &tally->unlabelled;
    tally->pooled += row ? 0 : more->iops;
    add_to_row(row ? row : &tally->unlabelled, more);
}

/* A feed that catches up brings IOps from time that was not watched. */
static struct hpu_uses watched_uses(struct hpu_tally *tally, const struct hpu_iop_record *record)
{
    const struct hpu_uses uses = hpu_record_uses_ns(record);
    const uint64_t total_ns = hpu_uses_total(&uses);
    const uint64_t end_ns = hpu_record_wall_ns(record, record->busy_to);
    const uint64_t to_ns = HPU_MIN(end_ns, tally->bounds.to);

    hpu_watched_see_record(&tally->watched, record);
    if (record->iop.end == HPU_NONE && record->end_position >= tally->query->views->end_position)
        tally->running_ns = HPU_MAX(tally->running_ns, end_ns);
    return hpu_uses_fitted(
        &uses, hpu_watched_time(&tally->watched, to_ns - HPU_MIN(total_ns, to_ns), to_ns));
}

static struct hpu_uses counted_uses(const struct hpu_tally *tally,
                                    const struct hpu_iop_record *record)
{
    const double ratio =
        hpu_query_ratio(tally->query, tally->query->views, (double)record->clock_hz / 1e6);
    const uint64_t start = record->iop.start, since = range_of(tally)->since_time;
    struct hpu_uses uses = record->uses;

    /* A summary that lies in range may start with a gap that does not. */
    uses.time[HPU_USE_IDLE] = HPU_MIN(uses.time[HPU_USE_IDLE], start - HPU_MIN(since, start));
    return hpu_uses_fitted(&uses, hpu_retime(hpu_uses_total(&uses), ratio));
}

static void add_record(struct hpu_tally *tally, const struct hpu_iop_record *record, bool selected)
{
    const struct hpu_iop *iop = &record->iop;
    bool counts = selected && !record->repeated;

    if (record->lost > 0 || iop->start == HPU_NONE)
        return;
    if (tally->dated && iop->wall_ns == HPU_UNDATED) {
        tally->undated += counts;
        return;
    }

    struct hpu_tally_row row = {.uses = tally->dated ? watched_uses(tally, record)
                                                     : counted_uses(tally, record)};
    if (tally->dated) {
        const uint64_t end_ns = hpu_record_wall_ns(record, record->busy_to);

        counts &= hpu_watched_time(&tally->watched, record->at_ns, end_ns + 1) > 0;
        tally->earliest_ns = HPU_MIN(tally->earliest_ns, record->at_ns);
    }
    if (tally->phases && !record->repeated) {
        hpu_phases_add_busy(tally->phases, &tally->watched,
                            hpu_record_wall_ns(record, record->busy_from),
                            hpu_record_wall_ns(record, record->busy_to));
        if (counts)
            hpu_phases_add_iop(tally->phases, iop);
    }
    row.iops = counts;
    row.pbs = counts ? iop->pbs : 0;
    if (!record->repeated)
        tally->latest = record->busy_to;
    add(tally, iop->label, &row);
}

static void on_selected(void *tally, const struct hpu_iop_record *record)
{
    add_record(tally, record, true);
}

/* A range of IOps, or of arrivals, cuts no IOp. */
static void on_neighbour(void *context, const struct hpu_iop_record *record)
{
    struct hpu_tally *tally = context;
    const struct hpu_range *range = range_of(tally);

    if (!hpu_range_limits_iops(range) && record->iop.position < range->until_record &&
        (tally->dated || !hpu_range_limits_wall(range)))
        add_record(tally, record, false);
}

static struct hpu_tally_row row_of_sums(const struct hpu_tally *tally,
                                        const struct hpu_iop_sums *sums)
{
    return (struct hpu_tally_row){.uses = tally->dated ? sums->dated : sums->cycles,
                                  .iops = hpu_iop_sums_iops(sums),
                                  .pbs = sums->pbs};
}

static bool sums_serve(const struct hpu_tally *tally, const struct hpu_stretch *stretch)
{
    const uint64_t since = range_of(tally)->since_time;

    if (tally->phases ||
        (stretch->pooled && tally->by_label && hpu_view_has_names(tally->query->views)))
        return false;
    if (!tally->dated)
        return since == 0 || (tally->latest != HPU_NONE && tally->latest >= since);
    return !stretch->reach.undated && stretch->first_ns <= stretch->last_ns &&
           stretch->first_ns >= tally->watched.known_from &&
           watched_ns(tally, stretch->first_ns, stretch->last_ns) ==
               stretch->last_ns - stretch->first_ns;
}

static bool on_summed(void *context, const struct hpu_stretch *stretch)
{
    struct hpu_tally *tally = context;

    if (!sums_serve(tally, stretch))
        return false;
    for (size_t i = 0; i < stretch->kinds.count; i++) {
        const struct hpu_cell *cell = &stretch->kinds.cells[i];
        const struct hpu_iop_kind kind = hpu_periods_kind(&stretch->kinds, cell);
        const struct hpu_tally_row row = row_of_sums(tally, &cell->sums);

        add(tally, hpu_view_label(tally->query->views, kind.label, kind.fingerprint, kind.family),
            &row);
    }
    tally->earliest_ns = HPU_MIN(tally->earliest_ns, stretch->first_ns);
    tally->latest = stretch->extent.max_time;
    return true;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)(((unsigned __int128)amount * part + whole / 2) / whole) : 0;
}

static void on_pruned(void *context, const struct hpu_pruned_cell *cell)
{
    struct hpu_tally *tally = context;
    const uint64_t end_ns = cell->start_ns + cell->length_ns;
    struct hpu_tally_row row = row_of_sums(tally, cell->sums);

    if (tally->dated) {
        if (cell->sums->busy > 0)
            hpu_watched_see(&tally->watched, cell->start_ns, end_ns);

        const uint64_t part = watched_ns(tally, cell->start_ns, end_ns);
        const uint64_t whole = hpu_watched_time(&tally->watched, cell->start_ns, end_ns);
        row = (struct hpu_tally_row){
            .uses = hpu_uses_fitted(&row.uses, share_of(hpu_uses_total(&row.uses), part, whole)),
            .iops = share_of(row.iops, part, whole),
            .pbs = share_of(row.pbs, part, whole)};
        tally->earliest_ns = HPU_MIN(tally->earliest_ns, cell->start_ns);
        if (tally->phases) /* Sums do not say when the board was idle. */
            tally->phases->since_ns = HPU_MAX(tally->phases->since_ns, end_ns);
    } else if (cell->sums->unmeasured > 0) {
        const double ns = (double)cell->sums->dated.time[HPU_USE_UNKNOWN];

        tally->unmeasured += cell->sums->unmeasured;
        row.uses.time[HPU_USE_UNKNOWN] +=
            (uint64_t)(ns * tally->query->views->analysis->params.freq_mhz / 1e3);
    }
    add(tally, cell->kind.label, &row);
}

static void restart(void *context)
{
    struct hpu_tally *tally = context;
    const struct hpu_view *view = tally->query->views;

    hpu_tally_fini(tally);
    tally->labels.item_size = sizeof(struct hpu_tally_row);
    tally->all = tally->unlabelled = (struct hpu_tally_row){0};
    tally->pooled = tally->undated = tally->unmeasured = 0;
    tally->running_ns = 0;
    tally->earliest_ns = tally->latest = HPU_NONE;
    hpu_watched_init(&tally->watched, &view->analysis->incidents, view->watched ? tally->now_ns : 0,
                     tally->query->request->loaded);
    if (tally->phases)
        hpu_phases_restart(tally->phases);
}

static void add_open_time(void *context, uint64_t from_ns, uint64_t to_ns)
{
    struct hpu_tally *tally = context;
    const struct hpu_tally_row row = {.uses.time[HPU_USE_UNKNOWN] =
                                          watched_ns(tally, from_ns, to_ns)};

    add(tally, "", &row);
    if (tally->phases)
        hpu_phases_add_busy(tally->phases, &tally->watched, from_ns, to_ns);
}

static void fill_watched_time(struct hpu_tally *tally)
{
    const struct hpu_view *view = tally->query->views;
    struct hpu_uses *uses = &tally->all.uses;

    /* Where IOps are forgotten, the board was not idle for that. */
    if (tally->source.replay.scan.forgotten > 0)
        tally->bounds.from = HPU_MAX(tally->bounds.from, tally->earliest_ns);
    hpu_visit_silent_work(&view->analysis->incidents, view->watched ? tally->running_ns : 0,
                          hpu_uses_total(uses) == 0, add_open_time, tally);

    /* A board that is never idle may seem open for longer than that, by the error of its ties. */
    const uint64_t whole_ns = watched_ns(tally, 0, HPU_NONE), open_ns = hpu_uses_total(uses);
    *uses = hpu_uses_fitted(uses, HPU_MIN(open_ns, whole_ns));
    uses->time[HPU_USE_IDLE] = whole_ns - HPU_MIN(open_ns, whole_ns);
}

/* A range may end in a gap, and the IOp after that is then not read. */
static void add_last_gap(struct hpu_tally *tally)
{
    const struct hpu_incidents *log = &tally->query->views->analysis->incidents;
    const struct hpu_range *range = range_of(tally);
    const uint64_t last_end = tally->latest == HPU_NONE ? log->first_time : tally->latest;
    const uint64_t from = HPU_MAX(last_end, range->since_time);

    if (range->until_time >= log->end_time || from >= range->until_time ||
        (tally->latest == HPU_NONE && tally->source.replay.scan.forgotten > 0))
        return;
    for (size_t i = 0; i < log->count; i++)
        if (log->items[i].kind == HPU_INCIDENT_LOSS && log->items[i].time >= last_end &&
            log->items[i].time <= range->until_time)
            return;
    tally->all.uses.time[HPU_USE_IDLE] += range->until_time - from;
}

bool hpu_tally_is_dated(const struct hpu_query *query)
{
    const struct hpu_request *request = query->request;

    return (request->since_time & request->until_time & request->iop & request->until_record) ==
               HPU_NONE &&
           hpu_analysis_machine(query->views->analysis)->ever_dated;
}

int hpu_tally_run(struct hpu_tally *tally, struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;

    tally->query = query;
    tally->dated = hpu_tally_is_dated(query);
    tally->now_ns = hpu_wall_ns();
    tally->bounds = (struct hpu_watched_part){
        .from = request->since_wall_ns == HPU_NONE ? 0 : request->since_wall_ns,
        .to = request->until_wall_ns};
    tally->source = (struct hpu_iops_replay){.context = tally,
                                             .selected = on_selected,
                                             .neighbour = on_neighbour,
                                             .pruned = {.context = tally,
                                                        .cell = on_pruned,
                                                        .restart = restart,
                                                        .with_cut = tally->dated},
                                             .with_uses = true,
                                             .summed = on_summed};
    restart(tally);
    if (hpu_iops_replay_run(&tally->source, query, query->views, err) < 0)
        return -1;
    (tally->dated ? fill_watched_time : add_last_gap)(tally);
    return 0;
}

void hpu_tally_fini(struct hpu_tally *tally)
{
    hpu_text_table_fini(&tally->labels);
    hpu_watched_fini(&tally->watched);
}
