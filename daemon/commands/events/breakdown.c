#include "daemon/commands/events/breakdown.h"

#include "base/clock.h"
#include "daemon/commands/events/phases.h"

static const struct hpu_range *range_of(const struct hpu_breakdown *breakdown)
{
    return &breakdown->source.replay.scan.range;
}

static uint64_t watched_ns(const struct hpu_breakdown *breakdown, uint64_t from_ns, uint64_t to_ns)
{
    return hpu_watched_time(&breakdown->watched, HPU_MAX(from_ns, breakdown->bounds.from),
                            HPU_MIN(to_ns, breakdown->bounds.to));
}

static void add_to_row(struct hpu_breakdown_row *row, const struct hpu_breakdown_row *more)
{
    hpu_uses_add(&row->uses, &more->uses);
    row->iops += more->iops;
    row->pbs += more->pbs;
}

static void add(struct hpu_breakdown *breakdown, const char *label,
                const struct hpu_breakdown_row *more)
{
    add_to_row(&breakdown->all, more);
    if (!breakdown->by_label || (more->iops == 0 && hpu_uses_total(&more->uses) == 0))
        return;

    struct hpu_breakdown_row *row =
        *label ? hpu_text_table_get(&breakdown->labels, hpu_text_of(label), HPU_BREAKDOWN_LABELS)
               : &breakdown->unlabelled;
    breakdown->pooled += row ? 0 : more->iops;
    add_to_row(row ? row : &breakdown->unlabelled, more);
}

/* A feed that catches up brings IOps from time that was not watched. */
static struct hpu_uses watched_uses(struct hpu_breakdown *breakdown,
                                    const struct hpu_iop_record *record)
{
    const struct hpu_uses uses = hpu_record_uses_ns(record);
    const uint64_t total_ns = hpu_uses_total(&uses);
    const uint64_t end_ns = hpu_record_wall_ns(record, record->busy_to);
    const uint64_t to_ns = HPU_MIN(end_ns, breakdown->bounds.to);

    hpu_watched_see_record(&breakdown->watched, record);
    if (record->iop.end == HPU_NONE &&
        record->end_position >= breakdown->query->views->end_position)
        breakdown->running_ns = HPU_MAX(breakdown->running_ns, end_ns);
    return hpu_uses_fitted(
        &uses, hpu_watched_time(&breakdown->watched, to_ns - HPU_MIN(total_ns, to_ns), to_ns));
}

static struct hpu_uses counted_uses(const struct hpu_breakdown *breakdown,
                                    const struct hpu_iop_record *record)
{
    const double ratio =
        hpu_query_ratio(breakdown->query, breakdown->query->views, (double)record->clock_hz / 1e6);
    const uint64_t start = record->iop.start, since = range_of(breakdown)->since_time;
    struct hpu_uses uses = record->uses;

    /* A summary that lies in range may start with a gap that does not. */
    uses.time[HPU_USE_IDLE] = HPU_MIN(uses.time[HPU_USE_IDLE], start - HPU_MIN(since, start));
    return hpu_uses_fitted(&uses, hpu_retime(hpu_uses_total(&uses), ratio));
}

static void add_record(struct hpu_breakdown *breakdown, const struct hpu_iop_record *record,
                       bool selected)
{
    const struct hpu_iop *iop = &record->iop;
    bool counts = selected && !record->repeated;

    if (record->lost > 0 || iop->start == HPU_NONE)
        return;
    if (breakdown->dated && iop->wall_ns == HPU_UNDATED) {
        breakdown->undated += counts;
        return;
    }

    struct hpu_breakdown_row row = {.uses = breakdown->dated ? watched_uses(breakdown, record)
                                                             : counted_uses(breakdown, record)};
    if (breakdown->dated) {
        counts &= hpu_watched_saw(&breakdown->watched, record);
        breakdown->earliest_ns = HPU_MIN(breakdown->earliest_ns, record->at_ns);
    }
    if (breakdown->phases && !record->repeated) {
        hpu_phases_add_busy(breakdown->phases, &breakdown->watched,
                            hpu_record_wall_ns(record, record->busy_from),
                            hpu_record_wall_ns(record, record->busy_to));
        if (counts)
            hpu_phases_add_iop(breakdown->phases, iop);
    }
    row.iops = counts;
    row.pbs = counts ? iop->pbs : 0;
    if (!record->repeated)
        breakdown->latest = record->busy_to;
    add(breakdown, iop->label, &row);
}

static void on_selected(void *breakdown, const struct hpu_iop_record *record)
{
    add_record(breakdown, record, true);
}

/* A range of IOps, or of arrivals, cuts no IOp. */
static void on_neighbour(void *context, const struct hpu_iop_record *record)
{
    struct hpu_breakdown *breakdown = context;
    const struct hpu_range *range = range_of(breakdown);

    if (!hpu_range_limits_iops(range) && record->iop.position < range->until_record &&
        (breakdown->dated || !hpu_range_limits_wall(range)))
        add_record(breakdown, record, false);
}

