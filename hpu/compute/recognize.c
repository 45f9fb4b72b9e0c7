#include "hpu/compute/recognize.h"

#include <stdio.h>

#include "hpu/compute/hypothesis.h"

#define SIMD_COPIES 12
#define MOST_RIVALS 16
#define LEAST_TELLING_BITS 8
#define NO_COPY UINT32_MAX

struct subject {
    const struct hpu_own_luts *own;
    const struct hpu_heap *heap;
    struct hpu_executor executor;
    bool templated;
};

static unsigned count_of(const char *types, enum hpu_operand_type type)
{
    unsigned count = 0;

    for (; *types; types++)
        count += *types == (char)type;
    return count;
}

/* The width in digits, by whichever side has only whole integers and booleans. 0 if none fits. */
static unsigned width_of(const struct hpu_operation *operation, const struct hpu_executor *executor)
{
    const bool by_results = count_of(operation->destinations, HPU_WHOLE) > 0;
    const char *types = by_results ? operation->destinations : operation->sources;
    const size_t ports = (by_results ? executor->outputs : executor->inputs).count;
    const size_t width =
        (ports - count_of(types, HPU_BOOLEAN)) / HPU_MAX(count_of(types, HPU_WHOLE), 1);

    return width <= HPU_NUMBER_DIGITS ? (unsigned)width : 0;
}

/* Sets each operand's digits. Returns whether together they are the ports. */
static bool measure(const char *types, unsigned width, size_t ports, struct hpu_port_range *ranges)
{
    for (size_t i = 0; types[i]; i++) {
        const bool flexible = types[i] == HPU_AMOUNT || types[i] == HPU_TALLY; /* It comes last. */
        const size_t digits = flexible ? ports : types[i] == HPU_WHOLE ? width : 1;
        const unsigned largest = width * HPU_DIGIT_BITS - (types[i] == HPU_AMOUNT);

        if (digits > HPU_MIN(ports, width) ||
            (flexible && largest > hpu_number_mask((unsigned)digits * HPU_DIGIT_BITS)))
            return false;
        ranges[i].digits = (unsigned)digits;
        ports -= digits;
    }
    return ports == 0;
}

static bool is_one_operand(const struct hpu_port *first, size_t digits)
{
    return first[digits - 1].address - first->address == digits - 1 &&
           (hpu_address_space(first->address) == HPU_ADDRESS_ABSOLUTE ||
            hpu_template_digit(hpu_address_slot(first->address)) == 0);
}

