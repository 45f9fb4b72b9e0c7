/* Each sighting bounds the moment at which its first cycle ran. So do all earlier ones, less
 * tightly as the two clocks may have drifted apart, and the tie is the middle of what they all
 * allow. If they allow nothing, the source does not keep its stated rate, and only the latest
 * counts.
 *
 * All of that is on the monotonic clock, so a step of the time of day only calls for a new tie. */
#include "clients/common/dater.h"

#include <math.h>

#include "base/clock.h"

#define DRIFT 200e-6        /* Two ordinary crystals. */
#define RENEW_NS HPU_SECOND /* A tie is at most this old when it is used. */
#define SLACK_NS 250e3      /* How far it may stray meanwhile; its error includes this. */
#define VAGUEST_NS 1e9      /* Events with a larger error stay undated. */

struct bounds {
    double earliest_ns, latest_ns;
};

static double duration_ns(const struct hpu_dater *dater, uint64_t from, uint64_t to)
{
    return (double)(to - from) * 1e9 / (double)dater->hz;
}

static struct bounds narrow(const struct hpu_dater *dater, uint64_t time, struct bounds seen)
{
    if (dater->latest_ns == 0 || time < dater->time)
        return seen;

    const double since_ns = duration_ns(dater, dater->time, time);
    const struct bounds both = {
        fmax(seen.earliest_ns, dater->earliest_ns + since_ns * (1 - DRIFT)),
        fmin(seen.latest_ns, dater->latest_ns + since_ns * (1 + DRIFT)),
    };
    return both.earliest_ns <= both.latest_ns ? both : seen;
}

/* Where the tie in force puts a cycle on the monotonic clock. */
static double dated_ns(const struct hpu_dater *dater, const struct hpu_sighting *seen,
                       uint64_t time)
{
    return (double)seen->now_ns +
           (double)(int64_t)(hpu_tie_wall_ns(&dater->sent, time) - seen->wall_ns);
}

static bool still_serves(const struct hpu_dater *dater, const struct hpu_sighting *seen,
                         struct bounds first)
{
    const double at_ns = dated_ns(dater, seen, seen->first);
    const double error_ns = fmax(at_ns - first.earliest_ns, first.latest_ns - at_ns);

    return dater->sent.wall_ns != HPU_UNDATED && dater->sent.hz == dater->hz &&
           seen->now_ns - dater->sent_ns < RENEW_NS && at_ns >= first.earliest_ns - SLACK_NS &&
           at_ns <= first.latest_ns + SLACK_NS && error_ns <= (double)dater->sent.error_ns &&
           first.latest_ns - first.earliest_ns + 4 * SLACK_NS > (double)dater->sent.error_ns;
}

static bool tie(struct hpu_dater *dater, const struct hpu_sighting *seen, double at_ns,
                double error_ns, uint64_t hz)
{
    const bool was_dated = dater->sent.wall_ns != HPU_UNDATED;

    dater->sent = (struct hpu_tie){0};
    if (seen->since_ns == 0 || error_ns > VAGUEST_NS)
        return was_dated;
    dater->sent = (struct hpu_tie){
        seen->first, seen->wall_ns - (uint64_t)(int64_t)((double)seen->now_ns - at_ns),
        (uint64_t)(error_ns + SLACK_NS), hz};
    dater->sent_ns = seen->now_ns;
    return true;
}

/* So that a better tie does not date an event before the one ahead of it, if that can be helped. */
static double in_order(double at_ns, double previous_ns, struct bounds bounds)
{
    return previous_ns > at_ns && previous_ns <= bounds.latest_ns + SLACK_NS ? previous_ns : at_ns;
}

bool hpu_dater_see(struct hpu_dater *dater, const struct hpu_sighting *seen)
{
    const double length_ns = duration_ns(dater, seen->first, HPU_MAX(seen->first, seen->last));
    const double previous_ns = dated_ns(dater, seen, dater->time);
    struct bounds first = {(double)seen->since_ns, (double)seen->now_ns - length_ns};

    if (first.earliest_ns > first.latest_ns) {
        /* More cycles than there was time for, as from a simulator: they share what there was. */
        first.latest_ns = (double)seen->now_ns;

        const double at_ns = in_order(first.earliest_ns, previous_ns, first);
        const double hz = (double)dater->hz * length_ns / fmax(first.latest_ns - at_ns, 1);

        dater->time = seen->last;
        dater->earliest_ns = dater->latest_ns = 0;
        return tie(dater, seen, at_ns, first.latest_ns - first.earliest_ns,
                   (uint64_t)fmin(hz, 1e18));
    }

    if (seen->noticed_ns > seen->since_ns)
        first.latest_ns = fmin(first.latest_ns, (double)seen->noticed_ns);
    first = narrow(dater, seen->first, first);
    dater->time = seen->last;
    dater->earliest_ns = first.earliest_ns + length_ns * (1 - DRIFT);
    dater->latest_ns = first.latest_ns + length_ns;
    if (still_serves(dater, seen, first))
        return false;

    const double at_ns = in_order((first.earliest_ns + first.latest_ns) / 2, previous_ns, first);
    return tie(dater, seen, at_ns, at_ns - first.earliest_ns, dater->hz);
}
