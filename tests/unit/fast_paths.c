/* The vector code and the event lists, against the plain ways of doing the same. Where the
 * processor has no vectors, both sides of those comparisons are plain. */
#include "base/random.h"
#include "base/vectors.h"
#include "daemon/analysis/checkpoint.h"
#include "daemon/analysis/fold.h"
#include "proto/event_lists.h"
#include "tests/support/explaining.h"
#include "tests/support/random_program.h"

SUITE(fast_paths);

/* Long IOps of all kinds, often across a lap of the 32-bit counter, with `faults` events spoilt. */
static struct modelled long_trace(uint64_t *seed, uint64_t faults)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_program programs[3];

    config.machine = hpu_hardware_sets[hpu_random_below(seed, 9)];
    if (hpu_random_below(seed, 3) == 0)
        config.machine = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
    config.queued = hpu_random_below(seed, 3) == 0;
    config.jitter = hpu_random_below(seed, 4) * 3;
    config.first_cycle = (UINT64_C(1) << 32) - hpu_random_below(seed, 200000000);
    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        programs[i] = hpu_program_random(seed, 50 + hpu_random_below(seed, 900));

    struct modelled run = model_programs(config, programs, HPU_COUNT(programs));
    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        hpu_program_fini(&programs[i]);
    if (hpu_random_below(seed, 2))
        model_as_board(&run);
    for (; faults > 0; faults--) {
        const size_t at = 8 + hpu_random_below(seed, run.count - 16);
        struct hpu_event *event = &run.events[at], *near = event - 1 - hpu_random_below(seed, 7);
        const struct hpu_event was = *event;
        const uint64_t fault = hpu_random_below(seed, 7);

        if (fault == 0)
            memmove(event, event + 1, (--run.count - at) * sizeof *event);
        else if (fault == 1)
            *event = *near, event->time = was.time, *near = was, near->time = near[-1].time;
        else if (fault == 2)
            event->sync_id++;
        else if (fault == 3)
            event->kind = (uint8_t)hpu_random_below(seed, 9);
        else if (fault == 4)
            event->time = near->time;
        /* These two leave every list of words in order. */
        for (size_t i = 0; fault == 5 && i < run.count; i++)
            run.events[i].word = run.events[i].word == was.word ? near->word : run.events[i].word;
        for (size_t i = at; fault == 6 && i < run.count; i++)
            run.events[i].time += HPU_IDLE_CYCLES - 20;
    }
    return run;
}

static void ignore_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                         const struct hpu_flight *flight)
{
    (void)context, (void)event, (void)iop, (void)flight;
}

static void note_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    hpu_buf_printf(context, "%ju %ju %ju %ju;", batch->position, batch->start, batch->size,
                   iop->number);
}

/* Its state after each block, its batches and its statistics. An observer of events rules out every
 * short cut. */
static struct hpu_buf fold_all(const struct modelled *run, bool watched, size_t block)
{
    struct hpu_fold *fold = hpu_alloc(1, sizeof *fold);
    struct hpu_buf seen = {0};
    const struct hpu_observer observer = {
        .context = &seen, .event = watched ? ignore_event : NULL, .batch = note_batch};

    hpu_fold_init(fold, &run->params);
    fold->observer = &observer;
    for (size_t at = 0; at < run->count; at += block) {
        hpu_fold_events(fold, at, run->events + at, HPU_MIN(block, run->count - at));
        fold->machine.position = 0;
        hpu_checkpoint_pack(&seen, &fold->machine);
    }
    hpu_stats_pack(&seen, &fold->stats);
    hpu_fold_fini(fold);
    free(fold);
    return seen;
}

Test(fast_paths, the_fold_gives_the_same_with_and_without_them)
{
    const bool has_vectors = hpu_vectors;

    for (uint64_t round = 0, seed = 1; round < 400; round++) {
        struct modelled run = long_trace(&seed, round % 4 * 3);
        const size_t block = 300 + hpu_random_below(&seed, 3000);

        if (round % 5 == 0)
            run.params.threshold = 1 + hpu_random_below(&seed, round % 2 ? 30 : 700000);

        struct hpu_buf plain = fold_all(&run, true, block);
        for (int vectors = 0; vectors <= has_vectors; vectors++) {
            hpu_vectors = vectors;

            struct hpu_buf fast = fold_all(&run, false, block);
            cr_assert(fast.size == plain.size && memcmp(fast.data, plain.data, fast.size) == 0,
                      "round %ju, vectors %d", round, vectors);
            hpu_buf_fini(&fast);
        }
        hpu_buf_fini(&plain);
        free(run.events);
    }
}

static struct hpu_buf lists_of(const struct modelled *run)
{
    struct hpu_buf scratch = {0}, plain = {0};
    struct hpu_columns columns;
    struct hpu_extent extent;
    uint64_t min = UINT64_MAX, max = 0;

