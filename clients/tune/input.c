#include "clients/tune/input.h"

#include "clients/common/program_file.h"

#define LARGEST_DIGIT 3

void hpu_tune_input_recognize(const struct hpu_tune *tune, struct hpu_tune_input *input)
{
    if (!input->tried)
        hpu_recognize(&input->listing.program, &input->listing.preamble.luts,
                      &tune->model.machine.heap, &input->recognized);
    input->tried = true;
}

static void restore_as_given(struct hpu_tune *tune, struct hpu_tune_input *input)
{
    const struct hpu_restored restored =
        hpu_operands_restore(&input->listing.program, &tune->operands, (uint32_t)tune->last_slot);

    hpu_tune_input_recognize(tune, input);
    input->restored = true;
    input->shared_slots = restored.shared > 0 && !input->recognized.templated;
    if (input->shared_slots)
        hpu_tune_warn(tune, "shared-slots", restored.shared,
                      "operands share slots, and addresses cannot tell them apart: the program is "
                      "right only for calls whose operands overlap in the same way");
    if (restored.unused)
        hpu_tune_warn(tune, "unused-operands", restored.unused,
                      "the program never touches %zu of the operands: check --operands",
                      restored.unused);
}

/* What was a call in place is tried again with its operands apart. */
void hpu_tune_input_restore(struct hpu_tune *tune, struct hpu_tune_input *input)
{
    const struct hpu_recognized *recognized = &input->recognized;
    struct hpu_program program = {0};
    struct hpu_recognized again;

    hpu_tune_input_recognize(tune, input);
    if (input->restored || !*recognized->name || recognized->templated ||
        recognized->source_repeated)
        return;
    hpu_program_assign(&program, &input->listing.program);
    hpu_operands_restore(&program, &recognized->operands, (uint32_t)tune->last_slot);
    input->restored =
        hpu_recognize(&program, &input->listing.preamble.luts, &tune->model.machine.heap, &again);
    if (input->restored)
        hpu_program_assign(&input->listing.program, &program);
    hpu_program_fini(&program);
    input->order_unknown = input->restored && recognized->order_unknown;
    if (input->order_unknown)
        hpu_tune_warn(tune, "argument-order", 1,
                      "addresses do not give the order of a comparison's arguments: with the lower "
                      "address as the first, it is %s; --operands settles it",
                      again.name);
}

int hpu_tune_input_executor(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                            struct hpu_executor *executor, struct hpu_error *err)
{
    const struct hpu_program_text *listing = &input->listing;
    char place[HPU_PLACE_TEXT_SIZE];
    size_t fault;

    if (hpu_executor_init(executor, &listing->program, &listing->preamble.luts,
                          &tune->model.machine.heap, &fault, err) < 0)
        return hpu_error_wrap(err, "%s: %s", input->name,
                              hpu_program_text_place(listing, fault, place));
    return 0;
}

static const char *remedy_for_absolute(const struct hpu_tune *tune,
                                       const struct hpu_tune_input *input)
{
    if (tune->operands.sources.count > 0)
        return "check --operands and --last-slot";
    if (input->recognized.source_repeated)
        return "one operand was both sources, so take another call's IOp";
    return *input->recognized.name
               ? "--operands auto restores TS, TD and TH"
               : "it is no known operation, but --operands restores TS, TD and TH";
}

/* The board fills in templates before the scheduler sees a word. */
static void warn_of_filled_templates(struct hpu_tune *tune, struct hpu_tune_input *input)
{
    const struct hpu_program *program = &input->listing.program;
    size_t absolute = 0, digits = 0;

    hpu_tune_input_recognize(tune, input);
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
                      absolute, remedy_for_absolute(tune, input));
    input->built_in_scalar =
        *input->recognized.name ? input->recognized.scalar_built_in : digits > 0;
    if (input->built_in_scalar)
        hpu_tune_warn(
            tune, "built-in-scalar", HPU_MAX(digits, 1),
            "%s takes a scalar, its digits are built in, and the program is right for that "
            "value alone: %zu of the constants could be such a digit",
            *input->recognized.name ? "as the IOp" : "if the IOp", digits);
}

