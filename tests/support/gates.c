#include "tests/support/gates.h"

#include "clients/mockup/circuit.h"

#define TI_MARK 1024 /* A constant that stands for TI[0].0 until the circuit is compiled. */
#define IS(name) (strcmp(operation, name) == 0)
#define HAS(part) (strstr(operation, part) != NULL)

const char *const gates_operations[] = {
    "ADD",      "SUB",      "MUL",      "MOD",          "BW_AND",       "BW_OR",    "BW_XOR",
    "OVF_ADD",  "OVF_SUB",  "OVF_MUL",  "DIV",          "CMP_GT",       "CMP_GTE",  "CMP_LT",
    "CMP_LTE",  "CMP_EQ",   "CMP_NEQ",  "IF_THEN_ELSE", "IF_THEN_ZERO", "ERC_7984", "SHIFT_L",
    "SHIFT_R",  "ROT_L",    "ROT_R",    "ILOG2",        "COUNT0",       "COUNT1",   "LEAD0",
    "LEAD1",    "TRAIL0",   "TRAIL1",   "BW_NOT",       "MEMCPY",       "ADDS",     "SUBS",
    "SSUB",     "MULS",     "DIVS",     "MODS",         "OVF_ADDS",     "OVF_SUBS", "OVF_SSUB",
    "OVF_MULS", "SHIFTS_L", "SHIFTS_R", "ROTS_L",       "ROTS_R",       NULL};

enum gate { AND = 7, OR = 8, XOR = 9, SPLIT = 71 }; /* Upstream's tables. */

struct bits {
    hpu_digit at[256];
    unsigned count;
};

static struct hpu_circuit *circuit;
static const struct gates_request *request;
static struct hpu_operand_map *operands;
static hpu_digit zero;

static hpu_digit gate(enum gate table, hpu_digit a, hpu_digit b)
{
    return hpu_circuit_pbs(circuit, table, hpu_circuit_alu(circuit, HPU_OP_MAC, a, b, 4));
}

static hpu_digit opposite(hpu_digit a)
{
    return hpu_circuit_alu(circuit, HPU_OP_SSUB, a, 0, 1);
}

static struct bits resized(struct bits a, unsigned count)
{
    while (a.count < count)
        a.at[a.count++] = zero;
    a.count = count;
    return a;
}

static struct bits single(hpu_digit bit)
{
    return (struct bits){.at = {bit}, .count = 1};
}

static struct bits inverted(struct bits a)
{
    for (unsigned i = 0; i < a.count; i++)
        a.at[i] = opposite(a.at[i]);
    return a;
}

static unsigned declare(struct hpu_operand_list *list, const unsigned *firsts, unsigned bits)
{
    list->items[list->count].digits = (bits + 1) / 2;
    list->items[list->count].first = firsts[list->count];
    return firsts[list->count++];
}

static struct bits take(unsigned bits, bool scalar)
{
    const unsigned first = scalar ? 0 : declare(&operands->sources, request->sources, bits);
    struct bits a = {.count = bits};

    for (unsigned i = 0; i < bits; i += 2) {
        const unsigned constant =
            request->scalar_templated ? TI_MARK + i / 2 : (unsigned)(request->scalar >> i & 3);

        a.at[i] = hpu_circuit_pbs(circuit, SPLIT,
                                  scalar ? hpu_circuit_alu(circuit, HPU_OP_ADDS, zero, 0, constant)
                                         : hpu_circuit_input(circuit, first + i / 2));
        a.at[i + 1] = a.at[i] + 1;
    }
    return a;
}

static void give(struct bits a)
{
    const unsigned first = declare(&operands->destinations, request->destinations, a.count);

    a = resized(a, a.count + 1);
    for (unsigned i = 0; i + 1 < a.count; i += 2)
        hpu_circuit_output(circuit, first + i / 2,
                           hpu_circuit_alu(circuit, HPU_OP_MAC, a.at[i + 1], a.at[i], 2));
}

/* The carry out is left just above the sum. */
static struct bits sum(struct bits a, struct bits b, hpu_digit carry)
{
    for (unsigned i = 0; i < a.count; i++) {
        const hpu_digit half = gate(XOR, a.at[i], b.at[i]), both = gate(AND, a.at[i], b.at[i]);

        a.at[i] = gate(XOR, half, carry);
        carry = gate(OR, both, gate(AND, half, carry));
    }
    a.at[a.count] = carry;
    return a;
}

/* Likewise the borrow. */
static struct bits difference(struct bits a, struct bits b)
{
    return inverted(sum(inverted(a), b, zero));
}

static struct bits either(hpu_digit condition, struct bits a, struct bits b)
{
    for (unsigned i = 0; i < a.count; i++)
        a.at[i] = gate(XOR, b.at[i], gate(AND, condition, gate(XOR, a.at[i], b.at[i])));
    return a;
}

static struct bits moved(struct bits a, int by, bool rotates)
{
    struct bits result = a;
    const int count = (int)a.count;

    for (int i = 0; i < count; i++)
        result.at[i] =
            rotates || (i - by >= 0 && i - by < count) ? a.at[(i - by + count) % count] : zero;
    return result;
}

static hpu_digit any(struct bits a, unsigned from)
{
    hpu_digit found = zero;

    while (from < a.count)
        found = gate(OR, found, a.at[from++]);
    return found;
}

static unsigned length_of(unsigned value)
{
    return 32 - (unsigned)__builtin_clz(value);
}

