/* Assembles, prints or extracts a program. */
#include "clients/tune/vet.h"

static const struct hpu_column columns[] = {
    {"iop", HPU_TYPE_INTEGER},     {"label", HPU_TYPE_TEXT},
    {"order", HPU_TYPE_TEXT},      {"instructions", HPU_TYPE_INTEGER},
    {"pbs", HPU_TYPE_INTEGER},     {"flushes", HPU_TYPE_INTEGER},
    {"measured", HPU_TYPE_CYCLES}, {"overlapped", HPU_TYPE_BOOLEAN},
};

static void add_table(struct hpu_tune *tune, const struct hpu_tune_input *input)
{
    static const char *const orders[] = {"file", "refill", "issue"};
    const struct hpu_program *program = &input->listing.program;
    uint64_t pbs = 0, flushes = 0;

    for (size_t i = 0; i < program->count; i++) {
        pbs += hpu_insn_unit(program->words[i]) == HPU_UNIT_PBS;
        flushes += hpu_insn_flushes(program->words[i]);
    }
    hpu_tune_table(tune, "convert", NULL, columns, HPU_COUNT(columns));
    hpu_tune_row(tune, (struct hpu_value[]){
                           hpu_uint(input->iop),
                           hpu_string(*program->label ? program->label : NULL),
                           hpu_string(orders[input->order]),
                           hpu_uint(program->count),
                           hpu_uint(pbs),
                           hpu_uint(flushes),
                           hpu_uint(input->measured),
                           input->neighbours_known ? hpu_bool(input->overlapped) : hpu_null(),
                       });
}

static void describe(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                     struct hpu_buf *comment)
{
    if (input->order != HPU_ORDER_FILE)
        hpu_buf_printf(comment, "%s, in %s\n", input->name,
                       input->order == HPU_ORDER_REFILL
                           ? "Refill order, which is the program's own"
                           : "Issue order, since its Refills do not hold the words");
    if (input->order != HPU_ORDER_FILE || input->restored)
        hpu_tune_put_dangers(&input->listing.program, input, comment);
    hpu_tune_put_warnings(tune, comment);
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_tune_input input;
    struct hpu_buf comment = {0};
    int status = hpu_tune_input_load(tune, 0, &input, err);

    if (status == 0) {
        hpu_tune_warn_of_breaches(tune, &input);
        describe(tune, &input, &comment);
        add_table(tune, &input);
        status = hpu_tune_write(tune, &input.listing.program, &input.listing.preamble,
                                hpu_buf_text(&comment), err);
    }
    hpu_buf_fini(&comment);
    hpu_tune_input_fini(&input);
    return status;
}

const struct hpu_tune_command hpu_tune_convert = {
    .name = "convert",
    .operands = "INPUT -o OUT",
    .help = "assemble a program, print it, or extract it from a trace",
    .inputs = 1,
    .writes = true,
    .options = {"output"},
    .run = run};
