#include "hpu/program/limits.h"

#include <stdarg.h>
#include <stdio.h>

#include "hpu/program/assembly.h"

#define LARGEST_CONSTANT 31
#define SSUB_READ_AS_SYNC 1536 /* From this value on, the word's top 8 bits are SYNC's opcode. */

struct walk {
    const struct hpu_limits *limits;
    hpu_breach_handler *handler;
    void *context;
    size_t breaches;
    bool *written; /* For each slot of the heap. */
    size_t index;  /* Of the word in hand. */
    uint32_t word;
};

static void report(struct walk *walk, const char *why)
{
    walk->breaches++;
    walk->handler(walk->context, walk->index, why);
}

HPU_PRINTF(2, 3) static void breach(struct walk *walk, const char *format, ...)
{
    char why[256];
    size_t length = strlen(hpu_assembly_text(walk->word, why));
    va_list arguments;

    why[length++] = ' ';
    va_start(arguments, format);
    vsnprintf(why + length, sizeof why - length, format, arguments);
    va_end(arguments);
    report(walk, why);
}

static void check_slot(struct walk *walk, bool writes)
{
    const struct hpu_limits *limits = walk->limits;
    const uint32_t place = hpu_heap_place(&limits->heap, walk->word), slot = hpu_place_slot(place);
    const uintmax_t last_slot = HPU_MAX(limits->heap.last, HPU_V80_LAST_SLOT);

    if (limits->any_slot)
        return;
    if (hpu_place_is_operand(place)) {
        if (hpu_template_operand(slot) >= limits->operands)
            breach(walk, "names a %s beyond the %ju that the firmware holds (max_operands)",
                   hpu_place_mode(place) == HPU_MEMORY_SOURCE ? "source" : "destination",
                   (uintmax_t)limits->operands);
    } else if (hpu_place_mode(place) == HPU_MEMORY_ABSOLUTE) {
        if (slot > last_slot)
            breach(walk, "names a slot beyond the last of ciphertext memory, @0x%jx", last_slot);
    } else if (slot >= limits->heap.size) {
        breach(walk, "names a slot beyond the heap's %ju (heap_size), %s",
               (uintmax_t)limits->heap.size,
               slot > limits->heap.last ? "outside ciphertext memory"
                                        : "among the application's ciphertexts");
    } else {
        if (!writes && !walk->written[slot])
            breach(walk, "reads a slot of the heap that nothing has written%s",
                   hpu_insn_is_absolute(walk->word)
                       ? "; if it is an operand, set heap_last and heap_size to leave it outside"
                       : "");
        walk->written[slot] = true; /* So that one mistake is named once. */
    }
}

static void check_scalar(struct walk *walk)
{
    const uint32_t value = hpu_insn_get(walk->word, HPU_FIELD_VALUE);
    const bool templated = hpu_insn_get(walk->word, HPU_FIELD_IS_TI);

    if (templated && hpu_template_operand(value) >= HPU_MOST_SCALARS)
        breach(walk, "names a scalar beyond the %d that the firmware holds", HPU_MOST_SCALARS);
    if (!templated && value > LARGEST_CONSTANT)
        breach(walk, "has a constant above %d, and the board keeps only its low 5 bits",
               LARGEST_CONSTANT);
    if (hpu_insn_opcode(walk->word) == HPU_OP_SSUB && value >= SSUB_READ_AS_SYNC)
        breach(walk, "is taken for a SYNC by the loader of tfhe-rs 1.7 and later, which panics");
}

/* What is received under flag 0 is a source, whose template is written like a slot of the heap. */
static void check_transfer(struct walk *walk)
{
    const bool sends = hpu_insn_opcode(walk->word) == HPU_OP_NOTIFY;
    const bool fetches_source = hpu_insn_get(walk->word, HPU_FIELD_TRANSFER_FLAG) == 0;

    if (sends && fetches_source)
        breach(walk, "uses flag 0, which is reserved: a board can be sent F1 to F63");
    if (sends || (!fetches_source && hpu_insn_get(walk->word, HPU_FIELD_TRANSFER_NODE)))
        check_slot(walk, !sends);
}

static void check_word(struct walk *walk)
{
    const enum hpu_unit unit = hpu_insn_unit(walk->word);
    struct hpu_error err;

    if (hpu_insn_is_transfer(walk->word)) {
        check_transfer(walk);
        return;
    }
    if (hpu_program_check_word(walk->word, walk->limits->registers, &err) < 0)
        report(walk, err.message);
    if (hpu_program_check_group(walk->word, &err) < 0)
        report(walk, err.message);
    if (unit <= HPU_UNIT_ST)
        check_slot(walk, unit == HPU_UNIT_ST);
    else if (hpu_insn_is_scalar(walk->word))
        check_scalar(walk);
}

size_t hpu_limits_check(const struct hpu_program *program, const struct hpu_limits *limits,
                        hpu_breach_handler *handler, void *context)
{
    const size_t body = hpu_program_body(program);
    struct walk walk = {.limits = limits,
                        .handler = handler,
                        .context = context,
                        .written = hpu_alloc(limits->heap.size + 1, sizeof *walk.written)};

    for (size_t i = 0; i < program->count; i++) {
        walk.index = i;
        walk.word = program->words[i];
        check_word(&walk);
        if (i + 1 == HPU_MAX(body, 1) && body < HPU_LEAST_INSTRUCTIONS)
            breach(&walk, "ends the program, but the loader panics on fewer than %d instructions",
                   HPU_LEAST_INSTRUCTIONS);
    }
    hpu_free(walk.written);
    return walk.breaches;
}
