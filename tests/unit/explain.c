/* Budgets, waits and critical paths of random programs, against naive models. */
#include <inttypes.h>

#include "base/random.h"
#include "daemon/explain/median.h"
#include "daemon/explain/path.h"
#include "daemon/explain/usage.h"
#include "tests/support/explaining.h"
#include "tests/support/random_program.h"

SUITE(explain_model);

#define IOPS 4
#define MOST_WORDS 160
#define ROUNDS 120

/* One instruction, as the events tell it. */
struct passage {
    uint32_t word;
    uint64_t iop, times[HPU_RETIRE + 1];
};

struct trial {
    struct modelled run;
    struct passage passages[IOPS * (MOST_WORDS + 1)]; /* In program order. */
    size_t count;
    struct hpu_batch batches[IOPS * MOST_WORDS];
    size_t batch_count;
};

static void note_event(struct trial *trial, const struct hpu_event *event)
{
    struct passage *passage = trial->passages;

    if (event->kind == HPU_REFILL) {
        passage += trial->count++;
        *passage = (struct passage){.word = event->word, .iop = event->sync_id};
    }
    while (passage->word != event->word || passage->iop != event->sync_id ||
           passage->times[event->kind])
        passage++;
    passage->times[event->kind] = event->time;
}

static void note_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct trial *trial = context;

    (void)iop;
    trial->batches[trial->batch_count++] = *batch;
}

static struct trial *new_trial(uint64_t round)
{
    struct trial *trial = keep(hpu_alloc(1, sizeof *trial), free);
    struct hpu_fold *fold = keep(hpu_alloc(1, sizeof *fold), free);
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_program programs[IOPS];
    uint64_t seed = round;

    for (size_t i = 0; i < IOPS; i++)
        programs[i] = hpu_program_random(&seed, 1 + hpu_mix64(round * IOPS + i) % MOST_WORDS);
    config.first_cycle = 1200; /* So that a time of 0 means none. */
    config.machine = *hpu_hardware_v80(round / 2 % HPU_SCHEDULERS);
    config.queued = round % 2;
    config.opportunistic = round % 3 == 0;
    config.jitter = round % 5 == 0 ? 11 : 0;
    trial->run = model_programs(config, programs, IOPS);
    keep(trial->run.events, free);
    for (size_t i = 0; i < IOPS; i++)
        hpu_program_fini(&programs[i]);

    for (size_t i = 0; i < trial->run.count; i++)
        note_event(trial, &trial->run.events[i]);

    struct hpu_observer observer = {trial, .batch = note_batch};
    hpu_fold_init(fold, &trial->run.params);
    fold->observer = &observer;
    hpu_fold_events(fold, 0, trial->run.events, trial->run.count);
    hpu_fold_fini(fold);
    return trial;
}

typedef void check_iop(const struct trial *trial, const struct hpu_window *window);

static void check_trials(check_iop *check, bool as_board)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct trial *trial = new_trial(round);

        if (as_board)
            model_as_board(&trial->run);
        for (uint64_t iop = 0; iop < IOPS; iop++) {
            struct hpu_window window;

            model_window(&trial->run, iop, &window);
            cr_assert(hpu_window_is_whole(&window), "round %" PRIu64, round);
            cr_assert_eq(window.early, 0, "round %" PRIu64, round);
            check(trial, &window);
            hpu_window_fini(&window);
        }
    }
}

static void shorten(uint64_t *until, uint64_t time, uint64_t edge)
{
    if (edge > time && edge < *until)
        *until = edge;
}

/* The definition, read literally. Also brings `until` back to when the answer may next change. */
static enum hpu_part state_at(const struct trial *trial, uint64_t time, uint64_t *until)
{
    enum hpu_part state = HPU_PART_STARVED;

    for (size_t i = 0; i < trial->batch_count; i++) {
        const struct hpu_batch *batch = &trial->batches[i];
        const uint64_t edges[] = {batch->first_retire, batch->start, batch->ready,
                                  batch->first_issue};

        for (enum hpu_part part = 0; part < HPU_PARTS; part++) {
            shorten(until, time, edges[part]);
            if (part < state && edges[part + 1] <= time && time < edges[part])
                state = part;
        }
    }
    return state;
}

