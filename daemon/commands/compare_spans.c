/* Streams side by side, each against the first that was named.
 *
 * A stream's total is its model's mean latency if it has one, and otherwise the time of its work,
 * nested spans counted once. With --by or a filter it is always work, and a model's is per
 * inference, so that runs of different lengths compare. */
#include "daemon/commands/compare_spans.h"

#include "daemon/commands/summary_rows.h"
#include "daemon/replay/spans.h"

struct side {
    const struct hpu_view *view;
    struct hpu_summary summary;
    bool by_latency;
    bool in_cycles;
};

/* A group's total in one stream. */
struct entry {
    const char *keys[HPU_SPAN_KEYS];
    size_t place; /* In `order`. */
    struct hpu_value total;
};

struct comparison {
    struct hpu_query *query;
    struct hpu_span_grouping grouping; /* With no keys unless --by gives some. */
    struct side *sides;
    size_t *order; /* Of the sides, as they are listed: natural, by name. */
    bool in_cycles;
    struct entry *entries;
    size_t entry_count, entry_capacity;
    uint64_t regressions;
};

static int grouping_of(const struct hpu_request *request, struct hpu_span_grouping *grouping,
                       struct hpu_error *err)
{
    *grouping = (struct hpu_span_grouping){0};
    if (request->batch_size != HPU_NONE)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "spans have no --batch-size");
    return request->by ? hpu_span_grouping_parse(request->by, grouping, err) : 0;
}

bool hpu_compare_spans_applies(const struct hpu_query *query)
{
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    for (size_t i = 0; i < query->view_count; i++)
        if (hpu_span_fold_of(&query->views[i]))
            return true;
    return hpu_request_filters_spans(query->request) ||
           (query->request->by && grouping_of(query->request, &grouping, &ignored) == 0);
}

bool hpu_compare_spans_needs_capture(const struct hpu_query *query)
{
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    if (grouping_of(query->request, &grouping, &ignored) < 0)
        return false;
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
    side->by_latency = side->summary.inferences > 0 && comparison->grouping.count == 0 &&
                       !hpu_request_filters_spans(query->request);
    side->in_cycles = !side->by_latency && hpu_span_time_type(side->view) == HPU_TYPE_CYCLES;
    comparison->in_cycles &= side->in_cycles;
    /* Only if the figure that is compared is the unreliable one. */
    if (side->by_latency == side->summary.has_work)
        hpu_summary_warn_of_model(&query->answer, &side->summary, side->view);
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

static struct hpu_value total_of(const struct comparison *comparison, const struct side *side,
                                 uint64_t time)
{
    uint64_t inferences = side->summary.inferences;
    struct hpu_value total = inferences > 1 ? hpu_ratio(time, inferences) : hpu_uint(time);

    if (side->in_cycles && !comparison->in_cycles)
        return hpu_real(hpu_value_number(&total) * 1e3 / clock_mhz(comparison, side));
    return total;
}

static struct entry *add_entry(struct comparison *comparison, size_t place, uint64_t time)
{
    comparison->entries = hpu_grow(comparison->entries, &comparison->entry_capacity,
                                   comparison->entry_count + 1, sizeof *comparison->entries);

    struct entry *entry = &comparison->entries[comparison->entry_count++];
    *entry = (struct entry){
        .place = place,
        .total = total_of(comparison, &comparison->sides[comparison->order[place]], time)};
    return entry;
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
    if (comparison->grouping.count == 0) {
        add_entry(comparison, place,
                  side->by_latency ? summary->inference_ns : summary->whole.self);
        return;
    }
    for (size_t i = 0; i < summary->row_count; i++) {
        struct entry *entry = add_entry(comparison, place, summary->rows[i].sum);

        for (size_t key = 0; key < comparison->grouping.count; key++)
            entry->keys[key] = hpu_summary_key(summary, &summary->rows[i], key);
    }
}

static int compare_keys(const struct entry *a, const struct entry *b)
{
    for (size_t key = 0; key < HPU_SPAN_KEYS; key++) {
        const char *left = a->keys[key], *right = b->keys[key];
        int order = left && right ? hpu_text_compare_natural(hpu_text_of(left), hpu_text_of(right))
                                  : !left - !right;

        if (order || (left && right && (order = strcmp(left, right))))
            return order;
    }
    return 0;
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

/* A row for every stream, even one that lacks the group. Returns the next group's entry. */
static const struct entry *add_group(struct comparison *comparison, const struct entry *entry)
{
    const struct entry *end = entry;
    struct hpu_query *query = comparison->query;
    struct hpu_value cells[HPU_SPAN_KEYS + 4], *own = cells + comparison->grouping.count;
    struct hpu_value baseline = hpu_null();

    for (; end < comparison->entries + comparison->entry_count && !compare_keys(end, entry); end++)
        if (comparison->order[end->place] == 0)
            baseline = end->total;
    for (size_t key = 0; key < comparison->grouping.count; key++)
        cells[key] = hpu_string(entry->keys[key]);
    for (size_t place = 0; place < query->view_count; place++) {
        struct hpu_value total = entry < end && entry->place == place ? entry++->total : hpu_null();
        double before = hpu_value_number(&baseline), after = hpu_value_number(&total);

        own[0] = hpu_string(query->views[comparison->order[place]].name);
        own[1] = total;
        own[2] = difference(&total, &baseline);
        own[3] = hpu_real(after / before);
        comparison->regressions += after - before > before * query->request->fail_above;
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
    struct hpu_column columns[HPU_SPAN_KEYS + HPU_COUNT(own)];
    size_t keys = hpu_summary_key_columns(&comparison->grouping, columns), models = 0;
    struct hpu_view clock = query->views[0]; /* The baseline lends the table only that. */

    memcpy(columns + keys, own, sizeof own);
    clock.name = "";
    hpu_answer_table(&query->answer, comparison->in_cycles ? &clock : NULL, columns,
                     keys + HPU_COUNT(own));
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
    if (query->request->gate)
        hpu_answer_total(&query->answer, "regressions", HPU_TYPE_INTEGER,
                         hpu_uint(comparison->regressions));
}

int hpu_compare_spans(struct hpu_query *query, struct hpu_error *err)
{
    struct comparison comparison = {query, .in_cycles = true};
    int result = grouping_of(query->request, &comparison.grouping, err);

    comparison.sides = hpu_alloc(query->view_count, sizeof *comparison.sides);
    comparison.order = hpu_alloc(query->view_count, sizeof *comparison.order);
    for (size_t i = 0; result == 0 && i < query->view_count; i++) {
        comparison.order[i] = i;
        comparison.sides[i].view = &query->views[i];
        query->answer.subject = query->views[i].name;
        result = measure(&comparison, &comparison.sides[i], err);
    }
    query->answer.subject = NULL;
    if (result == 0) {
        comparison.in_cycles &= share_a_clock(&comparison);
        qsort_r(comparison.order, query->view_count, sizeof *comparison.order, compare_names,
                query);
        answer(&comparison);
    }
    for (size_t i = 0; i < query->view_count; i++)
        hpu_summary_fini(&comparison.sides[i].summary);
    free(comparison.sides);
    free(comparison.order);
    free(comparison.entries);
    return result;
}
