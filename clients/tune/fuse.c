/* Joins programs into one IOp, so that their PBS share batches. */
#include <inttypes.h>
#include <stdio.h>

#include "clients/tune/search.h"
#include "clients/tune/vet.h"
#include "hpu/program/assembly.h"
#include "hpu/program/join.h"

#define NO_ALIASING "operands of different parts must not alias"

struct fusion {
    struct hpu_tune *tune;
    struct hpu_tune_input *inputs; /* One for each file. */
    size_t input_count;
    struct hpu_joined joined;
    struct hpu_tune_input whole; /* The parts one after another, with the tables of them all. */
    struct hpu_optimized result;
    struct hpu_buf comment;
};

/* Takes "2.TS[1]" from the front of `*text`. */
static bool scan_operand(const char **text, enum hpu_operand_role role,
                         struct hpu_part_operand *operand)
{
    char part[10], name[3], number[10];
    int length = 0;

    if (sscanf(*text, " %9[0-9].%2[A-Z][%9[0-9]] %n", part, name, number, &length) != 3 || !length)
        return false;
    *operand = (struct hpu_part_operand){strtoul(part, NULL, 10), strtoul(number, NULL, 10)};
    *text += length;
    return strcmp(name, hpu_operand_role_names[role]) == 0;
}

int hpu_parse_binding(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_binding binding;
    const char *rest = text;

    if (!scan_operand(&rest, HPU_SOURCE, &binding.source) || *rest++ != '=' ||
        !scan_operand(&rest, HPU_DESTINATION, &binding.destination) || *rest)
        return hpu_fail(err, "'%s' is not like 2.TS[1]=1.TD[0]", text);
    hpu_buf_append(target, &binding, sizeof binding);
    return 0;
}

int hpu_parse_drop(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_part_operand operand;
    const char *rest = text;

    if (!scan_operand(&rest, HPU_DESTINATION, &operand) || *rest)
        return hpu_fail(err, "'%s' is not like 1.TD[0]", text);
    hpu_buf_append(target, &operand, sizeof operand);
    return 0;
}

static int refuse_word(const struct hpu_tune_input *input, size_t index, const char *why,
                       struct hpu_error *err)
{
    char place[HPU_PLACE_TEXT_SIZE], text[HPU_INSN_TEXT_SIZE];

    return hpu_fail(err, "%s: %s: %s %s", input->name,
                    hpu_program_text_place(&input->listing, index, place),
                    hpu_assembly_text(input->listing.program.words[index], text), why);
}

static int load(struct fusion *fusion, struct hpu_error *err)
{
    struct hpu_tune *tune = fusion->tune;
    const size_t index = fusion->input_count++;
    struct hpu_tune_input *input = &fusion->inputs[index];
    const struct hpu_program *program = &input->listing.program;

    if (hpu_tune_input_load(tune, index, input, err) < 0 ||
        hpu_tune_vet(tune, input, hpu_hardware_limits(&tune->model.machine), true, err) < 0)
        return -1;
    for (size_t i = 0; i < program->count; i++) {
        if (hpu_insn_is_absolute(program->words[i]))
            return refuse_word(input, i,
                               "has an @ operand, and only templates can be joined; "
                               "--operands auto restores them for a known operation",
                               err);
        if (hpu_insn_is_transfer(program->words[i]))
            return refuse_word(input, i, "needs other boards, so it cannot be joined", err);
    }
    hpu_tune_warn_of_dataflow(tune, input);
    fusion->whole.built_in_scalar |= input->built_in_scalar;
    fusion->whole.shared_slots |= input->shared_slots;
    fusion->whole.order_unknown |= input->order_unknown;
    return 0;
}

static int define_table(struct hpu_preamble *preamble, const struct hpu_own_lut *table,
                        struct hpu_error *err)
{
    struct hpu_buf line = {0};

