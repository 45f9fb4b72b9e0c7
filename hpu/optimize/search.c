/* A plan's estimate knows nothing of the pool, the registers or the ALU's queue, so it only
 * proposes: every candidate is judged by running it. The search makes plans from different starts,
 * anneals the best one again and again, and last tries small changes to it one at a time.
 *
 * Work is counted, never timed, so that the result does not depend on the machine. */
#include "hpu/optimize/search.h"

#include "base/random.h"
#include "hpu/optimize/anneal.h"
#include "hpu/optimize/pack.h"
#include "hpu/optimize/registers.h"

/* The unit of work is one move of the annealer, or one instruction written or run. */
#define WORK_AT_LEAST 4000000
#define WORK_PER_INSTRUCTION 600
#define CACHED_INSTRUCTIONS 65536 /* Further ones get half, as each step on them takes longer. */
#define WORK_OF_A_RUN 50          /* Beside its instructions. */
#define MOST_NOISE 16
#define MOST_MOVES_PER_PBS 1000
#define MOST_RUNS_PER_INSTRUCTION 200 /* A tiny program has few schedules. */

/* Where the first two phases end, in percent of the work. */
#define END_OF_STARTS 40
#define END_OF_ANNEALING 70

struct candidate {
    struct hpu_plan plan;
    unsigned style;
    uint64_t span; /* HPU_NONE if it cannot be written. */
};

struct search {
    const struct hpu_optimize_options *options;
    struct hpu_optimized *result;
    bool renames;
    size_t shortest;
    struct hpu_costs costs;
    struct hpu_values values; /* Only its graph, if registers are kept. */
    const struct hpu_graph *graph;
    unsigned style_count;

    struct candidate best, trial;
    struct hpu_plan drawn;
    struct hpu_step *steps;
    struct hpu_program written;
    uint64_t work, budget, random;
};

uint64_t hpu_search_judge(const struct hpu_optimize_options *options,
                          const struct hpu_program *program, uint64_t *work)
{
    struct hpu_error cannot_run;

    *work += WORK_OF_A_RUN;
    if (options->judge)
        return options->judge(options->context, program, work);
    *work += program->count;
    return hpu_model_span(options->model, program, &cannot_run);
}

/* Keeps it if it is the fastest yet. */
static uint64_t run_written(struct search *s, uint64_t dead)
{
    const uint64_t span = hpu_search_judge(s->options, &s->written, &s->work);

    if (span < s->result->after && s->written.count >= s->shortest) {
        hpu_program_assign(&s->result->program, &s->written);
        s->result->after = span;
        s->result->changed = true;
        s->result->dead = dead;
    }
    return span;
}

static bool write_trial(struct search *s)
{
    const struct hpu_hardware *machine = &s->options->model->machine;

    s->work += s->graph->count + WORK_OF_A_RUN;
    hpu_order(s->steps, &s->trial.plan, s->graph, &s->costs, s->trial.style);
    if (s->renames)
        return hpu_assign_registers(&s->written, &s->values, s->steps, s->trial.style,
                                    (uint32_t)machine->registers, &machine->heap);
    s->written.count = 0;
    for (const struct hpu_step *step = s->steps; step < s->steps + s->graph->count; step++)
        hpu_program_append(&s->written, hpu_step_word(step, s->graph));
    return true;
}

static void copy_candidate(struct search *s, struct candidate *to, const struct candidate *from)
{
    hpu_plan_copy(&to->plan, &from->plan, s->graph);
    to->style = from->style;
    to->span = from->span;
}

/* A tie is kept too, so that the search can cross level ground. */
static void judge_trial(struct search *s)
{
    const struct hpu_optimize_options *options = s->options;

    s->trial.span = write_trial(s) ? run_written(s, s->values.dead) : HPU_NONE;
    if (s->trial.span <= s->best.span)
        copy_candidate(s, &s->best, &s->trial);

    const double done = (double)HPU_MIN(s->work, s->budget) / (double)s->budget;
    if (options->progress && !options->progress(options->context, done, s->result->after))
        s->work = HPU_MAX(s->work, s->budget);
}

static bool is_before(const struct search *s, unsigned percent)
{
    return s->work < s->budget / 100 * percent;
}

static void try_styles(struct search *s)
{
    for (unsigned choice = 0; choice < s->style_count && is_before(s, 100); choice++) {
        copy_candidate(s, &s->trial, &s->best);
        s->trial.style ^= 1U << choice;
        judge_trial(s);
    }
}

/* The heat is in quarters of an exposed ALU operation, the usual difference between two plans. */
static void try_annealing(struct search *s, uint64_t moves, int64_t quarters)
{
    const int64_t heat = s->costs.exposed[HPU_UNIT_ALU] * quarters / 4;

    hpu_anneal(&s->trial.plan, s->graph, &s->costs,
               &(struct hpu_annealing){.moves = moves,
                                       .first_heat = heat,
                                       .last_heat = heat / 8,
                                       .seed = hpu_random(&s->random)});
    s->work += moves;
    judge_trial(s);
}

/* A packing is cheap beside an annealing, and seldom finds the fewest batches at the first try. So
 * this draws them until `work` is spent, and keeps the one with the best estimate. */
static void pack_trial(struct search *s, struct hpu_packing packing, uint64_t work)
{
    const uint64_t end = s->work + work;
    int64_t best = INT64_MAX;

    do {
        const int64_t time = hpu_pack(&s->drawn, s->graph, &s->costs, &packing);

        if (time < best) {
            best = time;
            hpu_plan_copy(&s->trial.plan, &s->drawn, s->graph);
        }
        packing.noise = (uint32_t)hpu_random_below(&s->random, MOST_NOISE);
        packing.seed = hpu_random(&s->random);
        s->work += s->graph->count + 1;
    } while (s->work < end);
}

