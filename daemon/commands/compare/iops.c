/* Compares IOps by the own time of their median runs, or those of --on: a row for each stream, then
 * one for each kind in each.
 *
 * Where IOps overlap they share batches, and time moves from one kind to another for no fault of
 * either program. Only its sum stays. So that is judged too, and it alone if the IOps of the other
 * stream ran one by one. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/answer/line.h"
#include "daemon/commands/compare/compare.h"
#include "daemon/explain/iop_matcher.h"
#include "daemon/replay/iops.h"

struct iops {
    struct hpu_comparison *comparison;
    struct hpu_iop_matcher matcher;
    bool overlaps[HPU_LIST_LIMIT]; /* By stream. */
    bool any_overlaps;
    bool shares_time; /* Some median run has less than its span to itself. */
};

/* One median run or a sum of them, in the comparison's unit. */
struct figures {
    uint64_t runs;
    double own, span, parts[HPU_PARTS];
};

static void add_run(struct figures *figures, const struct hpu_comparison *comparison,
                    const struct hpu_kind *kind, size_t stream)
{
    const struct hpu_run *run = &kind->runs[stream].median;

    figures->runs += run->weight;
    figures->own += hpu_comparison_time(comparison, stream, run->own);
    figures->span += hpu_comparison_time(comparison, stream, run->span);
    for (enum hpu_part part = 0; part < HPU_PARTS; part++)
        figures->parts[part] += hpu_comparison_time(comparison, stream, run->parts[part]);
}

static struct figures or_unknown(struct figures figures)
{
    const struct figures unknown = {.own = NAN, .span = NAN, .parts = {NAN, NAN, NAN, NAN}};

    return figures.runs > 0 ? figures : unknown;
}

static struct figures of_kind(const struct iops *iops, const struct hpu_kind *kind, size_t stream)
{
    struct figures figures = {0};

    add_run(&figures, iops->comparison, kind, stream);
    return or_unknown(figures);
}

static struct figures of_common_kinds(const struct iops *iops, size_t stream)
{
    const struct hpu_iop_matcher *matcher = &iops->matcher;
    struct figures figures = {0};

    for (size_t i = 0; i < matcher->count; i++)
        if (hpu_iop_matcher_is_common(matcher, &matcher->kinds[i]))
            add_run(&figures, iops->comparison, &matcher->kinds[i], stream);
    return or_unknown(figures);
}

static struct hpu_change change_of_kind(const struct iops *iops, const struct hpu_kind *kind,
                                        size_t stream)
{
    const struct figures before = of_kind(iops, kind, 0), after = of_kind(iops, kind, stream);

    return (struct hpu_change){.stream = stream,
                               .before = {.present = before.runs > 0, .value = before.own},
                               .after = {.present = after.runs > 0, .value = after.own}};
}

/* A median would not do for a sum: of two IOps that end together, one has nearly all the time. */
static double time_per_run(const struct iops *iops, const struct hpu_kind *kind, size_t stream)
{
    const struct hpu_kind_runs *runs = &kind->runs[stream];

    if (iops->comparison->gate->percent)
        return hpu_comparison_time(iops->comparison, stream, runs->median.own);
    return hpu_comparison_time(iops->comparison, stream, runs->own_sum) /
           (double)runs->median.weight;
}

/* What the baseline's runs of the kinds that both have would take in each. */
static struct hpu_change change_of_sum(const struct iops *iops, size_t stream)
{
    struct hpu_change sum = {.stream = stream};

    for (size_t i = 0; i < iops->matcher.count; i++) {
        const struct hpu_kind *kind = &iops->matcher.kinds[i];
        const uint64_t runs = kind->runs[0].median.weight;

        if (runs == 0 || kind->runs[stream].median.weight == 0)
            continue;
        sum.before.present = sum.after.present = true;
        sum.before.value += (double)runs * time_per_run(iops, kind, 0);
        sum.after.value += (double)runs * time_per_run(iops, kind, stream);
    }
    if (!sum.before.present)
        sum.before.value = sum.after.value = NAN;
    return sum;
}

