#include "hpu/program/join.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "hpu/program/operands.h"

#define OPERAND "%" PRIu64 ".%s[%" PRIu64 "]"
#define NAMED(role, operand) (operand).part, hpu_operand_role_names[role], (operand).number

const char *const hpu_operand_role_names[HPU_OPERAND_ROLES] = {"TS", "TD", "TI"};

/* Returns false if the word names no operand. */
static bool template_of(uint32_t word, enum hpu_operand_role *role, uint32_t *value)
{
    const bool memory = hpu_insn_unit(word) <= HPU_UNIT_ST;
    const uint32_t mode = hpu_insn_get(word, HPU_FIELD_MODE);

    *role = !memory ? HPU_SCALAR : mode == HPU_MEMORY_SOURCE ? HPU_SOURCE : HPU_DESTINATION;
    *value = hpu_insn_get(word, memory ? HPU_FIELD_SLOT : HPU_FIELD_VALUE);
    return memory ? mode >= HPU_MEMORY_SOURCE
                  : hpu_insn_is_scalar(word) && hpu_insn_get(word, HPU_FIELD_IS_TI);
}

/* One that the program passes over is listed too, so that the part's own numbering holds. */
static void list_operands(struct hpu_joined *joined, size_t part, uint32_t *heap_used)
{
    const struct hpu_program *program = &joined->parts[part];
    uint32_t digits[HPU_OPERAND_ROLES][HPU_MOST_OPERANDS] = {0}, counts[HPU_OPERAND_ROLES] = {0};
    uint32_t widest = 0, value;
    enum hpu_operand_role role;

    for (size_t i = 0; i < program->count; i++) {
        if (template_of(program->words[i], &role, &value)) {
            const uint32_t number = hpu_template_operand(value);

            counts[role] = HPU_MAX(counts[role], number + 1);
            digits[role][number] = HPU_MAX(digits[role][number], hpu_template_digit(value) + 1);
            widest = HPU_MAX(widest, digits[role][number]);
        } else if (role != HPU_SCALAR) {
            *heap_used = HPU_MAX(*heap_used, value + 1);
        }
    }
    for (role = 0; role < HPU_OPERAND_ROLES; role++) {
        for (uint32_t number = 0; number < counts[role]; number++) {
            const struct hpu_joined_operand operand = {.role = role,
                                                       .was = {.part = part, .number = number},
                                                       .digits = digits[role][number],
                                                       .part_digits = widest,
                                                       .passed = true};

            HPU_APPEND(joined->operands, joined->operand_count, joined->operand_capacity, operand);
        }
    }
}

static struct hpu_joined_operand *find(const struct hpu_joined *joined, enum hpu_operand_role role,
                                       struct hpu_part_operand was, struct hpu_error *err)
{
    for (size_t i = 0; i < joined->operand_count; i++) {
        struct hpu_joined_operand *operand = &joined->operands[i];

        if (operand->role == role && operand->was.part == was.part &&
            operand->was.number == was.number)
            return operand;
    }
    hpu_error_set(err, HPU_FAULT_USAGE, "there is no operand " OPERAND " among parts 0 to %zu",
                  NAMED(role, was), joined->part_count - 1);
    return NULL;
}

/* A dropped result goes to the heap, past all that the parts use. */
static int drop(const struct hpu_join_request *request, struct hpu_joined *joined,
                uint32_t heap_used, struct hpu_error *err)
{
    for (size_t i = 0; i < request->drop_count; i++) {
        struct hpu_joined_operand *result = find(joined, HPU_DESTINATION, request->drops[i], err);

        if (!result)
            return -1;
        result->passed = false;
        result->mode = HPU_MEMORY_HEAP;
        result->slot = heap_used;
        heap_used += result->digits;
        if (heap_used > request->limits.heap.size)
            return hpu_fail_as(err, HPU_FAULT_LIMIT, "the heap has no room for " OPERAND,
                               NAMED(HPU_DESTINATION, result->was));
    }
    return 0;
}

static int check_binding(struct hpu_joined *joined, struct hpu_binding binding,
                         struct hpu_error *err)
{
    struct hpu_joined_operand *source = find(joined, HPU_SOURCE, binding.source, err);
    const struct hpu_joined_operand *result =
        source ? find(joined, HPU_DESTINATION, binding.destination, err) : NULL;

