#include "daemon/replay/iops.h"

#include "daemon/replay/summary_walk.h"

#define ATTEMPTS 4 /* The last warns of whatever retention took meanwhile. */

static struct hpu_iops_replay *owner_of(void *gatherer)
{
    return HPU_OWNER(gatherer, struct hpu_iops_replay, gatherer);
}

static double ratio_of(const struct hpu_iops_replay *iops, double mhz)
{
    return hpu_query_ratio(iops->replay.scan.query, iops->replay.scan.view, mhz);
}

/* Gives it its name as its label. */
static void pass_on(const struct hpu_iops_replay *iops, hpu_record_visitor *visit,
                    struct hpu_iop_record *record)
{
    if (!iops->with_uses && (iops->with_budgets ? record->provisional : record->repeated))
        return;
    if (!*record->iop.label)
        stpcpy(record->iop.label, hpu_view_label(iops->replay.scan.view, hpu_record_kind(record)));

    const double ratio = ratio_of(iops, (double)record->clock_hz / 1e6);
    if (ratio == 1) {
        visit(iops->context, record);
        return;
    }

    struct hpu_iop_record retimed = *record;
    hpu_record_retime(&retimed, ratio, !iops->neighbour);
    visit(iops->context, &retimed);
}

static void on_selected(const struct hpu_iops_replay *iops, struct hpu_iop_record *record)
{
    if (record->lost == 0 || iops->neighbour)
        pass_on(iops, iops->selected, record);
}

static void name_and_pass_on(struct hpu_iops_replay *iops, struct hpu_iop_record *record,
                             const uint32_t *words, bool selected)
{
    const char *operation = "";
    const struct hpu_shape shape = hpu_shapes_find(&iops->shapes, words, record->iop.instructions,
                                                   *record->iop.label ? NULL : &operation);
    stpcpy(record->operation, operation);
    record->fingerprint = shape.fingerprint;
    record->family = shape.family;
    if (selected)
        on_selected(iops, record);
    else if (iops->neighbour)
        pass_on(iops, iops->neighbour, record);
}

/* A twin leaves the naming to the scan's own thread, since a name may rest on earlier IOps. */
struct kept_iop {
    struct hpu_iop_record record;
    bool selected;
    size_t words; /* The offset of its words, or HPU_NONE. */
};

struct twin {
    struct hpu_iops_replay iops;
    struct hpu_buf kept, words;
};

static void keep(struct twin *twin, const struct hpu_iop_record *record, const uint32_t *words,
                 bool selected)
{
    const struct kept_iop kept = {
        .record = *record, .selected = selected, .words = words ? twin->words.size : HPU_NONE};

    hpu_buf_append(&twin->kept, &kept, sizeof kept);
    if (words)
        hpu_buf_append(&twin->words, words, record->iop.instructions * sizeof *words);
}

static void on_settled(void *context, struct hpu_iop_record *record, const uint32_t *words)
{
    struct hpu_iops_replay *iops = context;
    const bool selected = hpu_replay_selects_iop(&iops->replay, &record->iop);
    const bool neighbour =
        iops->neighbour && record->iop.position >= iops->replay.scan.range.since_record;

    if (iops->replay.scan.muted || (!selected && !neighbour))
        return;
    if (iops->is_twin)
        keep(HPU_OWNER(iops, struct twin, iops), record, words, selected);
    else
        name_and_pass_on(iops, record, words, selected);
}

static uint64_t cycle_at(const struct hpu_iop_record *record, uint64_t wall_ns)
{
    const long double cycle =
        record->iop.start + ((long double)wall_ns - record->at_ns) * record->hz / 1e9L + 0.5L;

    return cycle <= 0 ? 0 : cycle >= 0x1p63L ? HPU_NONE : (uint64_t)cycle;
}

static struct hpu_cycle_range range_around(void *context, const struct hpu_iop_record *record)
{
    const struct hpu_range *range = &((struct hpu_iops_replay *)context)->replay.scan.range;
    struct hpu_cycle_range window = {.from = range->since_time, .to = range->until_time};

    if (record->iop.wall_ns != HPU_UNDATED && hpu_range_limits_wall(range)) {
        window.from = HPU_MAX(window.from, cycle_at(record, range->since_wall_ns));
        window.to = HPU_MIN(window.to, cycle_at(record, range->until_wall_ns));
    }
    return window;
}

static bool on_stretch(void *gatherer, const struct hpu_stretch *stretch)
{
    struct hpu_iops_replay *iops = owner_of(gatherer);

    if (!stretch->has_records)
        return iops->summed && stretch->kinds.length > 0 &&
               ratio_of(iops, stretch->freq_mhz) == 1 && iops->summed(iops->context, stretch);

    struct hpu_record_reader reader = {.list = &stretch->records};
    while (hpu_record_next(&reader))
        on_selected(iops, &reader.record);
    iops->malformed |= reader.count < stretch->records.count;
    return true;
}

static void on_step(void *gatherer, enum hpu_scan_step step)
{
    hpu_scan_drive(&owner_of(gatherer)->replay.scan, step, gatherer);
}

static bool may_run_in_range(const struct hpu_range *range, const struct hpu_iop *iop)
{
    return iop->start <= range->until_time && iop->position < range->until_record &&
           (iop->wall_ns == HPU_UNDATED ? !hpu_range_limits_wall(range)
                                        : iop->wall_ns <= range->until_wall_ns) &&
           !hpu_range_limits_iops(range);
}

