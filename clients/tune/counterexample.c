#include "clients/tune/counterexample.h"

#include "hpu/compute/counterexample.h"

/* Gives one operand as both that source and that destination. */
static void call_in_place(struct hpu_program *program, const struct hpu_verdict *verdict)
{
    for (uint32_t *word = program->words; word < program->words + program->count; word++) {
        const uint32_t slot = hpu_insn_get(*word, HPU_FIELD_SLOT);

        if (hpu_insn_unit(*word) <= HPU_UNIT_ST &&
            hpu_insn_get(*word, HPU_FIELD_MODE) == HPU_MEMORY_DESTINATION &&
            hpu_template_operand(slot) == verdict->destination)
            *word =
                hpu_insn_set(hpu_insn_set(*word, HPU_FIELD_MODE, HPU_MEMORY_SOURCE), HPU_FIELD_SLOT,
                             hpu_template(verdict->source, hpu_template_digit(slot)));
    }
}

static char *result_text(const struct hpu_counterexample_operand *operand, size_t which)
{
    char text[HPU_NUMBER_TEXT_SIZE];

    return hpu_format("%s%s", hpu_number_text(operand->results[which], text),
                      operand->clean[which] ? "" : " (with a digit above 3)");
}

static void add_tables(struct hpu_tune *tune, const struct hpu_counterexample *example)
{
    static const struct hpu_column given[] = {{"operand", HPU_TYPE_TEXT}, {"value", HPU_TYPE_TEXT}};
    static const struct hpu_column results[] = {
        {"operand", HPU_TYPE_TEXT}, {"first", HPU_TYPE_TEXT}, {"second", HPU_TYPE_TEXT}};
    const struct hpu_counterexample_operand *end = example->operands + example->count;
    char name[HPU_OPERAND_NAME_SIZE], text[HPU_NUMBER_TEXT_SIZE];

    hpu_tune_table(tune, "inputs", "Inputs that show it", given, HPU_COUNT(given));
    for (const struct hpu_counterexample_operand *operand = example->operands; operand < end;
         operand++)
        if (operand->read)
            hpu_tune_row(tune,
                         (struct hpu_value[]){hpu_string(hpu_operand_name(operand->address, name)),
                                              hpu_string(hpu_number_text(operand->given, text))});
    hpu_tune_table(tune, "results", "The results that differ", results, HPU_COUNT(results));
    for (const struct hpu_counterexample_operand *operand = example->operands; operand < end;
         operand++) {
        char *first = result_text(operand, 0), *second = result_text(operand, 1);

        if (operand->differs)
            hpu_tune_row(tune,
                         (struct hpu_value[]){hpu_string(hpu_operand_name(operand->address, name)),
                                              hpu_string(first), hpu_string(second)});
        hpu_free(first);
        hpu_free(second);
    }
}

static int start(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                 struct hpu_executor *executor, struct hpu_error *err)
{
    if (hpu_tune_input_executor(tune, input, executor, err) < 0)
        return -1;
    return executor->unwritten.size == 0
               ? 0
               : hpu_fail(err, "%s reads a register that nothing has written", input->name);
}

void hpu_tune_add_counterexample(struct hpu_tune *tune, struct hpu_tune_input inputs[2],
                                 const struct hpu_verdict *verdict, struct hpu_buf *outcome)
{
    struct hpu_executor executors[2] = {0};
    struct hpu_error err;

    for (size_t i = 0; i < 2; i++)
        if (verdict->finding == HPU_IN_PLACE_DIFFERS)
            call_in_place(&inputs[i].listing.program, verdict);
    if (start(tune, &inputs[0], &executors[0], &err) < 0 ||
        start(tune, &inputs[1], &executors[1], &err) < 0) {
        hpu_buf_printf(outcome, "no inputs were tried, since %s", err.message);
    } else {
        struct hpu_counterexample example = hpu_counterexample_find(
            executors, &inputs[!*inputs->recognized.name].recognized.operands);

        if (example.count > 0)
            add_tables(tune, &example);
        else
            hpu_buf_printf(outcome,
                           "no inputs that show it were found in %ju trials, so they may be equal "
                           "by algebra that check does not know",
                           (uintmax_t)example.trials);
        hpu_free(example.operands);
    }
    hpu_executor_fini(&executors[0]);
    hpu_executor_fini(&executors[1]);
}
