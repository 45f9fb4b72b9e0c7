#include "daemon/commands/compare/gate.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/replay/iops.h"

static bool is_asked(const struct hpu_request *request)
{
    return request->gate || request->strict;
}

int hpu_gate_init(struct hpu_gate *gate, struct hpu_query *query, struct hpu_error *err)
{
    static const char *const figures[] = {"p50", "p90", "p99", "max", NULL};
    static const char *const pairings[] = {"kind", "order", NULL};
    static const unsigned percents[] = {50, 90, 99, 100};
    const struct hpu_request *request = query->request;
    const int on = hpu_query_choice("--on", request->on, figures, err);
    const int pair = on < 0 ? -1 : hpu_query_choice("--pair", request->pair, pairings, err);

    if (pair < 0)
        return -1;
    *gate = (struct hpu_gate){
        .query = query, .percent = request->on ? percents[on] : 0, .by_order = pair > 0};
    if (!isfinite(request->fail_above))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'fail_above' must be a finite number");
    if (!request->gate && (request->allow_unjudged ||
                           (request->min_change_ns & request->min_change_cycles) != HPU_NONE))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--allow-unjudged and --min-change need --fail-above");
    if (is_asked(request) && query->view_count < 2)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "compare needs two or more streams or files, or --split");
    return 0;
}

int hpu_gate_set_unit(struct hpu_gate *gate, enum hpu_column_type time, double mhz,
                      struct hpu_error *err)
{
    const struct hpu_request *request = gate->query->request;

    return hpu_time_in_unit("--min-change", request->min_change_ns, request->min_change_cycles,
                            time, mhz, &gate->min_change, err);
}

bool hpu_gate_regressed(const struct hpu_gate *gate, struct hpu_change change)
{
    const struct hpu_request *request = gate->query->request;
    const double growth = change.after.value - change.before.value;

    return request->gate && growth > change.before.value * request->fail_above &&
           growth >= gate->min_change;
}

bool hpu_gate_pair(struct hpu_gate *gate, const char *name, struct hpu_change change)
{
    struct hpu_tally *tally = &gate->streams[change.stream];

    if (change.stream == 0)
        return false;
    if (!change.before.present) {
        tally->added += change.after.present;
    } else if (!change.after.present) {
        if (tally->absent++ == 0)
            hpu_text_copy(tally->first_absent, sizeof tally->first_absent, hpu_text_of(name));
    } else if (!isfinite(change.before.value) || !isfinite(change.after.value)) {
        tally->unknown++;
    } else if (change.after.value == 0) {
        tally->timeless++;
    } else {
        tally->judged++;
        return true;
    }
    return false;
}

void hpu_gate_judge(struct hpu_gate *gate, const char *name, struct hpu_change change)
{
    if (hpu_gate_pair(gate, name, change))
        gate->regressions += hpu_gate_regressed(gate, change);
}

struct hpu_value hpu_gate_status(const struct hpu_gate *gate, struct hpu_change change, bool judged)
{
    const double before = change.before.value, after = change.after.value;

    if (!change.after.present)
        return hpu_string("absent");
    if (change.stream == 0 || !change.before.present)
        return hpu_string(change.stream == 0 ? "baseline" : "new");
    if (isnan(after - before))
        return hpu_null();
    if (judged && hpu_gate_regressed(gate, change))
        return hpu_string("regression");
    return hpu_string(after > before ? "slower" : after < before ? "faster" : "same");
}

static void note_iop(void *gate, const struct hpu_iop_record *record)
{
    ((struct hpu_gate *)gate)->incomplete += !hpu_iop_complete(&record->iop);
}

int hpu_gate_count_incomplete(struct hpu_gate *gate, const struct hpu_view *view,
                              struct hpu_error *err)
{
    struct hpu_query *query = gate->query;
    const struct hpu_fold *fold = view->analysis->fold;

    if (!query->request->strict || view->analysis->record_type != HPU_RECORD_EVENT)
        return 0;
    if (!hpu_request_has_range(query->request)) {
        gate->incomplete += fold->stats.anomalies[HPU_INCOMPLETE_IOP] +
                            (uint64_t)__builtin_popcountll(fold->machine.used_slots);
        return 0;
    }

    struct hpu_answer *answer = &query->answer;
    const size_t warning_bytes = answer->warnings.size, warnings = answer->warning_count;
    const int result = hpu_iops_replay_run(
        &(struct hpu_iops_replay){.context = gate, .selected = note_iop}, query, view, err);

    answer->warnings.size = warning_bytes; /* The comparison has given the same ones. */
    answer->warning_count = warnings;
    return result;
}

