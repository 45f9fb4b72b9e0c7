/* The optimiser and the checker, against programs run on numbers. */
#include "hpu/optimize/optimize.h"

#include <math.h>

#include "base/random.h"
#include "clients/common/program_file.h"
#include "hpu/model/bound.h"
#include "hpu/program/check.h"
#include "tests/support/harness.h"
#include "tests/support/numeric.h"

SUITE(optimize);

static void free_program(void *program)
{
    hpu_program_fini(program);
    free(program);
}

static const struct hpu_program *kept(struct hpu_program program)
{
    return keep(memcpy(hpu_alloc(1, sizeof program), &program, sizeof program), free_program);
}

static const struct hpu_program *assemble(const char *source)
{
    struct hpu_program_text listing = {0};
    struct hpu_error err;

    cr_assert_eq(hpu_program_text_parse(&listing, hpu_text_of(source), HPU_HEX_AUTO, &err), 0, "%s",
                 err.message);
    free(listing.lines);
    return kept(listing.program);
}

static struct hpu_verdict check(const struct hpu_program *a, const struct hpu_program *b,
                                const struct hpu_hardware *machine)
{
    struct hpu_verdict verdict;
    struct hpu_error err;

    cr_assert_eq(hpu_check(a, b, &machine->heap, &verdict, &err), 0);
    return verdict;
}

static bool agree(const struct hpu_program *a, const struct hpu_program *b,
                  const struct hpu_hardware *machine, uint64_t seed)
{
    const struct numeric_call call = {.seed = seed, .source = -1, .destination = -1};

    return numeric_run(a, machine, call) == numeric_run(b, machine, call);
}

/* A bit for each pair of operands that may be one. */
static unsigned safe_in_place(const struct hpu_program *program, const struct hpu_hardware *machine)
{
    unsigned safe = 0;

    for (int pair = 0; pair < NUMERIC_OPERANDS * NUMERIC_OPERANDS; pair++) {
        struct numeric_call call = {
            .seed = 7, .source = pair / NUMERIC_OPERANDS, .destination = pair % NUMERIC_OPERANDS};
        const uint64_t apart = numeric_run(program, machine, call);

        call.in_place = true;
        safe |= (unsigned)(numeric_run(program, machine, call) == apart) << pair;
    }
    return safe;
}

/* A digest of the instructions, but for their flushes and their order between transfers. */
static uint64_t contents(const struct hpu_program *program)
{
    uint64_t digest = 0;

    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        digest += hpu_mix64(hpu_insn_flushes(word) ? word ^ HPU_FLUSH_BIT : word);
        digest = hpu_insn_is_transfer(word) ? hpu_mix64(digest) : digest;
    }
    return digest;
}

static bool has_templates(const struct hpu_program *program)
{
    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_unit(program->words[i]) <= HPU_UNIT_ST &&
            !hpu_insn_is_absolute(program->words[i]))
            return true;
    return false;
}

static void try_random_programs(uint64_t seed, bool keep_registers)
{
    unsigned faster = 0, safe_in_place_count = 0, rounds = 1500;

    for (unsigned round = 0; round < rounds; round++) {
        struct hpu_model_config model = {.machine = numeric_random_hardware(&seed),
                                         .opportunistic = round % 5 == 0};
        const struct hpu_hardware *machine = &model.machine;
        struct hpu_program input =
            numeric_random_program(&seed, machine, hpu_random_below(&seed, round % 8 ? 80 : 400));
        struct hpu_optimized out;
        struct hpu_error err;

        if (hpu_optimize(&input,
                         &(struct hpu_optimize_options){
                             .model = &model, .keep_registers = keep_registers, .effort = 0.002},
                         &out, &err) < 0) {
            assert_contains(err.message, "stores nothing new");
            cr_assert(agree(&input, &(struct hpu_program){0}, machine, seed));
            hpu_program_fini(&input);
            continue;
        }

        const unsigned was_safe = safe_in_place(&input, machine);
        cr_assert(agree(&input, &out.program, machine, seed), "round %u: other results", round);
        cr_assert((safe_in_place(&out.program, machine) & was_safe) == was_safe, "round %u", round);
        cr_assert(out.before == hpu_model_span(&model, &input, &err) &&
                  out.after == hpu_model_span(&model, &out.program, &err));
        cr_assert(out.after <= out.before && out.changed == (out.after < out.before));
        cr_assert_geq(out.after, hpu_bound_on(machine, &input).time, "round %u", round);
        cr_assert(has_templates(&input) || !has_templates(&out.program));
        cr_assert(!keep_registers || contents(&input) == contents(&out.program));
        faster += out.changed;
        safe_in_place_count += was_safe && has_templates(&input);
        hpu_program_fini(&out.program);
        hpu_program_fini(&input);
    }
    cr_assert(faster > rounds * 2 / 3 && safe_in_place_count > rounds / 4, "%u, %u", faster,
              safe_in_place_count);
}

