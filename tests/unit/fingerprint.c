/* What keeps a fingerprint, and what changes it. */
#include "tests/support/explaining.h"
#include "tests/support/random_program.h"

SUITE(fingerprint);

#define LD(reg, slot) hpu_word_memory(HPU_OP_LD, reg, slot)
#define ST(slot, reg) hpu_word_memory(HPU_OP_ST, reg, slot)
#define SUB(target, a, b) hpu_word_arith(HPU_OP_SUB, target, a, b, 0)
#define MAC(target, a, b, factor) hpu_word_arith(HPU_OP_MAC, target, a, b, factor)
#define ADDS(target, source, value) hpu_word_scalar(HPU_OP_ADDS, target, source, value)
#define PBS hpu_word_pbs
#define TWO_OUTPUTS 18

#define SHAPE(...) \
    shape_of_words((uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))
#define PRINT(...) SHAPE(__VA_ARGS__).fingerprint

static struct hpu_shape shape_in(const struct modelled *run, uint64_t iop)
{
    struct hpu_window window;

    model_window(run, iop, &window);

    struct hpu_shape shape = window.shape;
    hpu_window_fini(&window);
    return shape;
}

static struct hpu_shape shape_of_words(uint32_t *words, size_t count)
{
    struct modelled run = model_programs(hpu_model_defaults(),
                                         &(struct hpu_program){.words = words, .count = count}, 1);

    keep(run.events, free);
    return shape_in(&run, 0);
}

static uint64_t plain(void)
{
    return PRINT(LD(0, 10), LD(1, 11), PBS(2, 0, 5), SUB(3, 2, 1), ADDS(4, 3, 1), ST(20, 4));
}

Test(fingerprint, is_the_same_in_every_release)
{
    cr_assert_eq(plain(), UINT64_C(0x8fc4d5f1c80dcf32));
    cr_assert_eq(PRINT(LD(0, 1), PBS(2, 0, TWO_OUTPUTS), MAC(4, 3, 2, 4), ST(7, 4), LD(5, 7)),
                 UINT64_C(0xd97130b54dd114e7));
}

Test(fingerprint, outlasts_renaming_moving_reordering_and_flushing)
{
    cr_assert_eq(plain(),
                 PRINT(LD(9, 10), LD(7, 11), PBS(9, 9, 5), SUB(7, 9, 7), ADDS(9, 7, 1), ST(20, 9)));
    cr_assert_eq(plain(), PRINT(LD(0, 700), LD(1, 3), PBS(2, 0, 5), SUB(3, 2, 1), ADDS(4, 3, 1),
                                ST(700, 4)));
    cr_assert_eq(plain(), PRINT(LD(0, 10), PBS(2, 0, 5) | HPU_FLUSH_BIT, LD(1, 11), SUB(3, 2, 1),
                                ADDS(4, 3, 1), ST(20, 4)));
}

Test(fingerprint, changes_with_a_table_a_constant_or_a_dependency)
{
    const uint64_t prints[] = {
        plain(),
        PRINT(LD(0, 10), LD(1, 11), PBS(2, 0, 6), SUB(3, 2, 1), ADDS(4, 3, 1), ST(20, 4)),
        PRINT(LD(0, 10), LD(1, 11), PBS(2, 0, 5), SUB(3, 2, 1), ADDS(4, 3, 2), ST(20, 4)),
        PRINT(LD(0, 10), LD(1, 11), PBS(2, 0, 5), SUB(3, 1, 2), ADDS(4, 3, 1), ST(20, 4)),
        /* Forwards, this one looks like the first. */
        PRINT(LD(0, 10), LD(1, 11), PBS(2, 1, 5), SUB(3, 2, 1), ADDS(4, 3, 1), ST(20, 4)),
        PRINT(LD(0, 1), PBS(2, 0, TWO_OUTPUTS), ST(7, 2)),
        PRINT(LD(0, 1), PBS(2, 0, TWO_OUTPUTS), ST(7, 3)),
        PRINT(LD(0, 1), ST(7, 0), LD(1, 7), ST(8, 1)),
        PRINT(LD(0, 1), ST(7, 0), LD(1, 2), ST(8, 1)),
        PRINT(LD(0, 1), MAC(1, 0, 0, 2)),
        PRINT(LD(0, 1), MAC(1, 0, 0, 4)),
    };

    for (size_t i = 0; i < HPU_COUNT(prints); i++)
        for (size_t j = 0; j < i; j++)
            cr_assert_neq(prints[i], prints[j], "%zu and %zu", i, j);
}

