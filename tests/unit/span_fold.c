/* The span fold, against models that keep everything and count it slowly. */
#include <stdio.h>

#include "base/random.h"
#include "daemon/spans/fold.h"
#include "tests/support/harness.h"

SUITE(span_fold);

#define NO_STEP HPU_SPAN_NO_STEP

static uint64_t state;

static uint32_t below(uint64_t bound)
{
    return (uint32_t)hpu_random_below(&state, bound);
}

static void define(struct hpu_analysis *analysis, uint64_t id, const char *name)
{
    hpu_analysis_mark(analysis, &(struct hpu_mark){HPU_MARK_NAME, hpu_text_of(name), .id = id});
}

static void restart(struct hpu_analysis **analysis)
{
    struct hpu_analysis *copy = hpu_analysis_copy(*analysis);

    hpu_analysis_free(*analysis);
    *analysis = copy;
}

static const struct hpu_span_groups *groups_of(const struct hpu_analysis *analysis)
{
    return &((const struct hpu_span_fold *)analysis->fold)->groups;
}

static const char *key_of(const struct hpu_span_groups *groups, size_t index, enum hpu_span_key key)
{
    return hpu_span_groups_text(groups, groups->all[index].keys[key]);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

struct model {
    uint64_t durations[4000], count, sum, self;
};

static void check_group(const struct hpu_span_group *group, struct model *model)
{
    struct hpu_histogram merged = {0};

    qsort(model->durations, model->count, sizeof(uint64_t), ascending);
    hpu_sparse_histogram_merge(&merged, &group->durations);
    cr_assert(merged.count == model->count && merged.sum == model->sum);
    cr_assert(merged.min == *model->durations && merged.max == model->durations[model->count - 1]);
    cr_assert_eq(group->self, model->self);
    for (unsigned percent = 10; percent < 100; percent += 11) {
        uint64_t rank = (model->count * percent + 99) / 100;
        double exact = (double)model->durations[rank - 1];

        cr_assert_float_eq((double)hpu_histogram_percentile(&merged, percent), exact, exact / 100);
    }
    hpu_histogram_fini(&merged);
    model->count = 0;
}

Test(span_fold, groups_match_a_model_through_redefined_ids_and_restarts)
{
    static const char *const letters[] = {"a", "b", "c", "d"};
    static struct model models[4][4];

    for (uint64_t seed = 0; seed < 20; seed++) {
        struct hpu_analysis *analysis = hpu_analysis_new(HPU_RECORD_SPAN);
        uint32_t meaning[6];

        state = seed << 32;
        memset(models, 0, sizeof models);
        for (uint32_t id = 1; id < HPU_COUNT(meaning); id++)
            define(analysis, id, letters[meaning[id] = below(4)]);
        for (uint64_t i = 0; i < 200 * (seed + 1); i++) {
            struct hpu_span span = {.duration = (uint64_t)below(1000) << below(30),
                                    .name = 1 + below(5),
                                    .track = 1 + below(2)};
            struct model *model = &models[meaning[span.name]][meaning[span.track]];

            span.self = span.duration / 3;
            hpu_analysis_records(analysis, &span, 1);
            model->durations[model->count++] = span.duration;
            model->sum += span.duration;
            model->self += span.self;
            if (below(300) == 0)
                define(analysis, span.name, letters[meaning[span.name] = below(4)]);
            if (below(300) == 0)
                restart(&analysis);
        }

        const struct hpu_span_groups *groups = groups_of(analysis);
        for (size_t i = 0; i < groups->count; i++)
            check_group(&groups->all[i], &models[*key_of(groups, i, HPU_KEY_NAME) - 'a']
                                                [*key_of(groups, i, HPU_KEY_TRACK) - 'a']);
        for (size_t i = 0; i < 16; i++)
            cr_assert_eq(models[i / 4][i % 4].count, 0, "a group is missing");
        hpu_analysis_free(analysis);
    }
}

Test(span_fold, past_the_bound_names_are_pooled_and_other_keys_stay_exact)
{
    struct hpu_analysis *analysis = hpu_analysis_new(HPU_RECORD_SPAN);
    const uint64_t total = HPU_SPAN_NAME_LIMIT + 5000;
    char name[32];

    for (uint64_t i = 0; i < total; i++) {
        snprintf(name, sizeof name, "kernel_%u", (unsigned)i);
        define(analysis, 1, name);
        define(analysis, 2, i < total - 100 ? "early" : "late");
        hpu_analysis_records(analysis, &(struct hpu_span){.duration = 2, .name = 1, .type = 2}, 1);
    }
    restart(&analysis);

    const struct hpu_span_groups *groups = groups_of(analysis);
    size_t last = groups->count - 1;
    cr_assert_eq(groups->count, HPU_SPAN_NAME_LIMIT - 1 + 2, "one name is a type's");
    cr_assert_str_eq(key_of(groups, last, HPU_KEY_NAME), "(other)");
    cr_assert_str_eq(key_of(groups, last, HPU_KEY_TYPE), "late");
    cr_assert_eq(groups->all[last].durations.histogram.count, 100);
    cr_assert_eq(groups->all[last - 1].durations.histogram.count, 4901);
    hpu_analysis_free(analysis);
}

Test(span_fold, any_keys_and_durations_leave_a_state_that_fits_a_frame_with_exact_sums)
{
    struct hpu_analysis *analysis = hpu_analysis_new(HPU_RECORD_SPAN);
    struct hpu_buf packed = {0};
    uint64_t sum = 0, rough = 0;
    char name[HPU_NAME_SIZE];

    for (uint32_t id = 1; id <= 5000; id++) {
        snprintf(name, sizeof name, "%0*u", id < 1000 ? 4 : 4000, id);
        define(analysis, id, name);
    }
    for (uint32_t i = 0; i < 2500000; i++) {
        uint32_t key = i < 200000 ? i : below(60000);
        struct hpu_span span = {.duration = (UINT64_C(1) << 32) + ((uint64_t)below(999) << 32),
                                .name = 1 + key % 500,
                                .track = 1 + key / 500,
                                .type = i < 60000 || i >= 200000 ? 0 : 1 + below(5000)};

        sum += span.duration;
        hpu_analysis_records(analysis, &span, 1);
    }
    hpu_analysis_pack_state(analysis, hpu_pack_map(&packed));
    cr_assert_lt(packed.size, HPU_FRAME_SIZE_LIMIT);

    const struct hpu_span_groups *groups = groups_of(analysis);
    cr_assert_leq(groups->count, HPU_WITH_RESERVE(HPU_SPAN_GROUP_LIMIT) + 1);
    for (size_t i = 0; i < groups->count; i++) {
        sum -= groups->all[i].durations.histogram.sum;
        rough += groups->all[i].durations.rough;
    }
    cr_assert(sum == 0 && rough > 0);
    hpu_buf_fini(&packed);
    hpu_analysis_free(analysis);
}

enum { STEPS = 4, TICKS = 3000, DEVICES = 3, COMPUTES = 1, COMMUNICATES = 2, OUTSIDE = 4 };

struct painting {
    uint8_t ticks[DEVICES][TICKS];
    uint64_t covered[DEVICES][STEPS][TICKS / 64 + 1]; /* A bit where the step has a task. */
};

/* Paints a random task onto its device's timeline. A tenth may be in no step. */
static struct hpu_span paint_task(struct painting *painting, uint32_t start, bool strays)
{
    const bool communicates = below(3) == 0, outside = strays && below(10) == 0;
    const struct hpu_span span = {
        .start = (int64_t)start - 1000,
        .duration = 1 + below(40),
        .track = 1 + below(DEVICES),
        .step = outside ? NO_STEP : below(STEPS),
        .epoch = NO_STEP,
        .flags = HPU_SPAN_HAS_START | (communicates ? HPU_SPAN_COMMUNICATES : HPU_SPAN_COMPUTES)};

    for (uint32_t tick = start; tick < start + span.duration; tick++) {
        painting->ticks[span.track - 1][tick] |= outside        ? OUTSIDE
                                                 : communicates ? COMMUNICATES
                                                                : COMPUTES;
        if (!outside)
            painting->covered[span.track - 1][span.step][tick / 64] |= UINT64_C(1) << tick % 64;
    }
    return span;
}

static void check_device(const struct hpu_steps *steps, const struct painting *painting,
                         uint32_t device)
{
    const uint8_t *ticks = painting->ticks[device];
    struct hpu_period found = {0}, naive = {0};
    uint64_t first = 0, end = TICKS, outside = 0;

    while (first < TICKS && !(ticks[first] & ~OUTSIDE))
        first++;
    while (end > first && !(ticks[end - 1] & ~OUTSIDE))
        end--;
    for (uint64_t tick = first; tick < end; tick++) {
        naive.computing += (ticks[tick] & COMPUTES) != 0;
        naive.communication += (ticks[tick] & COMMUNICATES) != 0;
        naive.busy += (ticks[tick] & ~OUTSIDE) != 0;
        outside += ticks[tick] == OUTSIDE;
    }
    for (size_t i = 0; i < steps->steps.count; i++) {
        const struct hpu_period *step = &steps->steps.all[i];
        uint64_t covered = 0;

        if (step->device != device + 1 || !hpu_period_is_step(step))
            continue;
        for (size_t word = 0; word <= TICKS / 64; word++)
            covered += (uint64_t)__builtin_popcountll(painting->covered[device][step->step][word]);
        cr_assert(step->computing <= step->busy && step->busy <= HPU_MIN(covered, step->stage) &&
                  step->busy - step->computing <= step->communication);
        hpu_period_add_device_time(&found, step);
    }
    cr_assert_eq(found.computing, naive.computing);
    cr_assert_eq(found.communication, naive.communication);
    cr_assert_eq(found.busy, naive.busy);
    cr_assert_eq(found.stage + outside, end - first);
}

Test(span_fold, each_device_matches_its_painted_timeline_in_any_order)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct hpu_analysis *analysis = hpu_analysis_new(HPU_RECORD_SPAN);
        struct painting painting = {0};

        state = seed << 32;
        for (uint32_t id = 1; id <= DEVICES; id++)
            hpu_analysis_mark(analysis, &(struct hpu_mark){.kind = HPU_MARK_NAME,
                                                           .text = hpu_text_of("queue"),
                                                           .id = id,
                                                           .site.device = id});
        for (uint64_t i = 0; i < 1 + 10 * seed; i++) {
            struct hpu_span span = paint_task(&painting, below(TICKS - 40), seed % 2);

            hpu_analysis_records(analysis, &span, 1);
            if (below(100) == 0)
                restart(&analysis);
        }

        struct hpu_steps *steps = &((struct hpu_span_fold *)analysis->fold)->ranks.all->steps;
        hpu_steps_settle(steps);
        cr_assert_eq(steps->whole.tasks + steps->counters.other_tasks, 1 + 10 * seed);
        cr_assert_eq(steps->counters.late, 0);
        for (uint32_t device = 0; device < DEVICES; device++)
            check_device(steps, &painting, device);
        hpu_analysis_free(analysis);
    }
}