static void check_budget(const struct trial *trial, const struct hpu_window *window)
{
    uint64_t parts[HPU_PARTS] = {0};

    for (uint64_t time = window->iop.start, until; time < window->iop.end; time = until) {
        until = window->iop.end;

        enum hpu_part state = state_at(trial, time, &until);
        parts[state] += until - time;
    }
    cr_assert_arr_eq(window->budget.parts, parts, sizeof parts);
    cr_assert_leq(hpu_usage_of_pbs(window, 12).lower_bound, hpu_iop_span(&window->iop));
}

Test(explain_model, the_budget_is_the_state_of_the_pbs_unit_at_each_cycle)
{
    check_trials(check_budget, false);
    check_trials(check_budget, true);
}

static void check_path(const struct trial *trial, const struct hpu_window *window)
{
    struct hpu_path path = hpu_path_find(window);
    uint64_t time = window->iop.start, condensed = 0;

    (void)trial;
    for (size_t i = 0; i < path.count; i++) {
        const struct hpu_leg *leg = &path.legs[i];

        cr_assert_eq(leg->start, time);
        cr_assert_neq(leg->kind, HPU_LEG_UNKNOWN);
        /* A long one would hide a constraint that the walk has missed. */
        if (leg->kind == HPU_LEG_DISPATCH || leg->kind == HPU_LEG_READ)
            cr_assert_lt(leg->duration, 20000, "%s", hpu_leg_kind_name(leg->kind));
        time += leg->duration;
    }
    for (size_t i = 0; i < path.group_count; i++)
        condensed += path.groups[i].time;
    cr_assert_eq(time, window->iop.end);
    cr_assert_eq(condensed, hpu_iop_span(&window->iop));
    hpu_path_fini(&path);
}

Test(explain_model, the_critical_path_covers_the_span_end_to_end)
{
    check_trials(check_path, false);
    check_trials(check_path, true);
}

static bool writes(const struct hpu_operands *operands, uint32_t place)
{
    return place - operands->target < operands->target_count;
}

/* When `older` stops holding `newer` back, by the scheduler's three locks; 0 if it never does. */
static uint64_t lock_opens(const struct passage *older, const struct passage *newer)
{
    struct hpu_operands old = hpu_insn_operands(older->word), new = hpu_insn_operands(newer->word);
    bool write_lock = hpu_insn_unit(newer->word) == HPU_UNIT_SYNC && older->iop == newer->iop;

    for (uint32_t i = 0; i < new.source_count; i++)
        write_lock |= writes(&old, new.sources[i]);
    for (uint32_t i = 0; i < new.target_count; i++)
        write_lock |= writes(&old, new.target + i);
    if (write_lock)
        return older->times[HPU_RETIRE];
    for (uint32_t i = 0; i < old.source_count; i++)
        if (writes(&new, old.sources[i]))
            return older->times[HPU_RD_UNLOCK];
    if (hpu_insn_unit(older->word) == HPU_UNIT_PBS && hpu_insn_unit(newer->word) == HPU_UNIT_PBS &&
        hpu_insn_flushes(older->word) != hpu_insn_flushes(newer->word))
        return older->times[HPU_ISSUE];
    return 0;
}

static void check_waits(const struct trial *trial, const struct hpu_window *window)
{
    const struct passage *first = trial->passages;

    while (first->iop != window->number)
        first++;
    cr_assert_eq(window->issued_count, window->iop.instructions + 1);
    for (size_t i = 0; i < window->issued_count; i++) {
        const struct hpu_life *life = hpu_window_life(window, window->issued[i]);
        const struct passage *passage = first + life->index;
        const uint64_t *times = passage->times;
        struct hpu_waits waits = hpu_life_waits(life);
        uint64_t ready = times[HPU_REFILL];

        for (const struct passage *older = trial->passages; older < passage; older++) {
            uint64_t opens = lock_opens(older, passage);

            ready = HPU_MAX(ready, opens);
        }
        cr_assert(life->word == passage->word && ready <= times[HPU_ISSUE] &&
                  waits.dependencies == ready - times[HPU_REFILL] &&
                  waits.dispatch == times[HPU_ISSUE] - ready &&
                  (hpu_insn_unit(life->word) == HPU_UNIT_SYNC ||
                   waits.queue + waits.service == times[HPU_RETIRE] - times[HPU_ISSUE]));
    }
}