static void try_new_plan(struct search *s, unsigned attempt, uint64_t moves)
{
    const unsigned kind = attempt / 2 % 4;
    struct hpu_packing packing = {.capacity = s->costs.capacity,
                                  .in_text_order = kind == 1,
                                  .backwards = attempt % 2,
                                  .seed = hpu_random(&s->random)};

    if (attempt >= 4)
        packing.noise = (uint32_t)hpu_random_below(&s->random, MOST_NOISE);
    /* Smaller batches may be cheaper, and leave the annealer room. */
    if (kind == 3 && packing.capacity > 1)
        packing.capacity -= 1 + (uint32_t)hpu_random_below(&s->random, packing.capacity / 2);
    pack_trial(s, packing, attempt >= 4 ? moves / 2 : 0);
    s->trial.style = s->best.style;
    judge_trial(s);
    if (is_before(s, 100))
        try_annealing(s, moves, attempt % 3 ? 2 : 8);
}

static void try_small_change(struct search *s)
{
    const int64_t heat = s->costs.exposed[HPU_UNIT_ALU] / 2;
    const uint64_t changes = 1 + hpu_random_below(&s->random, 3 + s->best.plan.batches / 16);

    copy_candidate(s, &s->trial, &s->best);
    hpu_anneal(&s->trial.plan, s->graph, &s->costs,
               &(struct hpu_annealing){.moves = s->graph->count,
                                       .first_heat = heat,
                                       .last_heat = heat,
                                       .most_kept = changes,
                                       .seed = hpu_random(&s->random)});
    if (hpu_random_below(&s->random, 16) == 0)
        s->trial.style ^= 1U << hpu_random_below(&s->random, s->style_count);
    judge_trial(s);
}

static void search_plans(struct search *s)
{
    const uint64_t moves =
        HPU_MIN(s->budget / 20, (uint64_t)s->graph->pbs_count * MOST_MOVES_PER_PBS);

    try_new_plan(s, 0, moves);
    try_styles(s);
    for (unsigned attempt = 1; is_before(s, END_OF_STARTS); attempt++)
        try_new_plan(s, attempt, moves);
    while (is_before(s, END_OF_ANNEALING)) {
        copy_candidate(s, &s->trial, &s->best);
        try_annealing(s, moves, 1 + (int64_t)hpu_random_below(&s->random, 3));
    }
    try_styles(s);
    while (is_before(s, 100))
        try_small_change(s);
}

static struct hpu_costs costs_of(const struct hpu_hardware *machine, bool renames)
{
    struct hpu_costs costs = {
        .capacity = (uint32_t)HPU_MIN(machine->params.batch_capacity, machine->pool_size),
        /* New registers must leave a few for the sources. */
        .outputs = (uint32_t)(machine->registers - (renames ? machine->registers / 16 : 0)),
        .exposed = {[HPU_UNIT_LD] = (int64_t)machine->ld_cycles,
                    [HPU_UNIT_ST] = (int64_t)machine->st_cycles,
                    [HPU_UNIT_ALU] = (int64_t)machine->alu_cycles},
    };

    for (uint32_t size = 1; size <= costs.capacity; size++)
        costs.batch[size] = (int64_t)hpu_batch_cycles(machine, size);
    return costs;
}

static uint64_t budget_of(uint64_t instructions, double effort)
{
    const uint64_t usual =
        WORK_AT_LEAST +
        WORK_PER_INSTRUCTION / 2 * (instructions + HPU_MIN(instructions, CACHED_INSTRUCTIONS));
    const uint64_t enough =
        MOST_RUNS_PER_INSTRUCTION * instructions * (instructions + WORK_OF_A_RUN);

    return 1 + (uint64_t)(effort * (double)HPU_MIN(usual, enough));
}

void hpu_search(const struct hpu_program *input, const struct hpu_optimize_options *options,
                enum hpu_freedom freedom, struct hpu_optimized *best)
{
    const struct hpu_hardware *machine = &options->model->machine;
    const bool renames = freedom == HPU_MAY_RENAME;
    struct search s = {
        .options = options,
        .result = best,
        .renames = renames,
        .shortest = HPU_MIN(input->count, HPU_LEAST_INSTRUCTIONS),
        .costs = costs_of(machine, renames),
        .graph = &s.values.graph,
        .style_count = renames ? HPU_STYLES : HPU_ORDER_STYLES,
        .best = {.style = HPU_STYLE_HOLD_ALU, .span = HPU_NONE},
        .random = options->seed,
    };

    /* The scheduler can form batches across a transfer, which no plan does. */
    hpu_program_assign(&s.written, input);
    hpu_program_remove_flushes(&s.written);
    run_written(&s, 0);

    if (renames)
        hpu_values_init(&s.values, input->words, input->count, &machine->heap, options->crossing);
    else
        hpu_graph_of_hazards(&s.values.graph, input->words, input->count, &machine->heap,
                             freedom == HPU_MAY_REORDER_BUT_OPERANDS);
    s.budget = budget_of(s.graph->count, options->effort);
    s.steps = hpu_alloc(s.graph->count + 1, sizeof *s.steps);
    hpu_plan_init(&s.best.plan, s.graph);
    hpu_plan_init(&s.trial.plan, s.graph);
    hpu_plan_init(&s.drawn, s.graph);
    search_plans(&s);

    hpu_plan_fini(&s.drawn);
    hpu_plan_fini(&s.trial.plan);
    hpu_plan_fini(&s.best.plan);
    hpu_free(s.steps);
    hpu_values_fini(&s.values);
    hpu_program_fini(&s.written);
}
