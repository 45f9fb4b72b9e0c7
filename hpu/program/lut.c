#include "hpu/program/lut.h"

#include <stdio.h>
#include <strings.h>

static const struct {
    const char *name;
    unsigned outputs;
    uint8_t values[HPU_LUT_ENTRIES];
} luts[] = {
    [0] = {"None", 1, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}},
    [1] = {"MsgOnly", 1, {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}},
    [2] = {"CarryOnly", 1, {0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12}},
    [3] = {"CarryInMsg", 1, {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3}},
    [4] = {"MultCarryMsg", 1, {0, 0, 0, 0, 0, 1, 2, 3, 0, 2, 4, 6, 0, 3, 6, 9}},
    [5] = {"MultCarryMsgLsb", 1, {0, 0, 0, 0, 0, 1, 2, 3, 0, 2, 0, 2, 0, 3, 2, 1}},
    [6] = {"MultCarryMsgMsb", 1, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 2}},
    [7] = {"BwAnd", 1, {0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 2, 2, 0, 1, 2, 3}},
    [8] = {"BwOr", 1, {0, 1, 2, 3, 1, 1, 3, 3, 2, 3, 2, 3, 3, 3, 3, 3}},
    [9] = {"BwXor", 1, {0, 1, 2, 3, 1, 0, 3, 2, 2, 3, 0, 1, 3, 2, 1, 0}},
    [10] = {"CmpSign", 1, {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
    [11] = {"CmpReduce", 1, {0, 0, 0, 0, 0, 1, 2, 3, 2, 2, 2, 2, 3, 3, 3, 3}},
    [12] = {"CmpGt", 1, {0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0}},
    [13] = {"CmpGte", 1, {0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0}},
    [14] = {"CmpLt", 1, {1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}},
    [15] = {"CmpLte", 1, {1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0}},
    [16] = {"CmpEq", 1, {0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0}},
    [17] = {"CmpNeq", 1, {1, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1}},
    [18] = {"ManyGenProp", 2, {0, 0, 0, 1, 2, 2, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}},
    [19] = {"ReduceCarry2", 1, {0, 0, 0, 1, 2, 2, 2, 3, 4, 4, 4, 5, 6, 6, 6, 7}},
    [20] = {"ReduceCarry3", 1, {0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2, 2, 2, 3}},
    [21] = {"ReduceCarryPad", 1, {31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 0}},
    [22] = {"GenPropAdd", 1, {0, 1, 2, 3, 0, 1, 2, 3, 1, 2, 3, 0, 1, 2, 3, 0}},
    [23] = {"IfTrueZeroed", 1, {0, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [24] = {"IfFalseZeroed", 1, {0, 0, 0, 0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}},
    [25] = {"Ripple2GenProp", 1, {0, 2, 4, 6, 0, 2, 4, 6, 0, 2, 4, 6, 0, 2, 4, 6}},
    [26] = {"ManyCarryMsg", 2, {0, 1, 2, 3, 0, 1, 2, 3, 0, 0, 0, 0, 1, 1, 1, 1}},
    [27] = {"CmpGtMrg", 1, {0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0}},
    [28] = {"CmpGteMrg", 1, {0, 0, 0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0}},
    [29] = {"CmpLtMrg", 1, {1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [30] = {"CmpLteMrg", 1, {1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [31] = {"CmpEqMrg", 1, {0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [32] = {"CmpNeqMrg", 1, {1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
    [33] = {"IsSome", 1, {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
    [34] = {"CarryIsSome", 1, {0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
    [35] = {"CarryIsNone", 1, {1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [36] = {"MultCarryMsgIsSome", 1, {0, 0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1}},
    [37] = {"MultCarryMsgMsbIsSome", 1, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 1}},
    [38] = {"IsNull", 1, {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [39] = {"IsNullPos1", 1, {2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [40] = {"NotNull", 1, {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
    [41] = {"MsgNotNull", 1, {0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1}},
    [42] = {"MsgNotNullPos1", 1, {0, 2, 2, 2, 0, 2, 2, 2, 0, 2, 2, 2, 0, 2, 2, 2}},
    [43] = {"ManyMsgSplitShift1", 2, {0, 2, 0, 2, 0, 2, 0, 2, 0, 0, 1, 1, 0, 0, 1, 1}},
    [44] = {"SolvePropGroupFinal0", 1, {0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1}},
    [45] = {"SolvePropGroupFinal1", 1, {0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1}},
    [46] = {"SolvePropGroupFinal2", 1, {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1}},
    [47] = {"ExtractPropGroup0", 1, {0, 0, 0, 1, 2, 2, 2, 2, 0, 0, 0, 1, 2, 2, 2, 2}},
    [48] = {"ExtractPropGroup1", 1, {0, 0, 0, 2, 4, 4, 4, 4, 0, 0, 0, 2, 4, 4, 4, 4}},
    [49] = {"ExtractPropGroup2", 1, {0, 0, 0, 4, 8, 8, 8, 8, 0, 0, 0, 4, 8, 8, 8, 8}},
    [50] = {"ExtractPropGroup3", 1, {0, 0, 0, 8, 16, 16, 16, 16, 0, 0, 0, 8, 16, 16, 16, 16}},
    [51] = {"SolveProp", 1, {0, 0, 0, 0, 0, 1, 2, 3, 2, 2, 2, 2, 3, 3, 3, 3}},
    [52] = {"SolvePropCarry", 1, {0, 0, 0, 0, 0, 1, 2, 3, 1, 1, 1, 1, 1, 1, 1, 1}},
    [53] = {"SolveQuotient", 1, {3, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [54] = {"SolveQuotientPos1", 1, {3, 0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [55] = {"IfPos1FalseZeroed", 1, {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 1, 2, 3}},
    [56] = {"IfPos1FalseZeroedMsgCarry1", 1, {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7}},
    [57] = {"ShiftLeftByCarryPos0Msg", 1, {0, 1, 2, 3, 0, 2, 0, 2, 0, 1, 2, 3, 0, 2, 0, 2}},
    [58] = {"ShiftLeftByCarryPos0MsgNext", 1, {0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1}},
    [59] = {"ShiftRightByCarryPos0Msg", 1, {0, 1, 2, 3, 0, 0, 1, 1, 0, 1, 2, 3, 0, 0, 1, 1}},
    [60] = {"ShiftRightByCarryPos0MsgNext", 1, {0, 0, 0, 0, 0, 2, 0, 2, 0, 0, 0, 0, 0, 2, 0, 2}},
    [61] = {"IfPos0TrueZeroed", 1, {0, 1, 2, 3, 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0}},
    [62] = {"IfPos0FalseZeroed", 1, {0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0, 1, 2, 3}},
    [63] = {"IfPos1TrueZeroed", 1, {0, 1, 2, 3, 0, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0}},
    [64] = {"ManyInv1CarryMsg", 2, {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [65] = {"ManyInv2CarryMsg", 2, {2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [66] = {"ManyInv3CarryMsg", 2, {3, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    [67] = {"ManyInv4CarryMsg", 2, {0, 3, 2, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0}},
    [68] = {"ManyInv5CarryMsg", 2, {1, 0, 3, 2, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0}},
    [69] = {"ManyInv6CarryMsg", 2, {2, 1, 0, 3, 2, 1, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0}},
    [70] = {"ManyInv7CarryMsg", 2, {3, 2, 1, 0, 3, 2, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0}},
    [71] = {"ManyMsgSplit", 2, {0, 1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1}},
    [72] = {"Manym2lPropBit1MsgSplit", 2, {0, 1, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 1, 1}},
    [73] = {"Manym2lPropBit0MsgSplit", 2, {0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0}},
    [74] = {"Manyl2mPropBit1MsgSplit", 2, {0, 1, 0, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1}},
    [75] = {"Manyl2mPropBit0MsgSplit", 2, {0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0}},
    [128] = {"TestMany2", 2, {0, 1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7, 8}},
    [129] = {"TestMany4", 4, {0, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 5, 3, 4, 5, 6}},
    [130] = {"TestMany8", 8, {0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8}},
};

unsigned hpu_lut_outputs(unsigned lut)
{
    return lut < HPU_COUNT(luts) ? luts[lut].outputs : 0;
}

const char *hpu_lut_name(unsigned lut, char spare[HPU_LUT_NAME_SIZE])
{
    if (hpu_lut_outputs(lut) > 0)
        return luts[lut].name;
    snprintf(spare, HPU_LUT_NAME_SIZE, "Lut%u", lut);
    return spare;
}

int hpu_lut_named(struct hpu_text name)
{
    for (size_t lut = 0; lut < HPU_COUNT(luts); lut++)
        if (luts[lut].name && strlen(luts[lut].name) == name.size &&
            strncasecmp(luts[lut].name, name.data, name.size) == 0)
            return (int)lut;
    return -1;
}

const struct hpu_own_lut *hpu_own_lut(const struct hpu_own_luts *own, unsigned lut)
{
    return own && lut >= HPU_FIRST_OWN_LUT && lut - HPU_FIRST_OWN_LUT < own->count
               ? &own->items[lut - HPU_FIRST_OWN_LUT]
               : NULL;
}

const uint8_t *hpu_lut_values(const struct hpu_own_luts *own, unsigned lut)
{
    const struct hpu_own_lut *table = hpu_own_lut(own, lut);

    return table ? table->values : hpu_lut_outputs(lut) > 0 ? luts[lut].values : NULL;
}

static bool has_values(const uint8_t *table, const uint8_t *values)
{
    return memcmp(table, values, HPU_LUT_ENTRIES) == 0;
}

int hpu_own_lut_named(const struct hpu_own_luts *own, struct hpu_text name)
{
    for (size_t i = 0; own && i < own->count; i++) {
        const struct hpu_own_lut *table = &own->items[i];

        if (strlen(table->name) != name.size || strncasecmp(table->name, name.data, name.size) != 0)
            continue;

        const int upstream = hpu_lut_named(name);
        return upstream >= 0 && has_values(luts[upstream].values, table->values)
                   ? upstream
                   : HPU_FIRST_OWN_LUT + (int)i;
    }
    return -1;
}

unsigned hpu_lut_by_values(const struct hpu_own_luts *const own[2], size_t which, unsigned lut,
                           unsigned outputs)
{
    const uint8_t *values = hpu_lut_values(own[which], lut);

    for (unsigned other = 0; values && other < HPU_COUNT(luts); other++)
        if (luts[other].outputs == outputs && has_values(luts[other].values, values))
            return other;
    for (unsigned program = 0; values && program < 2; program++)
        for (unsigned i = 0; i < own[program]->count; i++)
            if (has_values(own[program]->items[i].values, values))
                return HPU_FIRST_OWN_LUT + program * HPU_MOST_OWN_LUTS + i;
    return lut;
}
