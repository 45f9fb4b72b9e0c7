#include "daemon/commands/compare/span_figures.h"

#include <math.h>

#include "base/sort.h"
#include "daemon/commands/compare/named_time.h"
#include "daemon/commands/compare/sides.h"
#include "daemon/replay/spans.h"

static bool has_inferences(const struct hpu_span_fold *fold)
{
    for (size_t i = 0; i < fold->groups.count; i++)
        if (fold->groups.all[i].role == HPU_SPAN_MODEL)
            return true;
    return false;
}

static int grouping_of(const struct hpu_query *query, const char *by,
                       struct hpu_span_grouping *grouping, struct hpu_error *err)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(query->views);

    *grouping = (struct hpu_span_grouping){0};
    if (query->request->batch_size != HPU_NONE)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "spans have no --batch-size");
    if (!by && hpu_request_splits(query->request) && fold && !has_inferences(fold))
        by = "name"; /* An average of all spans would only say which ones ran. */
    return by ? hpu_span_grouping_parse(by, grouping, err) : 0;
}

/* Returns whether that made the track the only key. */
static bool keep_models_apart(const struct hpu_query *query, struct hpu_span_grouping *grouping)
{
    for (size_t i = 0; i < query->view_count; i++) {
        if (!hpu_span_grouping_has(grouping, HPU_KEY_TRACK) &&
            hpu_summary_has_models(&query->views[i])) {
            grouping->keys[grouping->count++] = HPU_KEY_TRACK;
            return grouping->count == 1;
        }
    }
    return false;
}

bool hpu_span_figures_need_capture(const struct hpu_query *query, const char *by)
{
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    if (grouping_of(query, by, &grouping, &ignored) < 0)
        return false;
    keep_models_apart(query, &grouping);
    for (size_t i = 0; i < query->view_count; i++)
        if (hpu_summary_needs_capture(query->request, &query->views[i], &grouping) ||
            (grouping.count == 0 && hpu_named_time_needs_capture(query->request, &query->views[i])))
            return true;
    return false;
}

static int compare_names(const void *a, const void *b, void *context)
{
    const struct hpu_view *views = ((const struct hpu_query *)context)->views;

    return hpu_text_compare_natural(hpu_text_of(views[*(const size_t *)a].name),
                                    hpu_text_of(views[*(const size_t *)b].name));
}

static int measure_work(const struct hpu_span_figures *figures, struct hpu_span_side *side,
                        struct hpu_error *err)
{
    struct hpu_query *query = figures->gate->query;
    const size_t warning_bytes = query->answer.warnings.size,
                 warnings = query->answer.warning_count;

    side->work = side->summary.whole.self;
    if (figures->grouping.count > 0 || !hpu_request_filters_key(query->request, HPU_KEY_NAME))
        return 0;

    const int result = hpu_named_time(&side->work, query, side->view, &side->summary, err);
    query->answer.warnings.size = warning_bytes; /* The summary has given the same ones. */
    query->answer.warning_count = warnings;
    hpu_answer_warn(&query->answer, "pruned",
                    side->work == HPU_NONE && side->summary.whole.sum != HPU_NONE,
                    "the chosen spans of %s may lie within each other, and without all its records "
                    "their total is not known; --by name compares each name",
                    side->view->name);
    return result;
}

static int measure(void *context, size_t stream, struct hpu_error *err)
{
    struct hpu_span_figures *figures = context;
    struct hpu_query *query = figures->gate->query;
    struct hpu_span_side *side = &figures->sides[stream];

    figures->order[stream] = stream;
    side->view = &query->views[stream];
    side->summary.grouping = figures->grouping;
    if (hpu_summary_build(&side->summary, query, side->view, err) < 0)
        return -1;
    side->by_latency = side->summary.inferences > 0 &&
                       (figures->grouping.count == 0 || figures->by_models) &&
                       !hpu_request_filters_spans(query->request);
    side->in_cycles = !side->by_latency && hpu_span_time_type(side->view) == HPU_TYPE_CYCLES;
    figures->in_cycles &= side->in_cycles;
    /* Only if the figure that is compared is the unreliable one. */
    if (side->by_latency == side->summary.has_work)
        hpu_summary_warn_of_model(&query->answer, &side->summary, side->view);
    if (!side->by_latency && side->summary.row_count == 0)
        hpu_summary_warn_if_empty(&query->answer, &side->summary, side->view);
    hpu_summary_warn_of_warmup(&query->answer, &side->summary, side->view);
    return measure_work(figures, side, err);
}

/* Cycles compare as they are only if they are all of one clock. */
static bool share_a_clock(const struct hpu_query *query)
{
    for (size_t i = 1; i < query->view_count; i++) {
        const double first = hpu_side_mhz(query, 0), other = hpu_side_mhz(query, i);

        if (first > 0 && other > 0 && first != other)
            return false;
    }
    return true;
}

