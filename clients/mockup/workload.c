#include "clients/mockup/workload.h"

#include "base/parse.h"
#include "base/random.h"
#include "clients/mockup/circuit.h"
#include "clients/mockup/integer.h"
#include "hpu/model/hardware.h"

#define DEFAULT_BITS 16
#define SIZE HPU_INTEGER_MAX_DIGITS /* Slots for each operand. */
#define MIX (HPU_INTEGER_DIV + 1)
#define VARIED (MIX + 1)
#define TRANSFERS (VARIED + 1)
#define TRANSFER_BITS 64

static const char *const names[] = {"add", "cmp", "mul", "div", "mix", "varied", "transfers", NULL};

static const struct {
    enum hpu_integer_op op;
    unsigned bits;
    bool flushes;
} mix[] = {
    {HPU_INTEGER_ADD, 8, true},  {HPU_INTEGER_ADD, 16, true},  {HPU_INTEGER_ADD, 32, false},
    {HPU_INTEGER_ADD, 64, true}, {HPU_INTEGER_CMP, 8, true},   {HPU_INTEGER_CMP, 16, true},
    {HPU_INTEGER_CMP, 32, true}, {HPU_INTEGER_CMP, 64, false}, {HPU_INTEGER_MUL, 8, true},
    {HPU_INTEGER_MUL, 16, true}, {HPU_INTEGER_MUL, 32, true},  {HPU_INTEGER_DIV, 8, false},
};

/* Like dealing cards: every program comes once before any comes again, so a short run has all. */
static void draw_program(struct hpu_workload *workload)
{
    struct hpu_program *next = &workload->programs[workload->turn];
    struct hpu_program *drawn =
        next + hpu_random_below(&workload->random, workload->count - workload->turn);
    struct hpu_program swapped = *next;

    *next = *drawn;
    *drawn = swapped;
}

/* `places` are the first slots of the program's operands. */
static const struct hpu_program *relocate(struct hpu_workload *workload,
                                          const uint32_t places[HPU_INTEGER_OPERANDS])
{
    const struct hpu_program *program = &workload->programs[workload->turn];
    struct hpu_program *copy = &workload->relocated;

    memcpy(copy->label, program->label, sizeof copy->label);
    copy->words = hpu_grow(copy->words, &copy->capacity, program->count, sizeof *copy->words);
    copy->count = program->count;
    for (size_t i = 0; i < program->count; i++) {
        uint32_t word = program->words[i], slot = hpu_insn_get(word, HPU_FIELD_SLOT);

        if (hpu_insn_unit(word) <= HPU_UNIT_ST && slot / SIZE < HPU_INTEGER_OPERANDS)
            word = hpu_insn_set(word, HPU_FIELD_SLOT, places[slot / SIZE] + slot % SIZE);
        copy->words[i] = word;
    }
    return copy;
}

/* Each operand moves within a part of memory of its own, so they never overlap. */
static const struct hpu_program *deal(struct hpu_workload *workload)
{
    enum { PART = HPU_CIRCUIT_OPERAND_SLOTS / HPU_INTEGER_OPERANDS };
    uint32_t places[HPU_INTEGER_OPERANDS];

    draw_program(workload);
    for (uint32_t i = 0; i < HPU_INTEGER_OPERANDS; i++)
        places[i] = i * PART + SIZE * (uint32_t)hpu_random_below(&workload->random, PART / SIZE);
    return relocate(workload, places);
}

/* The ciphertexts of one transfer. Nothing moves unless the sender has enough. */
enum ciphertext { FROM, TO, AMOUNT, ENOUGH, MOVED, NEW_TO, NEW_FROM, CIPHERTEXTS };

static const struct {
    enum hpu_integer_op op;
    enum ciphertext operands[3]; /* Two sources and the result. */
} transfer[] = {
    {HPU_INTEGER_CMP_GTE, {FROM, AMOUNT, ENOUGH}},
    {HPU_INTEGER_IF_THEN_ZERO, {AMOUNT, ENOUGH, MOVED}},
    {HPU_INTEGER_ADD, {TO, MOVED, NEW_TO}},
    {HPU_INTEGER_SUB, {FROM, MOVED, NEW_FROM}},
};

