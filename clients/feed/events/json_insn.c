/* H1, H2 and M write {"ADD": {operands..., "opcode": {...}}}; H0 writes {"opcode": {...}, "fields":
 * {"ADD": {operands...}}}. Keys may come in any order, so the operands are gathered first, each at
 * its place in the word, and checked against the opcode at the end. */
#include "clients/feed/events/json_insn.h"

#include "clients/feed/events/layout.h"
#include "hpu/program/insn.h"

#define UNSET UINT64_MAX

struct parts {
    uint32_t operands;
    unsigned count; /* Of operands. */
    bool invalid;
    uint64_t optype, subtype;
    /* Where these go depends on the format of the word. */
    uint64_t flag, hid, iid;
    bool inner;
    char mnemonic[16];
    size_t mnemonic_size;
};

static uint64_t read_number(struct hpu_json *json, struct parts *parts, unsigned bits)
{
    uint64_t value = 0;

    parts->invalid |= !hpu_json_uint(json, &value) || value >> bits;
    return value & ((UINT64_C(1) << bits) - 1);
}

static void read_operand(struct hpu_json *json, struct parts *parts, enum hpu_field field)
{
    const unsigned low = hpu_field_low(field), bits = hpu_field_width(field);
    uint64_t value = 0;

    parts->invalid |= !hpu_stencil_number(json, HPU_INSN_SLOT, low, bits, &value);
    parts->operands |= (uint32_t)value << low;
    parts->count++;
}

/* {"tid": T, "bid": B}, where B alone may be wider. */
static void read_template(struct hpu_json *json, struct parts *parts, enum hpu_field field)
{
    const unsigned low = hpu_field_low(field), bits = hpu_field_width(field);
    struct hpu_text key;

    if (hpu_json_peek(json) != HPU_JSON_OBJECT) {
        read_operand(json, parts, field);
        return;
    }
    parts->count++;
    for (hpu_json_enter(json, HPU_JSON_OBJECT); hpu_json_member(json, &key);)
        if (hpu_json_is(key, "tid"))
            parts->operands |=
                hpu_template((uint32_t)read_number(json, parts, bits - HPU_TEMPLATE_DIGIT_BITS), 0)
                << low;
        else if (hpu_json_is(key, "bid"))
            parts->operands |= (uint32_t)read_number(json, parts, bits) << low;
        else
            hpu_stencil_ignore(json);
}

/* The value of "slot" or "msg_cst": one member, whose key is the mode. */
static void read_moded(struct hpu_json *json, struct parts *parts)
{
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key)) {
        if (hpu_json_is(key, "Addr")) {
            read_operand(json, parts, HPU_FIELD_SLOT);
        } else if (hpu_json_is(key, "Cst")) {
            read_operand(json, parts, HPU_FIELD_VALUE);
        } else if (hpu_json_is(key, "Var")) {
            parts->operands |= hpu_insn_set(0, HPU_FIELD_IS_TI, 1);
            read_template(json, parts, HPU_FIELD_VALUE);
        } else if (hpu_json_is(key, "Heap") || hpu_json_is(key, "Src") || hpu_json_is(key, "Dst")) {
            parts->operands |= hpu_insn_set(0, HPU_FIELD_MODE,
                                            key.size == 4             ? HPU_MEMORY_HEAP
                                            : hpu_json_is(key, "Src") ? HPU_MEMORY_SOURCE
                                                                      : HPU_MEMORY_DESTINATION);
            read_template(json, parts, HPU_FIELD_SLOT);
        } else {
            hpu_stencil_ignore(json);
        }
    }
}

static uint64_t read_optype(struct hpu_json *json)
{
    struct hpu_text name;
    uint64_t number;

    if (!hpu_json_string(json, &name))
        return hpu_json_whole(name, &number) && number < 4 ? number : UNSET;
    if (hpu_json_is(name, "ARITH"))
        return 0;
    if (hpu_json_is(name, "MEM"))
        return 2;
    if (hpu_json_is(name, "PBS"))
        return 3;
    if (hpu_json_is(name, "SYNC") || hpu_json_is(name, "UCORE"))
        return 1;
    return hpu_json_whole(name, &number) && number < 4 ? number : UNSET;
}

/* H0 has {"SUBID": N}, or {"PBS": [log2 of the outputs, flush]}. */
static void read_prerelease_subtype(struct hpu_json *json, struct parts *parts)
{
    struct hpu_text key;
    bool flush = false;

    for (hpu_json_enter(json, HPU_JSON_OBJECT); hpu_json_member(json, &key);) {
        if (hpu_json_is(key, "SUBID")) {
            parts->subtype = read_number(json, parts, 4);
        } else if (!hpu_json_is(key, "PBS")) {
            hpu_stencil_ignore(json);
        } else if (hpu_json_enter(json, HPU_JSON_ARRAY)) {
            for (size_t index = 0; hpu_json_item(json); index++)
                if (index == 0)
                    parts->subtype = read_number(json, parts, 2);
                else
                    parts->invalid |= !hpu_json_bool(json, &flush);
            parts->subtype |= flush ? HPU_OP_FLUSH : 0;
        }
    }
}

static void read_opcode(struct hpu_json *json, struct parts *parts)
{
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key))
        if (hpu_json_is(key, "optype"))
            parts->optype = read_optype(json);
        else if (!hpu_json_is(key, "subtype"))
            hpu_stencil_ignore(json);
        else if (hpu_json_peek(json) == HPU_JSON_OBJECT)
            read_prerelease_subtype(json, parts);
        else
            parts->subtype = read_number(json, parts, 4);
}

