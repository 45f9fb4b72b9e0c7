#include "clients/mockup/integer.h"

#include <stdio.h>

#include "clients/mockup/circuit.h"

#define DIGITS HPU_INTEGER_MAX_DIGITS
#define RADIX 4
/* How many digits can be added before the carry space is full. */
#define ADDENDS 5

enum lut {
    LUT_NONE = 0,
    LUT_MSG_ONLY = 1,
    LUT_CARRY_IN_MSG = 3,
    LUT_PRODUCT_LOW = 5,
    LUT_PRODUCT_HIGH = 6,
    LUT_CMP_SIGN = 10,
    LUT_CMP_REDUCE = 11,
    LUT_CMP_GT = 12,
    LUT_CMP_GTE = 13,
    LUT_MANY_GEN_PROP = 18,
    LUT_GEN_PROP_ADD = 22,
    LUT_IF_TRUE_ZEROED = 23,
    LUT_IF_FALSE_ZEROED = 24,
    LUT_IS_SOME = 33,
    LUT_CARRY_IS_NONE = 35,
    LUT_MANY_MSG_SPLIT_SHIFT1 = 43,
    LUT_SOLVE_PROP = 51,
    LUT_MANY_MSG_SPLIT = 71,
};

enum operand { LEFT, RIGHT, RESULT, REMAINDER };

/* Least significant digit first. A column of a product is one too, with up to twice the digits. */
struct number {
    hpu_digit digits[2 * DIGITS];
    unsigned count;
};

static void push(struct number *number, hpu_digit digit)
{
    number->digits[number->count++] = digit;
}

static struct number load(struct hpu_circuit *circuit, enum operand operand, unsigned count)
{
    struct number number = {0};

    for (unsigned i = 0; i < count; i++)
        push(&number, hpu_circuit_input(circuit, operand * DIGITS + i));
    return number;
}

static void store(struct hpu_circuit *circuit, enum operand operand, const struct number *number)
{
    for (unsigned i = 0; i < number->count; i++)
        hpu_circuit_output(circuit, operand * DIGITS + i, number->digits[i]);
}

static hpu_digit plus(struct hpu_circuit *circuit, hpu_digit a, hpu_digit b)
{
    return hpu_circuit_alu(circuit, HPU_OP_ADD, a, b, 0);
}

static hpu_digit pack(struct hpu_circuit *circuit, hpu_digit high, hpu_digit low)
{
    return hpu_circuit_alu(circuit, HPU_OP_MAC, high, low, RADIX);
}

static hpu_digit pbs2(struct hpu_circuit *circuit, enum lut lut, hpu_digit high, hpu_digit low)
{
    return hpu_circuit_pbs(circuit, lut, pack(circuit, high, low));
}

/* Turns sums into digits with Sklansky's prefix network. Returns 2 if there is a carry out, and
 * else 0 or 1. */
static hpu_digit propagate(struct hpu_circuit *circuit, struct number *sums)
{
    hpu_digit carries[DIGITS] = {0};

    for (unsigned i = 0; i < sums->count; i++) {
        carries[i] = hpu_circuit_pbs(circuit, LUT_MANY_GEN_PROP, sums->digits[i]);
        sums->digits[i] = carries[i] + 1;
    }
    for (unsigned reach = 1; reach < sums->count; reach *= 2)
        for (unsigned i = 0; i < sums->count; i++)
            if (i & reach)
                carries[i] =
                    pbs2(circuit, LUT_SOLVE_PROP, carries[i], carries[i / reach * reach - 1]);
    for (unsigned i = 1; i < sums->count; i++)
        sums->digits[i] = pbs2(circuit, LUT_GEN_PROP_ADD, carries[i - 1], sums->digits[i]);
    return carries[sums->count - 1];
}

static void add(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    struct number sum = {0};

    for (unsigned i = 0; i < a->count; i++)
        push(&sum, plus(circuit, a->digits[i], b->digits[i]));
    propagate(circuit, &sum);
    store(circuit, RESULT, &sum);
}

/* Digits `i` and `i + 1` in one ciphertext. */
static hpu_digit digit_pair(struct hpu_circuit *circuit, const struct number *number, unsigned i)
{
    if (i + 1 == number->count)
        return number->digits[i];
    return pbs2(circuit, LUT_NONE, number->digits[i + 1], number->digits[i]);
}