Test(fingerprint, depth_follows_data_and_not_the_reuse_of_registers)
{
    cr_assert_eq(SHAPE(PBS(1, 0, 5), ST(9, 1), LD(2, 9), PBS(3, 2, 5), PBS(3, 0, 5)).pbs_depth, 2);
}

/* Aligned groups of registers stay together. */
static uint32_t relocate(uint32_t word)
{
    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_LD:
    case HPU_UNIT_ST:
        return word ^ 40 ^ 0x1234 << 10;
    case HPU_UNIT_ALU:
        return word ^ 40 ^ 40 << 7 ^ (hpu_insn_opcode(word) < HPU_OP_ADDS ? 40 << 14 : 0);
    case HPU_UNIT_PBS:
        return word ^ 40 ^ 40 << 7 ^ HPU_FLUSH_BIT;
    default:
        return word;
    }
}

Test(fingerprint, of_a_random_program_is_the_same_renamed_queued_and_on_a_board)
{
    for (uint64_t seed = 1, round = 0; round < 100; round++) {
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_program programs[3];

        for (size_t i = 0; i < HPU_COUNT(programs); i++)
            programs[i] = hpu_program_random(&seed, 20 + round);

        uint64_t alone = shape_of_words(programs[1].words, programs[1].count).fingerprint;
        for (size_t i = 0; i < programs[1].count; i++)
            programs[1].words[i] = relocate(programs[1].words[i]);
        config.queued = true;

        struct modelled run = model_programs(config, programs, HPU_COUNT(programs));
        cr_assert_neq(alone, HPU_NONE);
        cr_assert_eq(shape_in(&run, 1).fingerprint, alone);
        cr_assert_neq(shape_in(&run, 2).fingerprint, alone);
        model_as_board(&run);
        cr_assert_eq(shape_in(&run, 1).fingerprint, alone);
        free(run.events);
        for (size_t i = 0; i < HPU_COUNT(programs); i++)
            hpu_program_fini(&programs[i]);
    }
}

Test(fingerprint, is_unknown_after_a_lost_issue_or_retire)
{
    uint32_t words[] = {LD(0, 10), PBS(2, 0, 5), ADDS(4, 2, 1), ST(20, 4)};

    for (unsigned kind = HPU_ISSUE; kind <= HPU_RETIRE; kind += 2) {
        struct modelled run =
            model_programs(hpu_model_defaults(),
                           &(struct hpu_program){.words = words, .count = HPU_COUNT(words)}, 1);

        for (size_t i = 0; i < run.count; i++)
            if (run.events[i].kind == kind && run.events[i].word == words[2])
                run.events[i].kind = HPU_TIMEOUT; /* Which enters no figure. */
        cr_assert_eq(shape_in(&run, 0).fingerprint, HPU_NONE);
        free(run.events);
    }
}

Test(fingerprint, and_explanation_reach_across_an_inner_sync_on_a_board)
{
    const uint32_t inner = (uint32_t)HPU_OP_SYNC_17 << 26 | 1 << 17;
    uint32_t words[] = {LD(0, 10),    PBS(2, 0, 5),  inner,    LD(1, 11),
                        SUB(3, 2, 1), ADDS(4, 3, 1), ST(20, 4)};
    struct modelled run = model_programs(
        hpu_model_defaults(), &(struct hpu_program){.words = words, .count = HPU_COUNT(words)}, 1);
    struct hpu_window window;

    cr_assert(hpu_program_word_flags(inner) & HPU_EVENT_INNER);
    cr_assert_eq(shape_in(&run, 0).fingerprint, plain());
    model_as_board(&run);
    model_window(&run, 0, &window);
    cr_assert_eq(window.shape.fingerprint, plain());
    cr_assert_eq(window.issued_count, HPU_COUNT(words) + 1);
    cr_assert_not(window.shared);
    hpu_window_fini(&window);
    free(run.events);
}
