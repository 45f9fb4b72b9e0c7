/* Cells hold their numbers modulo 256, which 32 divides. So only a look-up and an output need to
 * drop the upper bits, and the rest is arithmetic on vectors of bytes. */
#include "hpu/compute/executor.h"

#include <stdio.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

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

#define EACH_VECTOR(expression) \
    _Pragma("GCC unroll 4") for (unsigned v = 0; v < HPU_VECTORS; v++) result[v] = (expression)

/* Processors multiply pairs of bytes at the least. */
HPU_INLINE hpu_lanes times(hpu_lanes lanes, uint8_t factor)
{
    typedef uint16_t pairs __attribute__((vector_size(sizeof lanes)));

    return (hpu_lanes)(((pairs)lanes * factor & 0x00ff) | ((pairs)lanes & 0xff00) * factor);
}

/* Looks `further` past each trial's place. With the padding bit set, that gives minus the entry. */
typedef void look_up(const uint8_t *table, const struct hpu_digit *source, unsigned further,
                     struct hpu_digit *target);

/* Output k of n looks 16k/n further. */
HPU_INLINE void bootstrap(const struct hpu_executor_step *step, struct hpu_digit *cells,
                          look_up *look)
{
    const unsigned log_outputs = hpu_insn_get(step->word, HPU_FIELD_LOG_OUTPUTS);
    const unsigned last = (1U << log_outputs) - 1;

    /* The source may be one of the outputs, which then comes last. */
    for (unsigned i = 1; i <= last + 1; i++) {
        const unsigned k = (step->a - step->target + i) & last;

        look(step->table, &cells[step->a], k * HPU_LUT_ENTRIES >> log_outputs,
             &cells[step->target + k]);
    }
}

HPU_INLINE void execute(const struct hpu_executor_step *step, struct hpu_digit *cells,
                        look_up *look)
{
    const hpu_lanes *a = cells[step->a].lanes, *b = cells[step->b].lanes;
    const uint8_t factor = (uint8_t)hpu_insn_get(step->word, HPU_FIELD_FACTOR);
    hpu_lanes *result = cells[step->target].lanes;

    switch (hpu_insn_opcode(step->word)) {
    case HPU_OP_LD:
    case HPU_OP_ST:
        EACH_VECTOR(a[v]);
        break;
    case HPU_OP_ADD:
    case HPU_OP_ADDS:
        EACH_VECTOR(a[v] + b[v]);
        break;
    case HPU_OP_SUB:
    case HPU_OP_SUBS:
        EACH_VECTOR(a[v] - b[v]);
        break;
    case HPU_OP_SSUB:
        EACH_VECTOR(b[v] - a[v]);
        break;
    case HPU_OP_MULS:
        EACH_VECTOR(a[v] * b[v]);
        break;
    case HPU_OP_MAC:
        EACH_VECTOR(times(a[v], factor) + b[v]);
        break;
    default:
        bootstrap(step, cells, look);
    }
}

HPU_INLINE void execute_all(const struct hpu_executor *executor, look_up *look)
{
    const struct hpu_executor_step *end = executor->steps + executor->step_count;
    struct hpu_digit *cells = executor->cells;

    for (const struct hpu_executor_step *step = executor->steps; step < end; step++)
        execute(step, cells, look);
}

static void look_up_singly(const uint8_t *table, const struct hpu_digit *source, unsigned further,
                           struct hpu_digit *target)
{
    for (unsigned t = 0; t < HPU_TRIALS; t++) {
        const unsigned place = source->in_trial[t] + further;
        const int negate = -(int)(place / HPU_LUT_ENTRIES % 2);

        target->in_trial[t] = (uint8_t)((table[place % HPU_LUT_ENTRIES] ^ negate) - negate);
    }
}

#ifdef __x86_64__
#define SSSE3 __attribute__((target("ssse3")))

SSSE3 HPU_INLINE void look_up_by_shuffle(const uint8_t *table, const struct hpu_digit *source,
                                         unsigned further, struct hpu_digit *target)
{
    const __m128i entries = _mm_loadu_si128((const __m128i *)table);

#pragma GCC unroll 4
    for (unsigned v = 0; v < HPU_VECTORS; v++) {
        const hpu_lanes place = source->lanes[v] + (uint8_t)further;
        const hpu_lanes negate = (hpu_lanes)((place & HPU_LUT_ENTRIES) == HPU_LUT_ENTRIES);
        const __m128i entry = _mm_shuffle_epi8(entries, (__m128i)(place % HPU_LUT_ENTRIES));

        target->lanes[v] = ((hpu_lanes)entry ^ negate) - negate;
    }
}

SSSE3 static void execute_all_by_shuffle(const struct hpu_executor *executor)
{
    execute_all(executor, look_up_by_shuffle);
}
#endif

static void run_steps(const struct hpu_executor *executor)
{
#ifdef __x86_64__
    if (!executor->plain && __builtin_cpu_supports("ssse3")) {
        execute_all_by_shuffle(executor);
        return;
    }
#endif
    execute_all(executor, look_up_singly);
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
    run_steps(executor);
    for (size_t i = 0; i < executor->outputs.count; i++) {
        const hpu_lanes *cell = executor->cells[executor->outputs.items[i].cell].lanes;
        hpu_lanes *result = executor->outputs.items[i].digit.lanes;

        EACH_VECTOR(cell[v] % MODULUS);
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
