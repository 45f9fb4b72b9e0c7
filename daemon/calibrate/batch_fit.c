/* A flushed or full batch takes its cost from when it is ready, and any other the timeout and its
 * cost from when it opens. Two things are left to guess: whether the unflushed batches of the
 * largest size were full, and the knee, which is the largest size that costs the floor. Under each
 * guess all is linear, so by how much a timeout misfits is convex in it, and a search finds the
 * timeouts that fit. The ranges are those of all the guesses together. */
#include "daemon/calibrate/batch_fit.h"

#include <string.h>

#define LONGEST_TIMEOUT ((double)UINT32_MAX)
#define ROUNDING 1e-3
/* A board's batches of one kind differ by more than its timestamps are off. */
#define LEAST_SLACK 0.001
#define MOST_SLACK 0.25

static const struct hpu_interval anything = {0, INFINITY};

struct guess {
    bool full;
    unsigned largest, knee;
    struct hpu_interval timeout;
    struct hpu_interval costs[HPU_BATCH_LIMIT + 1], waits[HPU_BATCH_LIMIT + 1]; /* By size. */
};

struct problem {
    const struct hpu_readings *readings;
    const struct hpu_resolution *pace;
    struct hpu_interval read;
    double slack;
};

static struct hpu_interval time_of(const struct problem *problem, const struct hpu_gauge *gauge)
{
    if (gauge->readings == 0)
        return anything;
    if (problem->slack == 0)
        return hpu_interval_less(hpu_gauge_constant(gauge, problem->pace), problem->read);

    const struct hpu_interval mean = hpu_gauge_mean(gauge, problem->pace);
    const double chance = hpu_gauge_spread(gauge) / sqrt(2 * (double)gauge->readings);
    return hpu_interval_less(hpu_interval_widen(mean, fmax(mean.high * problem->slack, chance)),
                             problem->read);
}

/* Means hide which of the two times is the steady one. */
static bool is_less_steady(const struct hpu_gauge *gauge, const struct hpu_gauge *other)
{
    return hpu_gauge_spread(gauge) > 3 * hpu_gauge_spread(other) + other->common.high / 200;
}

/* The unit has a place for each member of a full batch. */
static uint64_t most_capacity(const struct hpu_readings *readings)
{
    const struct hpu_limit *places = &readings->places;

    return places->most < HPU_MAX(places->least, readings->largest)
               ? HPU_BATCH_LIMIT
               : HPU_MIN(places->most, HPU_BATCH_LIMIT);
}

static bool make_guess(const struct problem *problem, bool full, struct guess *guess)
{
    const struct hpu_readings *readings = problem->readings;
    const struct hpu_batch_readings *top = &readings->batches[readings->largest];

    if (full ? is_less_steady(&top->from_ready, &top->from_opening)
             : readings->largest >= most_capacity(readings) ||
                   is_less_steady(&top->from_opening, &top->from_ready))
        return false;
    guess->full = full;
    guess->largest = (unsigned)readings->largest;
    guess->timeout =
        (struct hpu_interval){fmax(readings->made * (1 - problem->slack), 1), LONGEST_TIMEOUT};
    for (unsigned size = 1; size <= guess->largest; size++) {
        const struct hpu_batch_readings *batches = &readings->batches[size];

        guess->costs[size] = time_of(problem, &batches->flushed);
        guess->waits[size] = anything;
        if (full && size == guess->largest) {
            guess->costs[size] =
                hpu_interval_meet(guess->costs[size], time_of(problem, &batches->from_ready));
        } else {
            guess->waits[size] = time_of(problem, &batches->from_opening);
            guess->timeout.high = fmin(guess->timeout.high, batches->missed * (1 + problem->slack));
        }
    }
    return guess->timeout.low <= guess->timeout.high;
}

/* The floors and slopes that go with a timeout. Returns by how much they misfit, if above 0. */
static double try_timeout(const struct guess *guess, double timeout, struct hpu_interval *floors,
                          struct hpu_interval *slopes)
{
    struct hpu_interval flat = anything, steep = anything;

