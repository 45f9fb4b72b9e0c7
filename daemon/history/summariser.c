#include "daemon/history/summariser.h"

#include "daemon/history/shapes.h"

static void reach_to(struct hpu_summariser *summariser, uint64_t position, uint64_t time,
                     uint64_t wall_ns)
{
    struct hpu_reach *reach = &summariser->stretch->reach;

    reach->least_position = HPU_MIN(reach->least_position, position);
    reach->least_time = HPU_MIN(reach->least_time, time);
    reach->most_time = HPU_MAX(reach->most_time, time);
    reach->undated |= wall_ns == HPU_UNDATED;
    if (wall_ns == HPU_UNDATED)
        return;
    reach->least_wall_ns = HPU_MIN(reach->least_wall_ns, wall_ns);
    reach->most_wall_ns = HPU_MAX(reach->most_wall_ns, wall_ns);
}

static void reach_to_moment(struct hpu_summariser *summariser, uint64_t position, uint64_t time)
{
    reach_to(summariser, position, time,
             hpu_tie_wall_ns(&summariser->gatherer.fold->machine.tie, time));
}

void hpu_summariser_events(struct hpu_summariser *summariser, const void *events, size_t count)
{
    struct hpu_event first, last;

    if (count == 0)
        return;
    memcpy(&first, events, sizeof first);
    memcpy(&last, (const uint8_t *)events + (count - 1) * sizeof last, sizeof last);
    reach_to_moment(summariser, HPU_NONE, first.time);
    reach_to_moment(summariser, HPU_NONE, last.time);
}

static void on_settled(void *context, struct hpu_iop_record *record, const uint32_t *words)
{
    struct hpu_summariser *summariser = context;
    const struct hpu_iop *iop = &record->iop;

    reach_to(summariser, iop->position, iop->start, iop->wall_ns);
    if (record->busy_from < record->busy_to && iop->wall_ns != HPU_UNDATED) {
        reach_to(summariser, HPU_NONE, record->busy_from,
                 hpu_record_wall_ns(record, record->busy_from));
        reach_to(summariser, HPU_NONE, record->busy_to,
                 hpu_record_wall_ns(record, record->busy_to));
    }
    hpu_record_list_add(&summariser->stretch->records, &summariser->previous, record);
    hpu_shapes_enqueue(&summariser->words, words, iop->instructions, *iop->label);

    struct hpu_iop_times times = {.span_ns = -1};
    if (!record->lost && hpu_iop_complete(iop) && !*iop->label)
        times = hpu_iop_times_of(iop, &summariser->analysis->params);
    hpu_buf_append(&summariser->spans, &times, sizeof times);
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct hpu_summariser *summariser = HPU_OWNER(context, struct hpu_summariser, gatherer);
    const struct hpu_fold *fold = summariser->gatherer.fold;

    summariser->inner.batch(context, batch, iop);
    reach_to(summariser, batch->position, batch->first_retire, batch->wall_ns);
    hpu_evidence_add(&summariser->stretch->stats.evidence, &fold->machine, fold->params);
}

static void on_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    struct hpu_summariser *summariser = HPU_OWNER(context, struct hpu_summariser, gatherer);
    const struct hpu_machine *machine = &summariser->gatherer.fold->machine;

    summariser->inner.anomaly(context, anomaly, iop);
    reach_to_moment(summariser, machine->position, machine->time);
    if (iop)
        reach_to(summariser, iop->position, iop->start, iop->wall_ns);
    /* The ends of a run of events then say nothing of what lies between. */
    if (anomaly == HPU_TIME_STEPPED_BACK)
        summariser->stretch->reach =
            (struct hpu_reach){.least_position = summariser->stretch->reach.least_position,
                               .most_time = HPU_NONE,
                               .least_wall_ns = 1,
                               .most_wall_ns = HPU_NONE,
                               .undated = true};
}

static void begin_stretch(struct hpu_summariser *summariser)
{
    const struct hpu_analysis *analysis = summariser->analysis;

    summariser->stretch = hpu_alloc(1, sizeof *summariser->stretch);
    summariser->stretch->reach = (struct hpu_reach){
        .least_position = analysis->position, .least_time = HPU_NONE, .least_wall_ns = HPU_NONE};
    summariser->previous = (struct hpu_iop_record){0};
    summariser->position = analysis->position;
    summariser->clock_changes = analysis->clock_changes;
    summariser->lost = analysis->lost;
    summariser->losses = analysis->losses;
    summariser->whole = hpu_gatherer_unsettled(&summariser->gatherer, analysis->position) >=
                        summariser->watched_from;
}

struct hpu_summariser *hpu_summariser_new(struct hpu_analysis *analysis)
{
    struct hpu_summariser *summariser = hpu_alloc(1, sizeof *summariser);
    struct hpu_fold *fold = analysis->fold;
    struct hpu_stats earlier = {0};

    summariser->gatherer =
        (struct hpu_gatherer){.fold = fold, .context = summariser, .settled = on_settled};
    hpu_gatherer_clear(&summariser->gatherer);
    summariser->analysis = analysis;
    summariser->observer = summariser->inner = hpu_gatherer_observer(&summariser->gatherer);
    summariser->observer.batch = on_batch;
    summariser->observer.anomaly = on_anomaly;
    summariser->watched_from = analysis->position;
    fold->observer = &summariser->observer;
    hpu_stats_take_recent(&fold->stats, &summariser->before, &earlier);
    hpu_stats_fini(&earlier);
    begin_stretch(summariser);
    return summariser;
}

void hpu_summariser_free(struct hpu_summariser *summariser)
{
    if (!summariser)
        return;
    hpu_gatherer_clear(&summariser->gatherer);
    hpu_buf_fini(&summariser->words);
    hpu_buf_fini(&summariser->spans);
    hpu_stretch_free(summariser->stretch);
    hpu_stats_fini(&summariser->before);
    hpu_free(summariser);
}

bool hpu_summariser_is_full(const struct hpu_summariser *summariser)
{
    return summariser->analysis->position - summariser->position >= HPU_STRETCH_EVENTS ||
           summariser->stretch->records.count >= HPU_STRETCH_RECORDS;
}

struct hpu_stretch *hpu_summariser_cut(struct hpu_summariser *summariser)
{
    const struct hpu_analysis *analysis = summariser->analysis;
    struct hpu_stretch *stretch = summariser->stretch;
    struct hpu_fold *fold = analysis->fold;

    stretch->unsettled = hpu_gatherer_unsettled(&summariser->gatherer, analysis->position);
    stretch->lost = analysis->lost - summariser->lost;
    stretch->losses = analysis->losses - summariser->losses;
    if (analysis->clock_changes == summariser->clock_changes)
        stretch->freq_mhz = analysis->params.freq_mhz;
    else
        hpu_stats_fini(&summariser->before); /* The fold's latencies have started again. */
    hpu_stats_take_recent(&fold->stats, &summariser->before, &stretch->stats);
    begin_stretch(summariser);
    return stretch;
}
