/* Streams side by side, each against the first that was named.
 *
 * A stream's total is its model's mean latency if it has one, and otherwise the time of its work,
 * nested spans counted once. With --by or a filter it is always work, and a model's is per
 * inference, so that runs of different lengths compare. Several models in a stream are groups. */
#include "daemon/commands/compare/spans.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/commands/spans/summary_rows.h"
#include "daemon/replay/spans.h"

struct side {
    const struct hpu_view *view;
    struct hpu_summary summary;
    bool by_latency;
    bool in_cycles;
};

/* A group's total in one stream. */
struct entry {
    struct hpu_value keys[HPU_SPAN_KEYS];
    size_t place; /* In `order`. */
    struct hpu_value total, percentile;
    double count; /* Of its spans; a model's are per inference. */
};

struct comparison {
    struct hpu_query *query;
    struct hpu_gate *gate;
    struct hpu_span_grouping grouping; /* With no keys unless --by gives some, or models. */
    bool by_models; /* The track is the only key, and only because there are several models. */
    struct side *sides;
    size_t *order; /* Of the sides, as they are listed: natural, by name. */
    bool in_cycles;
    struct entry *entries;
    size_t entry_count, entry_capacity;
    uint64_t thinner; /* Groups that have fewer spans than in the baseline. */
};

static int grouping_of(const struct hpu_request *request, struct hpu_span_grouping *grouping,
                       struct hpu_error *err)
{
    *grouping = (struct hpu_span_grouping){0};
    if (request->batch_size != HPU_NONE)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "spans have no --batch-size");
    return request->by ? hpu_span_grouping_parse(request->by, grouping, err) : 0;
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

bool hpu_compare_spans_applies(const struct hpu_query *query)
{
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    for (size_t i = 0; i < query->view_count; i++)
        if (hpu_span_fold_of(&query->views[i]))
            return true;
    return hpu_request_filters_spans(query->request) || hpu_request_picks_steps(query->request) ||
           (query->request->by && grouping_of(query->request, &grouping, &ignored) == 0);
}

bool hpu_compare_spans_needs_capture(const struct hpu_query *query)
{
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    if (grouping_of(query->request, &grouping, &ignored) < 0)
        return false;
    keep_models_apart(query, &grouping);
    for (size_t i = 0; i < query->view_count; i++)
        if (hpu_summary_needs_capture(query->request, &query->views[i], &grouping))
            return true;
    return false;
}

static int compare_names(const void *a, const void *b, void *context)
{
    const struct hpu_view *views = ((const struct hpu_query *)context)->views;

    return hpu_text_compare_natural(hpu_text_of(views[*(const size_t *)a].name),
                                    hpu_text_of(views[*(const size_t *)b].name));
}

static int measure(struct comparison *comparison, struct side *side, struct hpu_error *err)
{
    struct hpu_query *query = comparison->query;

    side->summary.grouping = comparison->grouping;
    if (hpu_summary_build(&side->summary, query, side->view, err) < 0)
        return -1;
    side->by_latency = side->summary.inferences > 0 &&
                       (comparison->grouping.count == 0 || comparison->by_models) &&
                       !hpu_request_filters_spans(query->request);
    side->in_cycles = !side->by_latency && hpu_span_time_type(side->view) == HPU_TYPE_CYCLES;
    comparison->in_cycles &= side->in_cycles;
    /* Only if the figure that is compared is the unreliable one. */
    if (side->by_latency == side->summary.has_work)
        hpu_summary_warn_of_model(&query->answer, &side->summary, side->view);
    if (!side->by_latency && side->summary.row_count == 0)
        hpu_summary_warn_if_empty(&query->answer, &side->summary, side->view);
    hpu_summary_warn_of_warmup(&query->answer, &side->summary, side->view);
    return 0;
}

static double clock_mhz(const struct comparison *comparison, const struct side *side)
{
    struct hpu_params params = side->view->analysis->params;

    hpu_params_apply(&params, &comparison->query->request->params);
    return params.freq_mhz;
}

/* Cycles compare as they are only if they are all of one clock. */
static bool share_a_clock(const struct comparison *comparison)
{
    for (size_t i = 1; i < comparison->query->view_count; i++) {
        double first = clock_mhz(comparison, comparison->sides);
        double other = clock_mhz(comparison, &comparison->sides[i]);

        if (first > 0 && other > 0 && first != other)
            return false;
    }
    return true;
}

static struct hpu_value in_common_unit(const struct comparison *comparison, const struct side *side,
                                       struct hpu_value time)
{
    if (side->in_cycles && !comparison->in_cycles)
        return hpu_real(hpu_value_number(&time) * 1e3 / clock_mhz(comparison, side));
    return time;
}