static bool judges_kinds(const struct iops *iops, size_t stream)
{
    return iops->overlaps[stream] == iops->overlaps[0];
}

static bool judges_sum(const struct iops *iops, size_t stream)
{
    return iops->overlaps[stream] || iops->overlaps[0];
}

static void name_kind(const struct iops *iops, size_t place, char name[HPU_GROUP_NAME_SIZE])
{
    const struct hpu_kind *kind = &iops->matcher.kinds[place];

    if (iops->matcher.by_order)
        snprintf(name, HPU_GROUP_NAME_SIZE, "the IOp at place %zu", place);
    else if (*kind->label || !hpu_fingerprint_text(kind->fingerprint, name))
        hpu_text_copy(name, HPU_GROUP_NAME_SIZE, hpu_text_of(kind->label));
}

static void judge(const struct iops *iops, size_t stream)
{
    struct hpu_gate *gate = iops->comparison->gate;
    const uint64_t regressions = gate->regressions;
    char name[HPU_GROUP_NAME_SIZE];

    for (size_t i = 0; i < iops->matcher.count; i++) {
        const struct hpu_change change = change_of_kind(iops, &iops->matcher.kinds[i], stream);

        name_kind(iops, i, name);
        if (judges_kinds(iops, stream))
            hpu_gate_judge(gate, name, change);
        else
            hpu_gate_pair(gate, name, change);
    }
    if (judges_sum(iops, stream) && gate->regressions == regressions)
        gate->regressions += hpu_gate_regressed(gate, change_of_sum(iops, stream));
}

static void put_time(struct hpu_line *line, const char *name, double time)
{
    hpu_line_put(line, name, HPU_TYPE_CYCLES, hpu_comparison_cell(time));
}

static void put_deltas(struct hpu_line *line, const struct iops *iops, struct figures base,
                       struct figures here)
{
    static const char *const names[] = {"compute_delta", "timeout_delta", "filling_delta",
                                        "starved_delta"};

    for (enum hpu_part part = 0; part < HPU_PARTS; part++)
        put_time(line, names[part], here.parts[part] - base.parts[part]);
    if (iops->shares_time)
        put_time(line, "overlap_delta", (here.own - here.span) - (base.own - base.span));
}

/* Of one kind, or of those that all streams have if `kind` is NULL. Scripts also know the changes
 * of the parts by their bare names, and by their places. */
static void put_figures(struct hpu_line *line, const struct iops *iops, size_t stream,
                        const struct hpu_kind *kind, size_t place)
{
    static const char *const bare_names[] = {"compute", "timeout", "filling", "starved"};
    const struct hpu_query *query = iops->comparison->query;
    const struct figures base = kind ? of_kind(iops, kind, 0) : of_common_kinds(iops, 0);
    const struct figures here = kind ? of_kind(iops, kind, stream) : of_common_kinds(iops, stream);

    hpu_line_put(line, "stream", HPU_TYPE_TEXT, hpu_string(query->views[stream].name));
    hpu_line_put(line, "runs", HPU_TYPE_INTEGER, hpu_uint(here.runs));
    put_time(line, "total", here.own);
    put_time(line, "delta", here.own - base.own);
    hpu_line_put(line, "ratio", HPU_TYPE_NUMBER, hpu_real(here.own / base.own));
    if (query->request->brief)
        put_deltas(line, iops, base, here);
    else
        for (enum hpu_part part = 0; part < HPU_PARTS; part++)
            put_time(line, bare_names[part], here.parts[part] - base.parts[part]);
    if (kind)
        hpu_line_put(line, "status", HPU_TYPE_TEXT,
                     hpu_gate_status(iops->comparison->gate, change_of_kind(iops, kind, stream),
                                     judges_kinds(iops, stream)));
    if (kind && iops->matcher.by_order)
        hpu_line_put(line, "place", HPU_TYPE_INTEGER, hpu_uint(place));
    if (!query->request->brief)
        put_deltas(line, iops, base, here);
}

