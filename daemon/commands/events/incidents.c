/* What went wrong, and when: the stream's log, which needs no events. */
#include <inttypes.h>

#include "daemon/answer/cells.h"
#include "daemon/replay/query_scan.h"

struct listing {
    struct hpu_answer *answer;
    struct hpu_incident_range range;
    bool loaded;
    bool own_clock; /* It is a file with no time of day. */
    uint64_t count;
};

static void add_row(struct listing *listing, const struct hpu_incident *incident)
{
    char time[HPU_TIMESTAMP_SIZE];

    if (!hpu_incident_is_listed(incident, listing->loaded) ||
        !hpu_incident_meets(incident, listing->range))
        return;

    char *detail = incident->kind == HPU_INCIDENT_LOSS
                       ? hpu_format("at least %" PRIu64 " %s lost", incident->count,
                                    incident->count == 1 ? "record was" : "records were")
                       : hpu_strdup(incident->detail);
    hpu_answer_row(
        listing->answer,
        (struct hpu_value[]){
            listing->own_clock ? hpu_uint(incident->time) : hpu_timestamp(incident->from_ns, time),
            listing->own_clock ? hpu_null() : hpu_elapsed_cell(incident->from_ns, incident->to_ns),
            hpu_string(hpu_incident_name(incident->kind)),
            hpu_uint(incident->iop),
            hpu_string(detail),
        });
    hpu_free(detail);
    listing->count++;
}

/* Without a time of day, only their ends tell the order in which they came. */
static int by_time(const void *left, const void *right, void *own_clock)
{
    const struct hpu_incident *a = left, *b = right;
    const uint64_t a_ns = *(bool *)own_clock ? a->to_ns : a->from_ns;
    const uint64_t b_ns = *(bool *)own_clock ? b->to_ns : b->from_ns;

    if (a_ns != b_ns)
        return a_ns < b_ns ? -1 : 1;
    return a->id < b->id ? -1 : a->id > b->id;
}

/* A stream that was finished misses nothing, but a board goes on whether or not it is followed. */
static bool awaits_writer(const struct hpu_view *view)
{
    const struct hpu_analysis *analysis = view->analysis;

    return !view->watched && (analysis->ring || !analysis->ended) &&
           hpu_incidents_heard_ns(&analysis->incidents) > 0 &&
           !hpu_incidents_open(&analysis->incidents, HPU_INCIDENT_UNWATCHED);
}

static void add_rows(struct listing *listing, const struct hpu_view *view)
{
    const struct hpu_incidents *log = &view->analysis->incidents;
    struct hpu_incident *sorted = hpu_alloc(log->count + 1, sizeof *sorted);
    size_t count = 0;

    for (; count < log->count; count++)
        sorted[count] = log->items[count];
    if (awaits_writer(view))
        sorted[count++] =
            (struct hpu_incident){.id = HPU_NONE,
                                  .kind = HPU_INCIDENT_UNWATCHED,
                                  .from_ns = hpu_incidents_heard_ns(log),
                                  .to_ns = HPU_NONE,
                                  .time = log->end_time - 1,
                                  .iop = HPU_NONE,
                                  .detail = (char *)hpu_absence_text(view->analysis->ended)};
    qsort_r(sorted, count, sizeof *sorted, by_time, &listing->own_clock);
    for (size_t i = 0; i < count; i++)
        add_row(listing, &sorted[i]);
    hpu_free(sorted);
}

/* An age in a file counts back from its last event. */
static bool needs_capture(const struct hpu_query *query)
{
    return query->request->loaded;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_view *view = query->views;
    struct hpu_scan scan;

    hpu_scan_init(&scan, query, view);

    const int result = hpu_scan_choose_clock(&scan, err);
    struct listing listing = {.answer = &query->answer,
                              .range = {.since_ns = scan.range.since_wall_ns,
                                        .until_ns = scan.range.until_wall_ns,
                                        .since_time = scan.range.since_time,
                                        .until_time = scan.range.until_time},
                              .loaded = scan.range.loaded,
                              .own_clock = scan.range.loaded && !scan.range.dated};
    const struct hpu_column columns[] = {
        {"time", listing.own_clock ? HPU_TYPE_CYCLES : HPU_TYPE_TIMESTAMP},
        {"duration", HPU_TYPE_NANOSECONDS},
        {"kind", HPU_TYPE_TEXT},
        {"iop", HPU_TYPE_INTEGER},
        {"detail", HPU_TYPE_TEXT},
    };
    const uint64_t forgotten_ns = view->analysis->incidents.forgotten_ns;
    char time[HPU_TIMESTAMP_SIZE];

    hpu_scan_fini(&scan);
    if (result < 0)
        return -1;
    hpu_answer_table(&query->answer, view, columns, HPU_COUNT(columns));
    add_rows(&listing, view);
    hpu_answer_total(&query->answer, "count", HPU_TYPE_INTEGER, hpu_uint(listing.count));
    hpu_answer_warn(&query->answer, "forgotten-incidents", listing.range.since_ns < forgotten_ns,
                    "incidents up to %s may be missing: there were too many, or an earlier release "
                    "recorded that time",
                    hpu_text_of_time(forgotten_ns, time));
    return 0;
}

const struct hpu_command hpu_incidents_command = {.needs_capture = needs_capture, .run = run};