    hpu_lists_from_events(run->events, run->count, &scratch, &columns, &extent);
    for (size_t i = 0; i < columns.count; i++)
        hpu_buf_append(&plain, columns.at[i].data, columns.at[i].size);
    memset(hpu_buf_reserve(&plain, HPU_COLUMNS_SLACK), 0, HPU_COLUMNS_SLACK);
    hpu_buf_fini(&scratch);
    for (size_t i = 0; i < run->count; i++) {
        min = HPU_MIN(min, run->events[i].time);
        max = HPU_MAX(max, run->events[i].time);
    }
    cr_assert(extent.min_time == min && extent.max_time == max);
    return plain;
}

/* NULL if they are malformed. */
static struct hpu_event *events_of(const struct hpu_buf *lists, size_t count)
{
    struct hpu_event *events = hpu_alloc(count, sizeof *events);
    uint8_t *exact = hpu_alloc(lists->size + HPU_COLUMNS_SLACK, 1); /* For the sanitiser. */
    struct hpu_buf scratch = {0};
    const bool whole = hpu_lists_to_events(memcpy(exact, lists->data, lists->size), lists->size,
                                           events, count, &scratch);

    hpu_buf_fini(&scratch);
    free(exact);
    if (whole)
        return events;
    free(events);
    return NULL;
}

static struct hpu_event *events_either_way(const struct hpu_buf *lists, size_t count)
{
    const bool has_vectors = hpu_vectors;
    struct hpu_event *fast = events_of(lists, count);

    hpu_vectors = false;
    struct hpu_event *plain = events_of(lists, count);
    hpu_vectors = has_vectors;
    cr_assert(fast && plain ? memcmp(fast, plain, count * sizeof *fast) == 0 : fast == plain);
    free(plain);
    return fast;
}

Test(fast_paths, event_lists_are_the_same_bytes_either_way_and_survive_damage)
{
    const bool has_vectors = hpu_vectors;
    unsigned refused = 0;

    for (uint64_t round = 0, seed = 2; round < 150; round++) {
        struct modelled run = long_trace(&seed, round % 3 * 5);

        hpu_vectors = false;
        struct hpu_buf plain = lists_of(&run);
        hpu_vectors = has_vectors;
        struct hpu_buf lists = lists_of(&run);
        cr_assert(lists.size == plain.size && memcmp(lists.data, plain.data, lists.size) == 0);

        struct hpu_event *back = events_either_way(&lists, run.count);
        cr_assert(back && memcmp(back, run.events, run.count * sizeof *back) == 0);
        for (unsigned damage = 0; damage < 12; damage++) {
            const size_t at = hpu_random_below(&seed, lists.size);

            free(back);
            lists.data[at] = damage % 2 ? 0xff : (uint8_t)hpu_random(&seed);
            back = events_either_way(&lists, run.count);
            refused += !back;
            lists.data[at] = plain.data[at];
        }
        free(back);
        free(run.events);
        hpu_buf_fini(&plain);
        hpu_buf_fini(&lists);
    }
    cr_assert_gt(refused, 100);
}

/* Worked out by hand from docs/development/capture.md. */
Test(fast_paths, event_lists_are_laid_out_as_documented)
{
    static const uint8_t bytes[] = {
        2,    0,    0,    0,    1, 0, 0,    0,    3,    0, 0, 0, 3, 0, 0, 0,       /* Counts. */
        0,    0,    1,    0,    0, 0, 0,    0,                                     /* Far. */
        0,    0,    1,    0,    7, 0, 2,    0,    2,    0, 7, 0, 1, 0, 4, 0, 7, 0, /* Changes. */
        0xff, 0xff, 0x34, 0x12,                                                    /* Long. */
        0xff, 12,   0xff, 1,                                                       /* Short. */
        0x88, 0xb9,                                                                /* Classes. */
        1,    0x80,                                                                /* Jumps. */
        0x80, 0x80, 0x80, 0,    0, 0, 0x28, 0x2c, 0x30, 0, 1, 2,                   /* Spelt. */
    };
    const struct hpu_event expected[] = {
        {.time = 0x10000, .word = 0x80002800, .kind = HPU_REFILL, .sync_id = 7},
        {.time = 0x1000c, .word = 0x80002c01, .kind = HPU_REFILL, .sync_id = 7},
        {.time = 0x11240, .word = 0x80002c01, .kind = HPU_ISSUE, .sync_id = 7},
        {.time = 0x11241, .word = 0x80003002, .kind = HPU_RETIRE, .sync_id = 7}};
    const struct hpu_event *events =
        keep(events_of(&(struct hpu_buf){.data = (uint8_t *)bytes, .size = sizeof bytes}, 4), free);

    cr_assert(events && memcmp(events, expected, sizeof expected) == 0);
}