    if (preamble->text.size == 0 && (hpu_preamble_add_line(preamble, "; !preamble {", err) < 0 ||
                                     hpu_preamble_add_line(preamble, "; [lut]", err) < 0))
        return -1;
    hpu_buf_printf(&line, "; %s: ", table->name);
    for (size_t i = 0; i < HPU_LUT_ENTRIES; i++)
        hpu_buf_printf(&line, "%c%u", i ? ',' : '[', table->values[i]);
    hpu_buf_puts(&line, "]");

    const int status = hpu_preamble_add_line(preamble, hpu_buf_text(&line), err);
    hpu_buf_fini(&line);
    return status;
}

/* Each file numbers its own tables, so they are put in one preamble, and found there by name. */
static int merge_tables(struct fusion *fusion, struct hpu_error *err)
{
    struct hpu_preamble *merged = &fusion->whole.listing.preamble;

    for (size_t f = 0; f < fusion->input_count; f++) {
        const struct hpu_program_text *listing = &fusion->inputs[f].listing;

        for (size_t i = 0; i < listing->program.count; i++) {
            const uint32_t word = listing->program.words[i];
            const struct hpu_own_lut *table =
                hpu_own_lut(&listing->preamble.luts, hpu_insn_lut(word));

            if (hpu_insn_unit(word) == HPU_UNIT_PBS && table &&
                hpu_own_lut_named(&merged->luts, hpu_text_of(table->name)) < 0 &&
                define_table(merged, table, err) < 0)
                return -1;
        }
    }
    return merged->open ? hpu_preamble_add_line(merged, "; }", err) : 0;
}

static int renumber_tables(const struct fusion *fusion, struct hpu_tune_input *input,
                           struct hpu_error *err)
{
    const struct hpu_own_luts *own = &input->listing.preamble.luts;
    const struct hpu_own_luts *merged = &fusion->whole.listing.preamble.luts;
    uint32_t *words = input->listing.program.words;
    char spare[HPU_LUT_NAME_SIZE];

    for (size_t i = 0; i < input->listing.program.count; i++) {
        if (hpu_insn_unit(words[i]) != HPU_UNIT_PBS)
            continue;

        const unsigned lut = hpu_insn_lut(words[i]);
        const struct hpu_own_lut *table = hpu_own_lut(own, lut);
        const uint8_t *values = hpu_lut_values(own, lut);
        const int number =
            hpu_own_lut_named(merged, hpu_text_of(table ? table->name : hpu_lut_name(lut, spare)));

        if (number < 0)
            continue;
        if (!values ||
            memcmp(values, hpu_lut_values(merged, (unsigned)number), HPU_LUT_ENTRIES) != 0)
            return refuse_word(input, i, "names a table that has other values in another part",
                               err);
        words[i] = hpu_insn_set(words[i], HPU_FIELD_LUT, (uint32_t)number);
    }
    return 0;
}

static int join(struct fusion *fusion, struct hpu_error *err)
{
    const struct hpu_tune *tune = fusion->tune;
    struct hpu_program parts[HPU_MOST_PARTS];
    const struct hpu_join_request request = {
        .parts = parts,
        .part_count = fusion->input_count * tune->copies,
        .bindings = (const struct hpu_binding *)tune->bindings.data,
        .binding_count = tune->bindings.size / sizeof *request.bindings,
        .drops = (const struct hpu_part_operand *)tune->drops.data,
        .drop_count = tune->drops.size / sizeof *request.drops,
        .limits = hpu_hardware_limits(&tune->model.machine)};
    size_t instructions = 0;

    for (size_t i = 0; i < request.part_count; i++) {
        parts[i] = fusion->inputs[i % fusion->input_count].listing.program;
        instructions += parts[i].count;
    }
    if (instructions > HPU_OPTIMIZE_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "the parts have %zu instructions, and the limit is %zu", instructions,
                           HPU_OPTIMIZE_LIMIT);
    if (hpu_join(&request, &fusion->joined, err) < 0)
        return hpu_error_wrap(err, "cannot join the parts");
    hpu_joined_append_to(&fusion->joined, &fusion->whole.listing.program);
    return hpu_tune_vet(fusion->tune, &fusion->whole, request.limits, true, err);
}

