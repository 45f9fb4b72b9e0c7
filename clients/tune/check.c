/* Says whether two programs leave the same results, and if not, where they part. */
#include "hpu/program/check.h"

#include "clients/tune/cluster.h"
#include "clients/tune/counterexample.h"
#include "clients/tune/vet.h"
#include "hpu/program/assembly.h"

#define NOWHERE SIZE_MAX

static const struct hpu_column columns[] = {
    {"verdict", HPU_TYPE_TEXT},    {"results", HPU_TYPE_INTEGER},
    {"difference", HPU_TYPE_TEXT}, {"in_first", HPU_TYPE_TEXT},
    {"in_second", HPU_TYPE_TEXT},  {"transfers_before", HPU_TYPE_INTEGER},
    {"board", HPU_TYPE_INTEGER}, /* Only for a cluster. */
};

/* The transfer that differs, or the last store to the slot that does. */
static size_t find_culprit(const struct hpu_program *program, const struct hpu_heap *heap,
                           const struct hpu_verdict *verdict)
{
    size_t found = NOWHERE;
    uint32_t transfers = 0;

    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        if (hpu_insn_is_transfer(word) && transfers++ == verdict->transfers)
            return verdict->finding == HPU_TRANSFER_DIFFERS ? i : found;
        if (verdict->finding != HPU_TRANSFER_DIFFERS && transfers == verdict->transfers &&
            hpu_insn_unit(word) == HPU_UNIT_ST && hpu_heap_place(heap, word) == verdict->place)
            found = i;
    }
    return found;
}

static bool is_unchanged(const struct hpu_tune_input *inputs, size_t index)
{
    const uint32_t a = inputs[0].listing.program.words[index];
    const uint32_t b = inputs[1].listing.program.words[index];

    return a == b || (hpu_insn_unit(a) == HPU_UNIT_PBS && (a ^ b) == HPU_FLUSH_BIT);
}

/* An edit of a register or a slot shows only in what reads it. So where the programs have that
 * instruction alike, the place to look is the last before it that they do not. */
static size_t back_to_edit(const struct hpu_tune_input *inputs, size_t index)
{
    if (index == NOWHERE || inputs[0].listing.program.count != inputs[1].listing.program.count)
        return index;
    for (size_t edit = index + 1; edit-- > 0;)
        if (!is_unchanged(inputs, edit))
            return edit;
    return index;
}

struct difference {
    char what[HPU_INSN_TEXT_SIZE];       /* The slot or the transfer. Empty if there is none. */
    char places[2][HPU_PLACE_TEXT_SIZE]; /* Empty where a program has no such instruction. */
};

/* A slot of the heap has two names, so its name is taken from a program that stores to it. */
static struct difference locate(const struct hpu_tune_input *inputs, const struct hpu_heap *heap,
                                const struct hpu_verdict *verdict)
{
    const bool is_slot = verdict->finding != HPU_TRANSFER_DIFFERS;
    struct difference difference = {0};
    char text[HPU_INSN_TEXT_SIZE];

    if (verdict->finding == HPU_SAME)
        return difference;

    uint32_t word =
        is_slot ? hpu_insn_set(hpu_place_load(verdict->place), HPU_FIELD_OPCODE, HPU_OP_ST) : 0;
    for (size_t i = 2; i-- > 0;) {
        size_t index = find_culprit(&inputs[i].listing.program, heap, verdict);

        if (index != NOWHERE)
            word = inputs[i].listing.program.words[index];
        if (verdict->finding == HPU_SLOT_DIFFERS)
            index = back_to_edit(inputs, HPU_MIN(index, verdict->parting[i]));
        if (index != NOWHERE)
            hpu_program_text_place(&inputs[i].listing, index, difference.places[i]);
    }

    const char *name = is_slot ? hpu_insn_args(word, 0, text) : hpu_assembly_text(word, text);
    hpu_text_copy(difference.what, sizeof difference.what,
                  (struct hpu_text){name, strcspn(name, is_slot ? " " : "")});
    return difference;
}

