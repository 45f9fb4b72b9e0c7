/* The fold's fast path against its rules, and the vector kernels against their plain loops. */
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
    struct hpu_program programs[5];

    config.machine = hpu_hardware_sets[hpu_random_below(seed, 9)];
    if (hpu_random_below(seed, 3) == 0)
        config.machine = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
    config.queued = hpu_random_below(seed, 2) == 0;
    config.jitter = hpu_random_below(seed, 4) * 3;
    config.first_cycle = (UINT64_C(1) << 32) - hpu_random_below(seed, 200000000);
    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        programs[i] = hpu_program_random(seed, 5 + hpu_random_below(seed, i % 2 ? 60 : 900));

    struct modelled run = model_programs(config, programs, HPU_COUNT(programs));
    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        hpu_program_fini(&programs[i]);
    if (hpu_random_below(seed, 2))
        model_as_board(&run);
    for (; faults > 0; faults--) {
        const size_t at = 8 + hpu_random_below(seed, run.count - 16);
        struct hpu_event *event = &run.events[at], *near = event - 1 - hpu_random_below(seed, 7);
        const struct hpu_event was = *event;
        const uint64_t fault = hpu_random_below(seed, 10);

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
        else if (fault == 7)
            event->flags ^= (uint8_t)(1 << hpu_random_below(seed, 4));
        else if (fault == 8)
            event->time -= hpu_random_below(seed, 2) << 32;
        /* These three leave every list of words in order. */
        for (size_t i = 0; fault == 5 && i < run.count; i++)
            run.events[i].word = run.events[i].word == was.word ? near->word : run.events[i].word;
        for (size_t i = 0; fault == 9 && was.word && i < run.count; i++)
            run.events[i].word ^= run.events[i].word == was.word ? HPU_WORD(4) : 0;
        for (size_t i = at; fault == 6 && i < run.count; i++)
            run.events[i].time += HPU_IDLE_CYCLES - 20;
    }
    return run;
}

#define ROOM_STEP 200 /* Words, so that the fast path often runs out of room. */

/* All that an observer can learn without seeing each event. */
struct witness {
    struct hpu_fold fold;
    struct hpu_buf seen;
    struct hpu_issued issued[HPU_IOP_SLOTS];
    uint32_t words[HPU_IOP_SLOTS][5000];
    size_t shown; /* Events. */
};

static void note_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                       const struct hpu_flight *flight)
{
    struct witness *witness = context;

    witness->shown++;
    if (event->kind != HPU_ISSUE || !flight)
        return;

    struct hpu_issued *issued = &witness->issued[iop - witness->fold.machine.iops];
    if (issued->next == issued->end)
        issued->end += ROOM_STEP;
    *issued->next++ = event->word;
}

static void note_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    struct witness *witness = context;
    const struct hpu_machine *machine = &witness->fold.machine;
    const uint64_t facts[] = {anomaly, iop ? iop->number : HPU_NONE, machine->position,
                              machine->time};

    hpu_buf_append(&witness->seen, facts, sizeof facts);
}

static void note_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct witness *witness = context;
    const struct hpu_machine *machine = &witness->fold.machine;
    const uint64_t facts[] = {batch->position,   batch->start,
                              batch->size,       iop->number,
                              machine->position, hpu_machine_earliest_start(machine).position};

    hpu_buf_append(&witness->seen, facts, sizeof facts);
    hpu_activity_pack(&witness->seen, &witness->fold.activity);
}

/* What the witness saw, the state after each block, and the statistics. Unless it is `hurried`, the
 * rules take every event. Returns how many they took. */