static void multiply(struct bits a, struct bits b, bool overflows)
{
    const struct bits nothing = resized(single(zero), overflows ? 2 * a.count : a.count);
    struct bits product = nothing;

    for (unsigned i = 0; i < b.count; i++)
        product =
            sum(product, either(b.at[i], moved(resized(a, nothing.count), (int)i, false), nothing),
                zero);
    give(resized(product, a.count));
    if (overflows)
        give(single(any(product, a.count)));
}

static void divide(struct bits a, struct bits b, bool with_quotient)
{
    struct bits rest = resized(single(zero), a.count + 1);

    for (unsigned i = a.count; i-- > 0;) {
        rest = moved(rest, 1, false);
        rest.at[0] = a.at[i];

        const struct bits less = difference(rest, resized(b, rest.count));
        a.at[i] = opposite(less.at[less.count]);
        rest = either(a.at[i], less, rest);
    }
    if (with_quotient)
        give(a);
    give(resized(rest, a.count));
}

static void tally(const char *operation, struct bits a)
{
    struct bits total = resized(single(zero), length_of(a.count - IS("ILOG2")));

    a = HAS("0") || IS("ILOG2") ? inverted(a) : a;
    for (unsigned i = 1; HAS("TRAIL") && i < a.count; i++)
        a.at[i] = gate(AND, a.at[i], a.at[i - 1]);
    for (unsigned i = a.count - 1; (HAS("LEAD") || IS("ILOG2")) && i-- > 0;)
        a.at[i] = gate(AND, a.at[i], a.at[i + 1]);
    for (unsigned i = IS("ILOG2"); i < a.count; i++)
        total = sum(total, resized(single(zero), total.count),
                    IS("ILOG2") ? opposite(a.at[i]) : a.at[i]);
    give(total);
}

static void compare(const char *operation, struct bits a, struct bits b)
{
    const struct bits less = IS("CMP_GT") || IS("CMP_LTE") ? difference(b, a) : difference(a, b);
    const hpu_digit bit = HAS("EQ") ? any(less, 0) : less.at[less.count];

    give(single(HAS("TE") || IS("CMP_EQ") ? opposite(bit) : bit));
}

static void build_of_two(const char *operation, struct bits a, struct bits b)
{
    if (HAS("ADD") || HAS("SUB")) {
        a = HAS("ADD") ? sum(a, b, zero) : HAS("SSUB") ? difference(b, a) : difference(a, b);
        give(a);
        if (HAS("OVF"))
            give(single(a.at[a.count]));
    } else if (HAS("MUL")) {
        multiply(a, b, HAS("OVF"));
    } else if (HAS("DIV") || HAS("MOD")) {
        divide(a, b, HAS("DIV"));
    } else if (HAS("CMP")) {
        compare(operation, a, b);
    } else if (IS("IF_THEN_ELSE")) {
        give(either(take(1, false).at[0], a, b));
    } else if (IS("ERC_7984")) {
        const struct bits amount = take(a.count, false), less = difference(a, amount);

        give(either(less.at[less.count], a, less));
        give(either(less.at[less.count], b, sum(b, amount, zero)));
    } else {
        for (unsigned i = 0; i < a.count; i++)
            a.at[i] = gate(HAS("AND") ? AND : HAS("XOR") ? XOR : OR, a.at[i], b.at[i]);
        give(a);
    }
}

static void build(const char *operation, unsigned bits)
{
    const bool scalar = HAS("S_") || HAS("SSUB") || operation[strlen(operation) - 1] == 'S';
    struct bits a = take(bits, false);

    if (IS("MEMCPY")) {
        declare(&operands->destinations, request->destinations, bits);
        for (unsigned i = 0; i < bits / 2; i++)
            hpu_circuit_output(circuit, *request->destinations + i,
                               hpu_circuit_input(circuit, *request->sources + i));
    } else if (IS("BW_NOT")) {
        give(inverted(a));
    } else if (HAS("0") || HAS("1") || IS("ILOG2")) {
        tally(operation, a);
    } else if (IS("IF_THEN_ZERO")) {
        give(either(take(1, false).at[0], a, resized(single(zero), bits)));
    } else if (HAS("SHIFT") || HAS("ROT")) {
        const struct bits amount = take(length_of(bits - 1), scalar);

        for (unsigned i = 0; i < amount.count; i++)
            a = either(amount.at[i], moved(a, HAS("_L") ? 1 << i : -(1 << i), HAS("ROT")), a);
        give(a);
    } else {
        build_of_two(operation, a, take(bits, scalar));
    }
}

struct hpu_program gates_program(const struct gates_request *wanted, struct hpu_operand_map *map)
{
    circuit = hpu_circuit_new();
    request = wanted;
    operands = map;
    map->sources.count = map->destinations.count = 0;
    zero = hpu_circuit_input(circuit, *request->sources);
    zero = hpu_circuit_alu(circuit, HPU_OP_SUB, zero, zero, 0);
    build(request->operation, request->bits);

    struct hpu_program program = hpu_circuit_compile(circuit);
    program.count = hpu_program_body(&program);
    for (uint32_t *word = program.words; word < program.words + program.count; word++)
        if (hpu_insn_is_scalar(*word) && hpu_insn_get(*word, HPU_FIELD_VALUE) >= TI_MARK)
            *word = hpu_insn_set(hpu_insn_set(*word, HPU_FIELD_IS_TI, 1), HPU_FIELD_VALUE,
                                 hpu_insn_get(*word, HPU_FIELD_VALUE) - TI_MARK);
    return program;
}