/* The first 1, 2 and 6 of these are the orders of one, two and three operands. */
static const uint8_t orders[][HPU_MOST_SOURCES] = {{0, 1, 2}, {1, 0, 2}, {0, 2, 1},
                                                   {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
static const unsigned order_counts[HPU_MOST_SOURCES + 1] = {0, 1, 2, 6};

/* Gives the ports, by address, to the operands in that order. */
static bool deal(const struct hpu_ports *ports, size_t count, const uint8_t *order,
                 struct hpu_port_range *ranges)
{
    struct hpu_port *next = ports->items;

    for (size_t i = 0; i < HPU_MIN(count, HPU_MOST_SOURCES); i++) {
        struct hpu_port_range *range = &ranges[order[i]];

        if (!is_one_operand(next, range->digits))
            return false;
        range->first = next;
        next += range->digits;
    }
    return true;
}

static bool has_unit(const struct hpu_executor *executor, enum hpu_unit unit)
{
    for (size_t i = 0; i < executor->step_count; i++)
        if (hpu_insn_unit(executor->steps[i].word) == unit)
            return true;
    return false;
}

/* What trials cannot tell: a + a loads its source twice, and a & a or a + 0 is no copy. */
static bool is_plausible(const struct subject *subject, const struct hpu_operation *operation,
                         unsigned width)
{
    const struct hpu_executor *executor = &subject->executor;
    const struct hpu_ports *scalars = &executor->scalars;

    if (scalars->count > 0)
        return operation->scalar && scalars->count <= width &&
               scalars->items->address == hpu_address(HPU_ADDRESS_SCALAR, 0) &&
               is_one_operand(scalars->items, scalars->count);
    if (operation->squares)
        return !subject->templated && executor->input_loads >= 2 * executor->inputs.count;
    return strcmp(operation->name, "MEMCPY") != 0 || !has_unit(executor, HPU_UNIT_ALU);
}

/* A template gives the order of its operands, but zhc puts an overflow's flag first. */
static bool try_operation(struct subject *subject, const struct hpu_operation *operation,
                          struct hpu_hypothesis *guess)
{
    struct hpu_executor *executor = &subject->executor;
    const size_t sources = strlen(operation->sources), results = strlen(operation->destinations);
    const bool fixed_sources = subject->templated || operation->any_order;
    const bool fixed_results = subject->templated && !strchr(operation->destinations, HPU_BOOLEAN);
    const unsigned width = width_of(operation, executor);

    *guess = (struct hpu_hypothesis){
        .executor = executor, .operation = operation, .bits = width * HPU_DIGIT_BITS};
    if (width == 0 || !measure(operation->sources, width, executor->inputs.count, guess->sources) ||
        !measure(operation->destinations, width, executor->outputs.count, guess->destinations) ||
        !is_plausible(subject, operation, width))
        return false;
    for (unsigned s = 0; s < (fixed_sources ? 1 : order_counts[sources]); s++)
        for (unsigned d = 0; d < (fixed_results ? 1 : order_counts[results]); d++)
            if (deal(&executor->inputs, sources, orders[s], guess->sources) &&
                deal(&executor->outputs, results, orders[d], guess->destinations) &&
                hpu_hypothesis_holds(guess))
                return true;
    return false;
}

static void list_operands(struct hpu_operand_list *list, const char *types,
                          const struct hpu_port_range *ranges)
{
    for (size_t i = 0; types[i]; i++) {
        list->items[list->count].first = ranges[i].first->address;
        list->items[list->count++].digits = ranges[i].digits;
    }
}

/* `rest` follows the operation's name. Operands are added to those already listed. */
static void accept(const struct hpu_hypothesis *guess, const char *rest,
                   struct hpu_recognized *recognized)
{
    const struct hpu_operation *operation = guess->operation;

    recognized->order_unknown = operation->with_mirror && !recognized->templated;
    recognized->scalar_built_in = hpu_hypothesis_has_scalar_built_in(guess);
    recognized->source_repeated = operation->squares;
    snprintf(recognized->name, sizeof recognized->name, "%s%s %u",
             recognized->order_unknown ? operation->with_mirror : operation->name, rest,
             guess->bits);
    list_operands(&recognized->operands.sources, operation->sources, guess->sources);
    list_operands(&recognized->operands.destinations, operation->destinations, guess->destinations);
}

/* A constant result, or a narrow program that drops a digit, fits some scalar by chance. */
static bool could_be_chance(const struct hpu_hypothesis *guess)
{
    struct hpu_call call = {.bits = guess->bits, .in = {1, guess->scalar}};

    if (guess->bits < LEAST_TELLING_BITS)
        return true;
    return (strcmp(guess->operation->name, "MODS") == 0 || guess->scalar == 0) &&
           hpu_operation_compute(guess->operation, &call) && call.out[0] == 0;
}

/* The rivals compute one function. The one whose scalar is in the words wins, or else one that
 * needs none. Two that cannot be told apart share a name, as in "ADDS/SUBS 8". */
static bool choose(const struct hpu_hypothesis *rivals, size_t count,
                   struct hpu_recognized *recognized)
{
    unsigned digits[MOST_RIVALS] = {0};
    size_t best = 0, second = 0, tied = 1;
    char rest[HPU_LABEL_SIZE] = "";

    if (count > 1 || could_be_chance(rivals))
        hpu_hypotheses_find_digits(rivals, count, digits);
    for (size_t i = 1; i < count; i++) {
        if (digits[i] > digits[best]) {
            best = i;
            tied = 1;
        } else if (digits[i] == digits[best]) {
            second = i;
            tied++;
        }
    }
    if (rivals[best].operation->scalar) {
        if (tied > 2 || (digits[best] == 0 && could_be_chance(&rivals[best])))
            return false;
        if (tied == 2)
            snprintf(rest, sizeof rest, "/%s", rivals[second].operation->name);
    }
    accept(&rivals[best], rest, recognized);
    return true;
}

static bool recognize_single(struct subject *subject, struct hpu_recognized *recognized)
{
    struct hpu_hypothesis rivals[MOST_RIVALS];
    size_t count = 0;

    for (const struct hpu_operation *operation = hpu_operations;
         operation->name && count < MOST_RIVALS; operation++) {
        if (!try_operation(subject, operation, &rivals[count]))
            continue;
        /* Only a function of one integer can be another's with some scalar. */
        if (operation->sources[1] || *operation->destinations != HPU_WHOLE ||
            subject->executor.scalars.count > 0) {
            accept(&rivals[count], "", recognized);
            return true;
        }
        count++;
    }
    return count > 0 && choose(rivals, count, recognized);
}

static bool start(struct subject *subject, const struct hpu_program *program)
{
    size_t fault;
    struct hpu_error unused;

    return hpu_executor_init(&subject->executor, program, subject->own, subject->heap, &fault,
                             &unused) == 0;
}

static uint32_t root_of(uint32_t *parents, uint32_t input)
{
    while (input != NO_COPY && parents[input] != input)
        input = parents[input] = parents[parents[input]];
    return input;
}

/* Joins the inputs that meet in some step, under the lowest of them. Gives each step an input that
 * it depends on, or NO_COPY if it makes a constant. */
static void join_inputs(const struct hpu_executor *executor, uint32_t *parents, uint32_t *of_step)
{
    uint32_t *of_cell = hpu_alloc(executor->cell_count, sizeof *of_cell);

    memset(of_cell, 0xff, executor->cell_count * sizeof *of_cell);
    for (uint32_t i = 0; i < executor->inputs.count; i++)
        of_cell[executor->inputs.items[i].cell] = parents[i] = i;
    for (size_t i = 0; i < executor->step_count; i++) {
        const struct hpu_executor_step *step = &executor->steps[i];
        const uint32_t a = root_of(parents, of_cell[step->a]);
        const uint32_t b = root_of(parents, of_cell[step->b]);

        of_step[i] = HPU_MIN(a, b);
        if (HPU_MAX(a, b) != NO_COPY)
            parents[HPU_MAX(a, b)] = of_step[i];
        for (uint32_t k = 0; k < hpu_insn_operands(step->word).target_count; k++)
            of_cell[step->target + k] = of_step[i];
    }
    hpu_free(of_cell);
}

static bool recognize_copy(const struct subject *whole, const struct hpu_program *program,
                           struct hpu_recognized *recognized)
{
    struct subject copy = {.own = whole->own, .heap = whole->heap, .templated = whole->templated};
    struct hpu_hypothesis guess;
    char before[HPU_LABEL_SIZE];
    bool found = false;

    if (!start(&copy, program))
        return false;
    memcpy(before, recognized->name, sizeof before);
    for (const struct hpu_operation *operation = hpu_operations; operation->name && !found;
         operation++)
        if ((found = operation->has_simd_form && try_operation(&copy, operation, &guess)))
            accept(&guess, "_SIMD", recognized);
    hpu_executor_fini(&copy.executor);
    return found && (!*before || strcmp(before, recognized->name) == 0);
}

/* The copies share nothing but constants, so each is a program by itself. */
static bool recognize_simd(const struct subject *subject, struct hpu_recognized *recognized)
{
    const struct hpu_executor *executor = &subject->executor;
    uint32_t *parents = hpu_alloc(executor->inputs.count + 1, sizeof *parents);
    uint32_t *of_step = hpu_alloc(executor->step_count + 1, sizeof *of_step);
    struct hpu_program copy = {0};
    size_t copies = 0;

    join_inputs(executor, parents, of_step);
    for (uint32_t root = 0; root < executor->inputs.count; root++)
        copies += parents[root] == root;

    bool found = copies == SIMD_COPIES;
    for (uint32_t root = 0; found && root < executor->inputs.count; root++) {
        if (parents[root] != root)
            continue;
        copy.count = 0;
        for (size_t i = 0; i < executor->step_count; i++)
            if (of_step[i] == NO_COPY || root_of(parents, of_step[i]) == root)
                hpu_program_append(&copy, executor->steps[i].word);
        found = recognize_copy(subject, &copy, recognized);
    }
    hpu_program_fini(&copy);
    hpu_free(of_step);
    hpu_free(parents);
    return found;
}

static bool ends_in_template(const struct hpu_ports *ports)
{
    return ports->count > 0 &&
           hpu_address_space(ports->items[ports->count - 1].address) != HPU_ADDRESS_ABSOLUTE;
}

/* Two destinations may be the other way round, since try_operation has allowed that or not. */
static bool is_numbered_in_order(const struct hpu_operand_list *list, enum hpu_address_space space)
{
    const bool swapped = list->count == 2 && list->items[0].first > list->items[1].first;

    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].first != hpu_address(space, hpu_template(i ^ swapped, 0)))
            return false;
    return true;
}

