#include <time.h>

#include "base/clock.h"
#include "base/random.h"
#include "clients/common/range_end.h"
#include "clients/common/tie_estimator.h"
#include "tests/support/harness.h"

SUITE(time_of_day);

#define EPOCH_NS (UINT64_C(1700000000) * HPU_SECOND)
#define POLL_NS (25 * HPU_MS)

/* Follows a board that runs at `speed` times its stated rate, while the host's clock steps both
 * ways. Returns the number of ties, and the mean error that they stated. */
static unsigned follow(double speed, uint64_t seed, uint64_t *error_ns)
{
    struct hpu_tie_estimator estimator = {.hz = 400000000};
    uint64_t offset_ns = EPOCH_NS, total_ns = 0;
    unsigned ties = 0, sightings = 0;

    for (uint64_t poll = 1; poll <= 20000; poll++) {
        const uint64_t since_ns = poll * POLL_NS, chance = hpu_mix64(seed << 32 | poll);
        const uint64_t a_ns = since_ns + hpu_mix64(chance) % POLL_NS;
        const uint64_t b_ns = since_ns + hpu_mix64(chance + 1) % POLL_NS;
        const uint64_t ran_ns[] = {HPU_MIN(a_ns, b_ns), HPU_MAX(a_ns, b_ns)};
        const uint64_t cycles[] = {(uint64_t)((double)ran_ns[0] * 0.4 * speed),
                                   (uint64_t)((double)ran_ns[1] * 0.4 * speed)};

        if (poll % 3000 == 0)
            offset_ns += poll % 6000 ? 3600 * HPU_SECOND : -(90 * HPU_MS);
        if (chance % 3 == 0 || poll % 5000 > 4000)
            continue;
        ties += hpu_tie_estimator_see(
            &estimator, &(struct hpu_sighting){.first = cycles[0],
                                               .last = cycles[1],
                                               .since_ns = since_ns,
                                               .now_ns = since_ns + POLL_NS,
                                               .wall_ns = since_ns + POLL_NS + offset_ns});
        total_ns += estimator.sent.error_ns;
        sightings++;
        for (size_t i = 0; i < 2; i++) {
            const int64_t off_ns = llabs(
                (int64_t)(hpu_tie_wall_ns(&estimator.sent, cycles[i]) - offset_ns - ran_ns[i]));

            cr_assert_leq(off_ns, (int64_t)(POLL_NS + HPU_MS), "speed %g, poll %ju", speed, poll);
            if (speed > 0.9998 && speed < 1.0002)
                cr_assert_leq(off_ns, (int64_t)estimator.sent.error_ns, "poll %ju", poll);
        }
    }
    *error_ns = total_ns / sightings;
    return ties;
}

Test(time_of_day, ties_keep_within_their_error_through_drift_and_steps)
{
    for (uint64_t seed = 0; seed < 9; seed++) {
        uint64_t error_ns;

        /* The run lasts 500 s. */
        cr_assert_lt(follow(1 + ((double)(seed % 3) - 1) * 150e-6, seed, &error_ns), 1000);
        cr_assert_lt(error_ns, POLL_NS / 8);
    }
}

Test(time_of_day, a_wrong_frequency_costs_at_most_a_poll)
{
    static const double speeds[] = {0.01, 0.75, 0.99, 1.01, 1.33, 500};
    uint64_t error_ns;

    for (size_t i = 0; i < HPU_COUNT(speeds); i++)
        follow(speeds[i], i, &error_ns);
}

Test(time_of_day, a_slow_delivery_does_not_blur_an_event_that_was_noticed_early)
{
    struct hpu_tie_estimator estimator = {.hz = 400000000};

    hpu_tie_estimator_see(&estimator,
                          &(struct hpu_sighting){5, 9, 100 * HPU_MS, 900 * HPU_MS,
                                                 EPOCH_NS + 900 * HPU_MS, 120 * HPU_MS});
    cr_assert_eq(estimator.sent.wall_ns, EPOCH_NS + 110 * HPU_MS);
    cr_assert_lt(estimator.sent.error_ns, 11 * HPU_MS);
}

Test(time_of_day, what_ran_nobody_knows_when_stays_undated)
{
    struct hpu_tie_estimator estimator = {.hz = 400000000};

    cr_assert_not(hpu_tie_estimator_see(
        &estimator,
        &(struct hpu_sighting){
            .first = 5, .last = 9, .since_ns = 0, .now_ns = HPU_SECOND, .wall_ns = EPOCH_NS}));
    estimator = (struct hpu_tie_estimator){.hz = 400000000};
    cr_assert_not(hpu_tie_estimator_see(
        &estimator,
        &(struct hpu_sighting){
            .first = 5, .last = 9, .since_ns = 1, .now_ns = 60 * HPU_SECOND, .wall_ns = EPOCH_NS}));
}

