/* The lower bound is judged by trying to beat it. */
#include <inttypes.h>

#include "base/random.h"
#include "daemon/explain/usage.h"
#include "hpu/model/bound.h"
#include "tests/support/explaining.h"
#include "tests/support/random_program.h"

SUITE(bound);

#define MOST_WORDS 64
#define SLOTS 256
#define GIVEN 63 /* Stands for any register that the program never wrote. */

struct measured {
    uint64_t span, batches;
    struct hpu_pbs_usage usage;
};

static struct measured measure(struct hpu_model_config config, const struct hpu_program *program,
                               bool as_board)
{
    struct modelled run = model_in_company(config, program);
    struct hpu_window window;

    if (as_board)
        model_as_board(&run);
    model_window(&run, config.queued, &window);

    struct measured measured = {hpu_iop_span(&window.iop), window.iop.batches,
                                hpu_usage_of_pbs(&window, run.params.batch_capacity)};
    hpu_window_fini(&window);
    free(run.events);
    return measured;
}

/* An operation on values, each of which is 8 times its maker plus the output; -1 is given. */
struct operation {
    uint32_t word, outputs, level, reg;
    int sources[2];
    bool live;
};

/* Runs the program on symbols. What only moves a value leaves no operation. */
static size_t find_operations(const struct hpu_program *program, struct operation *operations)
{
    int values[HPU_REGISTERS + 4 * SLOTS], last_store[HPU_COUNT(values)], count = 0;

    memset(values, 0xff, sizeof values);
    memset(last_store, 0xff, sizeof last_store);
    for (size_t i = 0; i + 1 < program->count; i++) {
        uint32_t word = program->words[i];
        struct hpu_operands operands = hpu_insn_operands(word);
        struct operation operation = {word, operands.target_count, .sources = {-1, -1}};
        enum hpu_unit unit = hpu_insn_unit(word);

        for (uint32_t s = 0; s < operands.source_count; s++)
            operation.sources[s] = values[operands.sources[s]];
        if (unit == HPU_UNIT_LD && last_store[operands.sources[0]] >= 0) {
            values[operands.target] = operation.sources[0];
            continue;
        }
        for (uint32_t t = 0; t < operands.target_count; t++)
            values[operands.target + t] =
                unit == HPU_UNIT_ST ? operation.sources[0] : 8 * count + (int)t;
        if (unit == HPU_UNIT_ST) {
            if (last_store[operands.target] >= 0)
                operations[last_store[operands.target]].live = false;
            last_store[operands.target] = count;
            operation.live = true;
        }
        operations[count++] = operation;
    }
    for (int i = count; i-- > 0;)
        for (int s = 0; operations[i].live && s < 2; s++)
            if (operations[i].sources[s] >= 0)
                operations[operations[i].sources[s] / 8].live = true;
    return (size_t)count;
}

static uint32_t renamed(const struct operation *operations, const struct operation *operation)
{
    uint32_t word = operation->word & ~(hpu_insn_flushes(operation->word) ? HPU_FLUSH_BIT : 0);
    uint32_t regs[2];

    for (int s = 0; s < 2; s++) {
        int value = operation->sources[s];

        regs[s] = value < 0 ? GIVEN : operations[value / 8].reg + (uint32_t)value % 8;
    }
    if (hpu_insn_unit(word) == HPU_UNIT_ST)
        return hpu_insn_set(word, HPU_FIELD_REG, regs[0]);
    word = hpu_insn_set(word, HPU_FIELD_REG, operation->reg);
    if (hpu_insn_unit(word) != HPU_UNIT_LD)
        word = hpu_insn_set(word, HPU_FIELD_A, regs[0]);
    if (hpu_insn_operands(word).source_count == 2)
        word = hpu_insn_set(word, HPU_FIELD_B, regs[1]);
    return word;
}

/* The live operations, with a register for each value, level by level, and each level's last PBS
 * flushed. Some PBS are put off by a level. Empty if the registers run out. */
static struct hpu_program reschedule(struct operation *operations, size_t count, uint64_t *seed,
                                     uint64_t delay_percent)
{
    struct hpu_program program = {0};
    uint32_t next_reg = 0;

    for (struct operation *at = operations; at < operations + count; at++) {
        at->level = 0;
        for (int s = 0; s < 2; s++) {
            const struct operation *from = &operations[HPU_MAX(at->sources[s], 0) / 8];

            if (at->sources[s] >= 0)
                at->level =
                    HPU_MAX(at->level, from->level + (hpu_insn_unit(from->word) == HPU_UNIT_PBS));
        }
        if (hpu_insn_unit(at->word) == HPU_UNIT_PBS)
            at->level += hpu_random_below(seed, 100) < delay_percent;
        if (at->live && hpu_insn_unit(at->word) != HPU_UNIT_ST) {
            at->reg = (next_reg + at->outputs - 1) / at->outputs * at->outputs;
            next_reg = at->reg + at->outputs;
        }
    }
    for (uint32_t level = 0; next_reg <= GIVEN && level <= 2 * count; level++) {
        size_t last_pbs = SIZE_MAX;

        for (const struct operation *at = operations; at < operations + count; at++) {
            if (!at->live || at->level != level)
                continue;
            last_pbs = hpu_insn_unit(at->word) == HPU_UNIT_PBS ? program.count : last_pbs;
            hpu_program_append(&program, renamed(operations, at));
        }
        if (last_pbs != SIZE_MAX)
            program.words[last_pbs] |= HPU_FLUSH_BIT;
    }
    return program;
}

