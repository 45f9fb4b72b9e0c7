#include "clients/tune/vet.h"

#include "base/log.h"
#include "clients/common/program_file.h"
#include "hpu/optimize/optimize.h"
#include "hpu/program/assembly.h"

/* Instructions of one doubtful kind. All zeros is none. */
struct finding {
    size_t count, first;
};

static void note(struct finding *finding, size_t index)
{
    if (finding->count++ == 0 || index < finding->first)
        finding->first = index;
}

static void warn(struct hpu_tune *tune, const struct hpu_tune_input *input, const char *code,
                 struct finding finding, const char *complaint)
{
    char place[HPU_PLACE_TEXT_SIZE], text[HPU_INSN_TEXT_SIZE];

    if (finding.count > 0)
        hpu_tune_warn(tune, code, finding.count, "%s: %s: %s %s (%zu in all)", input->name,
                      hpu_program_text_place(&input->listing, finding.first, place),
                      hpu_assembly_text(input->listing.program.words[finding.first], text),
                      complaint, finding.count);
}

static struct finding find_missing_registers(const struct hpu_program *program, uint64_t registers)
{
    struct finding finding = {0};
    struct hpu_error unused;

    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_unit(program->words[i]) < HPU_UNIT_UNKNOWN &&
            hpu_program_check_word(program->words[i], registers, &unused) < 0)
            note(&finding, i);
    return finding;
}

int hpu_tune_vet(struct hpu_tune *tune, const struct hpu_tune_input *input,
                 struct hpu_limits limits, bool renames, struct hpu_error *err)
{
    const struct hpu_program *program = &input->listing.program;
    const uint64_t registers = limits.registers;
    char place[HPU_PLACE_TEXT_SIZE];

    if (program->count > HPU_OPTIMIZE_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "%s has %zu instructions, and the limit is %zu",
                           input->name, program->count, HPU_OPTIMIZE_LIMIT);

    const struct finding beyond = find_missing_registers(program, registers);
    if (renames && hpu_hardware_options_set(&tune->hardware, "registers"))
        limits.registers = HPU_REGISTERS;
    if (hpu_program_refuse_breaches(&input->listing, input->name, &limits, err) < 0) {
        if (beyond.count == 0 || limits.registers != registers)
            return -1;
        hpu_log("%s", err->message);
        return hpu_fail(err,
                        "only optimising with --set registers=%ju, and without --keep-registers, "
                        "makes a program fit the machine's registers",
                        (uintmax_t)registers);
    }
    for (size_t i = 0; i < program->count; i++)
        if (hpu_optimize_check_word(program->words[i], registers, err) < 0)
            return hpu_error_wrap(err, "%s: %s", input->name,
                                  hpu_program_text_place(&input->listing, i, place));
    warn(tune, input, "too-few-registers", beyond,
         "names a register that the machine lacks, so the program cannot run as it is");
    return 0;
}

static void warn_of_breach(void *context, const char *line)
{
    hpu_tune_warn(context, "beyond-limit", 1, "%s", line);
}

void hpu_tune_warn_of_breaches(struct hpu_tune *tune, const struct hpu_tune_input *input)
{
    const struct hpu_limits limits = hpu_hardware_limits(&tune->model.machine);

    hpu_program_name_breaches(&input->listing, input->name, &limits, warn_of_breach, tune);
}

/* A register counts once, at its first read. */
static struct finding find_unwritten(const struct hpu_program *program)
{
    struct finding finding = {0};
    bool known[HPU_REGISTERS] = {0};

    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];
        const struct hpu_operands operands = hpu_insn_operands(word);

        for (uint32_t k = 0; !hpu_insn_makes_zero(word) && k < operands.source_count; k++)
            if (operands.sources[k] < HPU_REGISTERS && !known[operands.sources[k]]) {
                known[operands.sources[k]] = true;
                note(&finding, i);
            }
        for (uint32_t k = 0; k < operands.target_count && operands.target + k < HPU_REGISTERS; k++)
            known[operands.target + k] = true;
    }
    return finding;
}

/* The last store to an @ slot of the heap, where nothing reads the slot afterwards. */
static struct finding find_unread(const struct hpu_program *program, const struct hpu_heap *heap)
{
    struct finding finding = {0};
    bool *used_later = hpu_alloc(HPU_PLACES, sizeof *used_later);

    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_is_transfer(program->words[i])) /* These slots count as results. */
            used_later[hpu_heap_place(heap, program->words[i])] = true;
    for (size_t i = program->count; i-- > 0;) {
        const uint32_t word = program->words[i];

        if (hpu_insn_unit(word) > HPU_UNIT_ST)
            continue;

        const uint32_t place = hpu_heap_place(heap, word);
        if (hpu_insn_unit(word) == HPU_UNIT_ST && hpu_insn_is_absolute(word) &&
            hpu_place_mode(place) == HPU_MEMORY_HEAP && !used_later[place])
            note(&finding, i);
        used_later[place] = true;
    }
    hpu_free(used_later);
    return finding;
}

void hpu_tune_warn_of_dataflow(struct hpu_tune *tune, const struct hpu_tune_input *input)
{
    const struct hpu_program *program = &input->listing.program;

    warn(tune, input, "unwritten-register", find_unwritten(program),
         "reads a register that nothing has written, which is taken as an input");
    if (*input->recognized.name) /* Then its results are known to lie elsewhere. */
        return;
    warn(tune, input, "unread-store", find_unread(program, &tune->model.machine.heap),
         "stores in the heap's range what nothing reads, which is taken as scratch; if it is a "
         "result, --set heap_last and heap_size to leave it outside");
}

void hpu_tune_warn_of_waits(struct hpu_tune *tune, const struct hpu_tune_input *input)
{
    const struct hpu_program *program = &input->listing.program;
    struct finding waits = {0};

    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_is_transfer(program->words[i]) &&
            hpu_insn_opcode(program->words[i]) != HPU_OP_NOTIFY)
            note(&waits, i);
    warn(tune, input, "untimed-waits", waits,
         "takes no time here, as if the other boards were always ahead");
}