Test(optimize, a_renamed_random_program_gives_the_same_results_no_slower)
{
    try_random_programs(1, false);
}

Test(optimize, a_reordered_random_program_gives_the_same_results_no_slower)
{
    try_random_programs(2, true);
}

Test(optimize, the_bound_counts_what_is_sent_to_other_boards)
{
#define TWO_PBS "LD R0 TS[0].0\nPBS R1 R0 PbsMsgOnly\nPBS R2 R1 PbsMsgOnly\nST TH.1 R2\n"
    static const struct {
        const char *source;
        uint64_t live_pbs;
    } cases[] = {
        {TWO_PBS, 0},
        {TWO_PBS "NOTIFY N1 F1 TH.2\n", 0},
        {TWO_PBS "NOTIFY N1 F1 TH.1\n", 2},
        {TWO_PBS "NOTIFY N1 F1 @0x7ffe\n", 2},
        {TWO_PBS "NOTIFY N1 F1 TH.1\nST TH.1 R0\n", 2},
        {TWO_PBS "ST TH.1 R1\nNOTIFY N1 F1 TH.1\n", 1},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const struct hpu_bound bound = hpu_bound_on(hpu_hardware_sets, assemble(cases[i].source));

        cr_assert_eq(bound.live_pbs, cases[i].live_pbs, "case %zu", i);
        cr_assert_geq(bound.time, cases[i].live_pbs * hpu_batch_cycles(hpu_hardware_sets, 1));
    }
}

enum mutation { OPCODE, TARGET, SOURCE, OPERAND_ORDER, CONSTANT, TABLE, SLOT, DROP, SWAP, KINDS };

/* Returns false if this kind does not apply at that place. */
static bool mutate(struct hpu_program *program, size_t at, enum mutation kind)
{
    uint32_t *word = &program->words[at];
    const uint32_t was = *word, opcode = hpu_insn_opcode(was);
    const struct hpu_operands operands = hpu_insn_operands(was);
    const enum hpu_unit unit = hpu_insn_unit(was);
    const uint32_t a = hpu_insn_get(was, HPU_FIELD_A), b = hpu_insn_get(was, HPU_FIELD_B);

    if (kind == OPCODE && (opcode == HPU_OP_ADD || opcode == HPU_OP_ADDS || opcode == HPU_OP_SUBS))
        *word = hpu_insn_set(was, HPU_FIELD_OPCODE, opcode + 1);
    if (kind == TARGET && operands.target_count > 0)
        *word ^= operands.target_count;
    if (kind == SOURCE && (unit == HPU_UNIT_ALU || unit == HPU_UNIT_PBS))
        *word = hpu_insn_set(was, HPU_FIELD_A, a ^ 1);
    if (kind == OPERAND_ORDER && operands.source_count == 2)
        *word = hpu_insn_set(hpu_insn_set(was, HPU_FIELD_A, b), HPU_FIELD_B, a);
    if (kind == CONSTANT && (hpu_insn_is_scalar(was) || opcode == HPU_OP_MAC))
        *word ^= hpu_insn_set(0, HPU_FIELD_FACTOR, 8);
    if (kind == TABLE && unit == HPU_UNIT_PBS && operands.target_count == 1)
        *word = hpu_insn_set(was, HPU_FIELD_LUT, 3);
    if (kind == SLOT && unit <= HPU_UNIT_ST)
        *word ^= hpu_insn_set(0, HPU_FIELD_SLOT, 1);
    if (kind == DROP)
        memmove(word, word + 1, (--program->count - at) * sizeof *word);
    if (kind == SWAP && at > 0) {
        word[0] = word[-1];
        word[-1] = was;
    }
    return *word != was;
}