struct hpu_value hpu_span_figures_convert(const struct hpu_span_figures *figures, size_t side,
                                          bool in_cycles, struct hpu_value time)
{
    if (in_cycles && !figures->in_cycles)
        return hpu_real(hpu_value_number(&time) * 1e3 / hpu_side_mhz(figures->gate->query, side));
    return time;
}

/* What --on asks for: of a model's inferences, or else of the row's spans. */
static uint64_t percentile_of(const struct hpu_gate *gate, const struct hpu_span_side *side,
                              const struct hpu_summary_row *row,
                              const struct hpu_summary_model *model)
{
    struct hpu_histogram merged = {0};
    bool rough = model && side->by_latency && model->rough;

    for (size_t i = 0; gate->percent && !side->by_latency && i < row->member_count; i++) {
        hpu_sparse_histogram_merge(&merged, &row->members[i].group->durations);
        rough |= row->members[i].group->durations.rough;
    }

    const uint64_t time =
        rough && gate->percent < 100
            ? HPU_NONE
            : hpu_gate_percentile(gate, model && side->by_latency ? &model->latencies : &merged);
    hpu_histogram_fini(&merged);
    return time;
}

static struct hpu_value time_per(const struct hpu_span_figures *figures, size_t side, uint64_t time,
                                 uint64_t runs)
{
    return hpu_span_figures_convert(figures, side, figures->sides[side].in_cycles,
                                    runs > 1 ? hpu_ratio(time, runs) : hpu_uint(time));
}

static struct hpu_span_entry *add_entry(struct hpu_span_figures *figures, size_t place,
                                        const struct hpu_summary_row *row,
                                        const struct hpu_summary_model *model, uint64_t time)
{
    const size_t stream = figures->order[place];
    const struct hpu_span_side *side = &figures->sides[stream];
    const bool one_step = hpu_span_grouping_has(&figures->grouping, HPU_KEY_STEP);
    const uint64_t runs = one_step ? 1
                          : model  ? model->latencies.count
                                   : HPU_MAX(side->summary.inferences, 1);
    const bool per_span =
        hpu_request_splits(figures->gate->query->request) && side->summary.inferences == 0;
    const uint64_t divisor = per_span ? row->count : runs;

    figures->entries = hpu_grow(figures->entries, &figures->entry_capacity,
                                figures->entry_count + 1, sizeof *figures->entries);

    struct hpu_span_entry *entry = &figures->entries[figures->entry_count++];
    *entry = (struct hpu_span_entry){
        .place = place,
        .total = time_per(figures, stream, time, divisor),
        .self = time_per(figures, stream, side->by_latency ? time : row->self, divisor),
        .percentile = time_per(figures, stream, percentile_of(figures->gate, side, row, model), 1),
        .count = side->by_latency ? 1 : (double)row->count / (double)runs,
    };
    return entry;
}

static void add_models(struct hpu_span_figures *figures, size_t place,
                       const struct hpu_summary *summary)
{
    for (uint32_t id = 1; id <= summary->models.count; id++) {
        const struct hpu_summary_model *model = hpu_text_table_item(&summary->models, id);
        const char *name = hpu_text_table_text(&summary->models, id).data;

        add_entry(figures, place, &summary->whole, model, model->latencies.sum)->keys[0] =
            hpu_string(*name && figures->by_models ? name : NULL);
    }
}

/* The model that a row's work is divided among: its track's, or else the stream's. */
static const struct hpu_summary_model *model_of(const struct hpu_summary *summary,
                                                const struct hpu_summary_row *row)
{
    for (size_t key = 0; key < summary->grouping.count; key++) {
        const struct hpu_value track = hpu_summary_key(summary, row, key);

        if (summary->grouping.keys[key] == HPU_KEY_TRACK && track.kind == HPU_TEXT)
            return hpu_summary_model(summary, track.text);
    }
    return NULL;
}

static void add_entries(struct hpu_span_figures *figures, size_t place)
{
    const struct hpu_span_side *side = &figures->sides[figures->order[place]];
    const struct hpu_summary *summary = &side->summary;

    hpu_answer_warn(&figures->gate->query->answer, "no-clock",
                    side->in_cycles && !figures->in_cycles &&
                        hpu_side_mhz(figures->gate->query, figures->order[place]) <= 0,
                    "%s has cycles and no clock, so it cannot be compared with times; give "
                    "--freq-mhz",
                    side->view->name);
    if (side->by_latency) {
        add_models(figures, place, summary);
        return;
    }
    if (figures->grouping.count == 0) {
        add_entry(figures, place, &summary->whole, NULL, side->work);
        return;
    }
    for (size_t i = 0; i < summary->row_count; i++) {
        struct hpu_span_entry *entry =
            add_entry(figures, place, &summary->rows[i], model_of(summary, &summary->rows[i]),
                      summary->rows[i].sum);

        for (size_t key = 0; key < figures->grouping.count; key++)
            entry->keys[key] = hpu_summary_key(summary, &summary->rows[i], key);
    }
}

