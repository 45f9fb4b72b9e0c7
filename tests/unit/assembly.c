/* The assembler, the printer and the reader of program files. */
#include "hpu/program/assembly.h"
#include "base/random.h"
#include "hpu/program/program_text.h"
#include "tests/support/answer.h"

SUITE(assembly);

/* The words as hex, or the error. */
static const char *parsed(const char *content, size_t size, enum hpu_hex_version version, bool hex)
{
    struct hpu_program_text read = {0};
    struct hpu_buf out = {0};
    struct hpu_error err;
    int status = hpu_program_text_parse(&read, (struct hpu_text){content, size}, version, &err);

    if (status == 0 && hex)
        hpu_program_text_put_hex(&out, read.program.words, read.program.count);
    else if (status == 0)
        status =
            hpu_program_text_put_assembly(&out, read.program.words, read.program.count, NULL, &err);

    const char *result = text("%s", status < 0 ? err.message : hpu_buf_text(&out));
    hpu_program_text_fini(&read);
    hpu_buf_fini(&out);
    return result;
}

#define PARSED(literal) \
    parsed((const char *)(literal), sizeof(literal) - sizeof((literal)[0]), HPU_HEX_AUTO, true)

static const char *converted(const char *content, bool hex)
{
    return parsed(content, strlen(content), HPU_HEX_AUTO, hex);
}

/* The words were worked out from upstream's layout of the fields. */
Test(assembly, every_form_has_its_word_and_prints_back)
{
    static const char *const forms[][2] = {
        {"LD R0 TS[1].2", "80040a00\n"},
        {"ST TD[0].3 R8", "84000f08\n"},
        {"LD R4 TH.60", "8000f104\n"},
        {"ST @0x400 R1", "84100001\n"},
        {"ADDS R2 R1 10", "24050082\n"},
        {"SUBS R2 R1 TI[4].0", "2a004082\n"},
        {"MAC R2 R1 R3 4", "1480c082\n"},
        {"PBS_ML2_F R38 R35 PbsManyGenProp", "e40491a6\n"},
        {"NOTIFY N1 F3 TH.2", "40870002\n"},
        {"NOTIFY N1 F3", "40860000\n"},
        {"WAIT F1 TH.10", "4483000a\n"},
        {"WAIT F1", "44020000\n"},
        {"LD_B2B F1 TH.10", "6083000a\n"},
        {"LD_B2B F0 TS[1].2", "60810102\n"},
        {"SYNC", "40000000\n"},
        {"SYNC 7", "40000000\n"},
        {"SYNC iid1", "bc040000\n"},
        {"SYNC iid1 F2", "bc061000\n"},
        {"SYNC iid1 N3 F2", "bd010302\n"},
        {"PBS R0 R0 PbsLut200", "c0320000\n"},
    };

    for (size_t i = 0; i < HPU_COUNT(forms); i++) {
        assert_same(converted(forms[i][0], true), forms[i][1]);
        assert_same(converted(converted(forms[i][1], false), true), forms[i][1]);
    }
    assert_same(converted("8000f104", false), "LD        R4               TH.60            \n");
}

Test(assembly, a_random_word_prints_back_to_itself_or_is_refused)
{
    uint64_t seed = 1;
    unsigned printed = 0;

    for (unsigned round = 0; round < 5000; round++) {
        const uint32_t word = (uint32_t)hpu_random(&seed);
        const char *hex = text("%x\n", word), *line = converted(hex, false);

        if (*line >= 'a' || hpu_program_word_ends_iop(word))
            continue;
        assert_same(converted(line, true), hex);
        printed++;
    }
    cr_assert_gt(printed, 1000);
    assert_contains(converted("80000080", false), "has bits that 'LD R0 @0x0' does not stand for");
}

Test(assembly, reads_a_file_however_it_was_saved)
{
    const char *clean = "80002800\n4004002\n";

    assert_same(PARSED("80002800\r4004002"), clean);
    assert_same(PARSED("\xef\xbb\xbf; é\r\n\r\n\t0X80002800 # LD\r\n0x04004002// ADD\r\n"), clean);
    assert_same(PARSED("\xef\xbb\xbfld\tr0 @0XA ; é\r\n  \r\n add R2  r0 R1#x"), clean);
    assert_same(PARSED("pbs_f r1 r1 pbsmsgonly"), "e0004081\n");
}

Test(assembly, names_the_place_and_the_cause_of_a_fault)
{
    static const char *const faults[][2] = {
        {"80002800\r\n\r\n12g4\r\n", "line 3: '12g4' is not one hexadecimal word"},
        {"180002800", "line 1: '180002800' does not fit 32 bits"},
        {"7c000000", "line 1: 7c000000 has opcode 0x1f"},
        {"\x1b[2J", "line 1, column 1: '?[2J' is not an instruction"},
        {"; nothing\n", "there are no instructions"},
        {"\nADD R1, R2, R3", "line 2, column 5: 'R1,' is not a register such as R3; operands take"},
        {"ADD R1 R2", "column 10: a register such as R3 is missing"},
        {"ADD R1 R128 R2", "column 8: 'R128' is out of range"},
        {"MAC R1 R1 R2 32", "column 14: '32' is out of range"},
        {"ADDS R1 R1 2048", "at most 2047"},
        {"ADDS R1 R1 18446744073709551617", "at most 2047"},
        {"ADDS R1 R1 TI[8].0", "at most 7"},
        {"LD R1 TS[0].256", "at most 255"},
        {"LD R1 @0x10000", "at most 65535"},
        {"LD R1 TH.1 R2", "column 12: 'R2' is one operand too many"},
        {"PBS R1 R1 PbsNope", "column 11: there is no look-up table 'PbsNope'"},
        {"NOTIFY N8 F1", "at most 7"},
        {"WAIT F1 TD[0].0", "cannot name a destination"},
    };

    for (size_t i = 0; i < HPU_COUNT(faults); i++)
        assert_contains(converted(faults[i][0], true), faults[i][1]);
}

Test(assembly, the_version_decides_between_sync_and_notify)
{
    assert_contains(parsed("4000ffff", 8, HPU_HEX_AUTO, false), "SYNC");
    assert_contains(parsed("4000ffff", 8, HPU_HEX_17, false), "NOTIFY");
    assert_contains(parsed("40870002", 8, HPU_HEX_AUTO, false), "NOTIFY");
    assert_contains(parsed("40870002", 8, HPU_HEX_16, false), "SYNC");
}

Test(assembly, any_words_text_assembles_to_its_spelt_bits)
{
    char line[HPU_INSN_TEXT_SIZE];
    struct hpu_error err;
    uint64_t seed = 1;
    size_t column;

    for (int i = 0; i < 200000; i++) {
        uint32_t word = (uint32_t)hpu_random(&seed), again;

        if (hpu_program_word_ends_iop(word) ||
            (hpu_insn_unit(word) == HPU_UNIT_UNKNOWN && !hpu_insn_is_transfer(word)))
            continue;
        if (hpu_assemble(hpu_text_of(hpu_assembly_text(word, line)), NULL, &again, &column, &err) <
            0)
            cr_assert_neq(hpu_assembly_spelt_bits(word), word, "%s", err.message);
        else if (again != hpu_assembly_spelt_bits(word))
            cr_assert_fail("%08x: %s", word, line);
    }
}
