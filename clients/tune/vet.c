#include "clients/tune/vet.h"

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

int hpu_tune_vet(struct hpu_tune *tune, const struct hpu_tune_input *input, uint64_t registers,
                 bool renames, struct hpu_error *err)
{
    const struct hpu_program *program = &input->listing.program;
    const bool chosen = hpu_hardware_options_set(&tune->hardware, "registers");
    struct finding beyond = {0};
    char place[HPU_PLACE_TEXT_SIZE];

    if (program->count > HPU_OPTIMIZE_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "%s has %zu instructions, and the limit is %zu",
                           input->name, program->count, HPU_OPTIMIZE_LIMIT);
    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        if (hpu_optimize_check_word(word, registers, err) < 0)
            return hpu_error_wrap(err, "%s: %s", input->name,
                                  hpu_program_text_place(&input->listing, i, place));
        if (hpu_insn_is_transfer(word) || hpu_program_check_word(word, registers, err) == 0)
            continue;
        if (!renames || !chosen) {
            const struct hpu_error cause = *err;

            return hpu_fail(err,
                            "%s: %s: %s; only optimising with --set registers=%ju, and "
                            "without --keep-registers, makes it fit",
                            input->name, hpu_program_text_place(&input->listing, i, place),
                            cause.message, (uintmax_t)registers);
        }
        note(&beyond, i);
    }
    warn(tune, input, "too-few-registers", beyond,
         "names a register that the machine lacks, so the program cannot run as it is");
    return 0;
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
