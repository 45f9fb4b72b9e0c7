/* Streams of spans side by side, each against the first that was named: a row for each group in
 * each stream, then the time of a step, and the names that changed most. */
#include "daemon/commands/compare/spans.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/commands/compare/sides.h"
#include "daemon/commands/compare/span_figures.h"
#include "daemon/commands/compare/step_times.h"
#include "daemon/replay/spans.h"

#define LARGEST_CHANGES 10

struct comparison {
    struct hpu_query *query;
    struct hpu_gate *gate;
    struct hpu_span_figures figures;
    struct hpu_step_time steps[HPU_LIST_LIMIT];
    uint64_t thinner; /* Groups that have fewer spans than in the baseline. */
};

bool hpu_compare_spans_applies(const struct hpu_query *query)
{
    const struct hpu_request *request = query->request;
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    for (size_t i = 0; i < query->view_count; i++)
        if (hpu_span_fold_of(&query->views[i]))
            return true;
    return hpu_request_filters_spans(request) || hpu_request_picks_steps(request) ||
           (request->by && request->batch_size == HPU_NONE &&
            hpu_span_grouping_parse(request->by, &grouping, &ignored) == 0);
}

/* Whether the main table is of whole profiles, and so leaves open what changed in them. */
static bool lists_changes(const struct hpu_query *query)
{
    for (size_t i = 0; i < query->view_count; i++)
        if (!hpu_span_fold_of(&query->views[i]))
            return false;
    return query->view_count > 1 && !query->request->by && !hpu_request_splits(query->request);
}

bool hpu_compare_spans_needs_capture(const struct hpu_query *query)
{
    for (size_t i = 0; i < query->view_count; i++)
        if (hpu_step_time_needs_capture(query->request, &query->views[i]))
            return true;
    return hpu_span_figures_need_capture(query, query->request->by) ||
           (lists_changes(query) && hpu_span_figures_need_capture(query, "name"));
}

static enum hpu_column_type time_type(const struct hpu_span_figures *figures)
{
    return figures->in_cycles ? HPU_TYPE_CYCLES : HPU_TYPE_NANOSECONDS;
}

/* The main table if `title` is NULL. */
static void begin_table(const struct hpu_span_figures *figures, const char *name, const char *title,
                        const struct hpu_column *columns, size_t count)
{
    struct hpu_query *query = figures->gate->query;
    struct hpu_view clock = query->views[0]; /* The baseline lends the table only that. */

    clock.name = "";
    hpu_answer_section(&query->answer, figures->in_cycles ? &clock : NULL, name, title, columns,
                       count);
}

static void begin_groups(const struct hpu_span_figures *figures, const char *name,
                         const char *title)
{
    const enum hpu_column_type time = time_type(figures);
    const struct hpu_column totals[] = {
        {"stream", HPU_TYPE_TEXT}, {"total", time}, {"delta", time}, {"ratio", HPU_TYPE_NUMBER}};
    const struct hpu_column of_groups[] = {
        {"count", HPU_TYPE_NUMBER}, {"self", time}, {"self_delta", time}};
    struct hpu_column columns[HPU_COLUMN_LIMIT];
    size_t count = hpu_summary_key_columns(&figures->grouping, columns);

    memcpy(columns + count, totals, sizeof totals);
    count = hpu_gate_columns(figures->gate, time, columns, count + HPU_COUNT(totals));
    if (figures->grouping.count > 0) {
        memcpy(columns + count, of_groups, sizeof of_groups);
        count += HPU_COUNT(of_groups);
    }
    if (figures->grouping.count > 0 || figures->gate->query->request->gate)
        columns[count++] = (struct hpu_column){"status", HPU_TYPE_TEXT};
    begin_table(figures, name, title, columns, count);
}

static struct hpu_value difference(const struct hpu_value *total, const struct hpu_value *baseline)
{
    if (total->kind == HPU_UINT && baseline->kind == HPU_UINT)
        return hpu_int((int64_t)(total->uint - baseline->uint));
    return hpu_real(hpu_value_number(total) - hpu_value_number(baseline));
}

/* Three cells: the figure, its change and its ratio. Returns the cell after them. */
static struct hpu_value *change_cells(struct hpu_value *cells, const struct hpu_value *figure,
                                      const struct hpu_value *baseline)
{
    *cells++ = *figure;
    *cells++ = difference(figure, baseline);
    *cells++ = hpu_real(hpu_value_number(figure) / hpu_value_number(baseline));
    return cells;
}

static struct hpu_figure figure_of(const struct hpu_gate *gate, const struct hpu_span_entry *entry)
{
    return (struct hpu_figure){
        .present = entry->count > 0,
        .value = hpu_value_number(gate->percent ? &entry->percentile : &entry->total)};
}

