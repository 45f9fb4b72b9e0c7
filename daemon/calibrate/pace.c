/* In the model an Issue is one query after the event before it, and so is the Retire that follows
 * its own RdUnlock. The mean of those gaps is the query's time, and their scatter is jitter. */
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

struct hpu_interval hpu_pace_quickest(const struct hpu_readings *readings)
{
    const struct hpu_gaps *issues = &readings->before_issue, *retires = &readings->before_retire;
    const double issue = (double)(issues->count ? issues : retires)->least;
    const double retire = (double)(retires->count ? retires : issues)->least;

    return (struct hpu_interval){fmin(issue, retire), fmax(issue, retire)};
}

struct hpu_resolution hpu_pace_of(const struct hpu_readings *readings)
{
    const struct hpu_gaps *issues = &readings->before_issue, *retires = &readings->before_retire;
    const struct hpu_gaps all = {.count = issues->count + retires->count,
                                 .sum = issues->sum + retires->sum};
    struct hpu_resolution pace = {.query = {1, SLOWEST_QUERY},
                                  .jitter = jitter_of(issues, retires)};

    pace.board = readings->early_issues > 2; /* One may be a lost Retire. */
    if (all.count == 0)
        return pace;

    const struct hpu_interval span = hpu_pace_quickest(readings);
    pace.board |= pace.jitter == 0 && span.low < span.high;
    /* A board's timestamps are exact, and its Issues may wait for what the trace does not show. */
    if (pace.board || pace.jitter == 0) {
        const double query = fmin(round(hpu_interval_middle(span)), SLOWEST_QUERY);

        return (struct hpu_resolution){.query = {fmax(query, 1), fmax(query, 1)},
                                       .board = pace.board};
    }

    /* The noise depends on the query's time, so each narrows the other. */
    for (int i = 0; i < 4; i++) {
        const double noise = hpu_pace_noise(&pace, all.count);

        pace.query.low = fmin(fmax(ceil(mean(&all) - noise), 1), SLOWEST_QUERY);
        pace.query.high = fmin(fmax(floor(mean(&all) + noise), pace.query.low), SLOWEST_QUERY);
    }
    return pace;
}
