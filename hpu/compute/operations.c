#include "hpu/compute/operations.h"

#define A (call->in[0])
#define B (call->in[1])
#define C (call->in[2])
#define BITS (call->bits)
#define MASK hpu_number_mask(BITS)

static unsigned ones(hpu_number x)
{
    return (unsigned)(__builtin_popcountll((uint64_t)x) +
                      __builtin_popcountll((uint64_t)(x >> 64)));
}

/* Up to its highest 1. */
static unsigned length(hpu_number x)
{
    if (x >> 64)
        return 128 - (unsigned)__builtin_clzll((uint64_t)(x >> 64));
    return x ? 64 - (unsigned)__builtin_clzll((uint64_t)x) : 0;
}

static unsigned trailing_ones(hpu_number x)
{
    return ones(x & ~(x + 1));
}

static hpu_number rotated_left(hpu_number x, hpu_number by, unsigned bits)
{
    return by % bits == 0 ? x : x << by | x >> (bits - by);
}

/* A function for an operation: where it is defined, and then its results. */
#define COMPUTES(function, defined, ...)                             \
    static bool function(struct hpu_call *call)                      \
    {                                                                \
        if (!(defined))                                              \
            return false;                                            \
        const hpu_number out[HPU_MOST_DESTINATIONS] = {__VA_ARGS__}; \
        memcpy(call->out, out, sizeof out);                          \
        return true;                                                 \
    }

/* clang-format off */
COMPUTES(add,          true,     A + B, B > MASK - A)
COMPUTES(subtract,     true,     A - B, A < B)
COMPUTES(subtract_from, true,    B - A, B < A)
COMPUTES(multiply,     true,     A * B, A != 0 && B > MASK / A)
COMPUTES(divide,       B != 0,   A / B, A % B)
COMPUTES(modulo,       B != 0,   A % B)
COMPUTES(bits_and,     true,     A & B)
COMPUTES(bits_or,      true,     A | B)
COMPUTES(bits_xor,     true,     A ^ B)
COMPUTES(bits_not,     true,     ~A)
COMPUTES(copy,         true,     A)
COMPUTES(greater,      true,     A > B)
COMPUTES(at_least,     true,     A >= B)
COMPUTES(less,         true,     A < B)
COMPUTES(at_most,      true,     A <= B)
COMPUTES(equal,        true,     A == B)
COMPUTES(unequal,      true,     A != B)
COMPUTES(if_then_else, true,     C ? A : B)
COMPUTES(if_then_zero, true,     B ? A : 0)
COMPUTES(transfer,     true,     A < C ? A : A - C, A < C ? B : B + C)
COMPUTES(shift_left,   B < BITS, A << B)
COMPUTES(shift_right,  B < BITS, A >> B)
COMPUTES(rotate_left,  B < BITS, rotated_left(A, B, BITS))
COMPUTES(rotate_right, B < BITS, rotated_left(A, BITS - B, BITS))
COMPUTES(logarithm,    A != 0,   length(A) - 1)
COMPUTES(count0,       true,     BITS - ones(A))
COMPUTES(count1,       true,     ones(A))
COMPUTES(lead0,        true,     BITS - length(A))
COMPUTES(lead1,        true,     BITS - length(A ^ MASK))
COMPUTES(trail0,       true,     trailing_ones(A ^ MASK))
COMPUTES(trail1,       true,     trailing_ones(A))
/* clang-format on */

enum { OF_ZERO, OF_ONE, OF_LARGEST };

static hpu_number result_for_zero(const struct hpu_call calls[HPU_TRIALS])
{
    return calls[OF_ZERO].out[0];
}

static hpu_number minus_result_for_zero(const struct hpu_call calls[HPU_TRIALS])
{
    return -calls[OF_ZERO].out[0] & hpu_number_mask(calls->bits);
}

static hpu_number result_for_one(const struct hpu_call calls[HPU_TRIALS])
{
    return calls[OF_ONE].out[0];
}

static hpu_number amount_left(const struct hpu_call calls[HPU_TRIALS])
{
    return trailing_ones(~calls[OF_ONE].out[0]);
}

static hpu_number amount_shifted_right(const struct hpu_call calls[HPU_TRIALS])
{
    return calls->bits - length(calls[OF_LARGEST].out[0]);
}

static hpu_number amount_rotated_right(const struct hpu_call calls[HPU_TRIALS])
{
    return (calls->bits - amount_left(calls)) % calls->bits;
}

/* Each source less its remainder is a multiple of the divisor. */
static hpu_number common_divisor(const struct hpu_call calls[HPU_TRIALS], unsigned remainder)
{
    hpu_number divisor = 0;

    for (const struct hpu_call *call = calls; call < calls + HPU_TRIALS; call++)
        for (hpu_number multiple = (A - call->out[remainder]) & MASK, rest; multiple != 0;
             multiple = rest) {
            rest = divisor % multiple;
            divisor = multiple;
        }
    return divisor;
}

static hpu_number divisor_of_division(const struct hpu_call calls[HPU_TRIALS])
{
    return common_divisor(calls, 1);
}