Test(optimize, check_rejects_every_kind_of_mutation_that_changes_a_result)
{
    const struct hpu_hardware *machine = &hpu_hardware_sets[0];
    unsigned changed[KINDS] = {0}, harmless = 0, accepted = 0, unsafe = 0;
    struct hpu_program mutant = {0};
    uint64_t seed = 3;

    for (unsigned round = 0; round < 300; round++) {
        struct hpu_program input = numeric_random_program(&seed, machine, 40);
        const unsigned was_safe = safe_in_place(&input, machine);

        for (unsigned attempt = 0; attempt < 4 * KINDS; attempt++) {
            hpu_program_assign(&mutant, &input);
            if (!mutate(&mutant, hpu_random_below(&seed, input.count), attempt % KINDS))
                continue;

            const enum hpu_finding finding = check(&input, &mutant, machine).finding;
            if (!agree(&input, &mutant, machine, seed)) {
                cr_assert(finding == HPU_SLOT_DIFFERS || finding == HPU_TRANSFER_DIFFERS);
                changed[attempt % KINDS]++;
            } else if ((safe_in_place(&mutant, machine) & was_safe) != was_safe) {
                cr_assert_neq(finding, HPU_SAME);
                unsafe++;
            } else {
                harmless++;
                accepted += finding == HPU_SAME;
            }
        }
        hpu_program_fini(&input);
    }
    hpu_program_fini(&mutant);
    for (size_t kind = 0; kind < KINDS; kind++)
        cr_assert_geq(changed[kind], 5, "kind %zu was hardly tried", kind);
    /* The rest are equal by algebra that it does not know. */
    cr_assert(unsafe > 0 && accepted > harmless / 100 * 98, "%u; %u of %u", unsafe, accepted,
              harmless);
}

Test(optimize, check_names_the_first_difference)
{
    const struct hpu_hardware *v80 = &hpu_hardware_sets[0];
    const char *const copy = "LD R0 TS[0].0\nLD R1 TS[1].0\nST TD[0].0 R0\nST TD[0].1 R1\n";
    struct hpu_verdict verdict =
        check(assemble(copy), assemble("LD R5 TS[0].0\nST TD[0].1 R5\nST TD[0].0 R5\n"), v80);

    cr_assert(verdict.finding == HPU_SLOT_DIFFERS && verdict.results == 2);
    cr_assert_eq(verdict.place, hpu_memory_place(HPU_MEMORY_DESTINATION, 1));

    verdict = check(assemble(copy),
                    assemble("LD R0 TS[0].0\nST TD[0].0 R0\nLD R0 TS[1].0\nST TD[0].1 R0\n"), v80);
    cr_assert(verdict.finding == HPU_IN_PLACE_DIFFERS && verdict.source == 1 &&
              verdict.destination == 0);

    /* TH.1 is @0x7ffe, and scratch unless a transfer names it. */
    const char *const spilt = "LD R0 @1\nST TH.1 R0\nLD R1 @0x7ffe\nST @2 R1\n";
    const char *const direct = "LD R0 @1\nST @2 R0\n", *const notice = "NOTIFY N1 F1 TH.1\n";
    cr_assert_eq(check(assemble(spilt), assemble(direct), v80).finding, HPU_SAME);
    verdict =
        check(assemble(text("%s%s", spilt, notice)), assemble(text("%s%s", direct, notice)), v80);
    cr_assert(verdict.finding == HPU_SLOT_DIFFERS &&
              verdict.place == hpu_memory_place(HPU_MEMORY_HEAP, 1));
    cr_assert_eq(check(assemble(direct), assemble(text("%s%s", direct, notice)), v80).finding,
                 HPU_TRANSFER_DIFFERS);
}