    if (!result)
        return -1;
    if (result->was.part >= source->was.part)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           OPERAND " cannot be fed from " OPERAND
                                   ": only an earlier part can feed it, which rules out a circle",
                           NAMED(HPU_SOURCE, source->was), NAMED(HPU_DESTINATION, result->was));
    if (source->digits != result->digits)
        return hpu_fail_as(err, HPU_FAULT_USAGE, OPERAND " has %u bits, but " OPERAND " has %u",
                           NAMED(HPU_SOURCE, source->was), source->digits * HPU_DIGIT_BITS,
                           NAMED(HPU_DESTINATION, result->was), result->digits * HPU_DIGIT_BITS);
    if (!source->passed)
        return hpu_fail_as(err, HPU_FAULT_USAGE, OPERAND " is bound twice",
                           NAMED(HPU_SOURCE, source->was));
    source->passed = false;
    return 0;
}

static int number_operands(const struct hpu_limits *limits, struct hpu_joined *joined,
                           struct hpu_error *err)
{
    static const char *const plurals[] = {"sources", "destinations", "scalars"};
    uint32_t counts[HPU_OPERAND_ROLES] = {0};

    for (size_t i = 0; i < joined->operand_count; i++) {
        struct hpu_joined_operand *operand = &joined->operands[i];

        if (!operand->passed)
            continue;
        operand->number = counts[operand->role]++;
        operand->mode = operand->role == HPU_SOURCE ? HPU_MEMORY_SOURCE : HPU_MEMORY_DESTINATION;
        operand->slot = hpu_template(operand->number, 0);
    }
    for (enum hpu_operand_role role = 0; role < HPU_OPERAND_ROLES; role++) {
        const uint64_t most = role == HPU_SCALAR ? HPU_MOST_SCALARS : limits->operands;

        if (counts[role] > most)
            return hpu_fail_as(
                err, HPU_FAULT_LIMIT, "together they have %u %s, and a board takes %" PRIu64 "%s",
                counts[role], plurals[role], most, role == HPU_SCALAR ? "" : " (max_operands)");
    }
    return counts[HPU_DESTINATION] ? 0 : hpu_fail_as(err, HPU_FAULT_USAGE, "no result is left");
}

static void rewrite(struct hpu_joined *joined, size_t part, struct hpu_error *err)
{
    const struct hpu_program *program = &joined->parts[part];
    enum hpu_operand_role role;
    uint32_t value;

    for (uint32_t *word = program->words; word < program->words + program->count; word++) {
        if (!template_of(*word, &role, &value))
            continue;

        const struct hpu_joined_operand *operand =
            find(joined, role, (struct hpu_part_operand){part, hpu_template_operand(value)}, err);
        const uint32_t slot = operand->slot + hpu_template_digit(value);

        *word = role == HPU_SCALAR
                    ? hpu_insn_set(*word, HPU_FIELD_VALUE, slot)
                    : hpu_insn_set(hpu_insn_set(*word, HPU_FIELD_MODE, operand->mode),
                                   HPU_FIELD_SLOT, slot);
    }
}

int hpu_join(const struct hpu_join_request *request, struct hpu_joined *joined,
             struct hpu_error *err)
{
    uint32_t heap_used = 0;

    *joined = (struct hpu_joined){.parts = hpu_alloc(request->part_count, sizeof *joined->parts),
                                  .part_count = request->part_count};
    for (size_t part = 0; part < request->part_count; part++) {
        hpu_program_assign(&joined->parts[part], &request->parts[part]);
        list_operands(joined, part, &heap_used);
    }
    for (size_t i = 0; i < request->binding_count; i++)
        if (check_binding(joined, request->bindings[i], err) < 0)
            return -1;
    if (drop(request, joined, heap_used, err) < 0 ||
        number_operands(&request->limits, joined, err) < 0)
        return -1;
    for (size_t i = 0; i < request->binding_count; i++) {
        const struct hpu_binding *binding = &request->bindings[i];
        struct hpu_joined_operand *source = find(joined, HPU_SOURCE, binding->source, err);
        const struct hpu_joined_operand *result =
            find(joined, HPU_DESTINATION, binding->destination, err);

        source->mode = result->mode;
        source->slot = result->slot;
    }
    for (size_t part = 0; part < request->part_count; part++)
        rewrite(joined, part, err);
    return 0;
}

void hpu_joined_append_to(const struct hpu_joined *joined, struct hpu_program *whole)
{
    for (size_t part = 0; part < joined->part_count; part++)
        for (size_t i = 0; i < joined->parts[part].count; i++)
            hpu_program_append(whole, joined->parts[part].words[i]);
}

void hpu_joined_fini(struct hpu_joined *joined)
{
    for (size_t part = 0; part < joined->part_count; part++)
        hpu_program_fini(&joined->parts[part]);
    hpu_free(joined->parts);
    hpu_free(joined->operands);
}
