#include "hpu/compute/hypothesis.h"

#include "base/random.h"

#define LEAST_RUNS 16
#define WORK 600000 /* Steps of one search, unless its least number of runs takes more. */

static size_t affordable_runs(const struct hpu_executor *executor)
{
    return HPU_MAX(WORK / executor->step_count, LEAST_RUNS);
}

static hpu_number draw(uint64_t *random, uint64_t turn, int type, unsigned bits, hpu_number other)
{
    if (type == HPU_WHOLE)
        return hpu_number_draw(random, turn, bits, other);
    return hpu_random_below(random, type == HPU_BOOLEAN ? 2 : bits);
}

/* The last operand goes through every kind at every bit, against the first. That is the amount of a
 * transfer, which is then added to the middle one. */
static void draw_calls(const struct hpu_hypothesis *hypothesis, uint64_t *random, uint64_t *turn,
                       struct hpu_call *calls)
{
    const struct hpu_operation *operation = hypothesis->operation;
    const size_t last = strlen(operation->sources) - 1 + !!hypothesis->executor->scalars.count;
    const int last_type = operation->scalar ? (int)operation->scalar : operation->sources[last];
    const unsigned bits = hypothesis->bits;

    /* A stride that no width shares a factor with spreads even one run over the bits. */
    for (struct hpu_call *call = calls; call < calls + HPU_TRIALS; call++, *turn += 131) {
        const uint64_t other_turn = hpu_random(random);

        call->bits = bits;
        call->in[1] = hypothesis->scalar;
        call->in[2] = 0;
        if (last == 0) {
            call->in[0] = hpu_number_draw(random, *turn, bits, hypothesis->scalar);
            continue;
        }
        call->in[0] = hpu_number_draw(random, other_turn % 3 ? other_turn : 0, bits, 0);
        call->in[last] = draw(random, *turn, last_type, bits, call->in[0]);
        if (last == 2)
            call->in[1] = hpu_number_draw(random, hpu_random(random), bits, call->in[2]);
    }
}

static void put_source(struct hpu_port *ports, size_t digits, const struct hpu_call *calls,
                       size_t source)
{
    hpu_number numbers[HPU_TRIALS];

    for (unsigned t = 0; t < HPU_TRIALS; t++)
        numbers[t] = calls[t].in[source];
    hpu_numbers_put(ports, digits, numbers);
}

static void run(const struct hpu_hypothesis *hypothesis, const struct hpu_call *calls)
{
    const struct hpu_ports *scalars = &hypothesis->executor->scalars;

    for (size_t i = 0; hypothesis->operation->sources[i]; i++)
        put_source(hypothesis->sources[i].first, hypothesis->sources[i].digits, calls, i);
    if (scalars->count > 0)
        put_source(scalars->items, scalars->count, calls, 1);
    hpu_executor_run(hypothesis->executor);
}

/* Sets `out` to what the program gave. Returns whether all its digits are clean. */
static bool read_results(const struct hpu_hypothesis *hypothesis, unsigned trial,
                         struct hpu_call *call)
{
    bool clean = true;

    for (size_t i = 0; hypothesis->operation->destinations[i]; i++)
        clean &= hpu_number_get(hypothesis->destinations[i].first,
                                hypothesis->destinations[i].digits, trial, &call->out[i]);
    return clean;
}

/* Whether the last run gave these calls' results, and at least one of them is defined. */
static bool agrees(const struct hpu_hypothesis *hypothesis, struct hpu_call *calls)
{
    struct hpu_digit defined;
    bool any_defined = false;

    for (unsigned t = 0; t < HPU_TRIALS; t++)
        any_defined |= defined.in_trial[t] =
            hpu_operation_compute(hypothesis->operation, &calls[t]);
    for (size_t i = 0; hypothesis->operation->destinations[i]; i++) {
        const struct hpu_port_range *result = &hypothesis->destinations[i];
        hpu_number expected[HPU_TRIALS], all = 0;

        for (unsigned t = 0; t < HPU_TRIALS; t++)
            all |= expected[t] = defined.in_trial[t] ? calls[t].out[i] : 0;
        if (all > hpu_number_mask(result->digits * HPU_DIGIT_BITS) ||
            !hpu_numbers_match(result->first, result->digits, expected, &defined))
            return false;
    }
    return any_defined;
}

/* As `solve` wants them. */
static void draw_probes(unsigned bits, struct hpu_call *calls)
{
    const hpu_number first[] = {0, 1, hpu_number_mask(bits)};
    uint64_t random = 0;

    for (unsigned t = 0; t < HPU_TRIALS; t++)
        calls[t] = (struct hpu_call){
            .bits = bits,
            .in[0] = t < HPU_COUNT(first) ? first[t] : hpu_number_draw(&random, 0, bits, 0)};
}

static bool agrees_with_scalar(const struct hpu_hypothesis *hypothesis, struct hpu_call *calls,
                               hpu_number scalar)
{
    for (unsigned t = 0; t < HPU_TRIALS; t++)
        calls[t].in[1] = scalar;
    return agrees(hypothesis, calls);
}