    for (unsigned size = 1; size <= guess->largest; size++) {
        const double low = HPU_MAX(guess->costs[size].low, guess->waits[size].low - timeout);
        const double high = HPU_MIN(guess->costs[size].high, guess->waits[size].high - timeout);
        struct hpu_interval *term = size <= guess->knee ? &flat : &steep;
        const double per = size <= guess->knee ? 1 : size;

        term->low = HPU_MAX(term->low, low / per);
        term->high = HPU_MIN(term->high, high / per);
    }

    const double knee = guess->knee;
    *floors =
        hpu_interval_meet(flat, (struct hpu_interval){steep.low * knee, steep.high * (knee + 1)});
    *slopes = steep;
    if (guess->knee > 0)
        slopes->high = fmin(steep.high, flat.high / knee);
    if (guess->knee < guess->largest)
        slopes->low = fmax(steep.low, flat.low / (knee + 1));
    return fmax(floors->low - floors->high, slopes->low - slopes->high) - ROUNDING;
}

static double misfit(const struct guess *guess, double timeout)
{
    struct hpu_interval floors, slopes;

    return try_timeout(guess, timeout, &floors, &slopes);
}

/* The last timeout that fits on the way from `good` to `end`, or just past it. */
static double edge(const struct guess *guess, double good, double end)
{
    while (fabs(end - good) > ROUNDING) {
        const double middle = (good + end) / 2;

        *(misfit(guess, middle) <= 0 ? &good : &end) = middle;
    }
    return end;
}

static bool find_timeouts(const struct guess *guess, struct hpu_interval *timeouts)
{
    double low = guess->timeout.low, high = guess->timeout.high;

    while (misfit(guess, (low + high) / 2) > 0) {
        const double third = (high - low) / 3;

        if (third < ROUNDING / 8)
            return false;
        if (misfit(guess, low + third) <= misfit(guess, high - third))
            high -= third;
        else
            low += third;
    }
    *timeouts = (struct hpu_interval){edge(guess, (low + high) / 2, guess->timeout.low),
                                      edge(guess, (low + high) / 2, guess->timeout.high)};
    return true;
}

static bool is_narrow(struct hpu_interval range)
{
    return hpu_interval_pins(range, hpu_interval_middle(range));
}

/* At either end of its range, a timeout would let a PBS into another batch. */
static double choose_timeout(struct hpu_interval range, double usual)
{
    if (!is_narrow(range) && usual >= range.low && usual <= range.high)
        return usual;
    return fmin(hpu_interval_middle(range), 2 * fmax(range.low, usual));
}

/* Where the model fits only roughly, the floor and the slope are those that get the total right.
 * Returns NAN if no batch is on that side of the knee. */
static double mean_cost(const struct problem *problem, const struct guess *guess, bool flat,
                        double timeout)
{
    double time = 0, weight = 0;

    for (unsigned size = 1; size <= guess->largest; size++) {
        const struct hpu_batch_readings *batches = &problem->readings->batches[size];
        const bool full = guess->full && size == guess->largest;
        const struct hpu_gauge *unflushed = full ? &batches->from_ready : &batches->from_opening;
        const double count = (double)(batches->flushed.samples + unflushed->samples);

        if (flat != (size <= guess->knee))
            continue;
        time += hpu_interval_middle(batches->flushed.sum) + hpu_interval_middle(unflushed->sum) -
                count * hpu_interval_middle(problem->read) -
                (full ? 0 : (double)unflushed->samples * timeout);
        weight += flat ? count : count * size;
    }
    return weight > 0 ? fmax(time / weight, 0) : NAN;
}

static double choose_cost(const struct problem *problem, const struct guess *guess, bool flat,
                          double timeout, struct hpu_interval range, double usual)
{
    const double mean = problem->slack > 0 ? mean_cost(problem, guess, flat, timeout) : NAN;

    if (!isnan(mean))
        return mean;
    return is_narrow(range) ? hpu_interval_middle(range) : fmin(fmax(usual, range.low), range.high);
}