/* What --on asks for: of a model's inferences, or else of the row's spans. */
static uint64_t percentile_of(const struct hpu_gate *gate, const struct side *side,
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

static struct entry *add_entry(struct comparison *comparison, size_t place,
                               const struct hpu_summary_row *row,
                               const struct hpu_summary_model *model, uint64_t time)
{
    const struct side *side = &comparison->sides[comparison->order[place]];
    const bool one_step = hpu_span_grouping_has(&comparison->grouping, HPU_KEY_STEP);
    const uint64_t runs = one_step ? 1
                          : model  ? model->latencies.count
                                   : HPU_MAX(side->summary.inferences, 1);

    comparison->entries = hpu_grow(comparison->entries, &comparison->entry_capacity,
                                   comparison->entry_count + 1, sizeof *comparison->entries);

    struct entry *entry = &comparison->entries[comparison->entry_count++];
    *entry = (struct entry){
        .place = place,
        .total =
            in_common_unit(comparison, side, runs > 1 ? hpu_ratio(time, runs) : hpu_uint(time)),
        .percentile = in_common_unit(comparison, side,
                                     hpu_uint(percentile_of(comparison->gate, side, row, model))),
        .count = side->by_latency ? 1 : (double)row->count / (double)runs,
    };
    return entry;
}

static void add_models(struct comparison *comparison, size_t place,
                       const struct hpu_summary *summary)
{
    for (uint32_t id = 1; id <= summary->models.count; id++) {
        const struct hpu_summary_model *model = hpu_text_table_item(&summary->models, id);
        const char *name = hpu_text_table_text(&summary->models, id).data;

        add_entry(comparison, place, &summary->whole, model, model->latencies.sum)->keys[0] =
            hpu_string(*name && comparison->by_models ? name : NULL);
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

static void add_entries(struct comparison *comparison, size_t place)
{
    const struct side *side = &comparison->sides[comparison->order[place]];
    const struct hpu_summary *summary = &side->summary;

    hpu_answer_warn(&comparison->query->answer, "no-clock",
                    side->in_cycles && !comparison->in_cycles && clock_mhz(comparison, side) <= 0,
                    "%s has cycles and no clock, so it cannot be compared with times; give "
                    "--freq-mhz",
                    side->view->name);
    if (side->by_latency) {
        add_models(comparison, place, summary);
        return;
    }
    if (comparison->grouping.count == 0) {
        add_entry(comparison, place, &summary->whole, NULL, summary->whole.self);
        return;
    }
    for (size_t i = 0; i < summary->row_count; i++) {
        struct entry *entry = add_entry(comparison, place, &summary->rows[i],
                                        model_of(summary, &summary->rows[i]), summary->rows[i].sum);

        for (size_t key = 0; key < comparison->grouping.count; key++)
            entry->keys[key] = hpu_summary_key(summary, &summary->rows[i], key);
    }
}

/* Null comes last. */
static int compare_cells(const struct hpu_value *a, const struct hpu_value *b)
{
    if (a->kind == HPU_NULL || b->kind == HPU_NULL)
        return (a->kind == HPU_NULL) - (b->kind == HPU_NULL);
    if (a->kind == HPU_UINT)
        return (a->uint > b->uint) - (a->uint < b->uint);

    const int order = hpu_text_compare_natural(a->text, b->text);
    return order ? order : strcmp(a->text.data, b->text.data);
}

static int compare_keys(const struct entry *a, const struct entry *b)
{
    int order = 0;

    for (size_t key = 0; !order && key < HPU_SPAN_KEYS; key++)
        order = compare_cells(&a->keys[key], &b->keys[key]);
    return order;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_keys(a, b);

    return order ? order : (a->place > b->place) - (a->place < b->place);
}

static struct hpu_value difference(const struct hpu_value *total, const struct hpu_value *baseline)
{
    if (total->kind == HPU_UINT && baseline->kind == HPU_UINT)
        return hpu_int((int64_t)(total->uint - baseline->uint));
    return hpu_real(hpu_value_number(total) - hpu_value_number(baseline));
}

/* Three cells: the figure, its change and its ratio. */
static void change_cells(struct hpu_value *cells, const struct hpu_value *figure,
                         const struct hpu_value *baseline)
{
    cells[0] = *figure;
    cells[1] = difference(figure, baseline);
    cells[2] = hpu_real(hpu_value_number(figure) / hpu_value_number(baseline));
}

static struct hpu_figure figure_of(const struct hpu_gate *gate, const struct entry *entry)
{
    return (struct hpu_figure){
        entry->count > 0, hpu_value_number(gate->percent ? &entry->percentile : &entry->total)};
}

static void judge(struct comparison *comparison, size_t stream, const struct entry *baseline,
                  const struct entry *entry)
{
    struct hpu_figure after = figure_of(comparison->gate, entry);

    if (comparison->sides[stream].by_latency != comparison->sides->by_latency)
        after.value = NAN;
    hpu_gate_judge(comparison->gate, stream, figure_of(comparison->gate, baseline), after);
    comparison->thinner += after.present && entry->count < baseline->count;
}

/* A row for every stream, even one that lacks the group. Returns the next group's entry. */
static const struct entry *add_group(struct comparison *comparison, const struct entry *entry)
{
    const struct entry absent = {.total = hpu_null(), .percentile = hpu_null()},
                       *baseline = &absent, *end = entry;
    struct hpu_query *query = comparison->query;
    struct hpu_value cells[HPU_SPAN_KEYS + 7], *own = cells + comparison->grouping.count;

    for (; end < comparison->entries + comparison->entry_count && !compare_keys(end, entry); end++)
        if (comparison->order[end->place] == 0)
            baseline = end;
    for (size_t key = 0; key < comparison->grouping.count; key++)
        cells[key] = entry->keys[key];
    for (size_t place = 0; place < query->view_count; place++) {
        const struct entry *here = entry < end && entry->place == place ? entry++ : &absent;

        own[0] = hpu_string(query->views[comparison->order[place]].name);
        change_cells(own + 1, &here->total, &baseline->total);
        change_cells(own + 4, &here->percentile, &baseline->percentile);
        judge(comparison, comparison->order[place], baseline, here);
        hpu_answer_row(&query->answer, cells);
    }
    return entry;
}

static void answer(struct comparison *comparison)
{
    struct hpu_query *query = comparison->query;
    enum hpu_column_type time = comparison->in_cycles ? HPU_TYPE_CYCLES : HPU_TYPE_NANOSECONDS;
    const struct hpu_column own[] = {
        {"stream", HPU_TYPE_TEXT}, {"total", time}, {"delta", time}, {"ratio", HPU_TYPE_NUMBER}};
    struct hpu_column columns[HPU_COLUMN_LIMIT];
    size_t keys = hpu_summary_key_columns(&comparison->grouping, columns), models = 0;
    struct hpu_view clock = query->views[0]; /* The baseline lends the table only that. */

    memcpy(columns + keys, own, sizeof own);
    clock.name = "";
    hpu_answer_table(&query->answer, comparison->in_cycles ? &clock : NULL, columns,
                     hpu_gate_columns(comparison->gate, time, columns, keys + HPU_COUNT(own)));
    for (size_t place = 0; place < query->view_count; place++) {
        add_entries(comparison, place);
        models += comparison->sides[place].by_latency;
    }
    if (comparison->entries) {
        const struct entry *end = comparison->entries + comparison->entry_count;

        qsort(comparison->entries, comparison->entry_count, sizeof *end, compare_entries);
        for (const struct entry *entry = comparison->entries; entry < end;)
            entry = add_group(comparison, entry);
    }
    hpu_answer_total(&query->answer, "baseline", HPU_TYPE_TEXT, hpu_string(query->views->name));
    hpu_answer_total(&query->answer, "measure", HPU_TYPE_TEXT,
                     hpu_string(models == 0                   ? "work"
                                : models == query->view_count ? "latency"
                                                              : "mixed"));
    if (query->request->gate && !comparison->gate->percent)
        hpu_answer_warn(&query->answer, "fewer-spans", comparison->thinner,
                        "totals of fewer spans than the baseline's: %" PRIu64
                        ". A shorter run passes "
                        "for a faster one; --on p50 judges each span's time instead",
                        comparison->thinner);
}

int hpu_compare_spans(struct hpu_query *query, struct hpu_gate *gate, struct hpu_error *err)
{
    struct comparison comparison = {.query = query, .gate = gate, .in_cycles = true};
    int result = grouping_of(query->request, &comparison.grouping, err);

    comparison.by_models = keep_models_apart(query, &comparison.grouping);
    comparison.sides = hpu_alloc(query->view_count, sizeof *comparison.sides);
    comparison.order = hpu_alloc(query->view_count, sizeof *comparison.order);
    for (size_t i = 0; result == 0 && i < query->view_count; i++) {
        comparison.order[i] = i;
        comparison.sides[i].view = &query->views[i];
        query->answer.subject = query->views[i].name;
        result = measure(&comparison, &comparison.sides[i], err);
    }
    query->answer.subject = NULL;
    if (result == 0)
        result = hpu_gate_count_incomplete(gate, err);
    if (result == 0) {
        comparison.in_cycles &= share_a_clock(&comparison);
        qsort_r(comparison.order, query->view_count, sizeof *comparison.order, compare_names,
                query);
        answer(&comparison);
        gate->how_to_pair =
            "Spans pair by the keys of --by: try others, or none to compare whole runs";
        result = hpu_gate_verdict(gate, err);
    }
    for (size_t i = 0; i < query->view_count; i++)
        hpu_summary_fini(&comparison.sides[i].summary);
    hpu_free(comparison.sides);
    hpu_free(comparison.order);
    hpu_free(comparison.entries);
    return result;
}