static bool solve(struct hpu_hypothesis *hypothesis, struct hpu_call *calls)
{
    draw_probes(hypothesis->bits, calls);
    run(hypothesis, calls);
    for (unsigned t = 0; t < HPU_TRIALS; t++)
        if (!read_results(hypothesis, t, &calls[t]))
            return false;
    hypothesis->scalar = hypothesis->operation->solve(calls);
    return agrees_with_scalar(hypothesis, calls, hypothesis->scalar);
}

/* A run for each bit of the width takes every kind of number four times at every bit. */
bool hpu_hypothesis_holds(struct hpu_hypothesis *hypothesis)
{
    const size_t runs =
        HPU_MIN(HPU_MAX(hypothesis->bits, LEAST_RUNS), affordable_runs(hypothesis->executor));
    struct hpu_call calls[HPU_TRIALS];
    uint64_t random = 0, turn = 0;

    if (hpu_hypothesis_has_scalar_built_in(hypothesis) && !solve(hypothesis, calls))
        return false;
    for (size_t done = 0; done < runs; done++) {
        draw_calls(hypothesis, &random, &turn, calls);
        run(hypothesis, calls);
        if (!agrees(hypothesis, calls))
            return false;
    }
    return true;
}

/* The constants of some steps, which all have one opcode and one value, with their low bit flipped.
 */
struct change {
    size_t from, to;
    unsigned opcode, constant;
    size_t flipped; /* How many steps. Several may stand for every digit of that value. */
};

static size_t flip(struct hpu_executor *executor, struct change change)
{
    size_t flipped = 0;

    for (size_t i = change.from; i < change.to; i++) {
        struct hpu_executor_step *step = &executor->steps[i];

        if (hpu_insn_opcode(step->word) == change.opcode &&
            hpu_insn_get(step->word, HPU_FIELD_VALUE) == change.constant) {
            step->b ^= 1;
            flipped++;
        }
    }
    return flipped;
}

/* The digits of the scalar that the last run shows to have been flipped, as bits. */
static uint64_t flipped_digits(const struct hpu_hypothesis *hypothesis, struct change change,
                               struct hpu_call *calls)
{
    hpu_number all_flipped = hypothesis->scalar;
    uint64_t all = 0;

    for (unsigned digit = 0; digit < hypothesis->bits / HPU_DIGIT_BITS; digit++) {
        const hpu_number bit = (hpu_number)1 << digit * HPU_DIGIT_BITS;

        if ((hypothesis->scalar >> digit * HPU_DIGIT_BITS & 3) != change.constant)
            continue;
        if (agrees_with_scalar(hypothesis, calls, hypothesis->scalar ^ bit))
            return UINT64_C(1) << digit;
        all_flipped ^= bit;
        all |= UINT64_C(1) << digit;
    }
    return (size_t)__builtin_popcountll(all) <= change.flipped &&
                   agrees_with_scalar(hypothesis, calls, all_flipped)
               ? all
               : 0;
}

static void try_change(const struct hpu_hypothesis *hypotheses, size_t count, struct change change,
                       uint64_t *digits)
{
    struct hpu_call calls[HPU_TRIALS];

    if ((change.flipped = flip(hypotheses->executor, change)) == 0)
        return;
    draw_probes(hypotheses->bits, calls);
    run(hypotheses, calls);
    flip(hypotheses->executor, change);
    for (size_t i = 0; i < count; i++)
        if (hypotheses[i].operation->scalar && hypotheses[i].bits == hypotheses->bits)
            digits[i] |= flipped_digits(&hypotheses[i], change, calls);
}

void hpu_hypotheses_find_digits(const struct hpu_hypothesis *hypotheses, size_t count,
                                unsigned *found)
{
    const struct hpu_executor *executor = hypotheses->executor;
    uint64_t *digits = hpu_alloc(count, sizeof *digits);
    size_t runs = affordable_runs(executor);

    /* A program may use a digit many times, */
    struct change change = {.to = executor->step_count};
    for (change.opcode = HPU_OP_ADDS; change.opcode <= HPU_OP_MULS; change.opcode++)
        for (change.constant = 0; change.constant <= 3; change.constant++)
            try_change(hypotheses, count, change, digits);

    /* or once, among constants of its own. */
    for (size_t i = 0; i < executor->step_count && runs > 0; i++) {
        const uint32_t word = executor->steps[i].word;

        change = (struct change){.from = i,
                                 .to = i + 1,
                                 .opcode = hpu_insn_opcode(word),
                                 .constant = hpu_insn_get(word, HPU_FIELD_VALUE)};
        if (hpu_insn_is_scalar(word) && change.constant <= 3) {
            try_change(hypotheses, count, change, digits);
            runs--;
        }
    }
    for (size_t i = 0; i < count; i++)
        found[i] = (unsigned)__builtin_popcountll(digits[i]);
    hpu_free(digits);
}