static void try_to_beat(enum hpu_scheduler_kind scheduler, bool queued)
{
    uint64_t rivals = 0, near = 0;

    for (uint64_t round = 0; round < 600; round++) {
        uint64_t seed = round;
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_program program = hpu_program_random(&seed, 4 + round % (MOST_WORDS - 12));
        struct operation operations[MOST_WORDS];

        program.count--;
        for (unsigned reg = 0; reg < 8; reg++)
            hpu_program_append(&program, hpu_word_memory(HPU_OP_ST, reg, SLOTS - 1 - reg));
        hpu_program_close(&program);
        config.machine = scheduler == HPU_SCHEDULER_BOARD ? *hpu_hardware_v80(scheduler)
                                                          : hpu_hardware_sets[round % 9];
        config.machine.params.batch_capacity = round % 4 ? 12 : 3;
        config.queued = queued;
        config.seed = round;

        struct measured own = measure(config, &program, round % 2);
        size_t count = find_operations(&program, operations);
        cr_assert_leq(own.usage.lower_bound, own.span, "seed %" PRIu64, round);
        cr_assert_leq(hpu_bound_on(&config.machine, &program).time, own.span, "seed %" PRIu64,
                      round);
        for (uint64_t delay = 0; delay <= 40; delay += 20) {
            struct hpu_program rival = reschedule(operations, count, &seed, delay);

            if (rival.count == 0)
                continue;

            struct measured other = measure(config, &rival, false);
            cr_assert_leq(own.usage.lower_bound, other.span, "seed %" PRIu64, round);
            /* A queued IOp's first batch may count for the one before it. */
            cr_assert_leq(own.usage.min_batches, other.batches + queued, "seed %" PRIu64, round);
            cr_assert_leq(other.usage.lower_bound, own.span, "seed %" PRIu64, round);
            rivals++;
            near += other.span - own.usage.lower_bound < other.span / 20;
            hpu_program_fini(&rival);
        }
        hpu_program_fini(&program);
    }
    cr_assert_gt(rivals, 1500);
    cr_assert_gt(near, queued ? 0 : rivals / 4, "%" PRIu64, near);
}

Test(bound, no_schedule_of_the_live_operations_beats_it)
{
    try_to_beat(HPU_SCHEDULER_SIMULATOR, false);
    try_to_beat(HPU_SCHEDULER_BOARD, false);
}

Test(bound, no_schedule_beats_it_between_other_iops)
{
    try_to_beat(HPU_SCHEDULER_SIMULATOR, true);
    try_to_beat(HPU_SCHEDULER_BOARD, true);
}

/* Only small batches are seen, and full ones cost far less for each member. */
Test(bound, small_flushed_batches_do_not_raise_it)
{
    struct hpu_program program = {0};

    for (unsigned i = 0; i < 240; i++) {
        hpu_program_append(&program, hpu_word_pbs(1 + i % 48, 0, 1) | (i % 2 ? HPU_FLUSH_BIT : 0));
        if (i >= 47)
            hpu_program_append(&program, hpu_word_memory(HPU_OP_ST, 1 + (i + 1) % 48, i));
    }

    struct measured flushed = measure(hpu_model_defaults(), &program, false);
    hpu_program_remove_flushes(&program);

    struct measured plain = measure(hpu_model_defaults(), &program, false);
    cr_assert_lt(plain.span, flushed.span / 3);
    cr_assert_leq(flushed.usage.lower_bound, plain.span);
    cr_assert_eq(flushed.usage.live, 193);
    cr_assert_eq(flushed.usage.min_batches, 17);
    hpu_program_fini(&program);
}

Test(bound, the_sample_of_ten_thousand_flushes_does_not_beat_it_without_them)
{
    struct hpu_program program = sample_program(sample("asm/cust_7_v0.hex.zst"));
    struct measured flushed = measure(hpu_model_defaults(), &program, false);

    hpu_program_remove_flushes(&program);
    cr_assert_leq(flushed.usage.lower_bound, measure(hpu_model_defaults(), &program, false).span);
    cr_assert_gt(flushed.usage.lower_bound, 0);
    hpu_program_fini(&program);
}

/* The samples' notes give the best span that an optimiser found, and a bound from the true costs.
 */
Test(bound, it_is_below_the_best_known_firmware_and_close_to_its_published_bound)
{
    static const struct {
        const char *name;
        uint64_t best, bound;
    } known[] = {
        {"add-w16", 1308048, 1261258},      {"add-w64", 3099228, 2998907},
        {"cmp-gt-w64", 2700828, 2613754},   {"div-w32", 55369836, 52708508},
        {"div-w8", 9068508, 8820068},       {"erc-7984-w32", 5191776, 4735599},
        {"erc-7984-w64", 9215700, 8327003}, {"ilog2-w16", 1956588, 1901622},
        {"mul-w16", 3937368, 3855272},      {"mul-w32", 12002796, 11792754},
        {"mul-w64", 47737296, 47625290},    {"muls-w16", 3965088, 3858857},
        {"shift-l-w16", 1703724, 1585797},
    };

    for (size_t i = 0; i < HPU_COUNT(known); i++) {
        struct hpu_program program = sample_program(sample(text("firmware/%s.hex", known[i].name)));
        uint64_t bound = measure(hpu_model_defaults(), &program, false).usage.lower_bound;

        cr_expect_leq(bound, known[i].best, "%s", known[i].name);
        cr_expect_geq(bound, known[i].bound / 100 * 93, "%s: %" PRIu64, known[i].name, bound);
        hpu_program_fini(&program);
    }
}