/* Upstream's prototype knows three widths: the IOp's own, half of that, and a boolean. */
static char letter_of(const struct hpu_joined_operand *operand, uint32_t widest)
{
    if (operand->digits == 1 && widest > 1)
        return 'B';
    return 2 * operand->part_digits <= widest ? 'H' : 'N';
}

static uint32_t widest_of(const struct hpu_joined *joined)
{
    uint32_t widest = 0;

    for (size_t i = 0; i < joined->operand_count; i++)
        if (joined->operands[i].passed)
            widest = HPU_MAX(widest, joined->operands[i].part_digits);
    return widest;
}

/* A part of any other width would get wider operands, and neither read nor write their upper
 * digits.
 */
static int check_widths(const struct fusion *fusion, struct hpu_error *err)
{
    const uint32_t widest = widest_of(&fusion->joined);

    for (size_t i = 0; i < fusion->joined.operand_count; i++) {
        const struct hpu_joined_operand *operand = &fusion->joined.operands[i];
        const char letter = letter_of(operand, widest);

        if (operand->passed && operand->role != HPU_SCALAR && letter != 'B' &&
            operand->part_digits * (letter == 'H' ? 2 : 1) != widest)
            return hpu_fail(err,
                            "%s has %u bits and the widest part %u, but an IOp's operands have its "
                            "full width or half of it; join parts of such widths",
                            fusion->inputs[operand->was.part % fusion->input_count].name,
                            operand->part_digits * HPU_DIGIT_BITS, widest * HPU_DIGIT_BITS);
    }
    return 0;
}

static void put_prototype(const struct fusion *fusion, uint32_t widest, struct hpu_buf *out)
{
    struct hpu_buf letters[HPU_OPERAND_ROLES] = {0};
    size_t scalars = 0;

    for (size_t i = 0; i < fusion->joined.operand_count; i++) {
        const struct hpu_joined_operand *operand = &fusion->joined.operands[i];

        if (operand->role == HPU_SCALAR)
            scalars++;
        else if (operand->passed)
            hpu_buf_printf(&letters[operand->role], "%s%c", operand->number ? "," : "",
                           letter_of(operand, widest));
    }
    hpu_buf_printf(out, "<%s>::<%s><%zu>", hpu_buf_text(&letters[HPU_DESTINATION]),
                   hpu_buf_text(&letters[HPU_SOURCE]), scalars);
    hpu_buf_fini(&letters[HPU_DESTINATION]);
    hpu_buf_fini(&letters[HPU_SOURCE]);
}

static void add_operands(struct fusion *fusion)
{
    static const struct hpu_column columns[] = {{"operand", HPU_TYPE_TEXT},
                                                {"was", HPU_TYPE_TEXT},
                                                {"bits", HPU_TYPE_INTEGER},
                                                {"program", HPU_TYPE_TEXT}};

    hpu_tune_table(fusion->tune, "fuse", NULL, columns, HPU_COUNT(columns));
    for (size_t i = 0; i < fusion->joined.operand_count; i++) {
        const struct hpu_joined_operand *operand = &fusion->joined.operands[i];
        const char *role = hpu_operand_role_names[operand->role];
        const char *program = fusion->inputs[operand->was.part % fusion->input_count].name;
        const unsigned bits = operand->digits * HPU_DIGIT_BITS;
        char place[16], was[48];

        if (!operand->passed)
            continue;
        snprintf(place, sizeof place, "%s[%u]", role, operand->number);
        snprintf(was, sizeof was, "%" PRIu64 ".%s[%" PRIu64 "]", operand->was.part, role,
                 operand->was.number);
        hpu_tune_row(fusion->tune, (struct hpu_value[]){hpu_string(place), hpu_string(was),
                                                        hpu_uint(bits), hpu_string(program)});
        hpu_buf_printf(&fusion->comment, "  %s is %s, %u bits, of %s\n", place, was, bits, program);
    }
}