static void name_group(const struct hpu_span_figures *figures, const struct hpu_span_entry *entry,
                       char name[HPU_GROUP_NAME_SIZE])
{
    const struct hpu_value *key = entry->keys;
    const char *what = hpu_span_key_names[figures->grouping.keys[0]];

    if (figures->grouping.count == 0)
        stpcpy(name, "the work");
    else if (key->kind == HPU_TEXT)
        hpu_text_copy(name, HPU_GROUP_NAME_SIZE, key->text);
    else if (key->kind == HPU_UINT)
        snprintf(name, HPU_GROUP_NAME_SIZE, "%s %" PRIu64, what, key->uint);
    else
        snprintf(name, HPU_GROUP_NAME_SIZE, "the spans with no %s", what);
}

/* A row for every stream, even one that lacks the group. Returns the next group's first entry. */
static const struct hpu_span_entry *add_group(struct comparison *comparison,
                                              const struct hpu_span_figures *figures,
                                              const struct hpu_span_entry *first)
{
    const struct hpu_span_entry *end = hpu_span_group_end(figures, first);
    const struct hpu_span_entry baseline = hpu_span_group_entry(figures, first, end, 0);
    const bool judged = figures == &comparison->figures;
    struct hpu_query *query = comparison->query;
    struct hpu_gate *gate = comparison->gate;
    struct hpu_value cells[HPU_COLUMN_LIMIT];
    char name[HPU_GROUP_NAME_SIZE];

    name_group(figures, first, name);
    memcpy(cells, first->keys, sizeof first->keys);
    for (size_t place = 0; place < query->view_count; place++) {
        const size_t stream = figures->order[place];
        const struct hpu_span_entry here = hpu_span_group_entry(figures, first, end, stream);
        struct hpu_change change = {.stream = stream,
                                    .before = figure_of(gate, &baseline),
                                    .after = figure_of(gate, &here)};
        struct hpu_value *cell = cells + figures->grouping.count;

        if (figures->sides[stream].by_latency != figures->sides->by_latency)
            change.after.value = NAN;
        *cell++ = hpu_string(query->views[stream].name);
        cell = change_cells(cell, &here.total, &baseline.total);
        if (gate->percent)
            cell = change_cells(cell, &here.percentile, &baseline.percentile);
        if (figures->grouping.count > 0) {
            *cell++ = here.count == floor(here.count) ? hpu_uint((uint64_t)here.count)
                                                      : hpu_real(here.count);
            *cell++ = here.self;
            *cell++ = difference(&here.self, &baseline.self);
        }
        *cell = hpu_gate_status(gate, change, judged);
        hpu_answer_row(&query->answer, cells);
        if (judged) {
            hpu_gate_judge(gate, name, change);
            comparison->thinner += change.after.present && here.count < baseline.count;
        }
    }
    return end;
}

static void add_groups(struct comparison *comparison)
{
    struct hpu_query *query = comparison->query;
    const struct hpu_span_figures *figures = &comparison->figures;
    const bool per_span =
        hpu_request_splits(query->request) && figures->sides->summary.inferences == 0;
    size_t models = 0;

    begin_groups(figures, query->request->command, NULL);
    for (size_t at = 0; at < figures->entry_count;)
        at = (size_t)(add_group(comparison, figures, figures->entries + at) - figures->entries);
    for (size_t i = 0; i < query->view_count; i++)
        models += figures->sides[i].by_latency;
    hpu_answer_total(&query->answer, "baseline", HPU_TYPE_TEXT, hpu_string(query->views->name));
    hpu_answer_total(&query->answer, "measure", HPU_TYPE_TEXT,
                     hpu_string(models == query->view_count ? "latency"
                                : models > 0                ? "mixed"
                                : per_span                  ? "average"
                                                            : "work"));
    if (query->request->gate && !comparison->gate->percent && !per_span)
        hpu_answer_warn(&query->answer, "fewer-spans", comparison->thinner,
                        "totals of fewer spans than the baseline's: %" PRIu64
                        ". A shorter run passes "
                        "for a faster one; --on p50 judges each span's time instead",
                        comparison->thinner);
}

static int measure_rest(void *context, size_t stream, struct hpu_error *err)
{
    struct comparison *comparison = context;
    const struct hpu_view *view = &comparison->query->views[stream];

    if (hpu_step_time_measure(&comparison->steps[stream], comparison->gate, view, err) < 0)
        return -1;
    return hpu_gate_count_incomplete(comparison->gate, view, err);
}