static bool wants_more(void *gatherer)
{
    const struct hpu_iops_replay *iops = owner_of(gatherer);
    const struct hpu_replay *replay = &iops->replay;
    const struct hpu_range *range = &replay->scan.range;

    for (size_t i = 0; i < iops->gatherer.ended_count; i++) {
        const struct hpu_iop *iop = &iops->gatherer.ended[i].record.iop;

        if (hpu_replay_selects_iop(replay, iop) ||
            (iops->neighbour && may_run_in_range(range, iop)))
            return true;
    }
    HPU_EACH_SLOT (slot, replay->machine)
        if (iops->neighbour && may_run_in_range(range, &replay->machine->iops[slot]))
            return true;
    return false;
}

static void begin_gathering(struct hpu_iops_replay *iops)
{
    struct hpu_replay *replay = &iops->replay;

    iops->gatherer = (struct hpu_gatherer){.fold = replay->scan.analysis->fold,
                                           .context = iops,
                                           .settled = on_settled,
                                           .window = iops->with_uses ? range_around : NULL};
    replay->all = hpu_gatherer_observer(&iops->gatherer);
    replay->tap.issued = replay->all.issued;
    replay->wants_more = wants_more;
    replay->stretch = on_stretch;
    replay->step = on_step;
}

static struct hpu_iops_replay *owner_of_scan(struct hpu_scan *scan)
{
    return HPU_OWNER(scan, struct hpu_iops_replay, replay.scan);
}

static struct hpu_scan *create_twin(struct hpu_scan *scan)
{
    const struct hpu_iops_replay *iops = owner_of_scan(scan);
    struct twin *twin = hpu_alloc(1, sizeof *twin);

    twin->iops.is_twin = true;
    twin->iops.neighbour = iops->neighbour;
    twin->iops.with_uses = iops->with_uses;
    hpu_replay_init_twin(&twin->iops.replay, &iops->replay);
    begin_gathering(&twin->iops);
    return &twin->iops.replay.scan;
}

static void destroy_twin(struct hpu_scan *scan)
{
    struct twin *twin = HPU_OWNER(owner_of_scan(scan), struct twin, iops);

    hpu_gatherer_clear(&twin->iops.gatherer);
    hpu_replay_fini(&twin->iops.replay);
    hpu_buf_fini(&twin->kept);
    hpu_buf_fini(&twin->words);
    hpu_free(twin);
}

static uint64_t unsettled(struct hpu_scan *scan)
{
    return hpu_gatherer_unsettled(&owner_of_scan(scan)->gatherer, HPU_NONE);
}

static void pack_state(struct hpu_scan *scan, struct hpu_buf *state)
{
    hpu_gatherer_pack_state(&owner_of_scan(scan)->gatherer, state);
}

static void take_over(struct hpu_scan *scan, struct hpu_scan *twin_scan)
{
    struct hpu_iops_replay *iops = owner_of_scan(scan);
    struct twin *twin = HPU_OWNER(owner_of_scan(twin_scan), struct twin, iops);
    struct kept_iop *kept = (struct kept_iop *)twin->kept.data;
    const uint8_t *words = (const uint8_t *)hpu_buf_text(&twin->words); /* Never NULL. */

    for (size_t i = 0; i < twin->kept.size / sizeof *kept; i++)
        name_and_pass_on(iops, &kept[i].record,
                         kept[i].words == HPU_NONE ? NULL
                                                   : (const uint32_t *)(words + kept[i].words),
                         kept[i].selected);
    hpu_gatherer_swap(&iops->gatherer, &twin->iops.gatherer);
    hpu_replay_take_over(&iops->replay, &twin->iops.replay);
}

static const struct hpu_twin_type twin_type = {.create = create_twin,
                                               .destroy = destroy_twin,
                                               .unsettled = unsettled,
                                               .pack_state = pack_state,
                                               .take_over = take_over,
                                               .stretch_events = 3 << 19};

static int run_once(struct hpu_iops_replay *iops, struct hpu_query *query,
                    const struct hpu_view *view, struct hpu_error *err)
{
    struct hpu_replay *replay = &iops->replay;

    hpu_replay_init(replay, query, view);
    iops->shapes = (struct hpu_shapes){.trials = view->trials, .owner = view->owner};
    begin_gathering(iops);
    hpu_replay_take_summaries(replay, false, &twin_type);

    int result = iops->pruned.cell ? hpu_pruned_history_read(&iops->pruned, &replay->scan, err) : 0;
    if (result == 0)
        result = hpu_replay_run(replay, err);
    if (replay->scan.reached_end)
        hpu_gatherer_settle_all(&iops->gatherer);
    hpu_answer_warn(&query->answer, "damaged", iops->malformed,
                    "a summary is malformed, and IOps are missing from this answer");
    hpu_gatherer_clear(&iops->gatherer);
    hpu_shapes_fini(&iops->shapes);
    hpu_replay_fini(replay);
    return result;
}

int hpu_iops_replay_run(struct hpu_iops_replay *iops, struct hpu_query *query,
                        const struct hpu_view *view, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    const size_t warning_bytes = answer->warnings.size, warnings = answer->warning_count;

    for (unsigned attempt = 1;; attempt++) {
        int result = run_once(iops, query, view, err);

        if (result < 0 || !iops->pruned.cell || attempt == ATTEMPTS ||
            !hpu_pruned_history_was_overtaken(&iops->pruned, &iops->replay.scan))
            return result;
        answer->warnings.size = warning_bytes;
        answer->warning_count = warnings;
    }
}
