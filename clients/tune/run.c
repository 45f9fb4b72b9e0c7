/* Runs a program on clear integers, and says which operation it is. */
#include "base/random.h"
#include "clients/tune/vet.h"
#include "hpu/compute/numbers.h"

static const struct hpu_column columns[] = {{"operand", HPU_TYPE_TEXT}, {"value", HPU_TYPE_TEXT}};

/* The operands of one kind: sources, scalars or destinations. */
struct operands {
    struct hpu_ports *ports;
    enum hpu_address_space space;
    size_t count;
    unsigned digits[HPU_MOST_OPERANDS]; /* Up to the highest that the program names. */
    unsigned widest;
};

static struct operands operands_of(struct hpu_ports *ports, enum hpu_address_space space)
{
    struct operands operands = {.ports = ports, .space = space};

    for (size_t i = 0; i < ports->count; i++) {
        const uint32_t slot = hpu_address_slot(ports->items[i].address);

        if (hpu_address_space(ports->items[i].address) != space)
            continue;
        operands.count = hpu_template_operand(slot) + 1;
        operands.digits[operands.count - 1] = hpu_template_digit(slot) + 1;
        operands.widest = HPU_MAX(operands.widest, hpu_template_digit(slot) + 1);
    }
    return operands;
}

static uint32_t address_of(const struct operands *operands, size_t index)
{
    return hpu_address(operands->space, hpu_template((uint32_t)index, 0));
}

/* A program may leave a source's upper digits unread, as that of a shift does with its amount. */
static int put_value(struct hpu_tune *tune, const struct operands *operands, size_t index,
                     const char *text, unsigned widest, struct hpu_error *err)
{
    const uint32_t first = address_of(operands, index);
    char name[HPU_OPERAND_NAME_SIZE];
    hpu_number value;

    if (hpu_number_parse(text, &value, err) < 0)
        return -1;
    if (value > hpu_number_mask(widest * HPU_DIGIT_BITS))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "%s does not fit the program's %u bits", text,
                           widest * HPU_DIGIT_BITS);
    if (value > hpu_number_mask(operands->digits[index] * HPU_DIGIT_BITS))
        hpu_tune_warn(tune, "unread-digits", 1, "the program reads only the low %u bits of %s, %s",
                      operands->digits[index] * HPU_DIGIT_BITS, hpu_operand_name(first, name),
                      text);
    for (unsigned digit = 0; digit < operands->digits[index]; digit++, value >>= HPU_DIGIT_BITS) {
        struct hpu_port *port = hpu_ports_find(operands->ports, first + digit);

        if (port)
            memset(&port->digit, (int)(value & 3), sizeof port->digit);
    }
    return 0;
}

static int put_values(struct hpu_tune *tune, const struct operands *operands, const char *option,
                      const char *list, unsigned widest, struct hpu_error *err)
{
    char *copy = hpu_strdup(list ? list : ""), *rest;
    size_t count = 0;
    int status = 0;

    for (char *text = strtok_r(copy, ", ", &rest); text && status == 0;
         text = strtok_r(NULL, ", ", &rest), count++)
        if (count < operands->count)
            status = put_value(tune, operands, count, text, widest, err);
    hpu_free(copy);
    if (status == 0 && count != operands->count)
        status = hpu_fail_as(err, HPU_FAULT_USAGE, "the program takes %zu value%s, not %zu",
                             operands->count, operands->count == 1 ? "" : "s", count);
    return status < 0 ? hpu_error_wrap(err, "%s", option) : 0;
}