size_t hpu_gate_columns(const struct hpu_gate *gate, enum hpu_column_type time,
                        struct hpu_column *columns, size_t count)
{
    static const char *const suffixes[] = {"", "_delta", "_ratio"};

    for (size_t i = 0; gate->percent && i < HPU_COUNT(suffixes); i++, count++) {
        columns[count] = (struct hpu_column){.type = i < 2 ? time : HPU_TYPE_NUMBER};
        snprintf(columns[count].name, sizeof columns->name, "%s%s", gate->query->request->on,
                 suffixes[i]);
    }
    return count;
}

uint64_t hpu_gate_percentile(const struct hpu_gate *gate, const struct hpu_histogram *histogram)
{
    if (!gate->percent || histogram->count == 0)
        return HPU_NONE;
    return gate->percent == 100 ? histogram->max
                                : hpu_histogram_percentile(histogram, gate->percent);
}

/* Fails with the reason if the gate cannot vouch for the stream. */
static int check_judged(const struct hpu_gate *gate, size_t stream, struct hpu_error *err)
{
    const struct hpu_tally *tally = &gate->streams[stream];
    const char *name = gate->query->views[stream].name, *baseline = gate->query->views->name;

    if (tally->unknown > 0)
        return hpu_fail(
            err,
            "the gate cannot judge %.200s against %.200s: a time is not known, or a model's "
            "latency stands beside other work. Cycles need --freq-mhz to pair with "
            "times, and --by name pairs work with work",
            name, baseline);
    if (tally->judged > 0)
        return 0;
    if (tally->timeless > 0)
        return hpu_fail(err, "the gate judged nothing: all that pairs in %s took no time", name);
    if (tally->absent > 0 && tally->added > 0)
        return hpu_fail(err,
                        "the gate judged nothing in %.200s: nothing there pairs with %.200s. %s",
                        name, baseline, gate->how_to_pair);
    return hpu_fail(err,
                    "the gate judged nothing: %.200s has nothing to pair. It is empty, pruned or "
                    "cut short, or the filters leave nothing of it. %s",
                    tally->absent > 0 ? name : baseline, gate->how_to_pair);
}

/* --strict has an exit status of its own for these. */
static int check_none_absent(const struct hpu_gate *gate, size_t stream, struct hpu_error *err)
{
    const struct hpu_request *request = gate->query->request;
    const struct hpu_tally *tally = &gate->streams[stream];
    char others[48] = "";

    if (tally->absent == 0 || request->allow_unjudged || request->strict)
        return 0;
    if (tally->absent > 1)
        snprintf(others, sizeof others, " and %" PRIu64 " more", tally->absent - 1);
    return hpu_fail(err,
                    "the gate cannot judge %s%s of %.200s: nothing in %.200s pairs with %s. %s. "
                    "--allow-unjudged judges only the rest",
                    tally->first_absent, others, gate->query->views->name,
                    gate->query->views[stream].name, tally->absent > 1 ? "them" : "it",
                    gate->how_to_pair);
}

int hpu_gate_verdict(const struct hpu_gate *gate, struct hpu_error *err)
{
    const struct hpu_request *request = gate->query->request;
    struct hpu_answer *answer = &gate->query->answer;
    uint64_t judged = 0, absent = 0;

    for (size_t i = 1; i < gate->query->view_count; i++) {
        const struct hpu_tally *tally = &gate->streams[i];

        judged += tally->judged;
        absent += tally->absent;
        if (!is_asked(request))
            continue;
        if (check_judged(gate, i, err) < 0) {
            if (gate->regressions == 0)
                return -1;
            hpu_answer_warn(answer, "unjudged-stream", 1, "%s", err->message);
        }
        if (gate->regressions == 0 && check_none_absent(gate, i, err) < 0)
            return -1;
        hpu_answer_warn(answer, "unjudged", tally->absent + tally->added,
                        "%s: groups judged: %" PRIu64 "; only in the baseline: %" PRIu64
                        "; only here: %" PRIu64,
                        gate->query->views[i].name, tally->judged, tally->absent, tally->added);
    }
    if (is_asked(request) || request->on || request->pair)
        hpu_answer_total(answer, "judged", HPU_TYPE_INTEGER, hpu_uint(judged));
    if (request->gate)
        hpu_answer_total(answer, "regressions", HPU_TYPE_INTEGER, hpu_uint(gate->regressions));
    if (request->strict) {
        hpu_answer_total(answer, "absent", HPU_TYPE_INTEGER, hpu_uint(absent));
        hpu_answer_total(answer, "incomplete", HPU_TYPE_INTEGER, hpu_uint(gate->incomplete));
    }
    return 0;
}
