/* Compares streams with the first of them. */
#include "daemon/commands/compare/compare.h"

#include <math.h>

#include "daemon/commands/compare/spans.h"

void hpu_comparison_table(struct hpu_comparison *comparison, const char *name, const char *title,
                          const struct hpu_column *columns, size_t count)
{
    const struct hpu_view *view = comparison->time == HPU_TYPE_CYCLES ? &comparison->clock : NULL;
    struct hpu_column typed[HPU_COLUMN_LIMIT];

    for (size_t i = 0; i < count; i++) {
        typed[i] = columns[i];
        if (typed[i].type == HPU_TYPE_CYCLES)
            typed[i].type = comparison->time;
    }
    if (name)
        hpu_answer_section(&comparison->query->answer, view, name, title, typed, count);
    else
        hpu_answer_table(&comparison->query->answer, view, typed, count);
}

double hpu_comparison_time(const struct hpu_comparison *comparison, size_t stream, uint64_t cycles)
{
    if (cycles == HPU_NONE)
        return NAN;
    if (comparison->time == HPU_TYPE_CYCLES)
        return (double)cycles;
    return (double)cycles * 1e3 / hpu_side_mhz(comparison->query, stream);
}

struct hpu_value hpu_comparison_cell(double time)
{
    return fabs(time) < 0x1p62 && time == floor(time) ? hpu_int((int64_t)time) : hpu_real(time);
}

static bool is_grouped(const struct hpu_request *request)
{
    return request->by || request->batch_size != HPU_NONE;
}

static int compare_events(struct hpu_query *query, struct hpu_gate *gate, struct hpu_error *err)
{
    struct hpu_comparison comparison = {
        .query = query, .time = HPU_TYPE_CYCLES, .clock = query->views[0], .gate = gate};

    if (query->view_count < 2)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "compare needs two or more streams or files, or --split");
    comparison.clock.name = "";
    for (size_t i = 1; i < query->view_count; i++)
        if (hpu_side_mhz(query, i) != hpu_side_mhz(query, 0))
            comparison.time = HPU_TYPE_NANOSECONDS;
    hpu_answer_warn(&query->answer, "clocks-differ", comparison.time != HPU_TYPE_CYCLES,
                    "the streams' clocks differ, so they are compared in time; give --freq-mhz to "
                    "compare their cycles");
    if (hpu_gate_set_unit(gate, comparison.time, hpu_side_mhz(query, 0), err) < 0)
        return -1;
    return (is_grouped(query->request) ? hpu_compare_groups : hpu_compare_iops)(&comparison, err);
}

static bool needs_capture(const struct hpu_query *query)
{
    if (hpu_compare_spans_applies(query))
        return hpu_compare_spans_needs_capture(query);
    return !is_grouped(query->request) || hpu_query_narrows(query);
}

static int compare_sides(struct hpu_query *query, struct hpu_error *err)
{
    const bool spans = hpu_compare_spans_applies(query);
    struct hpu_gate gate;

    if (hpu_gate_init(&gate, query, err) < 0)
        return -1;
    if (gate.by_order && (spans || is_grouped(query->request)))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--pair order pairs IOps, so it takes no spans, --by or span filter");
    return (spans ? hpu_compare_spans : compare_events)(query, &gate, err);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    return hpu_sides_compare(query, compare_sides, err);
}

const struct hpu_command hpu_compare_command = {needs_capture, run};