static size_t fold_all(const struct modelled *run, bool hurried, size_t block, struct hpu_buf *seen)
{
    struct witness *witness = hpu_alloc(1, sizeof *witness);
    struct hpu_fold *fold = &witness->fold;

    hpu_fold_init(fold, &run->params);
    for (size_t slot = 0; slot < HPU_IOP_SLOTS; slot++)
        witness->issued[slot].next = witness->issued[slot].end = witness->words[slot];
    fold->observer = &(struct hpu_observer){.context = witness,
                                            .event = note_event,
                                            .batch = note_batch,
                                            .anomaly = note_anomaly,
                                            .hurried = hurried,
                                            .issued = witness->issued};
    for (size_t at = 0; at < run->count; at += block) {
        hpu_fold_events(fold, at, run->events + at, HPU_MIN(block, run->count - at));
        hpu_checkpoint_pack(&witness->seen, &fold->machine);
    }
    hpu_stats_pack(&witness->seen, &fold->stats);
    for (size_t slot = 0; slot < HPU_IOP_SLOTS; slot++)
        hpu_buf_append(&witness->seen, witness->words[slot],
                       (size_t)(witness->issued[slot].next - witness->words[slot]) * 4);

    const size_t shown = witness->shown;
    *seen = witness->seen;
    hpu_fold_fini(fold);
    free(witness);
    return shown;
}

Test(fast_paths, the_fold_gives_the_same_with_and_without_them)
{
    const bool has_vectors = hpu_vectors;
    size_t sound_events = 0, sound_events_by_rule = 0;

    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        struct modelled run = long_trace(&seed, round % 4 * 3);
        const size_t block = 300 + hpu_random_below(&seed, 4000);
        struct hpu_buf plain, fast;

        if (round % 5 == 0)
            run.params.threshold = 1 + hpu_random_below(&seed, round % 2 ? 30 : 700000);
        fold_all(&run, false, block, &plain);
        for (int vectors = 0; vectors <= has_vectors; vectors++) {
            hpu_vectors = vectors;

            const size_t by_rule = fold_all(&run, true, block, &fast);
            cr_assert(fast.size == plain.size && memcmp(fast.data, plain.data, fast.size) == 0,
                      "round %ju, vectors %d", round, vectors);
            sound_events += round % 4 == 0 ? run.count : 0;
            sound_events_by_rule += round % 4 == 0 ? by_rule : 0;
            hpu_buf_fini(&fast);
        }
        hpu_buf_fini(&plain);
        free(run.events);
    }
    /* With valid Refills, the rules take the first IOp. */
    cr_assert_lt(sound_events_by_rule, sound_events / 2);
}

static struct hpu_buf lists_of(const struct modelled *run, size_t block)
{
    struct hpu_lists lists = {0};
    struct hpu_buf scratch = {0}, plain = {0};
    struct hpu_columns columns;
    struct hpu_extent extent;
    uint64_t min = UINT64_MAX, max = 0;

    for (size_t at = 0; at < run->count; at += block)
        hpu_lists_add(&lists, run->events + at, HPU_MIN(block, run->count - at));
    hpu_lists_to_columns(&lists, &scratch, &columns, &extent);
    for (size_t i = 0; i < columns.count; i++)
        hpu_buf_append(&plain, columns.at[i].data, columns.at[i].size);
    memset(hpu_buf_reserve(&plain, HPU_COLUMNS_SLACK), 0, HPU_COLUMNS_SLACK);
    hpu_buf_fini(&scratch);
    hpu_lists_clear(&lists, false);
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

Test(fast_paths, event_lists_are_the_same_bytes_either_way_and_survive_damage)
{
    const bool has_vectors = hpu_vectors;
    unsigned refused = 0;

    for (uint64_t round = 0, seed = 2; round < 150; round++) {
        struct modelled run = long_trace(&seed, round % 3 * 5);

        hpu_vectors = false;
        struct hpu_buf plain = lists_of(&run, run.count);
        hpu_vectors = has_vectors;
        struct hpu_buf lists = lists_of(&run, 1 + hpu_random_below(&seed, 3000));
        cr_assert(lists.size == plain.size && memcmp(lists.data, plain.data, lists.size) == 0);

        struct hpu_event *back = events_of(&lists, run.count);
        cr_assert(back && memcmp(back, run.events, run.count * sizeof *back) == 0);
        cr_assert(lists.size > 0);
        for (unsigned damage = 0; damage < 12; damage++) {
            const size_t at = hpu_random_below(&seed, lists.size);

            free(back);
            lists.data[at] = damage % 2 ? 0xff : (uint8_t)hpu_random(&seed);
            back = events_of(&lists, run.count);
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
