/* A board that ends sooner by itself may send its notices later, and so delay the others. So boards
 * are optimised one at a time, and every candidate is judged by running the whole cluster with it.
 * A gain on one board opens others, hence several rounds.
 *
 * The model sends every word at once, and a board does not. So a candidate is passed over if it
 * could bring about a deadlock there.
 *
 * Each search starts from the board's input, so each result is checked against that. */
#include "hpu/optimize/cluster.h"

#include "hpu/program/check.h"

#define ROUNDS 3
#define TIE_BITS 16
#define MOST_CYCLES (UINT64_MAX >> (TIE_BITS + 1))
#define MAY_DEADLOCK (HPU_NONE - 1) /* A score. It can be run, but loses to any other. */

struct tuning {
    const struct hpu_cluster_program *input;
    const struct hpu_cluster_config *config;
    const struct hpu_optimize_options *options;
    struct hpu_optimized_cluster *result;
    uint64_t score; /* Of the result so far. */
    uint64_t dead[HPU_BOARD_LIMIT];

    unsigned board; /* In hand. */
    unsigned searches, searches_done;
    bool stopped;
};

/* The span decides. Where two boards both hold it up, a gain on one does not show in it, so ties go
 * to the run whose notices and ends come earlier. */
static uint64_t score_of(const struct hpu_cluster_timing *timing)
{
    return HPU_MIN(timing->span, MOST_CYCLES) << TIE_BITS |
           (uint64_t)(timing->mean_sync / (double)(timing->span + 1) * (1 << TIE_BITS));
}

static uint64_t judge(void *context, const struct hpu_program *candidate, uint64_t *work)
{
    const struct tuning *tuning = context;
    struct hpu_cluster_program trial = tuning->result->program;
    struct hpu_cluster_timing timing;
    struct hpu_error cannot_run;

    trial.boards[tuning->board] = (struct hpu_program_text){.program = *candidate};
    for (unsigned id = 0; id < trial.count; id++)
        *work += trial.boards[id].program.count;
    if (!hpu_cluster_program_finishes_as_surely(&trial, tuning->input))
        return MAY_DEADLOCK;
    return hpu_cluster_time(tuning->config, &trial, &timing, &cannot_run) < 0 ? HPU_NONE
                                                                              : score_of(&timing);
}

static bool pass_on_progress(void *context, double done, uint64_t score)
{
    struct tuning *tuning = context;

    tuning->stopped |= !tuning->options->progress(tuning->options->context,
                                                  (tuning->searches_done + done) / tuning->searches,
                                                  HPU_MIN(score, tuning->score) >> TIE_BITS);
    return !tuning->stopped;
}

static struct hpu_program body_of(const struct hpu_program_text *listing)
{
    return (struct hpu_program){.words = listing->program.words,
                                .count = hpu_program_body(&listing->program)};
}

/* Without results the check proves nothing, so such a program stays as it is. */
static bool has_results(const struct hpu_program *program, const struct hpu_heap *heap)
{
    struct hpu_verdict verdict;
    struct hpu_error unused;

    return hpu_check(program, &(struct hpu_program){0}, heap, &verdict, &unused) < 0 ||
           verdict.results > 0;
}

static int search(struct tuning *tuning, enum hpu_crossing crossing, double effort,
                  struct hpu_error *err)
{
    const struct hpu_optimize_options *given = tuning->options;
    const struct hpu_program input = body_of(&tuning->input->boards[tuning->board]);
    struct hpu_model_config model = tuning->config->run;
    const struct hpu_optimize_options options = {
        .model = &model,
        .keep_registers = given->keep_registers,
        .effort = effort,
        .seed = given->seed + tuning->searches_done,
        .progress = given->progress ? pass_on_progress : NULL,
        .context = tuning,
        .judge = judge,
        .crossing = crossing,
    };
    struct hpu_optimized found;

    model.machine = tuning->config->machines[tuning->board];
    if (tuning->stopped || !has_results(&input, &model.machine.heap))
        return 0;
    if (hpu_optimize(&input, &options, &found, err) < 0)
        return hpu_error_wrap(err, "board %u", tuning->board);
    if (found.after < tuning->score) {
        tuning->score = found.after;
        tuning->dead[tuning->board] = found.dead;
        tuning->result->changed[tuning->board] = found.changed;
        hpu_program_assign(&tuning->result->program.boards[tuning->board].program, &found.program);
    }
    hpu_program_fini(&found.program);
    return 0;
}

static int run_rounds(struct tuning *tuning, struct hpu_error *err)
{
    const unsigned crossings = tuning->options->keep_registers ? 1 : HPU_CROSSINGS;
    const double effort = tuning->options->effort / (ROUNDS * crossings);

    tuning->searches = ROUNDS * crossings * tuning->input->count;
    for (; tuning->searches_done < tuning->searches; tuning->searches_done++) {
        tuning->board = tuning->searches_done / crossings % tuning->input->count;
        if (search(tuning, tuning->searches_done % crossings, effort, err) < 0)
            return -1;
    }
    return 0;
}

static void restore(struct tuning *tuning, unsigned board)
{
    const struct hpu_program body = body_of(&tuning->input->boards[board]);

    hpu_program_assign(&tuning->result->program.boards[board].program, &body);
    tuning->result->changed[board] = false;
    tuning->dead[board] = 0;
}

/* A board keeps the program that its author wrote unless the span gains by the new one. */
static void drop_idle_changes(struct tuning *tuning)
{
    const bool no_gain = tuning->score >> TIE_BITS == tuning->result->before.span;

    for (tuning->board = 0; tuning->board < tuning->input->count; tuning->board++) {
        const struct hpu_program body = body_of(&tuning->input->boards[tuning->board]);

        if (no_gain ||
            judge(tuning, &body, &(uint64_t){0}) >> TIE_BITS <= tuning->score >> TIE_BITS)
            restore(tuning, tuning->board);
    }
}

int hpu_optimize_cluster(const struct hpu_cluster_program *input,
                         const struct hpu_cluster_config *config,
                         const struct hpu_optimize_options *options,
                         struct hpu_optimized_cluster *result, struct hpu_error *err)
{
    struct tuning tuning = {.input = input, .config = config, .options = options, .result = result};

    *result = (struct hpu_optimized_cluster){.program.count = input->count};
    if (hpu_cluster_time(config, input, &result->before, err) < 0)
        return -1;
    if (result->before.span >= MOST_CYCLES)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "it runs for too many cycles to be optimised");
    tuning.score = score_of(&result->before);
    memcpy(result->program.label, input->label, sizeof input->label);
    for (unsigned id = 0; id < input->count; id++)
        restore(&tuning, id);

    int status = run_rounds(&tuning, err);
    if (status == 0)
        drop_idle_changes(&tuning);
    if (status == 0)
        status = hpu_cluster_time(config, &result->program, &result->after, err);
    if (status < 0)
        hpu_cluster_program_fini(&result->program);
    for (unsigned id = 0; id < input->count; id++)
        result->dead += tuning.dead[id];
    return status;
}