/* Transfers are between different accounts, and take memory in turn. `random` counts the IOps. */
static const struct hpu_program *deal_transfer(struct hpu_workload *workload)
{
    enum { AREAS = HPU_CIRCUIT_OPERAND_SLOTS / (CIPHERTEXTS * SIZE) };
    const uint32_t area = (uint32_t)(workload->random++ / HPU_COUNT(transfer) % AREAS);
    uint32_t places[HPU_INTEGER_OPERANDS] = {0};

    for (size_t i = 0; i < HPU_COUNT(transfer->operands); i++)
        places[i] = (area * CIPHERTEXTS + transfer[workload->turn].operands[i]) * SIZE;
    return relocate(workload, places);
}

/* Pairs stay pairs, which is the widest group that these programs write. */
static void shuffle_registers(struct hpu_program *program, uint64_t *random)
{
    static const enum hpu_field fields[] = {HPU_FIELD_REG, HPU_FIELD_A, HPU_FIELD_B};
    uint32_t pairs[HPU_V80_REGISTERS / 2] = {0};

    for (uint32_t i = 0; i < HPU_COUNT(pairs); i++) {
        const uint64_t other = hpu_random_below(random, i + 1);

        pairs[i] = pairs[other];
        pairs[other] = i;
    }
    for (uint32_t *word = program->words; word < program->words + hpu_program_body(program);
         word++) {
        const size_t named =
            hpu_insn_unit(*word) <= HPU_UNIT_ST ? 1 : 1 + hpu_insn_operands(*word).source_count;

        for (size_t i = 0; i < named; i++) {
            const uint32_t reg = hpu_insn_get(*word, fields[i]);

            *word = hpu_insn_set(*word, fields[i], 2 * pairs[reg / 2] + reg % 2);
        }
    }
}

/* So many different programs that neither a compressor nor a branch predictor learns them. */
static void add_varied(struct hpu_workload *workload)
{
    static const unsigned widest[] = {HPU_INTEGER_MAX_BITS, HPU_INTEGER_MAX_BITS, 48, 24};

    for (enum hpu_integer_op op = 0; op < MIX; op++) {
        for (unsigned bits = 4; bits <= widest[op]; bits += 2) {
            struct hpu_program program = hpu_integer_program(op, bits);

            shuffle_registers(&program, &workload->random);
            if (hpu_random_below(&workload->random, 4) == 0)
                hpu_program_remove_flushes(&program);
            hpu_workload_add(workload, program);
        }
    }
}

int hpu_workload_generate(struct hpu_workload *workload, const char *name, uint64_t bits,
                          uint64_t seed, struct hpu_error *err)
{
    int choice = hpu_parse_choice(name, names, err);

    if (choice < 0)
        return -1;
    if (bits % 2 || bits > HPU_INTEGER_MAX_BITS)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the width must be even, from 2 to %d bits",
                           HPU_INTEGER_MAX_BITS);

    *workload = (struct hpu_workload){.deal = deal, .random = seed};
    if (choice == VARIED && bits)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the varied workload has its own widths");
    if (choice == VARIED) {
        add_varied(workload);
        return 0;
    }
    if (choice == TRANSFERS) {
        *workload = (struct hpu_workload){.deal = deal_transfer};
        for (size_t i = 0; i < HPU_COUNT(transfer); i++)
            hpu_workload_add(workload, hpu_integer_program(transfer[i].op,
                                                           bits ? (unsigned)bits : TRANSFER_BITS));
        return 0;
    }
    if (choice != MIX) {
        hpu_workload_add(workload, hpu_integer_program((enum hpu_integer_op)choice,
                                                       bits ? (unsigned)bits : DEFAULT_BITS));
        return 0;
    }
    for (size_t i = 0; i < HPU_COUNT(mix); i++) {
        hpu_workload_add(workload,
                         hpu_integer_program(mix[i].op, bits ? (unsigned)bits : mix[i].bits));
        if (!mix[i].flushes)
            hpu_program_remove_flushes(&workload->programs[i]);
    }
    return 0;
}
