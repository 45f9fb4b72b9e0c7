/* The innermost span is the open one that began last, on whichever track. So each moment has one
 * phase, and the rows add up. */
#include "daemon/commands/events/phases.h"

#include <inttypes.h>

#include "daemon/replay/spans.h"

#define NAME_LIMIT 65536

struct reading {
    struct hpu_phases *phases;
    struct timed {
        struct hpu_stay stay;
        uint16_t depth;
    } * spans;
    size_t count, capacity;
    uint64_t stored, undated;
    uint64_t first_end_ns;
};

static struct hpu_phase *phase_of(const struct hpu_phases *phases, uint32_t name)
{
    return name ? hpu_text_table_item(&phases->names, name) : (struct hpu_phase *)&phases->no_span;
}

static uint32_t name_of(struct hpu_phases *phases, const char *text)
{
    const struct hpu_text name = hpu_text_of(text && *text ? text : "(unnamed)");
    const uint32_t known = hpu_text_table_find(&phases->names, name);

    if (known)
        return known;
    return hpu_text_table_intern(
        &phases->names, phases->names.count < NAME_LIMIT ? name : hpu_text_of(HPU_POOLED_TEXT));
}

static void on_span(void *context, struct hpu_writer_texts *texts, const struct hpu_span *span)
{
    struct reading *reading = context;
    struct hpu_phases *phases = reading->phases;
    const uint64_t from_ns = hpu_span_wall_ns(HPU_RECORD_SPAN, (uint64_t)span->start);
    const uint64_t to_ns = from_ns + HPU_MIN(span->duration, INT64_MAX);

    reading->stored++;
    if (span->role == HPU_SPAN_SUMMARY)
        return;
    if (from_ns == HPU_UNDATED || !(span->flags & HPU_SPAN_HAS_START)) {
        reading->undated++;
        return;
    }
    phases->first_ns = HPU_MIN(phases->first_ns, from_ns);
    phases->last_ns = HPU_MAX(phases->last_ns, to_ns);
    reading->first_end_ns = HPU_MIN(reading->first_end_ns, to_ns);
    if (to_ns <= HPU_MAX(from_ns, phases->since_ns) || from_ns >= phases->until_ns)
        return;
    reading->spans =
        hpu_grow(reading->spans, &reading->capacity, reading->count + 1, sizeof *reading->spans);
    reading->spans[reading->count++] =
        (struct timed){.stay = {.from_ns = from_ns,
                                .to_ns = to_ns,
                                .name = name_of(phases, hpu_writer_texts_text(texts, span->name))},
                       .depth = span->depth};
}

static int outer_first(const void *left, const void *right)
{
    const struct timed *a = left, *b = right;

    if (a->stay.from_ns != b->stay.from_ns)
        return a->stay.from_ns < b->stay.from_ns ? -1 : 1;
    if (a->stay.to_ns != b->stay.to_ns)
        return a->stay.to_ns > b->stay.to_ns ? -1 : 1;
    return a->depth - b->depth;
}

/* From where the last one ended. */
static void add_stay(struct hpu_phases *phases, uint64_t to_ns, uint32_t name)
{
    const uint64_t from_ns =
        phases->count ? phases->stays[phases->count - 1].to_ns : phases->since_ns;

    to_ns = HPU_MIN(to_ns, phases->until_ns);
    if (to_ns <= from_ns)
        return;
    phases->stays =
        hpu_grow(phases->stays, &phases->capacity, phases->count + 1, sizeof *phases->stays);
    phases->stays[phases->count++] =
        (struct hpu_stay){.from_ns = from_ns, .to_ns = to_ns, .name = name};
}

/* The spans that have been passed make room for the stack of open ones. */
static void flatten(struct hpu_phases *phases, struct timed *spans, size_t count)
{
    size_t open = 0;

    if (count > 0)
        qsort(spans, count, sizeof *spans, outer_first);
    for (size_t i = 0; i <= count; i++) {
        const uint64_t next_ns = i < count ? spans[i].stay.from_ns : HPU_NONE;

        for (; open > 0 && spans[open - 1].stay.to_ns <= next_ns; open--)
            add_stay(phases, spans[open - 1].stay.to_ns, spans[open - 1].stay.name);
        add_stay(phases, next_ns, open > 0 ? spans[open - 1].stay.name : 0);
        if (i < count)
            spans[open++] = spans[i];
    }
}

