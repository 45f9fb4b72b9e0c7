/* Compares IOps by their median runs, or those of --on: a row for each stream, then one for each
 * kind in each. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/commands/compare/compare.h"
#include "daemon/explain/iop_matcher.h"
#include "daemon/replay/iops.h"

/* Both tables end with these. The last four are changes, which add up to `delta`. */
#define CHANGE_COLUMNS                                                                        \
    {"stream", HPU_TYPE_TEXT}, {"runs", HPU_TYPE_INTEGER}, {"total", HPU_TYPE_CYCLES},        \
        {"delta", HPU_TYPE_CYCLES}, {"ratio", HPU_TYPE_NUMBER}, {"compute", HPU_TYPE_CYCLES}, \
        {"timeout", HPU_TYPE_CYCLES}, {"filling", HPU_TYPE_CYCLES},                           \
    {                                                                                         \
        "starved", HPU_TYPE_CYCLES                                                            \
    }

/* One median run or a sum of them, in the comparison's unit. */
struct figures {
    uint64_t runs;
    double span, parts[HPU_PARTS];
};

static void add_run(struct figures *figures, const struct hpu_comparison *comparison,
                    const struct hpu_kind *kind, size_t stream)
{
    const struct hpu_run *run = &kind->medians[stream];

    figures->runs += run->weight;
    figures->span += hpu_comparison_time(comparison, stream, run->span);
    for (enum hpu_part part = 0; part < HPU_PARTS; part++)
        figures->parts[part] += hpu_comparison_time(comparison, stream, run->parts[part]);
}

static struct figures or_unknown(struct figures figures)
{
    return figures.runs > 0 ? figures : (struct figures){0, NAN, {NAN, NAN, NAN, NAN}};
}

static struct figures of_kind(const struct hpu_comparison *comparison, const struct hpu_kind *kind,
                              size_t stream)
{
    struct figures figures = {0};

    add_run(&figures, comparison, kind, stream);
    return or_unknown(figures);
}

static struct figures of_common_kinds(const struct hpu_comparison *comparison,
                                      const struct hpu_iop_matcher *matcher, size_t stream)
{
    struct figures figures = {0};

    for (size_t i = 0; i < matcher->count; i++)
        if (hpu_iop_matcher_is_common(matcher, &matcher->kinds[i]))
            add_run(&figures, comparison, &matcher->kinds[i], stream);
    return or_unknown(figures);
}

/* Returns the cell after them. */
static struct hpu_value *change_cells(struct hpu_value *cells, const struct hpu_view *view,
                                      struct figures base, struct figures figures)
{
    *cells++ = hpu_string(view->name);
    *cells++ = hpu_uint(figures.runs);
    *cells++ = hpu_comparison_cell(figures.span);
    *cells++ = hpu_comparison_cell(figures.span - base.span);
    *cells++ = hpu_real(figures.span / base.span);
    for (enum hpu_part part = 0; part < HPU_PARTS; part++)
        *cells++ = hpu_comparison_cell(figures.parts[part] - base.parts[part]);
    return cells;
}

static const char *status_of(const struct hpu_comparison *comparison, const struct hpu_kind *kind,
                             size_t stream)
{
    struct figures base = of_kind(comparison, kind, 0), own = of_kind(comparison, kind, stream);

    if (own.runs == 0)
        return "absent";
    if (stream == 0 || base.runs == 0)
        return stream == 0 ? "baseline" : "new";
    if (hpu_gate_regressed(comparison->gate, base.span, own.span))
        return "regression";
    return own.span > base.span ? "slower" : own.span < base.span ? "faster" : "same";
}

static void add_streams(struct hpu_comparison *comparison, const struct hpu_iop_matcher *matcher)
{
    struct hpu_answer *answer = &comparison->query->answer;
    struct figures base = of_common_kinds(comparison, matcher, 0);
    struct hpu_value cells[HPU_COLUMN_LIMIT];
    uint64_t common = 0;

    for (size_t stream = 0; stream < matcher->streams; stream++) {
        change_cells(cells, &comparison->query->views[stream], base,
                     of_common_kinds(comparison, matcher, stream));
        hpu_answer_row(answer, cells);
        for (size_t i = 0; i < matcher->count; i++) {
            struct figures before = of_kind(comparison, &matcher->kinds[i], 0);
            struct figures after = of_kind(comparison, &matcher->kinds[i], stream);

            hpu_gate_judge(comparison->gate, stream,
                           (struct hpu_figure){before.runs > 0, before.span},
                           (struct hpu_figure){after.runs > 0, after.span});
        }
    }
    for (size_t i = 0; i < matcher->count; i++)
        common += hpu_iop_matcher_is_common(matcher, &matcher->kinds[i]);
    hpu_answer_total(answer, "matched", HPU_TYPE_INTEGER, hpu_uint(common));
    hpu_answer_total(answer, "one_sided", HPU_TYPE_INTEGER, hpu_uint(matcher->count - common));
    hpu_answer_warn(answer, "nothing-matched", common == 0,
                    "no %s is in every stream, so there are no totals",
                    matcher->by_order ? "complete IOp" : "label or fingerprint");
}