static hpu_number divisor_of_modulo(const struct hpu_call calls[HPU_TRIALS])
{
    return common_divisor(calls, 0);
}

#define IS(name_, sources_, destinations_, compute_) \
    .name = (name_), .sources = (sources_), .destinations = (destinations_), .compute = (compute_)

const struct hpu_operation hpu_operations[] = {
    {IS("ADD", "NN", "N", add), .any_order = true, .has_simd_form = true},
    {IS("SUB", "NN", "N", subtract)},
    {IS("MUL", "NN", "N", multiply), .any_order = true},
    {IS("DIV", "NN", "NN", divide)},
    {IS("MOD", "NN", "N", modulo)},
    {IS("BW_AND", "NN", "N", bits_and), .any_order = true},
    {IS("BW_OR", "NN", "N", bits_or), .any_order = true},
    {IS("BW_XOR", "NN", "N", bits_xor), .any_order = true},
    {IS("OVF_ADD", "NN", "NB", add), .any_order = true},
    {IS("OVF_SUB", "NN", "NB", subtract)},
    {IS("OVF_MUL", "NN", "NB", multiply), .any_order = true},
    {IS("CMP_GT", "NN", "B", greater), .any_order = true, .with_mirror = "CMP_GT/LT"},
    {IS("CMP_LT", "NN", "B", less), .any_order = true, .with_mirror = "CMP_GT/LT"},
    {IS("CMP_GTE", "NN", "B", at_least), .any_order = true, .with_mirror = "CMP_GTE/LTE"},
    {IS("CMP_LTE", "NN", "B", at_most), .any_order = true, .with_mirror = "CMP_GTE/LTE"},
    {IS("CMP_EQ", "NN", "B", equal), .any_order = true},
    {IS("CMP_NEQ", "NN", "B", unequal), .any_order = true},
    {IS("IF_THEN_ELSE", "NNB", "N", if_then_else)},
    {IS("IF_THEN_ZERO", "NB", "N", if_then_zero)},
    {IS("ERC_7984", "NNN", "NN", transfer), .has_simd_form = true},
    {IS("SHIFT_L", "NA", "N", shift_left)},
    {IS("SHIFT_R", "NA", "N", shift_right)},
    {IS("ROT_L", "NA", "N", rotate_left)},
    {IS("ROT_R", "NA", "N", rotate_right)},
    {IS("COUNT0", "N", "T", count0)},
    {IS("COUNT1", "N", "T", count1)},
    {IS("LEAD0", "N", "T", lead0)},
    {IS("LEAD1", "N", "T", lead1)},
    {IS("TRAIL0", "N", "T", trail0)},
    {IS("TRAIL1", "N", "T", trail1)},
    {IS("ILOG2", "N", "A", logarithm)},
    {IS("BW_NOT", "N", "N", bits_not)},
    {IS("MEMCPY", "N", "N", copy)},
    {IS("ADD", "N", "N", add), .squares = true},
    {IS("MUL", "N", "N", multiply), .squares = true},
    {IS("ADDS", "N", "N", add), .scalar = HPU_WHOLE, .solve = result_for_zero},
    {IS("SUBS", "N", "N", subtract), .scalar = HPU_WHOLE, .solve = minus_result_for_zero},
    {IS("SSUB", "N", "N", subtract_from), .scalar = HPU_WHOLE, .solve = result_for_zero},
    {IS("MULS", "N", "N", multiply), .scalar = HPU_WHOLE, .solve = result_for_one},
    {IS("OVF_ADDS", "N", "NB", add), .scalar = HPU_WHOLE, .solve = result_for_zero},
    {IS("OVF_SUBS", "N", "NB", subtract), .scalar = HPU_WHOLE, .solve = minus_result_for_zero},
    {IS("OVF_SSUB", "N", "NB", subtract_from), .scalar = HPU_WHOLE, .solve = result_for_zero},
    {IS("OVF_MULS", "N", "NB", multiply), .scalar = HPU_WHOLE, .solve = result_for_one},
    {IS("DIVS", "N", "NN", divide), .scalar = HPU_WHOLE, .solve = divisor_of_division},
    {IS("MODS", "N", "N", modulo), .scalar = HPU_WHOLE, .solve = divisor_of_modulo},
    {IS("SHIFTS_L", "N", "N", shift_left), .scalar = HPU_AMOUNT, .solve = amount_left},
    {IS("SHIFTS_R", "N", "N", shift_right), .scalar = HPU_AMOUNT, .solve = amount_shifted_right},
    {IS("ROTS_L", "N", "N", rotate_left), .scalar = HPU_AMOUNT, .solve = amount_left},
    {IS("ROTS_R", "N", "N", rotate_right), .scalar = HPU_AMOUNT, .solve = amount_rotated_right},
    {.name = NULL},
};

bool hpu_operation_compute(const struct hpu_operation *operation, struct hpu_call *call)
{
    if (operation->squares)
        B = A;
    if (!operation->compute(call))
        return false;
    call->out[0] &= MASK;
    call->out[1] &= MASK;
    return true;
}