/* Every trial has the same inputs, and other rubbish wherever the program was given nothing. */
static void add_result(struct hpu_tune *tune, const struct operands *results, size_t index)
{
    const uint32_t first = address_of(results, index);
    struct hpu_port digits[HPU_NUMBER_DIGITS] = {0};
    char name[HPU_OPERAND_NAME_SIZE], text[HPU_NUMBER_TEXT_SIZE];
    bool known = results->digits[index] > 0;
    hpu_number value;

    for (unsigned i = 0; known && i < results->digits[index]; i++) {
        const struct hpu_port *port = hpu_ports_find(results->ports, first + i);

        known = port && memcmp(port->digit.in_trial, port->digit.in_trial + 1, HPU_TRIALS - 1) == 0;
        if (known)
            digits[i] = *port;
    }
    hpu_operand_name(first, name);
    if (!hpu_number_get(digits, results->digits[index], 0, &value) && known)
        hpu_tune_warn(tune, "unclean-digits", 1,
                      "%s has a digit above 3, which the next operation does not expect", name);
    if (!known)
        hpu_tune_warn(tune, "unknown-result", 1,
                      "a digit of %s is never stored, or depends on what nothing has written",
                      name);
    hpu_tune_row(tune, (struct hpu_value[]){
                           hpu_string(name),
                           hpu_string(known ? hpu_number_text(value, text) : NULL),
                       });
}

static bool has_absolute(const struct hpu_ports *ports)
{
    return ports->count > 0 && hpu_address_space(ports->items->address) == HPU_ADDRESS_ABSOLUTE;
}

static int compute(struct hpu_tune *tune, struct hpu_executor *executor, struct hpu_error *err)
{
    const struct operands sources = operands_of(&executor->inputs, HPU_ADDRESS_SOURCE);
    const struct operands scalars = operands_of(&executor->scalars, HPU_ADDRESS_SCALAR);
    const struct operands results = operands_of(&executor->outputs, HPU_ADDRESS_DESTINATION);
    const unsigned widest = HPU_MAX(sources.widest, HPU_MAX(scalars.widest, results.widest));

    if (has_absolute(&executor->inputs) || has_absolute(&executor->outputs))
        return hpu_fail(err, "it has @ operands whose places cannot be told, so give --operands");
    if (widest > HPU_NUMBER_DIGITS)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "it has an operand of %u bits, and the limit is %d",
                           widest * HPU_DIGIT_BITS, HPU_NUMBER_BITS);
    for (size_t i = 0; i < executor->inputs.count; i++) /* A destination may be read too. */
        for (unsigned t = 0; t < HPU_TRIALS; t++)
            executor->inputs.items[i].digit.in_trial[t] = hpu_random(&executor->random) & 3;
    if (put_values(tune, &sources, "--in", tune->in, widest, err) < 0 ||
        put_values(tune, &scalars, "--scalar", tune->scalar, widest, err) < 0)
        return -1;
    hpu_executor_run(executor);
    for (size_t i = 0; i < results.count; i++)
        add_result(tune, &results, i);
    return 0;
}

static int answer(struct hpu_tune *tune, struct hpu_tune_input *input, struct hpu_error *err)
{
    struct hpu_executor executor;

    if (hpu_tune_input_load(tune, 0, input, err) < 0 ||
        hpu_tune_vet(tune, input, hpu_hardware_limits(&tune->model.machine), false, err) < 0)
        return -1;
    hpu_tune_table(tune, "run", NULL, columns, HPU_COUNT(columns));
    hpu_tune_input_recognize(tune, input);
    if (tune->in) {
        hpu_tune_input_restore(tune, input);
        if (hpu_tune_input_executor(tune, input, &executor, err) < 0)
            return -1;

        const int status = compute(tune, &executor, err);
        hpu_executor_fini(&executor);
        if (status < 0)
            return hpu_error_wrap(err, "%s", input->name);
    }
    hpu_tune_total(tune, "operation", HPU_TYPE_TEXT,
                   hpu_string(*input->recognized.name ? input->recognized.name : NULL));
    return 0;
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_tune_input input;
    const int status = answer(tune, &input, err);

    hpu_tune_input_fini(&input);
    return status;
}

const struct hpu_tune_command hpu_tune_run = {
    .name = "run",
    .operands = "INPUT",
    .help = "say which operation a program is, and run it on clear integers",
    .inputs = 1,
    .options = {"in", "scalar"},
    .run = run};