/* One copy's result must not be overwritten by another's. */
static bool has_every_output(const struct hpu_operand_list *list, const struct hpu_ports *outputs)
{
    size_t digits = 0;

    for (size_t i = 0; i < list->count; i++)
        digits += list->items[i].digits;
    return digits == outputs->count;
}

static bool is_one_iop(const struct hpu_program *program)
{
    size_t ends = 0;

    for (size_t i = 0; i < program->count; i++)
        ends += hpu_program_word_ends_iop(program->words[i]);
    return ends <= 1;
}

bool hpu_recognize(const struct hpu_program *program, const struct hpu_own_luts *own,
                   const struct hpu_heap *heap, struct hpu_recognized *recognized)
{
    struct subject subject = {.own = own, .heap = heap};
    const struct hpu_operand_map *operands = &recognized->operands;

    *recognized = (struct hpu_recognized){0};
    if (program->count > HPU_RECOGNIZE_LIMIT || !is_one_iop(program) || !start(&subject, program))
        return false;
    recognized->templated = subject.templated =
        ends_in_template(&subject.executor.inputs) || ends_in_template(&subject.executor.outputs);

    bool found = (recognize_single(&subject, recognized) || recognize_simd(&subject, recognized)) &&
                 has_every_output(&operands->destinations, &subject.executor.outputs);
    if (found && subject.templated)
        found = is_numbered_in_order(&operands->sources, HPU_ADDRESS_SOURCE) &&
                is_numbered_in_order(&operands->destinations, HPU_ADDRESS_DESTINATION);
    if (!found)
        *recognized = (struct hpu_recognized){0};
    hpu_executor_fini(&subject.executor);
    return found;
}
