/* What can fail, and the warning that the answer then carries:
 *
 *   pruned           The oldest segment starts after position 0, and the range may reach there.
 *   damaged          A frame fails its checksum or is cut short, and is passed over.
 *   missing          Positions jump, through damage or because retention has just taken a segment.
 *                    The fold goes on as after a loss.
 *   undated          The stream is from a file, and the range leaves out what has no time of day.
 *   clock-set-back   The range leaves out records that are dated in the future. */
#include "daemon/replay/query_scan.h"

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/replay/ages.h"

static int check_client(const struct hpu_scan *scan, struct hpu_error *err)
{
    return hpu_answer_check(&scan->query->answer, err);
}

void hpu_scan_init(struct hpu_scan *scan, struct hpu_query *query, const struct hpu_view *view)
{
    const struct hpu_request *request = query->request;
    const struct hpu_machine *machine = hpu_analysis_machine(view->analysis);
    struct hpu_range *range = &scan->range;

    hpu_scan_open(scan, view->directory, view->end, view->analysis->record_type);
    scan->query = query;
    scan->view = view;
    scan->check = check_client;
    range->first_iop = request->iop == HPU_NONE ? 0 : request->iop;
    range->last_iop = request->iop;
    range->since_wall_ns = request->since_wall_ns == HPU_NONE ? 0 : request->since_wall_ns;
    range->until_wall_ns = request->until_wall_ns;
    range->since_time = request->since_time == HPU_NONE ? 0 : request->since_time;
    range->until_time = request->until_time;
    range->until_record = request->until_record;
    range->loaded = request->loaded;
    range->dated = machine && machine->ever_dated;
    scan->analysis->pinned = request->params;
    hpu_analysis_set_params(scan->analysis, &request->params);
}

bool hpu_scan_can_use_summaries(const struct hpu_scan *scan)
{
    const struct hpu_analysis *lifetime = scan->view->analysis;

    return !hpu_range_limits_iops(&scan->range) &&
           !hpu_params_change_batches(lifetime->params_varied ? &(struct hpu_params){0}
                                                              : &lifetime->params,
                                      &scan->analysis->pinned);
}

/* Moves one end of the range to the stream's own clock, on which `last` is the present. */
static int count_back(const struct hpu_scan *scan, uint64_t age_ns, uint64_t last, uint64_t *time,
                      struct hpu_error *err)
{
    const struct hpu_analysis *lifetime = scan->view->analysis;
    struct hpu_params params = lifetime->params;

    hpu_params_apply(&params, &scan->analysis->pinned);

    double mhz = lifetime->record_type == HPU_RECORD_SPAN ? 1e3 : params.freq_mhz;
    double age = (double)age_ns * mhz / 1e3;
    if (age_ns == HPU_NONE || mhz == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "%s has no time of day: give --since and --until as @N on its own "
                           "clock%s",
                           scan->view->name,
                           mhz > 0 ? ", or as an age such as 10ms before its end" : "");
    *time = age < (double)last ? last - (uint64_t)age : 0;
    return 0;
}

/* Takes back what count_back has made of the ages. */
static int count_back_across_clocks(struct hpu_scan *scan, struct hpu_error *err)
{
    const struct hpu_request *request = scan->query->request;

    scan->range.since_time = request->since_time == HPU_NONE ? 0 : request->since_time;
    scan->range.until_time = request->until_time;
    return hpu_ages_count_back(scan, request->since_age_ns, request->until_age_ns, err);
}

/* `@` and a number is a Unix time to date(1). */
static void warn_of_unix_time(const struct hpu_scan *scan, uint64_t time)
{
    const uint64_t now = hpu_wall_ns() / HPU_SECOND, year = UINT64_C(365) * 24 * 3600;
    char date[HPU_TIMESTAMP_SIZE];

    if (time >= now - 5 * year && time <= now + year && !scan->quiet)
        hpu_answer_warn(&scan->query->answer, "not-unix-time", 1,
                        "@%" PRIu64 " means %s on the stream's own clock; for that Unix time, "
                        "give %.19sZ",
                        time,
                        scan->analysis->record_type == HPU_RECORD_SPAN ? "nanoseconds" : "cycles",
                        hpu_text_of_time(time * HPU_SECOND, date));
}

int hpu_scan_choose_clock(struct hpu_scan *scan, struct hpu_error *err)
{
    const struct hpu_request *request = scan->query->request;
    struct hpu_range *range = &scan->range;
    uint64_t last = 0;

    warn_of_unix_time(scan, range->since_time);
    warn_of_unix_time(scan, range->until_time);
    if (hpu_range_goes_by_arrival(range) || range->dated)
        return 0;
    if (hpu_scan_find_last_time(scan, &last, err) < 0)
        return -1;
    if (hpu_span_wall_ns(scan->analysis->record_type, last) != HPU_UNDATED)
        return 0;
    if ((range->since_wall_ns > 0 &&
         count_back(scan, request->since_age_ns, last, &range->since_time, err) < 0) ||
        (range->until_wall_ns != HPU_NONE &&
         count_back(scan, request->until_age_ns, last, &range->until_time, err) < 0))
        return -1;
    if (scan->view->analysis->earlier.count > 0 && scan->analysis->pinned.freq_mhz == 0 &&
        count_back_across_clocks(scan, err) < 0)
        return -1;
    range->since_wall_ns = 0;
    range->until_wall_ns = HPU_NONE;
    return 0;
}

static void warn(struct hpu_scan *scan)
{
    struct hpu_scan_findings *found = &scan->found;
    const struct hpu_view *view = scan->view;
    struct hpu_answer *answer = &scan->query->answer;

    if (!found->frames && !view->problem)
        found->pruned = view->end_position;
    scan->forgotten = found->pruned -= HPU_MIN(found->pruned, scan->remembered);
    if (scan->reached_end && !found->outlier && view->end_position > scan->analysis->position)
        found->missing += view->end_position - scan->analysis->position;
    hpu_answer_warn(answer, "pruned", found->pruned,
                    "the first %" PRIu64 " records are no longer stored; only lifetime "
                    "statistics and history count them",
                    found->pruned);
    hpu_answer_warn(answer, "damaged", found->damaged, "the capture is damaged: %s",
                    found->damage.message);
    hpu_answer_warn(answer, "missing", found->missing,
                    "%" PRIu64 " records are missing from the capture, and from this answer",
                    found->missing);
    hpu_answer_warn(answer, "clock-set-back", found->postdated,
                    "%" PRIu64 " records are dated in the future, since the clock was set back, "
                    "and the range leaves them out",
                    found->postdated);
    hpu_answer_warn(answer, "undated", found->undated,
                    "at least %" PRIu64
                    " records have no time of day, and the range leaves them out",
                    found->undated);
    if (view->problem)
        hpu_answer_warn(answer, "not-recording", 1, "the stream is not being recorded: %s",
                        view->problem);
}

int hpu_scan_run(struct hpu_scan *scan, struct hpu_error *err)
{
    const struct hpu_analysis *lifetime = scan->view->analysis;
    const uint64_t threshold = scan->analysis->pinned.threshold;

    if (hpu_scan_choose_clock(scan, err) < 0)
        return -1;
    hpu_range_set_now(&scan->range, hpu_wall_ns());
    scan->first_checkpoint_only =
        threshold && (lifetime->params_varied || threshold != lifetime->params.threshold);
    if (hpu_scan_walk(scan, err) < 0)
        return -1;
    if (!scan->quiet)
        warn(scan);
    return 0;
}