Test(optimize, refuses_what_it_cannot_vouch_for)
{
    static const char *const cases[][2] = {
        {"LD R0 @1\nST @0x7000 R0\n", "stores nothing new outside the heap"},
        {"LD R0 @1\nSYNC\nST @2 R0\n", "instruction 1: a SYNC ends the IOp"},
        {"LD R0 @1\nSYNC iid1 F2\nST @2 R0\n", "instruction 1: an inner SYNC"},
        {"c4048001\n", "does not start at a multiple of 2"},
        {"c0048000\n", "has a table of 2 outputs"},
        {"LD R0 @1\nADD R1 R0 R100\nST @2 R1\n", "cannot be made to fit in 64 registers"},
    };
    const struct hpu_model_config model = hpu_model_defaults();
    struct hpu_optimized out;
    struct hpu_error err;

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        cr_assert_lt(hpu_optimize(assemble(cases[i][0]),
                                  &(struct hpu_optimize_options){.model = &model}, &out, &err),
                     0);
        assert_contains(err.message, cases[i][1]);
    }
}

/* Returns the share of the time that is left. */
static double optimize_sample(enum hpu_scheduler_kind scheduler, const char *path,
                              bool keep_registers, double effort, uint64_t *after)
{
    const struct hpu_model_config model = {.machine = *hpu_hardware_v80(scheduler)};
    struct hpu_program_text listing = {0};
    struct hpu_optimized out;
    struct hpu_error err;

    cr_assert_eq(hpu_program_file_load(&listing, path, HPU_HEX_AUTO, &err), 0);
    cr_assert_eq(hpu_optimize(&listing.program,
                              &(struct hpu_optimize_options){.model = &model,
                                                             .keep_registers = keep_registers,
                                                             .effort = effort},
                              &out, &err),
                 0, "%s: %s", path, err.message);
    hpu_program_text_fini(&listing);
    hpu_program_fini(&out.program);
    *after = out.after;
    return (double)out.after / (double)out.before;
}

/* A tenth of the usual effort, to be quick. The benchmark has the figures at full effort. */
static double firmware_saving(enum hpu_scheduler_kind scheduler, bool keep_registers,
                              double least_for_division)
{
    static const char *const names[] = {
        "add-w16",   "add-w64", "cmp-gt-w64", "div-w32", "div-w8",   "erc-7984-w32", "erc-7984-w64",
        "ilog2-w16", "mul-w16", "mul-w32",    "mul-w64", "muls-w16", "shift-l-w16"};
    const size_t count = HPU_COUNT(names);
    double product = 1;
    uint64_t after;

    for (size_t i = 0; i < count; i++) {
        double left = optimize_sample(scheduler, sample(text("firmware/%s.hex", names[i])),
                                      keep_registers, 0.1, &after);

        cr_assert(!strstr(names[i], "div") || 1 - left >= least_for_division, "%s: %f", names[i],
                  left);
        product *= left;
    }
    return 1 - pow(product, 1.0 / (double)count);
}

Test(optimize, saves_a_sixth_of_upstreams_firmware_and_half_of_its_division)
{
    cr_assert_geq(firmware_saving(HPU_SCHEDULER_SIMULATOR, false, 0.5), 0.16);
    cr_assert_geq(firmware_saving(HPU_SCHEDULER_BOARD, false, 0.49), 0.15);
}

Test(optimize, saves_seven_percent_of_it_with_the_same_registers)
{
    cr_assert_geq(firmware_saving(HPU_SCHEDULER_SIMULATOR, true, 0.2), 0.07);
}

Test(optimize, undoes_the_reuse_of_a_register_and_needless_flushes)
{
    const uint64_t cycles_per_us = 400;
    uint64_t after;

    optimize_sample(HPU_SCHEDULER_SIMULATOR, sample("asm/cust_3_v0.asm"), false, 1, &after);
    cr_assert_lt(after, 800 * cycles_per_us);
    optimize_sample(HPU_SCHEDULER_SIMULATOR, sample("asm/cust_7_v0.asm.zst"), false, 0, &after);
    cr_assert_lt(after, 2060000 * cycles_per_us);
}

/* The lower bound is 9 batches. The best schedule of 10 that was found takes 3,219,684 cycles. */
Test(optimize, finds_the_batch_that_zhcs_addition_can_lose)
{
    uint64_t after;

    optimize_sample(HPU_SCHEDULER_SIMULATOR, sample("zhc/add-w64.asm.zst"), false, 1, &after);
    cr_assert_lt(after, 3200000);
}