/* The sign of each pair of digits, then a tree in which the higher sign wins. */
static void compare(struct hpu_circuit *circuit, const struct number *a, const struct number *b,
                    enum lut verdict)
{
    struct number signs = {0};

    for (unsigned i = 0; i < a->count; i += 2) {
        hpu_digit left = digit_pair(circuit, a, i), right = digit_pair(circuit, b, i);
        hpu_digit sign = hpu_circuit_pbs(circuit, LUT_CMP_SIGN,
                                         hpu_circuit_alu(circuit, HPU_OP_SUB, left, right, 0));

        push(&signs, hpu_circuit_alu(circuit, HPU_OP_ADDS, sign, 0, 1));
    }
    for (; signs.count > 1; signs.count = (signs.count + 1) / 2)
        for (unsigned i = 0; i < signs.count; i += 2)
            signs.digits[i / 2] = i + 1 == signs.count ? signs.digits[i]
                                                       : pbs2(circuit, LUT_CMP_REDUCE,
                                                              signs.digits[i + 1], signs.digits[i]);
    signs.digits[0] = hpu_circuit_pbs(circuit, verdict, signs.digits[0]);
    store(circuit, RESULT, &signs);
}

static void greater(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    compare(circuit, a, b, LUT_CMP_GT);
}

static void at_least(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    compare(circuit, a, b, LUT_CMP_GTE);
}

/* `b` is a boolean. */
static void keep_if(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    struct number kept = {0};

    for (unsigned i = 0; i < a->count; i++)
        push(&kept, pbs2(circuit, LUT_IF_FALSE_ZEROED, b->digits[0], a->digits[i]));
    store(circuit, RESULT, &kept);
}

static hpu_digit total(struct hpu_circuit *circuit, const hpu_digit *digits, unsigned count)
{
    hpu_digit sum = digits[0];

    for (unsigned i = 1; i < count; i++)
        sum = plus(circuit, sum, digits[i]);
    return sum;
}

/* One round of carry-save addition, from the top so that no carry is added in the round that makes
 * it. Returns whether any column was taller than two. */
static bool shorten(struct hpu_circuit *circuit, struct number *columns, unsigned count)
{
    bool any = false;

    for (unsigned c = count; c-- > 0;) {
        struct number column = columns[c];
        unsigned used = 0;

        columns[c].count = 0;
        while (column.count - used > 2) {
            unsigned taken = HPU_MIN(column.count - used, ADDENDS);
            hpu_digit sum = total(circuit, column.digits + used, taken);

            push(&columns[c], hpu_circuit_pbs(circuit, LUT_MSG_ONLY, sum));
            if (c + 1 < count)
                push(&columns[c + 1], hpu_circuit_pbs(circuit, LUT_CARRY_IN_MSG, sum));
            used += taken;
            any = true;
        }
        while (used < column.count)
            push(&columns[c], column.digits[used++]);
    }
    return any;
}

static void multiply(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    struct number columns[DIGITS] = {0}, product = {0};

    for (unsigned c = 0; c < a->count; c++) {
        for (unsigned i = 0; i <= c; i++) {
            hpu_digit pair = pack(circuit, a->digits[i], b->digits[c - i]);

            push(&columns[c], hpu_circuit_pbs(circuit, LUT_PRODUCT_LOW, pair));
            if (c + 1 < a->count)
                push(&columns[c + 1], hpu_circuit_pbs(circuit, LUT_PRODUCT_HIGH, pair));
        }
    }
    while (shorten(circuit, columns, a->count))
        continue;
    for (unsigned c = 0; c < a->count; c++)
        push(&product, total(circuit, columns[c].digits, columns[c].count));
    propagate(circuit, &product);
    store(circuit, RESULT, &product);
}

/* Shifts `bit` in from below, keeping `count` digits. */
static struct number shift_in(struct hpu_circuit *circuit, const struct number *number,
                              hpu_digit bit, unsigned count)
{
    struct number shifted = {0};

    for (unsigned i = 0; i < number->count; i++) {
        hpu_digit halves = hpu_circuit_pbs(circuit, LUT_MANY_MSG_SPLIT_SHIFT1, number->digits[i]);

        push(&shifted, plus(circuit, halves, bit));
        bit = halves + 1;
    }
    if (shifted.count < count)
        push(&shifted, bit);
    return shifted;
}

