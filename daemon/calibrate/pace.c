/* Which scheduler a trace is of, and its pace. A Retire that follows its own RdUnlock is one query
 * after it. In the simulator, so is each Issue after the event before it. The mean of those gaps is
 * the query's time, and their scatter is jitter. */
#include "daemon/calibrate/pace.h"

#define SLOWEST_QUERY 1000
#define UNMEASURED_JITTER 1000

static double mean(const struct hpu_gaps *gaps)
{
    return (double)gaps->sum / (double)gaps->count;
}

static double scatter(const struct hpu_gaps *gaps)
{
    if (gaps->count == 0)
        return 0;
    /* A gap cannot be negative, so one of 0 shows that the mean is too high. */
    if (gaps->least == 0)
        return (double)gaps->most;
    return fmax((double)gaps->most - mean(gaps), mean(gaps) - (double)gaps->least);
}

/* The widest gap seen falls short of the jitter, and by more the fewer there were. */
static double jitter_of(const struct hpu_gaps *issues, const struct hpu_gaps *retires)
{
    if (issues->count + retires->count < 8 && scatter(issues) + scatter(retires) > 0)
        return UNMEASURED_JITTER;
    if (issues->count + retires->count < 4 || (retires->count ? retires : issues)->most == 0)
        return UNMEASURED_JITTER;
    if (retires->count >= 24 && scatter(retires) == 0)
        return 0;

    const double seen = fmax(scatter(issues), scatter(retires));
    return ceil(seen / fmax(1 - sqrt(30 / ((double)retires->count + 1)), 0.15));
}

/* The simulator fills its pool before it issues, and its queries are all of one length. A board
 * issues between Refills, and takes longer over a Retire. */
static void tell_scheduler(const struct hpu_readings *readings, struct hpu_resolution *pace)
{
    const struct hpu_gaps *issues = &readings->before_issue, *retires = &readings->before_retire;
    const bool exact = issues->count > 0 && retires->count > 0 && jitter_of(issues, retires) == 0;
    const uint64_t late =
        readings->late_issues + (readings->strangers ? 0 : readings->late_openings);

    /* An early Issue or two may be a lost Retire. */
    pace->board = readings->early_issues > 2 || (exact && issues->least != retires->least);
    pace->told = pace->board || exact || late > readings->early_issues;
}

struct hpu_resolution hpu_pace_of(const struct hpu_readings *readings)
{
    struct hpu_gaps issues = readings->before_issue;
    const struct hpu_gaps *retires = &readings->before_retire;
    struct hpu_resolution pace = {.query = {1, SLOWEST_QUERY}};

    tell_scheduler(readings, &pace);
    if (pace.board) /* Its Issues may wait for what the trace does not show. */
        issues = (struct hpu_gaps){0};
    pace.jitter = jitter_of(&issues, retires);

    const double extra = pace.board ? HPU_PASS_CYCLES : 0;
    const struct hpu_gaps all = {.count = issues.count + retires->count,
                                 .sum = issues.sum + retires->sum};
    if (all.count == 0)
        return pace;
    if (pace.jitter == 0) {
        pace.query.low = pace.query.high = fmin(
            fmax((double)(retires->count ? retires : &issues)->least - extra, 1), SLOWEST_QUERY);
        return pace;
    }

    /* The noise depends on the query's time, so each narrows the other. */
    const double query = mean(&all) - extra;
    for (int i = 0; i < 4; i++) {
        const double noise = hpu_pace_noise(&pace, all.count);

        pace.query.low = fmin(fmax(ceil(query - noise), 1), SLOWEST_QUERY);
        pace.query.high = fmin(fmax(floor(query + noise), pace.query.low), SLOWEST_QUERY);
    }
    return pace;
}