static void add_kinds(struct hpu_comparison *comparison, const struct hpu_iop_matcher *matcher)
{
    static const struct hpu_column columns[] = {
        {"label", HPU_TYPE_TEXT},  {"fingerprint", HPU_TYPE_TEXT}, CHANGE_COLUMNS,
        {"status", HPU_TYPE_TEXT}, {"place", HPU_TYPE_INTEGER}, /* Only by order. */
    };
    const char *on = comparison->query->request->on;
    char text[HPU_FINGERPRINT_SIZE], title[64];

    snprintf(title, sizeof title, "The %s run of each IOp", on ? on : "median");
    hpu_comparison_table(comparison, "iops", matcher->by_order ? "Each IOp, in order" : title,
                         columns, HPU_COUNT(columns) - !matcher->by_order);
    for (size_t i = 0; i < matcher->count; i++) {
        const struct hpu_kind *kind = &matcher->kinds[i];
        struct hpu_value cells[HPU_COUNT(columns)] = {
            hpu_string(*kind->label ? kind->label : NULL),
            hpu_string(hpu_fingerprint_text(kind->fingerprint, text)),
            [HPU_COUNT(columns) - 1] = hpu_uint(i),
        };

        for (size_t stream = 0; stream < matcher->streams; stream++) {
            *change_cells(cells + 2, &comparison->query->views[stream],
                          of_kind(comparison, kind, 0), of_kind(comparison, kind, stream)) =
                hpu_string(status_of(comparison, kind, stream));
            hpu_answer_row(&comparison->query->answer, cells);
        }
    }
}

static void warn(struct hpu_answer *answer, const struct hpu_iop_matcher *matcher)
{
    hpu_answer_warn(answer, "nameless-iop", matcher->nameless,
                    "IOps left out because they have no label and lost events: %" PRIu64,
                    matcher->nameless);
    hpu_answer_warn(answer, "too-many-groups", matcher->crowded_out,
                    "there are more than %d kinds of IOp; runs left out: %" PRIu64, HPU_KIND_LIMIT,
                    matcher->crowded_out);
    hpu_answer_warn(answer, "approximate-median", matcher->approximate,
                    "medians that are approximate, being of more than %d different spans: %" PRIu64,
                    HPU_MEDIAN_SPANS, matcher->approximate);
}

/* Pairs by order and a strict gate promise to leave nothing out. */
static int check_room(const struct hpu_request *request, const struct hpu_iop_matcher *matcher,
                      struct hpu_error *err)
{
    if (matcher->crowded_out == 0 || !(matcher->by_order || request->strict))
        return 0;
    return hpu_fail_as(err, HPU_FAULT_LIMIT,
                       "there are more than %d %s; narrow them with --since and --until",
                       matcher->by_order ? HPU_PAIR_LIMIT : HPU_KIND_LIMIT,
                       matcher->by_order ? "IOps to pair by order" : "kinds of IOp to judge");
}

static void on_iop(void *matcher, const struct hpu_iop_record *record)
{
    hpu_iop_matcher_add(matcher, &record->iop, record->fingerprint, &record->budget);
}

int hpu_compare_iops(struct hpu_comparison *comparison, struct hpu_error *err)
{
    static const struct hpu_column columns[] = {CHANGE_COLUMNS};
    struct hpu_query *query = comparison->query;
    struct hpu_gate *gate = comparison->gate;
    struct hpu_iop_matcher matcher;
    int result = 0;

    hpu_comparison_table(comparison, NULL, NULL, columns, HPU_COUNT(columns));
    gate->how_to_pair = gate->by_order
                            ? "Only complete IOps pair"
                            : "Complete IOps pair by label, or else by fingerprint: give both runs "
                              "the same labels, or pair the nth with the nth by --pair order";
    hpu_iop_matcher_init(&matcher, query->view_count, gate->percent ? gate->percent : 50,
                         gate->by_order);
    for (size_t i = 0; result == 0 && i < query->view_count; i++) {
        query->answer.subject = query->views[i].name;
        result = hpu_iops_replay_run(&(struct hpu_iops_replay){.context = &matcher,
                                                               .selected = on_iop,
                                                               .with_budgets = true},
                                     query, &query->views[i], err);
        hpu_iop_matcher_end_stream(&matcher);
    }
    query->answer.subject = NULL;
    if (result == 0)
        result = check_room(query->request, &matcher, err);
    if (result == 0) {
        gate->incomplete = matcher.incomplete + matcher.nameless;
        add_streams(comparison, &matcher);
        result = hpu_gate_verdict(gate, err);
    }
    if (result == 0) {
        add_kinds(comparison, &matcher);
        warn(&query->answer, &matcher);
    }
    hpu_iop_matcher_fini(&matcher);
    return result;
}