static struct hpu_value text_or_null(const char *text)
{
    return hpu_string(*text ? text : NULL);
}

static int add_row(struct hpu_tune *tune, struct hpu_tune_input *inputs,
                   const struct hpu_heap *heap, unsigned board, const struct hpu_verdict *verdict)
{
    static const char *const names[] = {"same", "slot differs", "transfer differs",
                                        "differs in place"};
    const struct difference difference = locate(inputs, heap, verdict);
    const bool same = verdict->finding == HPU_SAME;

    hpu_tune_row(tune, (struct hpu_value[]){
                           hpu_string(names[verdict->finding]),
                           hpu_uint(verdict->results),
                           text_or_null(difference.what),
                           text_or_null(difference.places[0]),
                           text_or_null(difference.places[1]),
                           hpu_uint(same ? HPU_NONE : verdict->transfers),
                           hpu_uint(board),
                       });
    if (same)
        return HPU_EXIT_OK;

    struct hpu_buf outcome = {0};
    if (!tune->cluster)
        hpu_tune_add_counterexample(tune, inputs, verdict, &outcome);
    if (verdict->finding != HPU_IN_PLACE_DIFFERS)
        hpu_tune_warn(tune, "programs-differ", 1, "%s and %s first differ at %s", inputs[0].name,
                      inputs[1].name, difference.what);
    else
        hpu_tune_warn(tune, "unsafe-in-place", 1,
                      "the results are the same for distinct operands, but if one operand is both "
                      "TS[%u] and TD[%u], %s is right and %s gets %s wrong",
                      verdict->source, verdict->destination, inputs[0].name, inputs[1].name,
                      difference.what);
    if (outcome.size > 0)
        hpu_tune_warn(tune, "no-example", 1, "%s", hpu_buf_text(&outcome));
    hpu_buf_fini(&outcome);
    return HPU_EXIT_REGRESSION;
}

/* Tables are compared by their values, since a preamble may give any name to any table. */
static int compare(const struct hpu_tune_input *inputs, const struct hpu_heap *heap,
                   struct hpu_verdict *verdict, struct hpu_error *err)
{
    const struct hpu_own_luts *const own[2] = {&inputs[0].listing.preamble.luts,
                                               &inputs[1].listing.preamble.luts};
    struct hpu_program programs[2] = {0};

    for (size_t p = 0; p < 2; p++) {
        const struct hpu_program *program = &inputs[p].listing.program;

        for (size_t i = 0; i < program->count; i++) {
            uint32_t word = program->words[i];

            if (hpu_insn_unit(word) == HPU_UNIT_PBS)
                word = hpu_insn_set(word, HPU_FIELD_LUT,
                                    hpu_lut_by_values(own, p, hpu_insn_lut(word),
                                                      hpu_insn_operands(word).target_count));
            hpu_program_append(&programs[p], word);
        }
    }

    const int status = hpu_check(&programs[0], &programs[1], heap, verdict, err);
    hpu_program_fini(&programs[0]);
    hpu_program_fini(&programs[1]);
    return status;
}

static bool has_templates(const struct hpu_program *program, const struct hpu_heap *heap)
{
    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_unit(program->words[i]) <= HPU_UNIT_ST &&
            hpu_place_is_operand(hpu_heap_place(heap, program->words[i])))
            return true;
    return false;
}