static struct hpu_breakdown_row row_of_sums(const struct hpu_breakdown *breakdown,
                                            const struct hpu_iop_sums *sums)
{
    const uint64_t iops = hpu_iop_sums_iops(sums);

    if (!breakdown->dated)
        return (struct hpu_breakdown_row){.uses = sums->cycles, .iops = iops, .pbs = sums->pbs};
    return (struct hpu_breakdown_row){.uses = sums->dated,
                                      .iops = iops - HPU_MIN(sums->unseen_iops, iops),
                                      .pbs = sums->pbs - HPU_MIN(sums->unseen_pbs, sums->pbs)};
}

static bool sums_serve(const struct hpu_breakdown *breakdown, const struct hpu_stretch *stretch)
{
    const uint64_t since = range_of(breakdown)->since_time;

    if (breakdown->phases ||
        (breakdown->by_label &&
         !hpu_stretch_tells_labels(stretch, hpu_view_has_names(breakdown->query->views))))
        return false;
    if (!breakdown->dated)
        return since == 0 || (breakdown->latest != HPU_NONE && breakdown->latest >= since);
    return !stretch->reach.undated && stretch->first_ns <= stretch->last_ns &&
           stretch->first_ns >= breakdown->watched.known_from &&
           watched_ns(breakdown, stretch->first_ns, stretch->last_ns) ==
               stretch->last_ns - stretch->first_ns;
}

static bool on_summed(void *context, const struct hpu_stretch *stretch)
{
    struct hpu_breakdown *breakdown = context;

    if (!sums_serve(breakdown, stretch))
        return false;
    for (size_t i = 0; i < stretch->kinds.count; i++) {
        const struct hpu_cell *cell = &stretch->kinds.cells[i];
        const struct hpu_iop_kind kind = hpu_periods_kind(&stretch->kinds, cell);
        const struct hpu_breakdown_row row = row_of_sums(breakdown, &cell->sums);

        add(breakdown, hpu_view_label(breakdown->query->views, kind), &row);
    }
    breakdown->earliest_ns = HPU_MIN(breakdown->earliest_ns, stretch->first_ns);
    breakdown->latest = stretch->extent.max_time;
    return true;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)(((unsigned __int128)amount * part + whole / 2) / whole) : 0;
}

/* A period in which nothing was watched counts no IOps, so all of that time must have been. */
static bool takes_days(void *context, uint64_t from_ns, uint64_t to_ns)
{
    struct hpu_breakdown *breakdown = context;

    if (!breakdown->dated || breakdown->phases || from_ns < breakdown->watched.known_from ||
        watched_ns(breakdown, from_ns, to_ns) < to_ns - from_ns)
        return false;
    breakdown->earliest_ns = HPU_MIN(breakdown->earliest_ns, from_ns);
    return true;
}

static void on_pruned(void *context, const struct hpu_pruned_cell *cell)
{
    struct hpu_breakdown *breakdown = context;
    const uint64_t end_ns = cell->start_ns + cell->length_ns;
    struct hpu_breakdown_row row = row_of_sums(breakdown, cell->sums);

    if (cell->by_day) {
        add(breakdown, cell->kind.label, &row);
        return;
    }
    if (breakdown->dated) {
        if (cell->sums->busy > 0)
            hpu_watched_see(&breakdown->watched, cell->start_ns, end_ns);

        const uint64_t part = watched_ns(breakdown, cell->start_ns, end_ns);
        const uint64_t whole = hpu_watched_time(&breakdown->watched, cell->start_ns, end_ns);
        row = (struct hpu_breakdown_row){
            .uses = hpu_uses_fitted(&row.uses, share_of(hpu_uses_total(&row.uses), part, whole)),
            .iops = share_of(row.iops, part, whole),
            .pbs = share_of(row.pbs, part, whole)};
        breakdown->earliest_ns = HPU_MIN(breakdown->earliest_ns, cell->start_ns);
        if (breakdown->phases) /* Sums do not say when the board was idle. */
            breakdown->phases->since_ns = HPU_MAX(breakdown->phases->since_ns, end_ns);
    } else if (cell->sums->unmeasured > 0) {
        const double ns = (double)cell->sums->dated.time[HPU_USE_UNKNOWN];

        breakdown->unmeasured += cell->sums->unmeasured;
        row.uses.time[HPU_USE_UNKNOWN] +=
            (uint64_t)(ns * breakdown->query->views->analysis->params.freq_mhz / 1e3);
    }
    add(breakdown, cell->kind.label, &row);
}

