#include "hpu/optimize/optimize.h"

#include "hpu/optimize/search.h"
#include "hpu/program/assembly.h"
#include "hpu/program/check.h"

int hpu_optimize_check_word(uint32_t word, uint64_t registers, struct hpu_error *err)
{
    const struct hpu_operands operands = hpu_insn_operands(word);
    char text[HPU_INSN_TEXT_SIZE];

    if (hpu_insn_is_transfer(word))
        return 0;
    if (hpu_program_check_word(word, HPU_REGISTERS, err) < 0)
        return -1;
    if (hpu_program_word_ends_iop(word))
        return hpu_fail(err, "a SYNC ends the IOp here, and only one can be taken at a time");
    if (hpu_insn_unit(word) == HPU_UNIT_SYNC)
        return hpu_fail(err, "an inner SYNC stands for a NOTIFY, but does not say which slot it "
                             "sends; use the program's source instead");
    if (hpu_program_check_group(word, err) < 0)
        return -1;
    if (operands.target_count > registers)
        return hpu_fail(err, "%s writes more registers than there are",
                        hpu_assembly_text(word, text));
    return 0;
}

static int check_input(const struct hpu_program *input, const struct hpu_optimize_options *options,
                       struct hpu_error *err)
{
    const struct hpu_hardware *machine = &options->model->machine;
    struct hpu_verdict verdict;

    if (!(options->effort >= 0 && options->effort <= HPU_EFFORT_LIMIT))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the effort must be from 0 to %d",
                           HPU_EFFORT_LIMIT);
    if (input->count > HPU_OPTIMIZE_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "it has %zu instructions, and the limit is %zu",
                           input->count, HPU_OPTIMIZE_LIMIT);
    if (hpu_hardware_check(machine, err) < 0)
        return -1;
    for (size_t i = 0; i < input->count; i++)
        if (hpu_optimize_check_word(input->words[i], machine->registers, err) < 0)
            return hpu_error_wrap(err, "instruction %zu", i);

    /* The fastest way to leave nothing is to do nothing, which nobody wants for an answer. */
    if (hpu_check(input, &(struct hpu_program){0}, &machine->heap, &verdict, err) < 0)
        return -1;
    if (verdict.results == 0 && !options->keep_registers)
        return hpu_fail(err,
                        "it stores nothing new outside the heap, so all of it is dead work; if "
                        "its results lie in the heap's range, set heap_last and heap_size");
    return 0;
}

/* Returns what the check of the result finds, or -1. */
static int search_and_check(const struct hpu_program *input,
                            const struct hpu_optimize_options *options, enum hpu_freedom freedom,
                            struct hpu_optimized *result, struct hpu_error *err)
{
    const struct hpu_hardware *machine = &options->model->machine;
    struct hpu_verdict verdict;

    *result = (struct hpu_optimized){
        .program = result->program, .before = result->before, .after = result->before};
    hpu_program_assign(&result->program, input);
    hpu_search(input, options, freedom, result);
    if (result->after == HPU_NONE)
        return hpu_fail(err, "it cannot be made to fit in %ju registers and a heap of %ju slots",
                        (uintmax_t)machine->registers, (uintmax_t)machine->heap.size);
    if (hpu_check(input, &result->program, &machine->heap, &verdict, err) < 0)
        return -1;
    return (int)verdict.finding;
}

int hpu_optimize(const struct hpu_program *input, const struct hpu_optimize_options *options,
                 struct hpu_optimized *result, struct hpu_error *err)
{
    if (check_input(input, options, err) < 0)
        return -1;

    *result = (struct hpu_optimized){.before = hpu_search_judge(options, input, &(uint64_t){0})};
    int finding = search_and_check(
        input, options, options->keep_registers ? HPU_MAY_REORDER : HPU_MAY_RENAME, result, err);
    /* A program can be safe in place by luck, such as by overwriting a result and putting it back.
     */
    if (finding == HPU_IN_PLACE_DIFFERS)
        finding = search_and_check(input, options, HPU_MAY_REORDER_BUT_OPERANDS, result, err);
    if (finding == HPU_SAME)
        return 0;
    hpu_program_fini(&result->program);
    if (finding < 0)
        return -1;
    return hpu_fail(err, "the optimised program failed its check, which is a fault in hputrace");
}