static void choose(const struct problem *problem, const struct guess *guess,
                   const struct hpu_interval *ranges, const double *usual, double *chosen)
{
    struct hpu_interval floors, slopes;

    chosen[HPU_CAPACITY] =
        fmin(fmax(usual[HPU_CAPACITY], ranges[HPU_CAPACITY].low), ranges[HPU_CAPACITY].high);
    chosen[HPU_TIMER] = choose_timeout(ranges[HPU_TIMER], usual[HPU_TIMER]);
    try_timeout(guess, chosen[HPU_TIMER], &floors, &slopes);
    chosen[HPU_FLOOR] =
        choose_cost(problem, guess, true, chosen[HPU_TIMER], floors, usual[HPU_FLOOR]);
    if (guess->knee > 0)
        slopes.high = fmin(slopes.high, chosen[HPU_FLOOR] / guess->knee);
    chosen[HPU_SLOPE] =
        choose_cost(problem, guess, false, chosen[HPU_TIMER], slopes, usual[HPU_SLOPE]);
}

/* Below the knee the slope does not show, and above it the floor does not. A guess in which a
 * single size is all that sets one of them explains anything, so the fewest changes win. */
static double distance(const double *chosen, const double *usual)
{
    double sum = 0;

    for (enum hpu_batch_term term = 0; term < HPU_BATCH_TERMS; term++)
        sum += fabs(chosen[term] - usual[term]) / fmax(chosen[term], usual[term]);
    return sum;
}

static bool solve(const struct problem *problem, const double *usual, struct hpu_batch_fit *fit)
{
    const struct hpu_readings *readings = problem->readings;
    const bool unflushed = readings->batches[readings->largest].from_ready.readings > 0;
    double nearest = INFINITY;
    struct guess guess;

    for (int full = 0; full < 2; full++) {
        if (!make_guess(problem, full, &guess))
            continue;
        for (guess.knee = 0; guess.knee <= guess.largest; guess.knee++) {
            struct hpu_interval ranges[HPU_BATCH_TERMS], floors, slopes;
            double chosen[HPU_BATCH_TERMS];

            if (!find_timeouts(&guess, &ranges[HPU_TIMER]))
                continue;
            ranges[HPU_CAPACITY] =
                (struct hpu_interval){guess.largest + (!full && unflushed),
                                      full ? guess.largest : (double)most_capacity(readings)};
            /* The longer the timeout, the less is left for the costs. */
            try_timeout(&guess, ranges[HPU_TIMER].low, &ranges[HPU_FLOOR], &ranges[HPU_SLOPE]);
            try_timeout(&guess, ranges[HPU_TIMER].high, &floors, &slopes);
            ranges[HPU_FLOOR].low = floors.low;
            ranges[HPU_SLOPE].low = slopes.low;
            for (enum hpu_batch_term term = 0; term < HPU_BATCH_TERMS; term++)
                fit->ranges[term] = isinf(nearest)
                                        ? ranges[term]
                                        : hpu_interval_hull(fit->ranges[term], ranges[term]);

            choose(problem, &guess, ranges, usual, chosen);
            if (distance(chosen, usual) < nearest) {
                nearest = distance(chosen, usual);
                memcpy(fit->chosen, chosen, sizeof chosen);
            }
        }
    }
    fit->slack = problem->slack;
    return !isinf(nearest);
}

bool hpu_batch_fit(const struct hpu_readings *readings, const struct hpu_resolution *pace,
                   struct hpu_interval read, const struct hpu_hardware *defaults,
                   struct hpu_batch_fit *fit)
{
    const double usual[HPU_BATCH_TERMS] = {
        (double)defaults->params.batch_capacity, (double)defaults->params.batch_timeout,
        (double)defaults->batch_floor, (double)defaults->batch_slope};
    struct problem problem = {
        .readings = readings, .pace = pace, .read = pace->board ? (struct hpu_interval){0} : read};

    if (readings->largest == 0 || readings->ipip)
        return false;
    if (solve(&problem, usual, fit))
        return true;
    for (problem.slack = LEAST_SLACK; !solve(&problem, usual, fit); problem.slack *= 1.25)
        if (problem.slack > MOST_SLACK)
            return false;
    /* The least slack that fits leaves a single point, which is no surer for that. */
    problem.slack *= 1.5;
    return solve(&problem, usual, fit);
}