static void restart(void *context)
{
    struct hpu_breakdown *breakdown = context;
    const struct hpu_view *view = breakdown->query->views;

    hpu_breakdown_fini(breakdown);
    breakdown->labels.item_size = sizeof(struct hpu_breakdown_row);
    breakdown->all = breakdown->unlabelled = (struct hpu_breakdown_row){0};
    breakdown->pooled = breakdown->undated = breakdown->unmeasured = 0;
    breakdown->running_ns = 0;
    breakdown->earliest_ns = breakdown->latest = HPU_NONE;
    hpu_watched_init(&breakdown->watched, &view->analysis->incidents,
                     view->watched ? breakdown->now_ns : 0, breakdown->query->request->loaded);
    if (breakdown->phases)
        hpu_phases_restart(breakdown->phases);
}

static void add_open_time(void *context, uint64_t from_ns, uint64_t to_ns)
{
    struct hpu_breakdown *breakdown = context;
    const struct hpu_breakdown_row row = {.uses.time[HPU_USE_UNKNOWN] =
                                              watched_ns(breakdown, from_ns, to_ns)};

    add(breakdown, "", &row);
    if (breakdown->phases)
        hpu_phases_add_busy(breakdown->phases, &breakdown->watched, from_ns, to_ns);
}

static void fill_watched_time(struct hpu_breakdown *breakdown)
{
    const struct hpu_view *view = breakdown->query->views;
    struct hpu_uses *uses = &breakdown->all.uses;

    /* Where IOps are forgotten, the board was not idle for that. */
    if (breakdown->source.replay.scan.forgotten > 0)
        breakdown->bounds.from = HPU_MAX(breakdown->bounds.from, breakdown->earliest_ns);
    hpu_visit_silent_work(&view->analysis->incidents, view->watched ? breakdown->running_ns : 0,
                          hpu_uses_total(uses) == 0, add_open_time, breakdown);

    /* A board that is never idle may seem open for longer than that, by the error of its ties. */
    const uint64_t whole_ns = watched_ns(breakdown, 0, HPU_NONE), open_ns = hpu_uses_total(uses);
    *uses = hpu_uses_fitted(uses, HPU_MIN(open_ns, whole_ns));
    uses->time[HPU_USE_IDLE] = whole_ns - HPU_MIN(open_ns, whole_ns);
}

/* A range may end in a gap, and the IOp after that is then not read. */
static void add_last_gap(struct hpu_breakdown *breakdown)
{
    const struct hpu_incidents *log = &breakdown->query->views->analysis->incidents;
    const struct hpu_range *range = range_of(breakdown);
    const uint64_t last_end = breakdown->latest == HPU_NONE ? log->first_time : breakdown->latest;
    const uint64_t from = HPU_MAX(last_end, range->since_time);

    if (range->until_time >= log->end_time || from >= range->until_time ||
        (breakdown->latest == HPU_NONE && breakdown->source.replay.scan.forgotten > 0))
        return;
    for (size_t i = 0; i < log->count; i++)
        if (log->items[i].kind == HPU_INCIDENT_LOSS && log->items[i].time >= last_end &&
            log->items[i].time <= range->until_time)
            return;
    breakdown->all.uses.time[HPU_USE_IDLE] += range->until_time - from;
}

bool hpu_breakdown_is_dated(const struct hpu_query *query)
{
    const struct hpu_request *request = query->request;

    return (request->since_time & request->until_time & request->iop & request->until_record) ==
               HPU_NONE &&
           hpu_analysis_machine(query->views->analysis)->ever_dated;
}

int hpu_breakdown_run(struct hpu_breakdown *breakdown, struct hpu_query *query,
                      struct hpu_error *err)
{
    const struct hpu_request *request = query->request;

    breakdown->query = query;
    breakdown->dated = hpu_breakdown_is_dated(query);
    breakdown->now_ns = hpu_wall_ns();
    breakdown->bounds = (struct hpu_watched_part){
        .from = request->since_wall_ns == HPU_NONE ? 0 : request->since_wall_ns,
        .to = request->until_wall_ns};
    breakdown->source = (struct hpu_iops_replay){.context = breakdown,
                                                 .selected = on_selected,
                                                 .neighbour = on_neighbour,
                                                 .pruned = {.context = breakdown,
                                                            .cell = on_pruned,
                                                            .restart = restart,
                                                            .with_cut = breakdown->dated,
                                                            .takes_days = takes_days},
                                                 .with_uses = true,
                                                 .summed = on_summed};
    restart(breakdown);
    if (hpu_iops_replay_run(&breakdown->source, query, query->views, err) < 0)
        return -1;
    (breakdown->dated ? fill_watched_time : add_last_gap)(breakdown);
    return 0;
}

void hpu_breakdown_fini(struct hpu_breakdown *breakdown)
{
    hpu_text_table_fini(&breakdown->labels);
    hpu_watched_fini(&breakdown->watched);
}