/* 1 if any digit from `first` on is not 0. */
static hpu_digit is_some(struct hpu_circuit *circuit, const struct number *number, unsigned first)
{
    struct number parts = {0};

    for (unsigned i = first; i < number->count; i += ADDENDS)
        push(&parts, hpu_circuit_pbs(
                         circuit, LUT_IS_SOME,
                         total(circuit, number->digits + i, HPU_MIN(number->count - i, ADDENDS))));
    return parts.count == 1
               ? parts.digits[0]
               : hpu_circuit_pbs(circuit, LUT_IS_SOME, total(circuit, parts.digits, parts.count));
}

static hpu_digit invert(struct hpu_circuit *circuit, hpu_digit digit)
{
    return hpu_circuit_alu(circuit, HPU_OP_SSUB, digit, 0, RADIX - 1);
}

/* a - b is ~(~a + b). Returns 2 if b is the larger, and else 0 or 1. */
static hpu_digit borrow(struct hpu_circuit *circuit, const struct number *a, const struct number *b,
                        struct number *inverted)
{
    for (unsigned i = 0; i < a->count; i++)
        push(inverted, plus(circuit, invert(circuit, a->digits[i]), b->digits[i]));
    return propagate(circuit, inverted);
}

static void subtract(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    struct number difference = {0};

    borrow(circuit, a, b, &difference);
    for (unsigned i = 0; i < difference.count; i++)
        difference.digits[i] = invert(circuit, difference.digits[i]);
    store(circuit, RESULT, &difference);
}

/* Subtracts the divisor if it fits, and returns whether it did. If the divisor has more digits than
 * the remainder, `longer` says whether they are in use. */
static hpu_digit try_subtracting(struct hpu_circuit *circuit, struct number *remainder,
                                 const struct number *divisor, hpu_digit longer)
{
    struct number sum = {0};
    hpu_digit excess =
        borrow(circuit, remainder, divisor, &sum); /* 2 or more if it does not fit. */

    if (remainder->count < divisor->count)
        excess = hpu_circuit_alu(circuit, HPU_OP_MAC, longer, excess, 2);

    hpu_digit fits = hpu_circuit_pbs(circuit, LUT_CARRY_IS_NONE,
                                     hpu_circuit_alu(circuit, HPU_OP_ADDS, excess, 0, 2));
    for (unsigned i = 0; i < remainder->count; i++) {
        hpu_digit reduced =
            pbs2(circuit, LUT_IF_FALSE_ZEROED, fits, invert(circuit, sum.digits[i]));
        hpu_digit kept = pbs2(circuit, LUT_IF_TRUE_ZEROED, fits, remainder->digits[i]);

        remainder->digits[i] = plus(circuit, reduced, kept);
    }
    return fits;
}

/* Restoring division, a bit at a time: a long chain of small batches. */
static void divide(struct hpu_circuit *circuit, const struct number *a, const struct number *b)
{
    struct number quotient = {.count = a->count}, remainder = {0};

    for (unsigned i = a->count; i-- > 0;) {
        hpu_digit bits = hpu_circuit_pbs(circuit, LUT_MANY_MSG_SPLIT, a->digits[i]), fits[2];
        hpu_digit longer = i > 0 ? is_some(circuit, b, a->count - i) : 0;

        for (unsigned bit = 2; bit-- > 0;) {
            remainder = shift_in(circuit, &remainder, bits + bit, a->count - i);
            fits[bit] = try_subtracting(circuit, &remainder, b, longer);
        }
        quotient.digits[i] = hpu_circuit_pbs(
            circuit, LUT_MSG_ONLY, hpu_circuit_alu(circuit, HPU_OP_MAC, fits[1], fits[0], 2));
    }
    store(circuit, RESULT, &quotient);
    store(circuit, REMAINDER, &remainder);
}

struct hpu_program hpu_integer_program(enum hpu_integer_op op, unsigned bits)
{
    static const struct {
        const char *name;
        void (*build)(struct hpu_circuit *, const struct number *, const struct number *);
    } ops[] = {{"ADD", add},          {"CMP", greater},          {"MUL", multiply}, {"DIV", divide},
               {"CMP_GTE", at_least}, {"IF_THEN_ZERO", keep_if}, {"SUB", subtract}};
    struct hpu_circuit *circuit = hpu_circuit_new();
    struct number a = load(circuit, LEFT, bits / 2), b = load(circuit, RIGHT, bits / 2);

    ops[op].build(circuit, &a, &b);

    struct hpu_program program = hpu_circuit_compile(circuit);
    snprintf(program.label, sizeof program.label, "%s %u", ops[op].name, bits);
    return program;
}
