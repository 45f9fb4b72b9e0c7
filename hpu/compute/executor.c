/* Cells hold their numbers modulo 256, which 32 divides. So only a look-up and an output need to
 * drop the upper bits, and the compiler can do the rest with vectors. */
#include "hpu/compute/executor.h"

#include <stdio.h>

#include "base/random.h"
#include "base/sort.h"
#include "hpu/program/assembly.h"

#define MODULUS 32
#define FIRST_SLOT_CELL (HPU_CONSTANT_CELL + MODULUS)

struct builder {
    struct hpu_executor *executor;
    const struct hpu_heap *heap;
    struct use {
        uint32_t cell : 29, seen : 1, written : 1;
    } * uses; /* For each place, and then for each digit of a scalar. */
};

void hpu_ports_add(struct hpu_ports *ports, uint32_t address, uint32_t cell)
{
    HPU_APPEND(ports->items, ports->count, ports->capacity,
               (struct hpu_port){.address = address, .cell = cell});
}

static bool is_outside_heap(uint32_t place)
{
    return place >= HPU_REGISTERS && hpu_place_mode(place) != HPU_MEMORY_HEAP;
}

static uint32_t address_of(uint32_t place)
{
    return hpu_address((enum hpu_address_space)hpu_place_mode(place), hpu_place_slot(place));
}

/* Returns whether the place is new. */
static bool give_cell(struct builder *builder, uint32_t place)
{
    struct use *use = &builder->uses[place];

    if (use->seen)
        return false;
    use->seen = true;
    use->cell = (place < HPU_REGISTERS ? place : builder->executor->cell_count++) & 0x1fffffff;
    return true;
}

static uint32_t cell_to_read(struct builder *builder, uint32_t place)
{
    struct hpu_executor *executor = builder->executor;
    const bool is_new = give_cell(builder, place);
    struct use *use = &builder->uses[place];
    const uint32_t cell = use->cell;

    if (is_new && place >= HPU_PLACES)
        hpu_ports_add(&executor->scalars, hpu_address(HPU_ADDRESS_SCALAR, place - HPU_PLACES),
                      cell);
    else if (is_new && is_outside_heap(place))
        hpu_ports_add(&executor->inputs, address_of(place), cell);
    else if (is_new)
        hpu_buf_append(&executor->unwritten, &cell, sizeof cell);
    executor->input_loads += !use->written && place < HPU_PLACES && is_outside_heap(place);
    return cell;
}

static uint32_t cell_to_write(struct builder *builder, uint32_t place)
{
    struct use *use = &builder->uses[place];

    give_cell(builder, place);
    if (!use->written && is_outside_heap(place))
        hpu_ports_add(&builder->executor->outputs, address_of(place), use->cell);
    use->written = true;
    return use->cell;
}

static int add_step(struct builder *builder, uint32_t word, const struct hpu_own_luts *own,
                    struct hpu_error *err)
{
    const struct hpu_operands operands = hpu_heap_operands(builder->heap, word);
    const uint32_t value = hpu_insn_get(word, HPU_FIELD_VALUE);
    struct hpu_executor_step step = {.word = word, .a = HPU_CONSTANT_CELL, .b = HPU_CONSTANT_CELL};
    char text[HPU_INSN_TEXT_SIZE];

    if (hpu_insn_is_transfer(word))
        return hpu_fail(err, "%s needs another board", hpu_assembly_text(word, text));
    if (hpu_insn_unit(word) == HPU_UNIT_UNKNOWN)
        return hpu_program_check_word(word, HPU_REGISTERS, err);
    if (hpu_insn_unit(word) == HPU_UNIT_PBS) {
        if (hpu_program_check_group(word, err) < 0)
            return -1;
        if (!(step.table = hpu_lut_values(own, hpu_insn_lut(word))))
            return hpu_fail(err, "%s has a table whose values are not known",
                            hpu_assembly_text(word, text));
    }
    if (!hpu_insn_makes_zero(word)) {
        step.a = cell_to_read(builder, operands.sources[0]);
        if (operands.source_count == 2)
            step.b = cell_to_read(builder, operands.sources[1]);
    }
    if (hpu_insn_is_scalar(word))
        step.b = hpu_insn_get(word, HPU_FIELD_IS_TI) ? cell_to_read(builder, HPU_PLACES + value)
                                                     : HPU_CONSTANT_CELL + value % MODULUS;
    for (uint32_t i = operands.target_count; i-- > 0;)
        step.target = cell_to_write(builder, operands.target + i);
    builder->executor->steps[builder->executor->step_count++] = step;
    return 0;
}

static int compare_ports(const void *first, const void *second)
{
    const struct hpu_port *a = first, *b = second;

    return HPU_ORDER(a->address, b->address);
}

static void sort_ports(struct hpu_ports *ports)
{
    hpu_sort(ports->items, ports->count, sizeof *ports->items, compare_ports);
}

struct hpu_port *hpu_ports_find(const struct hpu_ports *ports, uint32_t address)
{
    return ports->count == 0 ? NULL
                             : bsearch(&(struct hpu_port){.address = address}, ports->items,
                                       ports->count, sizeof *ports->items, compare_ports);
}

int hpu_executor_init(struct hpu_executor *executor, const struct hpu_program *program,
                      const struct hpu_own_luts *own, const struct hpu_heap *heap, size_t *fault,
                      struct hpu_error *err)
{
    struct builder builder = {
        .executor = executor,
        .heap = heap,
        .uses = hpu_alloc(HPU_PLACES + hpu_field_max(HPU_FIELD_VALUE) + 1, sizeof *builder.uses)};

