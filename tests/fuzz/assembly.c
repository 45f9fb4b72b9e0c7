/* Whatever reads as a program is written back, in either form, to the same words. */
#include <assert.h>

#include "hpu/program/program_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void assert_reads_back(struct hpu_buf *text, const struct hpu_program *program, bool hex)
{
    struct hpu_program_text again = {0};
    struct hpu_error err;
    const int status = hpu_program_text_parse(
        &again, (struct hpu_text){(char *)text->data, text->size}, HPU_HEX_17, &err);

    assert(status == 0 && again.program.count == program->count);
    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        assert(again.program.words[i] == word ||
               (hex ? hpu_insn_opcode(word) == HPU_OP_SYNC : hpu_program_word_ends_iop(word)));
    }
    hpu_program_text_fini(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hpu_program_text read = {0};
    const struct hpu_program *program = &read.program;
    struct hpu_buf hex = {0}, assembly = {0};
    struct hpu_error err;

    if (hpu_program_text_parse(&read, (struct hpu_text){(const char *)data, size}, HPU_HEX_AUTO,
                               &err) < 0)
        return 0;
    hpu_program_text_put_hex(&hex, program->words, program->count);
    assert_reads_back(&hex, program, true);
    hpu_buf_append(&assembly, read.preamble.text.data, read.preamble.text.size);
    if (hpu_program_text_put_assembly(&assembly, program->words, program->count,
                                      &read.preamble.luts, &err) == 0)
        assert_reads_back(&assembly, program, false);
    hpu_buf_fini(&hex);
    hpu_buf_fini(&assembly);
    hpu_program_text_fini(&read);
    return 0;
}