static struct hpu_figure step_figure(const struct comparison *comparison, size_t stream)
{
    const struct hpu_step_time *steps = &comparison->steps[stream];
    const bool in_cycles = hpu_span_time_type(&comparison->query->views[stream]) == HPU_TYPE_CYCLES;
    const struct hpu_value time =
        hpu_span_figures_convert(&comparison->figures, stream, in_cycles, hpu_real(steps->time));

    return (struct hpu_figure){.present = steps->steps > 0, .value = hpu_value_number(&time)};
}

static struct hpu_change change_of_steps(const struct comparison *comparison, size_t stream)
{
    return (struct hpu_change){.stream = stream,
                               .before = step_figure(comparison, 0),
                               .after = step_figure(comparison, stream)};
}

/* Steps must not vouch for filters that match nothing. */
static void judge_steps(struct comparison *comparison)
{
    const bool filtered = hpu_request_filters_spans(comparison->query->request);

    for (size_t stream = 1; stream < comparison->query->view_count; stream++) {
        const struct hpu_change change = change_of_steps(comparison, stream);

        if (change.before.present && change.after.present &&
            (!filtered || comparison->gate->streams[stream].judged > 0))
            hpu_gate_judge(comparison->gate, "the steps", change);
    }
}

static void add_steps(struct comparison *comparison)
{
    struct hpu_query *query = comparison->query;
    const enum hpu_column_type time = time_type(&comparison->figures);
    const struct hpu_column columns[] = {
        {"stream", HPU_TYPE_TEXT}, {"steps", HPU_TYPE_INTEGER}, {"time", time},
        {"delta", time},           {"ratio", HPU_TYPE_NUMBER},  {"status", HPU_TYPE_TEXT},
    };
    char title[48];

    snprintf(title, sizeof title, "The %s time of a step",
             query->request->on ? query->request->on : "average");
    begin_table(&comparison->figures, "steps", title, columns, HPU_COUNT(columns));
    for (size_t place = 0; place < query->view_count; place++) {
        const size_t stream = comparison->figures.order[place];
        const struct hpu_change change = change_of_steps(comparison, stream);
        const struct hpu_value before = hpu_real(change.before.value),
                               after = hpu_real(change.after.value);
        struct hpu_value cells[HPU_COUNT(columns)] = {hpu_string(query->views[stream].name),
                                                      hpu_uint(comparison->steps[stream].steps)};

        *change_cells(cells + 2, &after, &before) = hpu_gate_status(comparison->gate, change, true);
        hpu_answer_row(&query->answer, cells);
    }
}

static void add_changes(struct comparison *comparison, const struct hpu_span_figures *names)
{
    const struct hpu_span_entry *entry = names->entries;

    if (names->entry_count == 0 || entry->change == 0)
        return;
    begin_groups(names, "changes", "The largest changes in self time; --by name lists all");
    for (size_t i = 0;
         i < LARGEST_CHANGES && entry < names->entries + names->entry_count && entry->change > 0;
         i++)
        entry = add_group(comparison, names, entry);
}

/* Beside the figures of the main table, whose warnings these would only repeat. */
static int measure_sections(struct comparison *comparison, struct hpu_span_figures *names,
                            struct hpu_error *err)
{
    struct hpu_answer *answer = &comparison->query->answer;
    const size_t warning_bytes = answer->warnings.size, warnings = answer->warning_count;
    int result = hpu_sides_visit(comparison->query, measure_rest, comparison, err);

    if (result == 0 && lists_changes(comparison->query))
        result = hpu_span_figures_measure(names, err);
    answer->warnings.size = warning_bytes;
    answer->warning_count = warnings;
    return result;
}

int hpu_compare_spans(struct hpu_query *query, struct hpu_gate *gate, struct hpu_error *err)
{
    struct comparison comparison = {
        .query = query, .gate = gate, .figures = {.gate = gate, .by = query->request->by}};
    struct hpu_span_figures names = {.gate = gate, .by = "name"};
    int result = hpu_span_figures_measure(&comparison.figures, err);

    gate->how_to_pair = "Spans pair by the keys of --by: try others, or none to compare whole runs";
    if (result == 0)
        result =
            hpu_gate_set_unit(gate, time_type(&comparison.figures), hpu_side_mhz(query, 0), err);
    if (result == 0)
        result = measure_sections(&comparison, &names, err);
    if (result == 0) {
        add_groups(&comparison);
        judge_steps(&comparison);
        result = hpu_gate_verdict(gate, err);
    }
    if (result == 0 && comparison.steps->steps > 0)
        add_steps(&comparison);
    if (result == 0)
        add_changes(&comparison, &names);
    hpu_span_figures_fini(&comparison.figures);
    hpu_span_figures_fini(&names);
    return result;
}