/* A sweep applies --set later, to the machine that this leaves. */
static bool is_given(const struct hpu_tune *tune, const char *key)
{
    return !tune->command->sweeps && hpu_hardware_options_set(&tune->hardware, key);
}

int hpu_tune_adopt_params(struct hpu_tune *tune, const struct hpu_params *own, const char *name,
                          struct hpu_error *err)
{
    const struct hpu_params adopted = {
        .freq_mhz = is_given(tune, HPU_FREQ_KEY) ? 0 : own->freq_mhz,
        .batch_capacity = is_given(tune, "batch_capacity") ? 0 : own->batch_capacity,
        .batch_timeout = is_given(tune, "batch_timeout") ? 0 : own->batch_timeout,
    };

    if (tune->hardware.base.name)
        return 0;
    hpu_params_apply(&tune->model.machine.params, &adopted);
    if (hpu_hardware_check(&tune->model.machine, err) < 0)
        return hpu_error_wrap(err, "the model cannot take the parameters of %s, so give --params",
                              name);
    return 0;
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

    if (tune->operands.sources.count > 0)
        restore_as_given(tune, input);
    else if (tune->restore == HPU_RESTORE_AUTO ||
             (tune->restore == HPU_RESTORE_AS_USUAL && captured && tune->command->restores))
        hpu_tune_input_restore(tune, input);
    if (tune->command->writes && (captured || input->restored || tune->restore == HPU_RESTORE_AUTO))
        warn_of_filled_templates(tune, input);
    return captured ? hpu_tune_adopt_params(tune, &input->params, input->name, err) : 0;
}

void hpu_tune_input_fini(struct hpu_tune_input *input)
{
    hpu_program_text_fini(&input->listing);
    hpu_free(input->name);
    input->name = NULL;
}

bool hpu_tune_put_dangers(const struct hpu_program *program, const struct hpu_tune_input *input,
                          struct hpu_buf *comment)
{
    struct hpu_buf dangers = {0};
    bool absolute = false;

    for (size_t i = 0; i < program->count; i++)
        absolute |= hpu_insn_is_absolute(program->words[i]);
    if (absolute)
        hpu_buf_puts(&dangers, "  Its @ operands read and overwrite those very slots, whatever the "
                               "caller passes.\n  The option --operands restores templates.\n");
    if (input && input->built_in_scalar)
        hpu_buf_puts(&dangers,
                     "  If the IOp takes a scalar, one call's is built in, and the caller's "
                     "is ignored.\n");
    if (input && input->order_unknown)
        hpu_buf_puts(&dangers, "  Its two sources may be the wrong way round.\n");
    if (input && input->shared_slots)
        hpu_buf_puts(&dangers,
                     "  It is right only if its operands overlap as they did in one call.\n");

    const bool found = dangers.size > 0;
    if (found)
        hpu_buf_printf(comment, "\nIt is NOT SAFE TO LOAD.\n%s", hpu_buf_text(&dangers));
    hpu_buf_fini(&dangers);
    return found;
}

bool hpu_tune_put_loading(const struct hpu_program *program, const struct hpu_tune_input *input,
                          struct hpu_buf *comment)
{
    if (hpu_tune_put_dangers(program, input, comment))
        return false;
    hpu_buf_puts(
        comment,
        "\nTo load it, name it in hpu_config.toml under a free opcode, and call that opcode.\n"
        "  tfhe-rs 1.6, under [firmware]:\n"
        "    custom_iop.'IOP[22]' = \"/dir/name.asm\"\n"
        "  From 1.7, under [firmware.custom_iop.integer_w_N], with the file as name_v0.asm:\n"
        "    'IOP[22]' = \"/dir/name\"\n");
    return true;
}