static int check(struct hpu_tune *tune, struct hpu_tune_input *inputs, struct hpu_error *err)
{
    const struct hpu_hardware *machine = &tune->model.machine;
    struct hpu_verdict verdict;

    /* The first may be what the second was made from, for a machine with fewer registers. */
    for (size_t i = 0; i < 2; i++) {
        if (hpu_tune_input_load(tune, i, &inputs[i], err) < 0 ||
            hpu_tune_vet(tune, &inputs[i], hpu_hardware_limits(machine), i == 0, err) < 0)
            return -1;
        hpu_tune_input_recognize(tune, &inputs[i]);
        hpu_tune_warn_of_dataflow(tune, &inputs[i]);
    }
    /* A capture has addresses, and what optimize made of it has templates. */
    for (size_t i = 0; i < 2 && tune->restore == HPU_RESTORE_AS_USUAL; i++)
        if (has_templates(&inputs[!i].listing.program, &machine->heap) &&
            !has_templates(&inputs[i].listing.program, &machine->heap))
            hpu_tune_input_restore(tune, &inputs[i]);
    if (compare(inputs, &machine->heap, &verdict, err) < 0)
        return -1;
    if (verdict.results == 0 && verdict.finding != HPU_SLOT_DIFFERS &&
        verdict.finding != HPU_TRANSFER_DIFFERS)
        return hpu_fail(
            err,
            "neither %s nor %s stores anything new outside the heap, so there is nothing "
            "to compare; if results lie in the heap's range, --set heap_last and heap_size",
            inputs[0].name, inputs[1].name);
    hpu_tune_table(tune, "check", NULL, columns, HPU_COUNT(columns) - 1);
    return add_row(tune, inputs, &machine->heap, 0, &verdict);
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_tune_input inputs[2] = {0};
    const int status = check(tune, inputs, err);

    hpu_tune_input_fini(&inputs[0]);
    hpu_tune_input_fini(&inputs[1]);
    return status;
}

static int check_board(struct hpu_tune *tune, const struct hpu_cluster_program *sets,
                       const struct hpu_heap *heap, unsigned board, struct hpu_error *err)
{
    struct hpu_tune_input inputs[2] = {hpu_tune_cluster_input(&sets[0], tune->cluster, board),
                                       hpu_tune_cluster_input(&sets[1], *tune->paths, board)};
    struct hpu_verdict verdict;
    int status = compare(inputs, heap, &verdict, err);

    if (status == 0)
        status = add_row(tune, inputs, heap, board, &verdict);
    hpu_free(inputs[0].name);
    hpu_free(inputs[1].name);
    return status;
}

static int check_sets(struct hpu_tune *tune, struct hpu_cluster_program *sets,
                      struct hpu_error *err)
{
    const char *first = tune->cluster, *second = *tune->paths;
    struct hpu_cluster_config config = hpu_cluster_config_of(&tune->model);
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];
    int worst = HPU_EXIT_OK;

    hpu_cluster_set(&config, tune->hardware.settings, tune->hardware.count);
    if (hpu_tune_cluster_load(tune, first, &config, true, &sets[0], err) < 0 ||
        hpu_tune_cluster_load(tune, second, &config, true, &sets[1], err) < 0)
        return -1;
    if (sets[0].count != sets[1].count)
        return hpu_fail(err, "%s has %u boards and %s has %u, and sets are compared board by board",
                        first, sets[0].count, second, sets[1].count);
    hpu_tune_table(tune, "check", NULL, columns, HPU_COUNT(columns));
    for (unsigned id = 0; id < sets->count; id++) {
        const int status = check_board(tune, sets, &config.machines[id].heap, id, err);

        if (status < 0)
            return -1;
        worst = HPU_MAX(worst, status);
    }
    if (hpu_cluster_program_may_stick(&sets[1], stuck) > 0)
        hpu_tune_warn(tune, "may-deadlock", 1, "%s may never finish on boards: board %u: %s",
                      second, stuck->board, stuck->why);
    return hpu_cluster_program_finishes_as_surely(&sets[1], &sets[0]) ? worst : HPU_EXIT_REGRESSION;
}

static int run_cluster(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_cluster_program sets[2] = {0};
    const int status = check_sets(tune, sets, err);

    hpu_cluster_program_fini(&sets[0]);
    hpu_cluster_program_fini(&sets[1]);
    return status;
}

const struct hpu_tune_command hpu_tune_check = {
    .name = "check",
    .operands = "FIRST SECOND",
    .help = "prove that two programs leave the same results in memory",
    .inputs = 2,
    .options = {"in-place", "cluster"},
    .run = run,
    .run_cluster = run_cluster};