Test(span_fold, with_little_room_unions_are_exact_or_say_that_they_are_not)
{
    unsigned exact = 0, late = 0;

    for (uint64_t seed = 0; seed < 100; seed++) {
        struct hpu_steps steps = {.limits = {.periods = (size_t)STEPS * DEVICES, .tasks = 8}};
        struct painting painting = {0};

        state = seed << 32;
        for (uint32_t i = 0; i < 50; i++) {
            struct hpu_span span = paint_task(&painting, 50 * i + below(1 + seed * 2), seed % 2);

            hpu_steps_add(&steps, &span, span.track, false);
        }

        const bool foreseen = hpu_steps_are_exact(&steps);
        hpu_steps_settle(&steps);
        cr_assert_eq(foreseen, steps.counters.late == 0);
        for (uint32_t device = 0; foreseen && device < DEVICES; device++)
            check_device(&steps, &painting, device);
        *(foreseen ? &exact : &late) += 1;
        hpu_steps_fini(&steps);
    }
    cr_assert(exact > 10 && late > 10, "%u exact, %u late", exact, late);
}

Test(span_fold, steps_that_are_dropped_are_timed_by_their_tasks_too)
{
    struct hpu_steps steps = {.limits = {.periods = 10, .tasks = 10}};

    for (uint32_t i = 0; i < 100; i++) {
        struct hpu_span span = {.start = 10 * (int64_t)i,
                                .duration = 10,
                                .step = i,
                                .epoch = NO_STEP,
                                .role = HPU_SPAN_STEP,
                                .flags = HPU_SPAN_HAS_START};

        hpu_steps_add(&steps, &span, 0, false);
        span.start = 50 * (int64_t)i;
        span.duration = 50;
        span.role = HPU_SPAN_WORK;
        span.flags |= HPU_SPAN_COMPUTES;
        hpu_steps_add(&steps, &span, 0, false);
    }
    hpu_steps_finish(&steps);
    cr_assert(steps.steps.dropped > 0 && steps.steps.all[0].duration == 50);
    cr_assert(steps.whole.batch_time == 5000 && hpu_steps_total_time(&steps) == 5000);
    hpu_steps_fini(&steps);
}