Test(explain_model, waits_follow_the_locks_of_program_order)
{
    check_trials(check_waits, false);
}

static bool is_busy(const struct trial *trial, uint64_t iop, enum hpu_unit unit, uint64_t time,
                    uint64_t *until)
{
    bool busy = false;

    for (const struct passage *at = trial->passages; at < trial->passages + trial->count; at++) {
        if (at->iop != iop || hpu_insn_unit(at->word) != unit)
            continue;
        shorten(until, time, at->times[HPU_ISSUE]);
        shorten(until, time, at->times[HPU_RETIRE]);
        busy |= at->times[HPU_ISSUE] <= time && time < at->times[HPU_RETIRE];
    }
    return busy;
}

static void check_units(const struct trial *trial, const struct hpu_window *window)
{
    for (enum hpu_unit unit = 0; unit <= HPU_UNIT_PBS; unit++) {
        struct hpu_unit_usage usage = hpu_usage_of_unit(window, unit);
        uint64_t busy = 0;

        for (uint64_t time = window->iop.start, until; time < window->iop.end; time = until) {
            until = window->iop.end;
            if (is_busy(trial, window->number, unit, time, &until))
                busy += until - time;
        }
        cr_assert_eq(usage.busy, busy);
        cr_assert_leq(usage.working, busy);
    }
}

Test(explain_model, busy_time_counts_overlapping_instructions_once)
{
    check_trials(check_units, false);
}

static void damage(struct modelled *run, uint64_t *seed)
{
    size_t at = hpu_random_below(seed, run->count - 1);
    struct hpu_event *event = &run->events[at];
    uint64_t noise = hpu_random(seed);

    if (noise % 8 == 0)
        event->word = (uint32_t)(noise >> 32);
    else if (noise % 8 == 1)
        event->kind = (uint8_t)(HPU_REFILL + (noise >> 62));
    else if (noise % 32 == 2)
        event->time = noise >> 40;
    else
        memmove(event, event + 1, (--run->count - at) * sizeof *event);
}

Test(explain_model, lost_and_garbled_events_leave_a_path_that_still_sums_to_the_span)
{
    uint64_t whole = 0;

    for (uint64_t round = 0; round < UINT64_C(3) * ROUNDS; round++) {
        struct modelled *run = &new_trial(round)->run;
        struct hpu_window window;

        for (uint64_t seed = round, faults = 0; faults < 8; faults++)
            damage(run, &seed);
        if (round % 4 < 2)
            model_as_board(run);
        model_window(run, 1, &window);

        struct hpu_path path = hpu_path_find(&window);
        uint64_t time = 0;
        for (size_t i = 0; i < path.count; i++)
            time += path.legs[i].duration;
        cr_assert_eq(time, hpu_window_is_whole(&window) ? hpu_iop_span(&window.iop) : 0);
        whole += hpu_window_is_whole(&window);
        hpu_path_fini(&path);
        hpu_window_fini(&window);
    }
    cr_assert_gt(whole, ROUNDS);
}

/* The spans are 1,000,000 plus each of 0 to `different` - 1, equally often and out of order. */
static struct hpu_run median_of(uint64_t different, uint64_t runs, bool exact)
{
    struct hpu_median median = {0};

    for (uint64_t i = 0; i < runs; i++) {
        uint64_t span = 1000000 + i * 7919 % different;

        hpu_median_add(
            &median,
            &(struct hpu_run){.own = span, .span = span, .parts = {span - 5, 5}, .weight = 1});
    }
    cr_assert_leq(median.capacity, 4 * HPU_MEDIAN_SPANS);
    cr_assert_eq(median.coarseness == 0, exact);

    struct hpu_run run = hpu_median_run(&median, 50);
    cr_assert_eq(run.weight, runs);
    cr_assert_eq(run.parts[0] + run.parts[1], run.span);
    cr_assert_eq(hpu_median_run(&median, 100).span, 1000000 + different - 1);
    hpu_median_fini(&median);
    return run;
}

Test(explain_model, a_median_is_exact_for_few_spans_and_close_for_many)
{
    cr_assert_eq(median_of(4, 4, true).span, 1000001);
    cr_assert_eq(median_of(1001, 100100, true).span, 1000500);
    cr_assert_float_eq((double)median_of(100001, 100001, false).span, 1050000, 200);
}