int hpu_phases_read(struct hpu_phases *phases, struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;
    const struct hpu_view *app = &query->views[1];
    struct reading reading = {.phases = phases, .first_end_ns = HPU_NONE};
    struct hpu_request whole;

    if (app->analysis->record_type == HPU_RECORD_EVENT)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--app needs an application's spans, and %s holds HPU events",
                           app->name);
    *phases = (struct hpu_phases){
        .names.item_size = sizeof(struct hpu_phase),
        .since_ns = request->since_wall_ns == HPU_NONE ? 0 : request->since_wall_ns,
        .until_ns = request->until_wall_ns,
        .first_ns = HPU_NONE};

    /* A span that began long before the range may be open in it. */
    hpu_request_init(&whole, request->command);
    query->request = &whole;
    query->answer.subject = app->name;

    int result = hpu_span_walk(
        &(struct hpu_span_walk){.query = query, .view = app, .context = &reading, .span = on_span},
        err);
    query->request = request;
    query->answer.subject = NULL;
    if (result >= 0 && phases->last_ns == 0)
        result = hpu_fail_as(err, HPU_FAULT_USAGE, "--app: %s %s", app->name,
                             reading.undated ? "has no time of day: its spans must start in "
                                               "nanoseconds since the Unix epoch"
                                             : "has no spans stored");
    /* A span is written when it ends, so the pruned ones all ended before those that are left. */
    if (reading.stored < app->end_position)
        phases->since_ns = HPU_MAX(phases->since_ns, reading.first_end_ns);
    if (result >= 0)
        flatten(phases, reading.spans, reading.count);
    hpu_answer_warn(&query->answer, "undated", reading.undated,
                    "%" PRIu64 " spans of %s have no time of day, and are left out",
                    reading.undated, app->name);
    hpu_free(reading.spans);
    return result < 0 ? -1 : 0;
}

void hpu_phases_fini(struct hpu_phases *phases)
{
    hpu_text_table_fini(&phases->names);
    hpu_free(phases->stays);
}

/* The index of the first stay that ends after a moment. */
static size_t find(const struct hpu_phases *phases, uint64_t moment_ns)
{
    size_t low = 0, high = phases->count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (phases->stays[middle].to_ns <= moment_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t watched_in(const struct hpu_phases *phases, const struct hpu_stay *stay,
                           const struct hpu_watched_set *watched, uint64_t from_ns, uint64_t to_ns)
{
    return hpu_watched_time(watched, HPU_MAX(HPU_MAX(from_ns, stay->from_ns), phases->since_ns),
                            HPU_MIN(to_ns, stay->to_ns));
}

void hpu_phases_add_busy(struct hpu_phases *phases, const struct hpu_watched_set *watched,
                         uint64_t from_ns, uint64_t to_ns)
{
    for (size_t i = find(phases, from_ns); i < phases->count && phases->stays[i].from_ns < to_ns;
         i++)
        phase_of(phases, phases->stays[i].name)->busy_ns +=
            watched_in(phases, &phases->stays[i], watched, from_ns, to_ns);
}

void hpu_phases_add_iop(struct hpu_phases *phases, const struct hpu_iop *iop)
{
    const size_t at = find(phases, iop->wall_ns);

    if (at == phases->count || iop->wall_ns < phases->since_ns)
        return;
    phase_of(phases, phases->stays[at].name)->iops++;
    phases->error_ns = HPU_MAX(phases->error_ns, iop->wall_error_ns);
    phases->errors_ns += iop->wall_error_ns;
}

void hpu_phases_restart(struct hpu_phases *phases)
{
    for (uint32_t name = 0; name <= phases->names.count; name++)
        *phase_of(phases, name) = (struct hpu_phase){0};
    phases->error_ns = phases->errors_ns = 0;
}

int hpu_phases_settle(struct hpu_phases *phases, const struct hpu_query *query,
                      const struct hpu_watched_set *watched, struct hpu_error *err)
{
    char first[HPU_TIMESTAMP_SIZE], last[HPU_TIMESTAMP_SIZE];
    bool in_common = false;

    for (const struct hpu_stay *stay = phases->stays; stay < phases->stays + phases->count;
         stay++) {
        const uint64_t time_ns = watched_in(phases, stay, watched, 0, HPU_NONE);

        phase_of(phases, stay->name)->time_ns += time_ns;
        in_common |= stay->name && time_ns > 0;
    }
    if (in_common)
        return 0;
    return hpu_fail_as(err, HPU_FAULT_USAGE,
                       "--app: %s and %s have no time in common%s: the spans run from %s to %s, "
                       "and none lies in watched time whose IOps are still stored",
                       query->views[1].name, query->views->name,
                       hpu_request_has_range(query->request) ? " in the range" : "",
                       hpu_text_of_time(phases->first_ns, first),
                       hpu_text_of_time(phases->last_ns, last));
}

static uint64_t idle_ns(const struct hpu_phase *phase)
{
    return phase->time_ns - HPU_MIN(phase->busy_ns, phase->time_ns);
}

static int idlest_first(const void *left, const void *right, void *phases)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const uint64_t a_ns = idle_ns(phase_of(phases, a)), b_ns = idle_ns(phase_of(phases, b));

    return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns) : (a > b) - (a < b);
}