Test(span_fold, only_the_latest_steps_are_kept_and_the_totals_count_all)
{
    struct hpu_steps steps = {.limits = {10, 10}};

    for (uint32_t i = 0; i < 1005; i++)
        hpu_steps_add(&steps,
                      &(struct hpu_span){10 * (int64_t)i, 7, .items = 3, .step = i, .epoch = i / 5,
                                         .role = HPU_SPAN_STEP, .flags = HPU_SPAN_HAS_START},
                      0, false);
    cr_assert(steps.steps.count == 15 && steps.steps.dropped == 990);
    cr_assert_eq(steps.steps.all[0].step, 990);
    cr_assert(steps.epochs.count == 11 && steps.epochs.all[0].batches == 5);
    cr_assert(steps.whole.batches == 1005 && steps.whole.samples == 3015);
    cr_assert_eq(hpu_steps_total_time(&steps), 10047);
    hpu_steps_fini(&steps);
}

static int unpack(struct hpu_span_fold *fold, const struct hpu_buf *bytes, struct hpu_error *err)
{
    msgpack_unpacked unpacked = {0};
    int result = hpu_unpack(&unpacked, bytes->data, bytes->size, err);

    if (result == 0)
        result = hpu_span_fold_type.unpack_totals(fold, &unpacked.data, err);
    msgpack_unpacked_destroy(&unpacked);
    return result;
}

Test(span_fold, statistics_from_a_later_release_or_with_wild_numbers_are_refused)
{
    struct hpu_analysis *analysis = hpu_analysis_new(HPU_RECORD_SPAN);
    struct hpu_buf bytes = {0};
    struct hpu_error err;

    hpu_map_uint(hpu_pack_map(&bytes), "version", 4);
    cr_assert(unpack(analysis->fold, &bytes, &err) < 0 && err.fault == HPU_FAULT_LIMIT);

    bytes.size = 0;
    hpu_pack_array(hpu_map_key(hpu_pack_map(&bytes), "tasks"), 1);
    hpu_pack_array(&bytes, 4);
    for (size_t i = 0; i < 4; i++)
        hpu_pack_uint(&bytes, 7);
    cr_assert_eq(unpack(analysis->fold, &bytes, &err), -1);
    assert_contains(err.message, "'tasks'");
    hpu_buf_fini(&bytes);
    hpu_analysis_free(analysis);
}
