#include "clients/tune/input.h"

#include "clients/common/program_file.h"

#define LARGEST_DIGIT 3

static void restore_templates(struct hpu_tune *tune, struct hpu_program *program)
{
    const struct hpu_restored restored =
        hpu_operands_restore(program, &tune->operands, (uint32_t)tune->last_slot);

    if (restored.shared)
        hpu_tune_warn(tune, "shared-slots", restored.shared,
                      "operands share slots, and addresses cannot tell them apart: the program is "
                      "right only for calls whose operands overlap in the same way");
    if (restored.unused)
        hpu_tune_warn(tune, "unused-operands", restored.unused,
                      "the program never touches %zu of the operands: check --operands",
                      restored.unused);
}

/* The board fills in templates before the scheduler sees a word. */
static void warn_of_filled_templates(struct hpu_tune *tune, const struct hpu_program *program)
{
    size_t absolute = 0, digits = 0;

    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        absolute += hpu_insn_is_absolute(word);
        digits += hpu_insn_is_scalar(word) && !hpu_insn_get(word, HPU_FIELD_IS_TI) &&
                  hpu_insn_get(word, HPU_FIELD_VALUE) <= LARGEST_DIGIT;
    }
    if (absolute)
        hpu_tune_warn(tune, "absolute-slots", absolute,
                      "@ operands read and overwrite those very slots, whatever the caller passes, "
                      "and the program has %zu: %s",
                      absolute,
                      tune->operands.sources.count ? "check --operands and --last-slot"
                                                   : "--operands restores TS, TD and TH");
    if (digits)
        hpu_tune_warn(
            tune, "built-in-scalar", digits,
            "if the IOp takes a scalar, its digits are built in, and the program is right "
            "for that value alone: %zu of the constants could be such a digit",
            digits);
}

int hpu_tune_input_load(struct hpu_tune *tune, size_t index, struct hpu_tune_input *input,
                        struct hpu_error *err)
{
    const bool has_capture = tune->file || tune->stream, captured = has_capture && index == 0;
    struct hpu_program *program = &input->listing.program;

    *input = (struct hpu_tune_input){.iop = HPU_NONE, .measured = HPU_NONE};
    if (!captured)
        input->name = hpu_strdup(tune->paths[index - has_capture]);
    if ((captured
             ? hpu_tune_input_recover(tune, input, err)
             : hpu_program_file_load(&input->listing, input->name, tune->hex_version, err)) < 0)
        return -1;
    program->count = hpu_program_body(program);
    if (program->count == 0)
        return hpu_fail(err, "%s: there are no instructions but a SYNC", input->name);

    const bool restores = tune->operands.sources.count > 0;
    if (restores)
        restore_templates(tune, program);
    if (tune->command->writes && (captured || restores))
        warn_of_filled_templates(tune, program);
    if (captured && input->freq_mhz > 0 && !tune->hardware.base.name &&
        (tune->command->sweeps || !hpu_hardware_options_set(&tune->hardware, HPU_FREQ_KEY)))
        tune->model.machine.params.freq_mhz = input->freq_mhz;
    return 0;
}

void hpu_tune_input_fini(struct hpu_tune_input *input)
{
    hpu_program_text_fini(&input->listing);
    free(input->name);
    input->name = NULL;
}
