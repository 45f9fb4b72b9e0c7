#include "hpu/program/insn.h"
#include "hpu/event.h"
#include "tests/support/answer.h"

SUITE(insn);

Test(insn, spells_each_format)
{
    static const struct {
        uint32_t word;
        unsigned flags;
        const char *text;
    } cases[] = {
        {0x80002800, 0, "LD R0 @0xa"},
        {0x8400280d, 0, "ST @0xa R13"},
        {0x04004002, 0, "ADD R2 R0 R1"},
        {0x14804002, 0, "MAC R2 R0 R1 4"},
        {0x24008093, 0, "ADDS R19 R1 1"},
        {0xe0059e3d, 0, "PBS_F R61 R60 PbsGenPropAdd"},
        {0xc3ffc081, 0, "PBS R1 R1 PbsLut4095"},
        {0x4000ffff, 0, "SYNC 65535"},
        {0xbc040000, 0, "SYNC iid1"},
        {0xbc040000, HPU_EVENT_SYNC_V2, "SYNC iid4"},
        {0xbd040003, HPU_EVENT_SYNC_V2, "SYNC iid4 F3"},
        {0xfc000001, 0, "UNKNOWN_0x3f 0xfc000001"},
    };
    char out[HPU_INSN_TEXT_SIZE];

    for (size_t i = 0; i < HPU_COUNT(cases); i++)
        assert_same(hpu_insn_text(cases[i].word, cases[i].flags, out), cases[i].text);
}

static void assert_listing_matches(const char *stem)
{
    const char *words = read_file(text("%s.hex", stem), NULL);
    const char *listing = read_file(text("%s.asm", stem), NULL);
    char out[HPU_INSN_TEXT_SIZE], *end;

    for (uint32_t word; word = (uint32_t)strtoul(words, &end, 16), end != words; words = end) {
        char expected[128];
        size_t length = 0;

        for (; *listing != '\n'; listing++)
            if (*listing != ' ' || (listing[1] != ' ' && listing[1] != '\n'))
                expected[length++] = *listing;
        listing++;
        expected[length] = '\0';
        assert_same(hpu_insn_text(word, 0, out), expected);
    }
}

Test(insn, agrees_with_upstreams_listings_templates_included)
{
    assert_listing_matches(sample("programs/v80-tuniform/mockup_out/dop/dop_e5"));
    assert_listing_matches(sample("programs/v80-tuniform/mockup_out/dop/dop_patched_80"));
    assert_listing_matches(sample("programs/default-fast/mockup_out/dop/dop_a1"));
}

Test(insn, a_pbs_with_many_outputs_writes_their_aligned_group)
{
    struct hpu_operands operands = hpu_insn_operands(0x32U << 26 | 129 << 14 | 3 << 7 | 6);

    cr_assert(operands.target == 4 && operands.target_count == 4);
    cr_assert(operands.source_count == 1 && operands.sources[0] == 3);
}