static void read_rare_operand(struct hpu_json *json, struct hpu_text key, struct parts *parts)
{
    if (hpu_json_is(key, "sid"))
        read_operand(json, parts, HPU_FIELD_SID);
    else if (hpu_json_is(key, "iid"))
        parts->iid = read_number(json, parts, 8);
    else if (hpu_json_is(key, "hid"))
        parts->hid = read_number(json, parts, 3);
    else if (hpu_json_is(key, "flag"))
        parts->flag = read_number(json, parts, 6);
    else if (hpu_json_is(key, "is_inner_sync"))
        parts->invalid |= !hpu_json_bool(json, &parts->inner);
    else if (hpu_json_is(key, "cid")) /* H0's address is a bank, ct_ofst, and a slot in it. */
        read_operand(json, parts, HPU_FIELD_SLOT);
    else if (hpu_json_is(key, "ct_ofst"))
        parts->operands |= hpu_insn_set(0, HPU_FIELD_BANK, (uint32_t)read_number(json, parts, 2));
    else
        hpu_stencil_ignore(json);
}

static void read_body(struct hpu_json *json, struct parts *parts)
{
    struct hpu_text key;

    for (hpu_json_enter(json, HPU_JSON_OBJECT); hpu_json_member(json, &key);)
        if (hpu_json_is(key, "opcode"))
            read_opcode(json, parts);
        else if (hpu_json_is(key, "dst_rid") || hpu_json_is(key, "rid"))
            read_operand(json, parts, HPU_FIELD_REG);
        else if (hpu_json_is(key, "src_rid") || hpu_json_is(key, "src0_rid"))
            read_operand(json, parts, HPU_FIELD_A);
        else if (hpu_json_is(key, "src1_rid"))
            read_operand(json, parts, HPU_FIELD_B);
        else if (hpu_json_is(key, "mul_factor"))
            read_operand(json, parts, HPU_FIELD_FACTOR);
        else if (hpu_json_is(key, "gid"))
            read_operand(json, parts, HPU_FIELD_LUT);
        else if (hpu_json_is(key, "slot") || hpu_json_is(key, "msg_cst"))
            read_moded(json, parts);
        else
            read_rare_operand(json, key, parts);
}

/* One that we do not know is told from an extra key by its capital. */
static bool is_mnemonic(struct hpu_text key)
{
    return key.size > 0 &&
           ((key.data[0] >= 'A' && key.data[0] <= 'Z') || hpu_opcode_named(key) >= 0);
}

/* After the object has been entered. */
static void read_members(struct hpu_json *json, struct parts *parts)
{
    struct hpu_text key;

    while (hpu_json_member(json, &key)) {
        if (hpu_json_is(key, "opcode")) {
            read_opcode(json, parts);
        } else if (hpu_json_is(key, "fields")) {
            if (hpu_json_enter(json, HPU_JSON_OBJECT))
                read_members(json, parts);
        } else if (parts->count == 0 && is_mnemonic(key)) {
            memcpy(parts->mnemonic, key.data, sizeof parts->mnemonic);
            parts->mnemonic_size = HPU_MIN(key.size, sizeof parts->mnemonic);
            if (hpu_json_peek(json) == HPU_JSON_OBJECT)
                read_body(json, parts);
            else
                hpu_stencil_ignore(json);
        } else {
            hpu_stencil_ignore(json);
        }
    }
}

static int opcode_of(const struct parts *parts)
{
    if (parts->optype != UNSET && parts->subtype != UNSET)
        return (int)(parts->optype << 4 | parts->subtype);

    int opcode = hpu_opcode_named((struct hpu_text){parts->mnemonic, parts->mnemonic_size});
    return opcode == HPU_OP_SYNC && parts->iid != UNSET ? HPU_OP_SYNC_17 : opcode;
}

static unsigned operands_needed(uint32_t word)
{
    static const uint8_t needed[HPU_UNIT_SYNC + 1] = {
        [HPU_UNIT_LD] = 2, [HPU_UNIT_ST] = 2, [HPU_UNIT_ALU] = 3, [HPU_UNIT_PBS] = 3};

    return needed[hpu_insn_unit(word)];
}

/* Only the later format has a hid. */
static void encode_sync(const struct parts *parts, struct hpu_json_insn *insn)
{
    const unsigned iid = parts->iid == UNSET ? 0 : (unsigned)parts->iid,
                   flag = (unsigned)parts->flag;

    if (parts->hid == UNSET)
        insn->word |= hpu_word_sync_17(iid, parts->inner, flag);
    else
        insn->word |= hpu_word_sync_v2(iid, parts->inner, (unsigned)parts->hid, flag);
    insn->flags = hpu_sync_flags(insn->word, parts->hid == UNSET ? HPU_SYNC_17 : HPU_SYNC_V2);
}

struct hpu_json_insn hpu_json_read_insn(struct hpu_json *json)
{
    struct parts parts = {.optype = UNSET, .subtype = UNSET, .hid = UNSET, .iid = UNSET};

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return (struct hpu_json_insn){.found = HPU_INSN_ABSENT};
    read_members(json, &parts);

    int opcode = opcode_of(&parts);
    struct hpu_json_insn insn = {.found = HPU_INSN_FOUND,
                                 .word = HPU_WORD(opcode) | parts.operands};

    if (opcode < 0 || parts.invalid || parts.count < operands_needed(insn.word))
        insn.found = HPU_INSN_INVALID;
    else if (opcode == HPU_OP_SYNC_17)
        encode_sync(&parts, &insn);
    return insn;
}
