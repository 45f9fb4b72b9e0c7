/* Each sighting bounds the moment at which its first cycle ran. So do all earlier ones, less
 * tightly as the two clocks may have drifted apart, and the tie is the middle of what they all
 * allow. If they allow nothing, the source does not keep its stated rate, and only the latest
 * counts.
 *
 * All of that is on the monotonic clock, so a step of the time of day only calls for a new tie. */
#include "clients/common/tie_estimator.h"

#include <math.h>

#include "base/clock.h"

#define DRIFT 200e-6        /* Two ordinary crystals. */
#define RENEW_NS HPU_SECOND /* A tie is at most this old when it is used. */
#define SLACK_NS 250e3      /* How far it may stray meanwhile; its error includes this. */
#define VAGUEST_NS 1e9      /* Events with a larger error stay undated. */

#define QUICK_PAUSE_NS (2 * HPU_MS)
#define TIGHT_NS 4e6                      /* Bounds this close together need no quick polls. */
#define QUICK_COST_NS (100 * HPU_MS)      /* So there are at most ten a second in the long run, */
#define QUICK_CREDIT_NS (25 * HPU_SECOND) /* and 250 in a row. */
#define AT_WORK_NS (500 * HPU_MS)

struct bounds {
    double earliest_ns, latest_ns;
};

static double duration_ns(const struct hpu_tie_estimator *estimator, uint64_t from, uint64_t to)
{
    return (double)(to - from) * 1e9 / (double)estimator->hz;
}

static struct bounds narrow(const struct hpu_tie_estimator *estimator, uint64_t time,
                            struct bounds seen)
{
    if (estimator->latest_ns == 0 || time < estimator->time)
        return seen;

    const double since_ns = duration_ns(estimator, estimator->time, time);
    const struct bounds both = {
        fmax(seen.earliest_ns, estimator->earliest_ns + since_ns * (1 - DRIFT)),
        fmin(seen.latest_ns, estimator->latest_ns + since_ns * (1 + DRIFT)),
    };
    return both.earliest_ns <= both.latest_ns ? both : seen;
}

/* Where the tie in force puts a cycle on the monotonic clock. */
static double dated_ns(const struct hpu_tie_estimator *estimator, const struct hpu_sighting *seen,
                       uint64_t time)
{
    return (double)seen->now_ns +
           (double)(int64_t)(hpu_tie_wall_ns(&estimator->sent, time) - seen->wall_ns);
}

static bool still_serves(const struct hpu_tie_estimator *estimator, const struct hpu_sighting *seen,
                         struct bounds first)
{
    const double at_ns = dated_ns(estimator, seen, seen->first);
    const double error_ns = fmax(at_ns - first.earliest_ns, first.latest_ns - at_ns);

    return estimator->sent.wall_ns != HPU_UNDATED && estimator->sent.hz == estimator->hz &&
           seen->now_ns - estimator->sent_ns < RENEW_NS && at_ns >= first.earliest_ns - SLACK_NS &&
           at_ns <= first.latest_ns + SLACK_NS && error_ns <= (double)estimator->sent.error_ns &&
           first.latest_ns - first.earliest_ns + 4 * SLACK_NS > (double)estimator->sent.error_ns;
}

static bool tie(struct hpu_tie_estimator *estimator, const struct hpu_sighting *seen, double at_ns,
                double error_ns, uint64_t hz)
{
    const bool was_dated = estimator->sent.wall_ns != HPU_UNDATED;

    estimator->sent = (struct hpu_tie){0};
    if (seen->since_ns == 0 || error_ns > VAGUEST_NS)
        return was_dated;
    estimator->sent = (struct hpu_tie){
        seen->first, seen->wall_ns - (uint64_t)(int64_t)((double)seen->now_ns - at_ns),
        (uint64_t)(error_ns + SLACK_NS), hz};
    estimator->sent_ns = seen->now_ns;
    return true;
}

/* So that a better tie does not date an event before the one ahead of it, if that can be helped. */
static double in_order(double at_ns, double previous_ns, struct bounds bounds)
{
    return previous_ns > at_ns && previous_ns <= bounds.latest_ns + SLACK_NS ? previous_ns : at_ns;
}

bool hpu_tie_estimator_see(struct hpu_tie_estimator *estimator, const struct hpu_sighting *seen)
{
    const double length_ns = duration_ns(estimator, seen->first, HPU_MAX(seen->first, seen->last));
    const double previous_ns = dated_ns(estimator, seen, estimator->time);
    struct bounds first = {(double)seen->since_ns, (double)seen->now_ns - length_ns};

    if (first.earliest_ns > first.latest_ns) {
        /* More cycles than there was time for, as from a simulator: they share what there was. */
        first.latest_ns = (double)seen->now_ns;

        const double at_ns = in_order(first.earliest_ns, previous_ns, first);
        const double hz = (double)estimator->hz * length_ns / fmax(first.latest_ns - at_ns, 1);

        estimator->time = seen->last;
        estimator->earliest_ns = estimator->latest_ns = 0;
        return tie(estimator, seen, at_ns, first.latest_ns - first.earliest_ns,
                   (uint64_t)fmin(hz, 1e18));
    }

    if (seen->noticed_ns > seen->since_ns)
        first.latest_ns = fmin(first.latest_ns, (double)seen->noticed_ns);
    first = narrow(estimator, seen->first, first);
    estimator->time = seen->last;
    estimator->earliest_ns = first.earliest_ns + length_ns * (1 - DRIFT);
    estimator->latest_ns = first.latest_ns + length_ns;
    if (still_serves(estimator, seen, first))
        return false;

    const double at_ns = in_order((first.earliest_ns + first.latest_ns) / 2, previous_ns, first);
    return tie(estimator, seen, at_ns, at_ns - first.earliest_ns, estimator->hz);
}

uint64_t hpu_tie_estimator_pause_ns(const struct hpu_tie_estimator *estimator,
                                    struct hpu_quick_polls *polls, uint64_t now_ns,
                                    uint64_t usual_ns)
{
    if (usual_ns <= QUICK_PAUSE_NS || estimator->sent.wall_ns == HPU_UNDATED ||
        estimator->latest_ns - estimator->earliest_ns <= TIGHT_NS ||
        (double)now_ns > estimator->latest_ns + AT_WORK_NS ||
        polls->paid_ns >= now_ns + QUICK_CREDIT_NS)
        return usual_ns;
    polls->paid_ns = HPU_MAX(polls->paid_ns, now_ns) + QUICK_COST_NS;
    return QUICK_PAUSE_NS;
}
