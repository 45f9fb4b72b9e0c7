#include "hpu/program/lut.h"

#include <stdio.h>
#include <strings.h>

static const struct {
    const char *name;
    unsigned outputs;
} luts[] = {
    [0] = {"None", 1},
    [1] = {"MsgOnly", 1},
    [2] = {"CarryOnly", 1},
    [3] = {"CarryInMsg", 1},
    [4] = {"MultCarryMsg", 1},
    [5] = {"MultCarryMsgLsb", 1},
    [6] = {"MultCarryMsgMsb", 1},
    [7] = {"BwAnd", 1},
    [8] = {"BwOr", 1},
    [9] = {"BwXor", 1},
    [10] = {"CmpSign", 1},
    [11] = {"CmpReduce", 1},
    [12] = {"CmpGt", 1},
    [13] = {"CmpGte", 1},
    [14] = {"CmpLt", 1},
    [15] = {"CmpLte", 1},
    [16] = {"CmpEq", 1},
    [17] = {"CmpNeq", 1},
    [18] = {"ManyGenProp", 2},
    [19] = {"ReduceCarry2", 1},
    [20] = {"ReduceCarry3", 1},
    [21] = {"ReduceCarryPad", 1},
    [22] = {"GenPropAdd", 1},
    [23] = {"IfTrueZeroed", 1},
    [24] = {"IfFalseZeroed", 1},
    [25] = {"Ripple2GenProp", 1},
    [26] = {"ManyCarryMsg", 2},
    [27] = {"CmpGtMrg", 1},
    [28] = {"CmpGteMrg", 1},
    [29] = {"CmpLtMrg", 1},
    [30] = {"CmpLteMrg", 1},
    [31] = {"CmpEqMrg", 1},
    [32] = {"CmpNeqMrg", 1},
    [33] = {"IsSome", 1},
    [34] = {"CarryIsSome", 1},
    [35] = {"CarryIsNone", 1},
    [36] = {"MultCarryMsgIsSome", 1},
    [37] = {"MultCarryMsgMsbIsSome", 1},
    [38] = {"IsNull", 1},
    [39] = {"IsNullPos1", 1},
    [40] = {"NotNull", 1},
    [41] = {"MsgNotNull", 1},
    [42] = {"MsgNotNullPos1", 1},
    [43] = {"ManyMsgSplitShift1", 2},
    [44] = {"SolvePropGroupFinal0", 1},
    [45] = {"SolvePropGroupFinal1", 1},
    [46] = {"SolvePropGroupFinal2", 1},
    [47] = {"ExtractPropGroup0", 1},
    [48] = {"ExtractPropGroup1", 1},
    [49] = {"ExtractPropGroup2", 1},
    [50] = {"ExtractPropGroup3", 1},
    [51] = {"SolveProp", 1},
    [52] = {"SolvePropCarry", 1},
    [53] = {"SolveQuotient", 1},
    [54] = {"SolveQuotientPos1", 1},
    [55] = {"IfPos1FalseZeroed", 1},
    [56] = {"IfPos1FalseZeroedMsgCarry1", 1},
    [57] = {"ShiftLeftByCarryPos0Msg", 1},
    [58] = {"ShiftLeftByCarryPos0MsgNext", 1},
    [59] = {"ShiftRightByCarryPos0Msg", 1},
    [60] = {"ShiftRightByCarryPos0MsgNext", 1},
    [61] = {"IfPos0TrueZeroed", 1},
    [62] = {"IfPos0FalseZeroed", 1},
    [63] = {"IfPos1TrueZeroed", 1},
    [64] = {"ManyInv1CarryMsg", 2},
    [65] = {"ManyInv2CarryMsg", 2},
    [66] = {"ManyInv3CarryMsg", 2},
    [67] = {"ManyInv4CarryMsg", 2},
    [68] = {"ManyInv5CarryMsg", 2},
    [69] = {"ManyInv6CarryMsg", 2},
    [70] = {"ManyInv7CarryMsg", 2},
    [71] = {"ManyMsgSplit", 2},
    [72] = {"Manym2lPropBit1MsgSplit", 2},
    [73] = {"Manym2lPropBit0MsgSplit", 2},
    [74] = {"Manyl2mPropBit1MsgSplit", 2},
    [75] = {"Manyl2mPropBit0MsgSplit", 2},
    [128] = {"TestMany2", 2},
    [129] = {"TestMany4", 4},
    [130] = {"TestMany8", 8},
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
