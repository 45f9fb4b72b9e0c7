#include "tests/support/random_program.h"

#include "base/random.h"
#include "hpu/program/lut.h"

/* What sets one random program apart from another. */
struct temperament {
    unsigned registers, slots, pbs_percent, flush_percent;
};

static unsigned draw(uint64_t *seed, unsigned bound)
{
    return (unsigned)hpu_random_below(seed, bound);
}

static uint32_t random_pbs(uint64_t *seed, unsigned target, unsigned source, unsigned flush_percent)
{
    static const unsigned luts[] = {0, 1, 1, 3, 5, 6, 10, 11, 22, 23, 24, 51, 18, 26, 129, 130};
    unsigned lut = luts[draw(seed, HPU_COUNT(luts))];
    uint32_t word = hpu_word_pbs(target & ~(hpu_lut_outputs(lut) - 1), source, lut);

    return draw(seed, 100) < flush_percent ? word | HPU_FLUSH_BIT : word;
}

static uint32_t random_word(uint64_t *seed, const struct temperament *temperament)
{
    static const enum hpu_opcode opcodes[] = {HPU_OP_LD,   HPU_OP_LD,   HPU_OP_LD,   HPU_OP_ST,
                                              HPU_OP_ST,   HPU_OP_ADD,  HPU_OP_SUB,  HPU_OP_MAC,
                                              HPU_OP_ADDS, HPU_OP_SUBS, HPU_OP_SSUB, HPU_OP_MULS};
    unsigned target = draw(seed, temperament->registers);
    unsigned source = draw(seed, temperament->registers);

    if (draw(seed, 100) < temperament->pbs_percent)
        return random_pbs(seed, target, source, temperament->flush_percent);

    enum hpu_opcode opcode = opcodes[draw(seed, HPU_COUNT(opcodes))];
    if (opcode >= HPU_OP_LD)
        return hpu_word_memory(opcode, target, draw(seed, temperament->slots));
    if (opcode >= HPU_OP_ADDS)
        return hpu_word_scalar(opcode, target, source, draw(seed, 16));
    return hpu_word_arith(opcode, target, source, draw(seed, temperament->registers),
                          opcode == HPU_OP_MAC ? 4 : 0);
}

struct hpu_program hpu_program_random(uint64_t *seed, size_t length)
{
    static const unsigned registers[] = {8, 32, 64, 64}, flush_percents[] = {0, 0, 5, 15, 50};
    struct hpu_program program = {.label = "RANDOM"};
    struct temperament temperament;

    /* One statement each: the order of draws in an initializer is up to the compiler. */
    temperament.registers = registers[draw(seed, HPU_COUNT(registers))];
    temperament.slots = 2U << draw(seed, 8);
    temperament.pbs_percent = 10 + draw(seed, 80);
    temperament.flush_percent = flush_percents[draw(seed, HPU_COUNT(flush_percents))];

    for (size_t i = 0; i < length; i++)
        hpu_program_append(&program, random_word(seed, &temperament));
    hpu_program_close(&program);
    return program;
}