    *executor =
        (struct hpu_executor){.steps = hpu_alloc(program->count + 1, sizeof *executor->steps),
                              .cell_count = FIRST_SLOT_CELL};
    for (*fault = 0; *fault < program->count; ++*fault)
        if (hpu_insn_unit(program->words[*fault]) != HPU_UNIT_SYNC &&
            add_step(&builder, program->words[*fault], own, err) < 0)
            break;
    hpu_free(builder.uses);
    if (*fault < program->count) {
        hpu_executor_fini(executor);
        return -1;
    }
    sort_ports(&executor->inputs);
    sort_ports(&executor->scalars);
    sort_ports(&executor->outputs);
    executor->cells = hpu_alloc(executor->cell_count, sizeof *executor->cells);
    for (int value = 0; value < MODULUS; value++)
        memset(&executor->cells[HPU_CONSTANT_CELL + value], value, sizeof *executor->cells);
    return 0;
}

void hpu_executor_fini(struct hpu_executor *executor)
{
    hpu_free(executor->inputs.items);
    hpu_free(executor->scalars.items);
    hpu_free(executor->outputs.items);
    hpu_free(executor->steps);
    hpu_free(executor->cells);
    hpu_buf_fini(&executor->unwritten);
    *executor = (struct hpu_executor){0};
}

/* With the padding bit set, a look-up gives minus the entry. Output k of n looks 16k/n further. */
static void bootstrap(const struct hpu_executor_step *step, struct hpu_digit source,
                      struct hpu_digit *targets)
{
    const unsigned outputs = 1U << hpu_insn_get(step->word, HPU_FIELD_LOG_OUTPUTS);
    uint8_t entries[2 * MODULUS];

    for (unsigned i = 0; i < HPU_LUT_ENTRIES; i++) {
        entries[i] = entries[MODULUS + i] = step->table[i];
        entries[HPU_LUT_ENTRIES + i] = (uint8_t)-step->table[i];
    }
    for (unsigned t = 0; t < HPU_TRIALS; t++)
        source.in_trial[t] %= MODULUS;
    for (unsigned k = 0; k < outputs; k++) {
        const uint8_t *shifted = entries + k * HPU_LUT_ENTRIES / outputs;

#pragma GCC unroll 8
        for (unsigned t = 0; t < HPU_TRIALS; t++)
            targets[k].in_trial[t] = shifted[source.in_trial[t]];
    }
}

#define EACH_TRIAL(expression)                \
    for (unsigned t = 0; t < HPU_TRIALS; t++) \
    result.in_trial[t] = (uint8_t)(expression)

static void execute(const struct hpu_executor_step *step, struct hpu_digit *cells)
{
    const uint8_t *a = cells[step->a].in_trial, *b = cells[step->b].in_trial;
    const uint8_t factor = (uint8_t)hpu_insn_get(step->word, HPU_FIELD_FACTOR);
    struct hpu_digit result;

    switch (hpu_insn_opcode(step->word)) {
    case HPU_OP_LD:
    case HPU_OP_ST:
        result = cells[step->a];
        break;
    case HPU_OP_ADD:
    case HPU_OP_ADDS:
        EACH_TRIAL(a[t] + b[t]);
        break;
    case HPU_OP_SUB:
    case HPU_OP_SUBS:
        EACH_TRIAL(a[t] - b[t]);
        break;
    case HPU_OP_SSUB:
        EACH_TRIAL(b[t] - a[t]);
        break;
    case HPU_OP_MULS:
        EACH_TRIAL(a[t] * b[t]);
        break;
    case HPU_OP_MAC:
        EACH_TRIAL(a[t] * factor + b[t]);
        break;
    default:
        bootstrap(step, cells[step->a], &cells[step->target]);
        return;
    }
    cells[step->target] = result;
}

static void take_in(struct hpu_executor *executor, const struct hpu_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        executor->cells[ports->items[i].cell] = ports->items[i].digit;
}

void hpu_executor_run(struct hpu_executor *executor)
{
    const uint32_t *unwritten = (const uint32_t *)executor->unwritten.data;

    for (size_t i = 0; i < executor->unwritten.size / sizeof *unwritten; i++)
        for (unsigned t = 0; t < HPU_TRIALS; t++)
            executor->cells[unwritten[i]].in_trial[t] = (uint8_t)hpu_random(&executor->random);
    take_in(executor, &executor->inputs);
    take_in(executor, &executor->scalars);
    for (size_t i = 0; i < executor->step_count; i++)
        execute(&executor->steps[i], executor->cells);
    for (size_t i = 0; i < executor->outputs.count; i++) {
        struct hpu_port *port = &executor->outputs.items[i];

        for (unsigned t = 0; t < HPU_TRIALS; t++)
            port->digit.in_trial[t] = executor->cells[port->cell].in_trial[t] % MODULUS;
    }
}

char *hpu_operand_name(uint32_t address, char out[HPU_OPERAND_NAME_SIZE])
{
    const uint32_t slot = hpu_address_slot(address), digit = hpu_template_digit(slot);

    if (hpu_address_space(address) == HPU_ADDRESS_ABSOLUTE)
        sprintf(out, "@0x%x", slot);
    else
        sprintf(out, "T%c[%u]%s%.0u", " ISD"[hpu_address_space(address)],
                hpu_template_operand(slot), digit ? "." : "", digit);
    return out;
}