static struct hpu_range_end end_at(const char *now, const char *words)
{
    struct hpu_range_end present, end;
    struct hpu_error err;

    cr_assert_eq(hpu_range_end_parse(now, 0, &present, &err), 0);
    cr_assert_eq(hpu_range_end_parse(words, present.wall_ns, &end, &err), 0, "%s", words);
    return end;
}

static const char *in_utc(struct hpu_range_end end)
{
    char out[32];

    strftime(out, sizeof out, "%FT%RZ", gmtime(&(time_t){(time_t)(end.wall_ns / HPU_SECOND)}));
    return text("%s", out);
}

/* In 2025, summer time in Paris ran from 30 March to 26 October, changing at 01:00 UTC. */
Test(time_of_day, days_and_times_are_local_through_summer_time)
{
    static const char *const cases[][3] = {
        {"2025-01-10T09:00Z", "03:00", "2025-01-10T02:00Z"},
        {"2025-01-10T09:00Z", "3:00", "2025-01-10T02:00Z"},
        {"2025-01-10T09:00Z", "23:00", "2025-01-09T22:00Z"},
        {"2025-01-10T09:00Z", "03:00Z", "2025-01-10T03:00Z"},
        {"2025-01-10T23:30Z", "today", "2025-01-10T23:00Z"},
        {"2025-01-10T23:30Z", "today 01:00Z", "2025-01-10T01:00Z"},
        {"2025-01-01T09:00Z", "Yesterday", "2024-12-30T23:00Z"},
        {"2025-03-30T12:00Z", "today", "2025-03-29T23:00Z"},
        {"2025-03-30T12:00Z", "02:30", "2025-03-30T01:30Z"},
        {"2025-03-30T12:00Z", "03:00", "2025-03-30T01:00Z"},
        {"2025-03-30T22:30Z", "yesterday", "2025-03-29T23:00Z"},
        {"2025-10-27T12:00Z", "yesterday 02:30", "2025-10-26T00:30Z"},
        {"2025-10-27T12:00Z", "yesterday 02:30+01:00", "2025-10-26T01:30Z"},
        {"2025-10-27T12:00Z", "yesterday 03:00", "2025-10-26T02:00Z"},
    };
    static const char *const refused[] = {"24:00", "3:0", "03:60", "todays", "today 3", "03:00 x"};
    struct hpu_range_end end;
    struct hpu_error err;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    for (size_t i = 0; i < HPU_COUNT(cases); i++)
        cr_assert_str_eq(in_utc(end_at(cases[i][0], cases[i][1])), cases[i][2], "case %zu", i);
    for (size_t i = 0; i < HPU_COUNT(refused); i++)
        cr_assert_lt(hpu_range_end_parse(refused[i], EPOCH_NS, &end, &err), 0, "%s", refused[i]);

    const struct hpu_range_end since = end_at("2025-01-10T02:30Z", "03:00");
    end = end_at("2025-01-10T02:30Z", "04:00");
    hpu_range_settle(&since, &end);
    cr_assert_str_eq(in_utc(end), "2025-01-10T03:00Z");
}

Test(time_of_day, quick_polls_last_while_the_tie_is_vague_and_are_bounded)
{
    struct hpu_tie_estimator estimator = {.hz = 400000000};
    struct hpu_quick_polls polls = {0};
    uint64_t now_ns = HPU_SECOND, quick = 0;

    hpu_tie_estimator_see(&estimator, &(struct hpu_sighting){.since_ns = now_ns - POLL_NS,
                                                             .now_ns = now_ns,
                                                             .wall_ns = EPOCH_NS});
    cr_assert_eq(hpu_tie_estimator_pause_ns(&estimator, &polls, now_ns + HPU_SECOND, POLL_NS),
                 POLL_NS);
    while (quick < 1000 &&
           hpu_tie_estimator_pause_ns(&estimator, &polls, now_ns, POLL_NS) < POLL_NS)
        quick++;
    cr_assert_eq(quick, 250);

    now_ns += 400 * HPU_MS;
    cr_assert_lt(hpu_tie_estimator_pause_ns(&estimator, &polls, now_ns, POLL_NS), POLL_NS);
    hpu_tie_estimator_see(&estimator, &(struct hpu_sighting){.first = 164000000,
                                                             .last = 164000000,
                                                             .since_ns = now_ns - 2 * HPU_MS,
                                                             .now_ns = now_ns,
                                                             .wall_ns = EPOCH_NS + 400 * HPU_MS});
    cr_assert_lt(estimator.sent.error_ns, 2 * HPU_MS);
    cr_assert_eq(hpu_tie_estimator_pause_ns(&estimator, &polls, now_ns, POLL_NS), POLL_NS);
}
