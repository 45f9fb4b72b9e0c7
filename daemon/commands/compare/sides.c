#include "daemon/commands/compare/sides.h"

#include "daemon/spans/sparse_histogram.h"

int hpu_sides_compare(struct hpu_query *query, hpu_comparer *compare, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;

    if (!hpu_request_splits(request))
        return compare(query, err);
    if (query->view_count != 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--split takes one stream or file");
    if (request->split_wall_ns == 0 || request->split_time == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--split: nothing comes before that moment");

    const struct hpu_view *whole = query->views;
    struct hpu_view parts[] = {*whole, *whole};

    parts[0].name = "before";
    parts[1].name = "after";
    query->views = parts;
    query->view_count = HPU_COUNT(parts);

    const int result = compare(query, err);
    query->views = whole;
    query->view_count = 1;
    return result;
}

static void end_before_split(struct hpu_request *request)
{
    if (request->split_time != HPU_NONE)
        request->until_time = HPU_MIN(request->until_time, request->split_time - 1);
    if (request->split_wall_ns != HPU_NONE && request->split_wall_ns <= request->until_wall_ns) {
        request->until_wall_ns = request->split_wall_ns - 1;
        request->until_age_ns = hpu_add_times(request->split_age_ns, 1);
    }
}

static bool starts_later(uint64_t split, uint64_t since)
{
    return split != HPU_NONE && (since == HPU_NONE || split > since);
}

static void start_at_split(struct hpu_request *request)
{
    if (starts_later(request->split_time, request->since_time))
        request->since_time = request->split_time;
    if (starts_later(request->split_wall_ns, request->since_wall_ns)) {
        request->since_wall_ns = request->split_wall_ns;
        request->since_age_ns = request->split_age_ns;
    }
}

int hpu_sides_visit(struct hpu_query *query, hpu_side_visitor *visit, void *context,
                    struct hpu_error *err)
{
    const struct hpu_request *asked = query->request;
    int result = 0;

    for (size_t side = 0; result == 0 && side < query->view_count; side++) {
        struct hpu_request narrowed = *asked;

        (side == 0 ? end_before_split : start_at_split)(&narrowed);
        query->request = query->answer.request = &narrowed;
        query->answer.subject = query->views[side].name;
        result = visit(context, side, err);
        query->request = query->answer.request = asked;
        query->answer.subject = NULL;
    }
    return result;
}

double hpu_side_mhz(const struct hpu_query *query, size_t side)
{
    const double asked = query->request->params.freq_mhz;

    return asked > 0 ? asked : query->views[side].analysis->params.freq_mhz;
}