static void add_streams(const struct iops *iops)
{
    const struct hpu_iop_matcher *matcher = &iops->matcher;
    struct hpu_answer *answer = &iops->comparison->query->answer;
    struct hpu_line line;
    uint64_t common = 0;

    for (size_t stream = 0; stream < matcher->streams; stream++) {
        line.count = 0;
        put_figures(&line, iops, stream, NULL, 0);
        if (stream == 0)
            hpu_comparison_table(iops->comparison, NULL, NULL, line.columns, line.count);
        hpu_answer_row(answer, line.cells);
        judge(iops, stream);
    }
    for (size_t i = 0; i < matcher->count; i++)
        common += hpu_iop_matcher_is_common(matcher, &matcher->kinds[i]);
    hpu_answer_total(answer, "matched", HPU_TYPE_INTEGER, hpu_uint(common));
    hpu_answer_total(answer, "one_sided", HPU_TYPE_INTEGER, hpu_uint(matcher->count - common));
    hpu_answer_warn(answer, "nothing-matched", common == 0,
                    "no %s is in every stream, so there are no totals",
                    matcher->by_order ? "complete IOp" : "label or fingerprint");
}

static void put_run(struct hpu_line *line, const struct hpu_run *run, bool brief)
{
    static const char *const names[] = {"iop", "instructions", "pbs", "batches", "timeouts"};
    const uint64_t values[] = {run->iop, run->instructions, run->pbs, run->batches, run->timeouts};

    for (size_t i = 0; i < (brief ? 1 : HPU_COUNT(names)); i++)
        hpu_line_put(line, names[i], HPU_TYPE_INTEGER,
                     run->weight > 0 ? hpu_uint(values[i]) : hpu_null());
}

/* A row names the program that its own stream ran. But a label that pairs the rows is on them all,
 * and a stream that lacks the kind has the kind's names. */
static void make_kind_line(struct hpu_line *line, const struct iops *iops, size_t stream,
                           const struct hpu_kind *kind, size_t place,
                           char text[HPU_FINGERPRINT_SIZE])
{
    const struct hpu_kind_runs *runs = &kind->runs[stream];
    const bool ran = runs->median.weight > 0;
    const char *label = ran && iops->matcher.by_order ? runs->label : kind->label;

    line->count = 0;
    hpu_line_put(line, "label", HPU_TYPE_TEXT, hpu_string(*label ? label : NULL));
    hpu_line_put(
        line, "fingerprint", HPU_TYPE_TEXT,
        hpu_string(hpu_fingerprint_text(ran ? runs->fingerprint : kind->fingerprint, text)));
    put_figures(line, iops, stream, kind, place);
    put_run(line, &runs->median, iops->comparison->query->request->brief);
}

static void add_kinds(const struct iops *iops)
{
    const struct hpu_iop_matcher *matcher = &iops->matcher;
    struct hpu_query *query = iops->comparison->query;
    const struct hpu_kind none = {.runs = &(struct hpu_kind_runs){.own_sum = 0}};
    char text[HPU_FINGERPRINT_SIZE], title[64];
    struct hpu_line line;

    snprintf(title, sizeof title, "The %s run of each IOp",
             query->request->on ? query->request->on : "median");
    make_kind_line(&line, iops, 0, &none, 0, text);
    hpu_comparison_table(iops->comparison, "iops", matcher->by_order ? "Each IOp, in order" : title,
                         line.columns, line.count);
    for (size_t i = 0; i < matcher->count; i++) {
        for (size_t stream = 0; stream < matcher->streams; stream++) {
            make_kind_line(&line, iops, stream, &matcher->kinds[i], i, text);
            hpu_answer_row(&query->answer, line.cells);
        }
    }
}