/* Null comes last. */
static int compare_cells(const struct hpu_value *a, const struct hpu_value *b)
{
    if (a->kind == HPU_NULL || b->kind == HPU_NULL)
        return (a->kind == HPU_NULL) - (b->kind == HPU_NULL);
    if (a->kind == HPU_UINT)
        return HPU_ORDER(a->uint, b->uint);

    const int order = hpu_text_compare_natural(a->text, b->text);
    return order ? order : strcmp(a->text.data, b->text.data);
}

static int compare_keys(const struct hpu_span_entry *a, const struct hpu_span_entry *b)
{
    int order = 0;

    for (size_t key = 0; !order && key < HPU_SPAN_KEYS; key++)
        order = compare_cells(&a->keys[key], &b->keys[key]);
    return order;
}

static int compare_entries(const void *left, const void *right)
{
    const struct hpu_span_entry *a = left, *b = right;
    const int order = a->change != b->change ? (a->change < b->change) - (a->change > b->change)
                                             : compare_keys(a, b);

    return order ? order : HPU_ORDER(a->place, b->place);
}

const struct hpu_span_entry *hpu_span_group_end(const struct hpu_span_figures *figures,
                                                const struct hpu_span_entry *entry)
{
    const struct hpu_span_entry *end = entry;

    while (end < figures->entries + figures->entry_count && compare_keys(end, entry) == 0)
        end++;
    return end;
}

struct hpu_span_entry hpu_span_group_entry(const struct hpu_span_figures *figures,
                                           const struct hpu_span_entry *first,
                                           const struct hpu_span_entry *end, size_t side)
{
    for (const struct hpu_span_entry *entry = first; entry < end; entry++)
        if (figures->order[entry->place] == side)
            return *entry;
    return (struct hpu_span_entry){
        .total = hpu_null(), .self = hpu_uint(0), .percentile = hpu_null()};
}

/* By self time, so that one slower operator does not show again in each of its parents. */
static void weigh_changes(struct hpu_span_figures *figures)
{
    for (size_t at = 0; at < figures->entry_count;) {
        const struct hpu_span_entry *first = &figures->entries[at];
        const struct hpu_span_entry *end = hpu_span_group_end(figures, first);
        const struct hpu_value before = hpu_span_group_entry(figures, first, end, 0).self;
        double change = 0;

        for (size_t side = 1; side < figures->gate->query->view_count; side++) {
            const struct hpu_value after = hpu_span_group_entry(figures, first, end, side).self;

            change = fmax(change, fabs(hpu_value_number(&after) - hpu_value_number(&before)));
        }
        while (figures->entries + at < end)
            figures->entries[at++].change = change;
    }
}

int hpu_span_figures_measure(struct hpu_span_figures *figures, struct hpu_error *err)
{
    struct hpu_query *query = figures->gate->query;

    figures->sides = hpu_alloc(query->view_count, sizeof *figures->sides);
    figures->order = hpu_alloc(query->view_count, sizeof *figures->order);
    if (grouping_of(query, figures->by, &figures->grouping, err) < 0)
        return -1;
    figures->by_models = keep_models_apart(query, &figures->grouping);
    figures->in_cycles = share_a_clock(query);
    if (hpu_sides_visit(query, measure, figures, err) < 0)
        return -1;
    if (!hpu_request_splits(query->request))
        qsort_r(figures->order, query->view_count, sizeof *figures->order, compare_names, query);
    for (size_t place = 0; place < query->view_count; place++)
        add_entries(figures, place);
    if (figures->entry_count == 0)
        return 0;
    qsort(figures->entries, figures->entry_count, sizeof *figures->entries, compare_entries);
    if (figures->grouping.keys[0] < HPU_TEXT_KEYS && !figures->by_models) {
        weigh_changes(figures);
        qsort(figures->entries, figures->entry_count, sizeof *figures->entries, compare_entries);
    }
    return 0;
}

void hpu_span_figures_fini(struct hpu_span_figures *figures)
{
    for (size_t i = 0; figures->sides && i < figures->gate->query->view_count; i++)
        hpu_summary_fini(&figures->sides[i].summary);
    hpu_free(figures->sides);
    hpu_free(figures->order);
    hpu_free(figures->entries);
}