const char *hpu_phases_idlest(const struct hpu_phases *phases, double *share, uint64_t *all_ns)
{
    uint32_t idlest = 0;

    *all_ns = 0;
    for (uint32_t name = 0; name <= phases->names.count; name++) {
        *all_ns += idle_ns(phase_of(phases, name));
        if (idle_ns(phase_of(phases, name)) > idle_ns(phase_of(phases, idlest)))
            idlest = name;
    }
    *share = *all_ns ? (double)idle_ns(phase_of(phases, idlest)) / (double)*all_ns : 0;
    return idlest ? hpu_text_table_text(&phases->names, idlest).data : NULL;
}

void hpu_phases_answer(const struct hpu_phases *phases, struct hpu_query *query)
{
    static const struct hpu_column columns[] = {{"name", HPU_TYPE_TEXT},
                                                {"time", HPU_TYPE_NANOSECONDS},
                                                {"idle", HPU_TYPE_NANOSECONDS},
                                                {"iops", HPU_TYPE_INTEGER}};
    const size_t count = phases->names.count + 1;
    struct hpu_answer *answer = &query->answer;
    uint32_t *order = hpu_alloc(count, sizeof *order);
    uint64_t time_ns = 0, all_idle_ns = 0, iops = 0;

    for (uint32_t name = 0; name < count; name++)
        order[name] = name;
    qsort_r(order, count, sizeof *order, idlest_first, (void *)phases);
    hpu_answer_section(answer, query->views, "phases", "Where the application was", columns,
                       HPU_COUNT(columns));
    for (size_t i = 0; i < count; i++) {
        const struct hpu_phase *phase = phase_of(phases, order[i]);
        const char *name = order[i] ? hpu_text_table_text(&phases->names, order[i]).data : NULL;

        if (name && phase->time_ns == 0 && phase->iops == 0)
            continue;
        hpu_answer_row(answer,
                       (struct hpu_value[]){hpu_string(name), hpu_uint(phase->time_ns),
                                            hpu_uint(idle_ns(phase)), hpu_uint(phase->iops)});
        time_ns += phase->time_ns;
        all_idle_ns += idle_ns(phase);
        iops += phase->iops;
    }
    hpu_answer_total(answer, "time", HPU_TYPE_NANOSECONDS, hpu_uint(time_ns));
    hpu_answer_total(answer, "idle", HPU_TYPE_NANOSECONDS, hpu_uint(all_idle_ns));
    hpu_answer_total(answer, "iops", HPU_TYPE_INTEGER, hpu_uint(iops));
    hpu_answer_total(answer, "uncertainty", HPU_TYPE_NANOSECONDS,
                     iops ? hpu_uint(phases->error_ns) : hpu_null());
    hpu_answer_total(answer, "uncertainty_avg", HPU_TYPE_NANOSECONDS,
                     hpu_ratio(phases->errors_ns, iops));
    hpu_free(order);
}
