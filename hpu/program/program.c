#include "hpu/program/program.h"

#include <inttypes.h>

#include "hpu/program/assembly.h"

void hpu_program_append(struct hpu_program *program, uint32_t word)
{
    HPU_APPEND(program->words, program->count, program->capacity, word);
}

void hpu_program_assign(struct hpu_program *to, const struct hpu_program *from)
{
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        hpu_program_append(to, from->words[i]);
}

void hpu_program_fini(struct hpu_program *program)
{
    hpu_free(program->words);
    *program = (struct hpu_program){0};
}

/* Only the format that follows tfhe-rs 1.7 uses the low bits. */
uint8_t hpu_program_word_flags(uint32_t word)
{
    if (hpu_insn_opcode(word) != HPU_OP_SYNC_17)
        return 0;
    if (hpu_insn_get(word, HPU_FIELD_SYNC_UNUSED))
        return HPU_EVENT_SYNC_V2 |
               (hpu_insn_get(word, HPU_FIELD_SYNC2_INNER) ? HPU_EVENT_INNER : 0);
    return hpu_insn_get(word, HPU_FIELD_SYNC_INNER) ? HPU_EVENT_INNER : 0;
}

bool hpu_program_word_ends_iop(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_SYNC &&
           !(hpu_program_word_flags(word) & HPU_EVENT_INNER);
}

size_t hpu_program_body(const struct hpu_program *program)
{
    const size_t count = program->count;

    return count - (count > 0 && hpu_program_word_ends_iop(program->words[count - 1]));
}

void hpu_program_close(struct hpu_program *program)
{
    if (hpu_program_body(program) == program->count)
        hpu_program_append(program, HPU_PROGRAM_SYNC);
}

static bool is_missing_register(uint32_t place, uint64_t registers)
{
    return place >= registers && place < HPU_REGISTERS;
}

int hpu_program_check_word(uint32_t word, uint64_t registers, struct hpu_error *err)
{
    struct hpu_operands operands = hpu_insn_operands(word);
    char text[HPU_INSN_TEXT_SIZE];

    if (hpu_insn_opcode(word) == HPU_OP_NOTIFY)
        return 0;
    if (hpu_insn_is_transfer(word))
        return hpu_fail(err, "%s needs another board; give --cluster",
                        hpu_assembly_text(word, text));
    if (hpu_insn_unit(word) == HPU_UNIT_UNKNOWN)
        return hpu_fail(err, "%08" PRIx32 " has opcode 0x%02x, which no unit runs", word,
                        hpu_insn_opcode(word));
    if (is_missing_register(operands.target + operands.target_count - 1, registers) ||
        is_missing_register(operands.sources[0], registers) ||
        is_missing_register(operands.sources[1], registers))
        return hpu_fail(err, "%s names a register beyond R%d", hpu_insn_text(word, 0, text),
                        (int)registers - 1);
    return 0;
}

int hpu_program_check_group(uint32_t word, struct hpu_error *err)
{
    const struct hpu_operands operands = hpu_insn_operands(word);
    char text[HPU_INSN_TEXT_SIZE];

    if (hpu_insn_unit(word) != HPU_UNIT_PBS)
        return 0;
    if (operands.target_count != 1U << hpu_insn_get(word, HPU_FIELD_LOG_OUTPUTS))
        return hpu_fail(err, "%s has a table of %u outputs, so what it writes is not known",
                        hpu_assembly_text(word, text), operands.target_count);
    if (operands.target != hpu_insn_get(word, HPU_FIELD_REG))
        return hpu_fail(err, "%s writes a group that does not start at a multiple of %u",
                        hpu_assembly_text(word, text), operands.target_count);
    return 0;
}

int hpu_program_add_flush(struct hpu_program *program, uint64_t index, struct hpu_error *err)
{
    char text[HPU_INSN_TEXT_SIZE];

    if (index >= program->count)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "there is no instruction %" PRIu64 ": the program has %zu, from 0",
                           index, program->count);
    if (hpu_insn_unit(program->words[index]) != HPU_UNIT_PBS)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "instruction %" PRIu64 " is %s, not a PBS", index,
                           hpu_assembly_text(program->words[index], text));
    program->words[index] |= HPU_FLUSH_BIT;
    return 0;
}

void hpu_program_remove_flushes(struct hpu_program *program)
{
    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_flushes(program->words[i]))
            program->words[i] &= ~HPU_FLUSH_BIT;
}