static void add_sums(const struct iops *iops)
{
    static const struct hpu_column columns[] = {
        {"stream", HPU_TYPE_TEXT},  {"overlaps", HPU_TYPE_BOOLEAN}, {"total", HPU_TYPE_CYCLES},
        {"delta", HPU_TYPE_CYCLES}, {"ratio", HPU_TYPE_NUMBER},     {"status", HPU_TYPE_TEXT},
    };
    struct hpu_query *query = iops->comparison->query;

    hpu_comparison_table(iops->comparison, "sum",
                         "IOps overlap: the first stream's IOps together, at each stream's pace",
                         columns, HPU_COUNT(columns));
    for (size_t stream = 0; stream < iops->matcher.streams; stream++) {
        const struct hpu_change sum = change_of_sum(iops, stream);

        hpu_answer_row(&query->answer,
                       (struct hpu_value[]){
                           hpu_string(query->views[stream].name),
                           hpu_bool(iops->overlaps[stream]),
                           hpu_comparison_cell(sum.after.value),
                           hpu_comparison_cell(sum.after.value - sum.before.value),
                           hpu_real(sum.after.value / sum.before.value),
                           hpu_gate_status(iops->comparison->gate, sum, judges_sum(iops, stream)),
                       });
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
                    "medians that are approximate, being of more than %d different times: %" PRIu64,
                    HPU_MEDIAN_SPANS, matcher->approximate);
}

/* Pairs by order and a gate promise to leave nothing out. */
static int check_room(const struct hpu_request *request, const struct hpu_iop_matcher *matcher,
                      struct hpu_error *err)
{
    const bool needs_all =
        matcher->by_order || request->strict || (request->gate && !request->allow_unjudged);

    if (matcher->crowded_out == 0 || !needs_all)
        return 0;
    return hpu_fail_as(err, HPU_FAULT_LIMIT,
                       "there are more than %d %s; narrow them with --since and --until",
                       matcher->by_order ? HPU_PAIR_LIMIT : HPU_KIND_LIMIT,
                       matcher->by_order ? "IOps to pair by order" : "kinds of IOp to judge");
}

static void on_iop(void *matcher, const struct hpu_iop_record *record)
{
    hpu_iop_matcher_add(matcher, &record->iop, record->fingerprint, hpu_record_own(record),
                        &record->budget);
}

static int measure(void *context, size_t stream, struct hpu_error *err)
{
    struct iops *iops = context;
    struct hpu_query *query = iops->comparison->query;
    struct hpu_iops_replay replay = {
        .context = &iops->matcher, .selected = on_iop, .with_budgets = true};
    const int result = hpu_iops_replay_run(&replay, query, &query->views[stream], err);

    hpu_iop_matcher_end_stream(&iops->matcher);
    iops->any_overlaps |= iops->overlaps[stream] = hpu_iop_matcher_overlaps(&iops->matcher, stream);
    for (size_t i = 0; i < iops->matcher.count; i++) {
        const struct hpu_run *run = &iops->matcher.kinds[i].runs[stream].median;

        iops->shares_time |= run->own < run->span;
    }
    return result;
}

int hpu_compare_iops(struct hpu_comparison *comparison, struct hpu_error *err)
{
    struct hpu_query *query = comparison->query;
    struct hpu_gate *gate = comparison->gate;
    struct iops iops = {.comparison = comparison};

    gate->how_to_pair = gate->by_order
                            ? "Only complete IOps pair"
                            : "Complete IOps pair by label, or else by fingerprint: give both the "
                              "same label or name, or pair the nth with the nth by --pair order";
    hpu_iop_matcher_init(&iops.matcher, query->view_count, gate->percent ? gate->percent : 50,
                         gate->by_order);

    int result = hpu_sides_visit(query, measure, &iops, err);
    if (result == 0)
        result = check_room(query->request, &iops.matcher, err);
    if (result == 0) {
        gate->incomplete = iops.matcher.incomplete + iops.matcher.nameless;
        add_streams(&iops);
        result = hpu_gate_verdict(gate, err);
    }
    if (result == 0) {
        add_kinds(&iops);
        if (iops.any_overlaps)
            add_sums(&iops);
        warn(&query->answer, &iops.matcher);
    }
    hpu_iop_matcher_fini(&iops.matcher);
    return result;
}