static void describe(struct fusion *fusion, uint64_t before)
{
    struct hpu_tune *tune = fusion->tune;
    struct hpu_buf *comment = &fusion->comment, prototype = {0};
    const uint64_t after = fusion->result.after;
    const uint32_t widest = widest_of(&fusion->joined);

    hpu_buf_printf(comment, "%zu programs, joined, optimised and checked by hputrace-tune.\n",
                   fusion->joined.part_count);
    add_operands(fusion);
    put_prototype(fusion, widest, &prototype);
    hpu_tune_total(tune, "before", HPU_TYPE_CYCLES, hpu_uint(before));
    hpu_tune_total(tune, "after", HPU_TYPE_CYCLES, hpu_uint(after));
    hpu_tune_total(tune, "speedup", HPU_TYPE_NUMBER,
                   before == HPU_NONE ? hpu_null() : hpu_real((double)before / (double)after));
    hpu_tune_total(tune, "width", HPU_TYPE_INTEGER, hpu_uint(widest * HPU_DIGIT_BITS));
    hpu_tune_total(tune, "prototype", HPU_TYPE_TEXT, hpu_string(hpu_buf_text(&prototype)));
    hpu_tune_total(tune, "condition", HPU_TYPE_TEXT, hpu_string(NO_ALIASING));

    hpu_buf_printf(comment,
                   "On the model it takes %" PRIu64 " cycles. It has not been timed on a board.\n",
                   after);
    hpu_tune_put_machine(tune, &tune->model.machine, comment);
    if (hpu_tune_put_loading(&fusion->result.program, &fusion->whole, comment))
        hpu_buf_printf(comment,
                       "Call it through HpuRadixCiphertext::exec at a width of %u bits, with the "
                       "prototype\n  %s\nFrom tfhe-rs 1.7, put [1] before that. The " NO_ALIASING
                       ".\n",
                       widest * HPU_DIGIT_BITS, hpu_buf_text(&prototype));
    hpu_tune_put_warnings(tune, comment);
    hpu_buf_fini(&prototype);
}

static int fuse(struct fusion *fusion, size_t files, struct hpu_error *err)
{
    struct hpu_tune *tune = fusion->tune;

    while (fusion->input_count < files)
        if (load(fusion, err) < 0)
            return -1;
    if (merge_tables(fusion, err) < 0)
        return -1;
    for (size_t i = 0; i < files; i++)
        if (renumber_tables(fusion, &fusion->inputs[i], err) < 0)
            return -1;
    if (join(fusion, err) < 0 || check_widths(fusion, err) < 0 ||
        hpu_tune_search(tune, &fusion->whole, &tune->model, 0, 1, &fusion->result, err) < 0)
        return -1;
    describe(fusion, hpu_model_queued_span(&tune->model, fusion->joined.parts,
                                           fusion->joined.part_count, err));
    return hpu_tune_write(tune, &fusion->result.program, &fusion->whole.listing.preamble,
                          hpu_buf_text(&fusion->comment), err);
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    const size_t files = tune->path_count + (tune->file || tune->stream);
    struct fusion fusion = {.tune = tune,
                            .inputs = hpu_alloc(files, sizeof *fusion.inputs),
                            .whole.name = hpu_strdup("the joined program")};
    const int status = fuse(&fusion, files, err);

    for (size_t i = 0; i < fusion.input_count; i++)
        hpu_tune_input_fini(&fusion.inputs[i]);
    hpu_free(fusion.inputs);
    hpu_joined_fini(&fusion.joined);
    hpu_tune_input_fini(&fusion.whole);
    hpu_program_fini(&fusion.result.program);
    hpu_buf_fini(&fusion.comment);
    return status;
}

const struct hpu_tune_command hpu_tune_fuse = {
    .name = "fuse",
    .operands = "INPUT... -o OUT",
    .help = "join programs into one whose batches are fuller",
    .inputs = 1,
    .takes_more = true,
    .writes = true,
    .times = true,
    .restores = true,
    .options = {"output", "effort", "copies", "bind", "drop"},
    .run = run};
